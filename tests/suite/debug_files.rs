//! Stripped programs get their names from debug files and servers, when recorded or when viewed.

mod debuginfod;

use fntrace_tests::{Sample, Scratch, require};

const CALLS: u64 = 177;

/// Leaves a stripped `fib`, its debug file in `syms`, and that of another build in `other`.
fn stripped() -> Scratch {
    let build = "build:gcc -O1 -g {src} -o {out} && mkdir syms other \
        && objcopy --only-keep-debug fib syms/fib.debug && strip fib \
        && gcc -O0 -g {src} -o other/fib.debug";
    Sample::named("fib.c").with(build).build()
}

fn build_id(scratch: &Scratch) -> String {
    let id = scratch.shell("readelf -n fib | sed -n 's/.*Build ID: //p'");
    id.stdout().trim().to_owned()
}

#[track_caller]
fn expect_pattern_to_match(scratch: &Scratch, options: &str) {
    let record = scratch
        .fntrace("record --no-libcall -P ^fib$")
        .words(options);
    assert_eq!(record.arg("./fib").finish().expect_status(0).stderr, "");
    // The names must be in the trace itself.
    scratch.run_script("rm -r fib syms; rm -f fib.debug");
    assert_eq!(scratch.counts("").0, [("fib".to_owned(), CALLS)].into());
}

#[test]
fn patterns_match_the_symbols_behind_a_debug_link() {
    let scratch = stripped();
    let link = "mv syms/fib.debug . && objcopy --add-gnu-debuglink=fib.debug fib";
    scratch.run_script(link);
    expect_pattern_to_match(&scratch, "");
}

#[test]
fn patterns_match_the_symbols_in_a_given_folder() {
    expect_pattern_to_match(&stripped(), "--with-syms syms");
}

#[test]
fn patterns_match_the_symbols_in_gnu_debugdata() {
    require!(Program("xz"));
    let scratch = stripped();
    let embed = "objcopy -S --keep-symbol=fib syms/fib.debug mini && xz mini \
        && objcopy --add-section .gnu_debugdata=mini.xz fib";
    scratch.run_script(embed);
    expect_pattern_to_match(&scratch, "");
}

#[test]
fn patterns_match_the_symbols_of_a_debug_package() {
    require!(Command("dpkg -L libc6-dbg | grep -q build-id"));
    let scratch = stripped();
    scratch.record("-P ^_int_malloc$@libc ./fib");
    assert!(scratch.counts("").of("_int_malloc") > 0);
}

#[test]
fn every_view_names_a_stripped_trace_afterwards() {
    let scratch = stripped();
    scratch.record("./fib");
    scratch.run_script("rm fib");
    let nameless = scratch.run("report").expect_status(0);
    let nameless = nameless.expect_message(&["fib is stripped", "--with-syms"]);
    assert!(
        nameless.stdout.contains("fib+0x") && nameless.stderr.lines().count() == 2,
        "{nameless}"
    );

    assert_eq!(scratch.counts("--with-syms syms").of("fib"), CALLS);
    assert_eq!(scratch.replay("--with-syms syms").counts().of("fib"), CALLS);
    for view in ["replay", "report", "graph", "dump --chrome"] {
        let shown = scratch.view(&format!("{view} --with-syms syms/fib.debug"));
        assert!(
            shown.contains("main") && !shown.contains("fib+0x"),
            "{shown}"
        );
    }
}

#[test]
fn a_file_with_the_wrong_build_id_is_refused_by_name() {
    let scratch = stripped();
    let refusal = [
        "other/fib.debug is not used",
        "build id",
        &build_id(&scratch),
    ];
    for command in [
        "record --with-syms other ./fib",
        "report -f call --with-syms other",
    ] {
        let output = scratch
            .run(command)
            .expect_status(0)
            .expect_message(&refusal);
        assert_eq!(output.stderr.matches("is not used").count(), 1, "{output}");
    }
    assert_eq!(scratch.counts("--with-syms other").of("fib"), 0);
    assert_eq!(
        scratch
            .counts("--with-syms other --with-syms syms")
            .of("fib"),
        CALLS
    );
}

#[test]
fn a_missing_folder_and_a_missing_build_id_are_explained() {
    let scratch = Sample::named("fib.c")
        .built_by("gcc -s -Wl,--build-id=none")
        .recorded("");
    let report = |folder| scratch.fntrace("report --with-syms").arg(folder).finish();
    report("nowhere").expect_refusal(&["nowhere", "no such file"]);
    report(".")
        .expect_status(0)
        .expect_message(&["no build id", "--build-id"]);
}
