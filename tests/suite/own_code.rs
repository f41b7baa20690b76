//! Which code is the user's, and what is said of filters that match none of a trace.

use fntrace_tests::{Sample, Scratch, require};

#[test]
fn a_project_may_lie_in_a_folder_that_is_named_like_a_dependencys() {
    let scratch = Scratch::empty();
    scratch.run_script("mkdir -p src/vendor/app/third_party");
    let main = "void theirs(void); void mine(void) { theirs(); } int main(void) { mine(); }";
    scratch.write("src/vendor/app/app.c", main);
    scratch.write("src/vendor/app/third_party/z.c", "void theirs(void) {}");
    let build = "cd src/vendor/app && gcc -g app.c third_party/z.c -o app && cp app ../../..";
    scratch.run_script(build);
    for program in ["src/vendor/app/app", "./app"] {
        for (recording, view) in [("--own-code", ""), ("", "--own-code")] {
            scratch.record(&format!("{recording} {program}"));
            let tree = scratch.replay(view);
            assert_eq!(
                tree.outline(),
                [(0, "main"), (1, "mine")],
                "{program} {view}"
            );
        }
    }
    assert_eq!(
        scratch.replay("-L ../third_party/z.c").outline(),
        [(0, "theirs")]
    );
}

#[test]
fn a_function_that_another_filter_hides_is_not_said_to_be_missing() {
    let scratch = Sample::named("workloads/layers.c").build();
    let output = scratch.run("record -N main -F parse ./layers");
    output.expect_message(&["'parse'", "has such a function", "-N"]);
}

const RUST: &str = "
use std::collections::HashMap;
struct Word(String);
impl From<&str> for Word { fn from(text: &str) -> Self { Word(text.to_owned()) } }
fn count(words: Vec<Word>) -> usize { HashMap::<_, _>::from_iter(words.into_iter().map(|word| (word.0, 1))).len() }
fn main() { println!(\"{}\", count(vec![\"a\".into()])) }
";

/// The names in a trace of `./app`'s own code, which must be the same whether the recorder or the view chooses it.
fn own_names(scratch: &Scratch) -> Vec<String> {
    let [recorded, viewed] = [("--own-code", ""), ("", "--own-code")].map(|(recording, view)| {
        let record = scratch.fntrace("record --no-sched").words(recording);
        record.arg("./app").stdout();
        Vec::from_iter(scratch.counts(view).0.into_keys())
    });
    assert_eq!(recorded, viewed);
    recorded
}

#[track_caller]
fn expect_rusts_own(scratch: &Scratch) {
    let names = own_names(scratch);
    let [from, count, closure, app_main, main] = &names[..] else {
        panic!("{names:#?}")
    };
    assert!(
        from.starts_with("<app::Word as core::convert::From"),
        "{from}"
    );
    assert!(closure.starts_with("app::count::{"), "{closure}");
    assert_eq!([count, app_main, main], ["app::count", "app::main", "main"]);
}

#[test]
fn rusts_standard_library_is_not_own_code_in_either_mangling() {
    let scratch = Scratch::empty();
    scratch.run_script("mkdir -p library/core/src");
    scratch.write("library/core/src/app.rs", RUST);
    for mangling in ["legacy", "v0"] {
        let rustc = scratch.command("rustc").env("RUSTC_BOOTSTRAP", "1");
        let rustc = rustc.words("--edition 2021 -g -Z unstable-options library/core/src/app.rs -C");
        rustc
            .arg(format!("symbol-mangling-version={mangling}"))
            .stdout();
        expect_rusts_own(&scratch);
    }
}

#[test]
fn nor_is_it_where_a_distribution_has_built_it() {
    let scratch = Scratch::with_file("app.rs", RUST);
    let rustc = "rustc --edition 2021 -g -C symbol-mangling-version=v0 app.rs";
    scratch.run_script(rustc);
    let program = scratch.read("app");
    let upstream = regex::bytes::Regex::new("/rustc/[0-9a-f]{40}").unwrap();
    for root in [
        "/usr/src/rustc-1.97.1",
        "/builddir/build/BUILD/rustc-1.85.0-src",
        "/usr/src/debug/rust-1.85.0-1.fc41.x86_64",
        "/build/rustc-1.86.0-src",
        "/opt/conda/lib/rustlib/src/rust",
    ] {
        // Slashes keep the length, and so the offsets of all other strings.
        let root = format!("{root:/>47}");
        scratch.write("app", upstream.replace_all(&program, root.as_bytes()));
        expect_rusts_own(&scratch);
    }
}

fn check_headers(compiler: &str) {
    let scratch = Scratch::empty();
    let source = "#include <algorithm>\n#include <string>\n#include <thread>\n#include <vector>\n#include <byteswap.h>\n\
        void order(std::vector<std::string> &words) { std::sort(words.begin(), words.end()); }\n\
        int main() { std::vector<std::string> words{\"b\", \"a\"}; order(words); return bswap_32(words.size() - 2); }";
    scratch.write("app.cpp", source);
    for include in [
        "/usr/include",
        "/nix/store/eeee-gcc-14/include",
        "/opt/conda/x86_64-conda-linux-gnu/sysroot/usr/include",
    ] {
        let build =
            format!("{compiler} -g -fdebug-prefix-map=/usr/include={include} app.cpp -o app");
        scratch.run_script(&build);
        assert_eq!(own_names(&scratch), ["main", "order"], "{build}");
    }
}

#[test]
fn headers_are_not_own_code_by_gcc() {
    check_headers("g++");
}

#[test]
fn headers_are_not_own_code_by_clang() {
    require!(Compiler("clang++ -stdlib=libc++"));
    check_headers("clang++");
    check_headers("clang++ -stdlib=libc++");
}

/// Builds `./app`, and gives the names of its own code.
fn own_names_of(file: &str, source: &str, build: &str) -> Vec<String> {
    let scratch = Scratch::with_file(file, source);
    scratch.run_script(&format!("{build} {file} -o app"));
    own_names(&scratch)
}

#[test]
fn a_foreign_function_is_shown_if_a_lambda_is_inlined_into_it() {
    let source = "#include <functional>\n#include <vector>
        std::vector<std::function<void()>> jobs; volatile long sum;
        int main(int count, char **) {
            while (count--) jobs.push_back([] { for (int i = 0; i < 100; i++) sum = i; });
            for (auto &job : jobs) job();
        }";
    for build in [
        "g++ -O2 -g",
        "clang++ -O2 -g",
        "clang++ -O2 -gline-tables-only",
        "g++ -O2 -g -flto",
    ] {
        let names = own_names_of("app.cpp", source, build);
        let has = |part| names.iter().any(|name| name.contains(part));
        assert!(has("_M_invoke") && !has("_M_manager"), "{build}: {names:?}");
    }
}

#[test]
fn so_is_one_that_holds_a_closure_but_not_the_wrappers_around_it() {
    let source = "use std::hint::black_box;
        #[inline(never)] fn work(n: u64) -> u64 { black_box(n) * 3 }
        fn main() {
            let mut numbers = Vec::from_iter((0..black_box(500u64)).map(|n| n * 7919 % 503));
            numbers.sort_unstable_by(|one, other| (one % 10).cmp(&(other % 10)));
            let last = numbers[499];
            let job: Box<dyn FnOnce() -> u64> = Box::new(move || work(last) + 1);
            println!(\"{}\", black_box(job)());
        }";
    let names = own_names_of("app.rs", source, "rustc --edition 2021 -O -g");
    let has = |part| names.iter().any(|name| name.contains(part));
    assert!(has("vtable.shim") || has("shim:vtable"), "{names:#?}");
    assert!(has("quicksort"), "{names:#?}");
    assert!(
        !has("lang_start") && !has("short_backtrace") && !has("fmt"),
        "{names:#?}"
    );
}
