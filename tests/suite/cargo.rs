//! `cargo fntrace`, on small projects. What Cargo itself does is the reference.

use std::{env, fs, iter};

use fntrace_tests::{Run, Sample, Scratch, Tree, binary};

const MAIN: &str = r#"
#[inline(never)]
fn twice(n: usize) -> usize { std::hint::black_box(n) * 2 }
fn main() {
    let words: Vec<String> = std::env::args().skip(1).collect();
    eprintln!("{words:?} {} {}", cfg!(feature = "extra"), cfg!(debug_assertions));
    std::process::exit(twice(words.len()) as i32);
}
"#;

/// Writes down all that a program can tell of how it was started.
const WITNESS: &str = r#"
fn witness() {
    let mut variables: Vec<_> = std::env::vars().filter(|variable| variable.0 != "RUST_RECURSION_COUNT").collect();
    variables.sort();
    let input = std::io::read_to_string(std::io::stdin());
    let seen = format!("{:#?}", (std::env::args(), std::env::current_dir(), input, variables));
    std::fs::write(std::env::var("SEEN").unwrap(), seen).unwrap();
}
#[cfg(not(test))]
fn main() { witness(); std::process::exit(7) }
#[test]
fn fails() -> Result<(), ()> { witness(); Err(()) }
#[test]
fn other() {}
"#;

fn manifest(name: &str, rest: &str) -> String {
    format!("[package]\nname = '{name}'\nversion = '1.2.3'\nedition = '2024'\n{rest}")
}

fn project(files: &[(&str, &str)]) -> Scratch {
    let scratch = Scratch::empty();
    for (name, text) in files {
        fs::create_dir_all(scratch.path(name).parent().unwrap()).unwrap();
        scratch.write(name, text);
    }
    scratch
}

fn app(rest: &str) -> Scratch {
    project(&[
        ("Cargo.toml", &manifest("app", rest)),
        ("src/main.rs", MAIN),
    ])
}

/// A script whose `cargo` finds the binaries under test, and builds in the project's own folder.
fn script(project: &Scratch, text: &str) -> Run {
    let inherited = env::var_os("PATH").unwrap();
    let folders = iter::once(binary().parent().unwrap().into()).chain(env::split_paths(&inherited));
    (project.shell(&format!("unset RUSTFLAGS CARGO_ENCODED_RUSTFLAGS; {text}")))
        .env("PATH", env::join_paths(folders).unwrap())
        .env("CARGO_HOME", project.path("cargo-home"))
        .env("CARGO_TARGET_DIR", project.path("target"))
        .env("CARGO_TERM_COLOR", "never")
}

fn trace(project: &Scratch, words: &str) -> Run {
    script(project, &format!("cargo fntrace --no-sched {words}"))
}

#[test]
fn profile_builds_and_runs_each_time_and_sees_what_a_release_build_has_inlined() {
    let source = fs::read_to_string(Sample::named("logs.rs").source()).unwrap();
    let project = project(&[
        ("Cargo.toml", &manifest("app", "")),
        ("src/main.rs", &source),
    ]);
    for _ in 0..2 {
        let shown = script(&project, "cargo fntrace profile -q --release").stdout();
        assert!(shown.starts_with("600 users"), "{shown}");
        assert!(
            shown.contains("in app::Statistics::note_user (inlined)"),
            "{shown}"
        );
    }
    project.write("src/main.rs", MAIN);
    let debug = script(&project, "cargo fntrace profile -q -- a b").finish();
    debug
        .expect_status(4)
        .expect_message(&["debug build", "--release"]);
}

#[test]
fn shows_own_code_unless_asked_for_more() {
    let app = app("[features]\nextra = []");
    let output = trace(&app, "--features extra -- a --release")
        .finish()
        .expect_status(4);
    assert!(
        output.stderr.contains(r#"["a", "--release"] true true"#),
        "{output}"
    );
    let tree = Tree::parse(&output.stdout);
    assert_eq!(
        tree.outline(),
        [(0, "main"), (1, "app::main"), (2, "app::twice")]
    );
    assert!(!app.path("fntrace.data").exists());

    for more in ["--all-code", "-P ."] {
        let tree = Tree::parse(&trace(&app, more).stdout());
        assert_eq!(tree.counts().of("std::env::args"), 1, "{more}");
        assert_eq!(tree.counts().of("malloc") > 0, more == "--all-code");
    }
    let outermost = trace(&app, "-qD1 -F main").finish().expect_status(0);
    assert_eq!(outermost.stderr, "[] false true\n");
    let foreign = trace(&app, "-rq -F std::env::args").finish();
    assert!(foreign.stderr.contains("[] false false"), "{foreign}");
    foreign.expect_message(&["none of your own code", "--all-code"]);
    let values = trace(&app, "-q -A malloc").finish();
    values.expect_message(&["'malloc' records no values", "--all-code"]);

    let report = trace(&app, "report --record -s call --format csv -f call").stdout();
    assert_eq!(
        report,
        "calls,function\n1,app::main\n1,app::twice\n1,main\n"
    );
    assert_eq!(app.counts("").of("app::twice"), 1);
    let graph = trace(&app, "graph --record app::twice").stdout();
    assert!(graph.contains("for 'app::twice'"), "{graph}");
}

#[test]
fn adds_debug_info_and_leaves_ordinary_builds_fresh() {
    for (settings, option, folder) in [
        ("", "", None),
        (
            "[profile.dev]\ndebug = 'line-tables-only'",
            "",
            Some("fntrace-dev"),
        ),
        ("[profile.dev]\nstrip = true", "", Some("fntrace-dev")),
        (
            "[profile.release]\nstrip = true",
            "--release",
            Some("fntrace-release"),
        ),
        (
            "[profile.fast]\ninherits = 'release'",
            "--profile fast",
            Some("fntrace-fast"),
        ),
    ] {
        let app = app(settings);
        let build = || {
            script(&app, &format!("cargo build {option}"))
                .finish()
                .expect_status(0)
        };
        build();
        let output = trace(&app, &format!("-a {option} -- x"))
            .finish()
            .expect_status(2);
        assert!(
            output.stdout.contains("app::twice(1) = 2;"),
            "{settings}: {output}"
        );
        assert!(
            output
                .stderr
                .contains(&format!("false {}", option.is_empty())),
            "{output}"
        );
        assert_eq!(
            output.stderr.contains("Compiling"),
            folder.is_some(),
            "{output}"
        );
        assert!(
            app.path(&format!("target/{}/app", folder.unwrap_or("debug")))
                .exists()
        );
        for again in [build(), trace(&app, &format!("record {option}")).finish()] {
            assert!(!again.stderr.contains("Compiling"), "{settings}: {again}");
        }
    }
}

#[test]
fn says_when_debug_info_is_not_to_be_had() {
    let line = "RUSTFLAGS=-Cstrip=debuginfo cargo fntrace --release";
    let output = script(&app(""), line).finish().expect_status(0);
    output.expect_message(&["no full debug info", "RUSTFLAGS"]);
}

#[test]
fn runs_each_kind_of_target_as_cargo_does() {
    let build_script = r#"fn main() { println!("cargo::rustc-env=FROM_SCRIPT=a b") }"#;
    let project = project(&[
        (
            "Cargo.toml",
            "[workspace]\nresolver = '3'\nmembers = ['my app']",
        ),
        (
            ".cargo/config.toml",
            "[env]\nSEEN = { value = 'seen', relative = true }",
        ),
        ("my app/Cargo.toml", &manifest("my-app", "")),
        ("my app/build.rs", build_script),
        ("my app/src/main.rs", WITNESS),
        ("my app/examples/demo.rs", WITNESS),
        ("my app/tests/api.rs", WITNESS),
    ]);
    for (cargo, ours, name, status) in [
        ("run -p my-app", "-p my-app", "my_app", 7),
        (
            "run --example demo",
            "--manifest-path 'my app/Cargo.toml' --example demo",
            "demo",
            7,
        ),
        ("test --test api", "--test api", "api", 101),
        ("test --bin my-app", "--unit-test my-app", "my_app", 101),
    ] {
        let seen = |words: &str| {
            let line = format!("rm -f seen; echo input | cargo {words} -- fails 'a b'");
            script(&project, &line).finish().expect_status(status);
            project.read_text("seen")
        };
        let expected = seen(cargo);
        assert!(expected.contains("FROM_SCRIPT") && expected.contains("input"));
        let traced = seen(&format!("fntrace record {ours}"));
        let differing = traced.lines().zip(expected.lines()).find(|(a, b)| a != b);
        assert_eq!(differing, None, "{ours}");
        // The trace is where the command was typed, wherever the program ran.
        assert_eq!(project.counts("").of(&format!("{name}::witness")), 1);
    }
}

#[test]
fn traces_a_library_and_its_benchmark() {
    let library = "pub fn work() {}\n#[test]\nfn works() { work() }";
    let bench = "fn main() { assert!(std::env::args().any(|arg| arg == \"--bench\")) }";
    let project = project(&[
        (
            "Cargo.toml",
            &manifest("shelf", "[[bench]]\nname = 'speed'\nharness = false"),
        ),
        ("src/lib.rs", library),
        ("benches/speed.rs", bench),
    ]);
    trace(&project, "record --lib").stdout();
    assert_eq!(project.counts("").of("shelf::work"), 1);
    trace(&project, "record --bench speed").stdout();
    assert_eq!(project.counts("").of("speed::main"), 1);
}

#[test]
fn takes_the_place_of_a_configured_runner_from_any_folder() {
    let app = app("");
    let line = r#"mkdir .cargo 'a b' && cp "$FNTRACE" "${FNTRACE%/*}/cargo-fntrace" 'a b'
        printf '[target.x86_64-unknown-linux-gnu]\nrunner = ["false", "x"]' >.cargo/config.toml
        PATH="$PWD/a b:$PATH" cargo fntrace record"#;
    script(&app, line).stdout();
    assert_eq!(app.counts("").of("app::twice"), 1);
    let alone = script(&app, "rm 'a b/fntrace'; 'a b/cargo-fntrace'").finish();
    alone.expect_refusal(&["cannot run", "one folder"]);
}

#[test]
fn refuses_what_is_ambiguous_or_does_not_build() {
    let project = project(&[
        (
            "Cargo.toml",
            "[workspace]\nresolver = '3'\nmembers = ['one', 'two']",
        ),
        ("one/Cargo.toml", &manifest("one", "")),
        ("one/src/bin/left.rs", "fn main() {}"),
        ("one/src/bin/right.rs", "fn main() {}"),
        ("one/examples/broken.rs", "fn main() { missing() }"),
        ("one/tests/api.rs", ""),
        ("two/Cargo.toml", &manifest("two", "")),
        ("two/tests/api.rs", ""),
        ("options", "-D 2 --release"),
    ]);
    let tui = trace(&project, "tui --record --bin left").finish();
    tui.expect_refusal(&["terminal"]);
    for (words, phrase) in [
        ("left", "'left' is no command"),
        ("-D 0", "not a depth"),
        ("--relaese", "--relaese"),
        ("--workspace", "one executable"),
        ("--unit-test", "--unit-test needs the name"),
        ("--target aarch64-unknown-linux-gnu", "only x86-64 Linux"),
        ("--opt-file options", "command line of `cargo fntrace`"),
        ("report --release", "add --record"),
        ("replay -- in.txt", "add --record"),
        ("--bin left --test api", "cannot be used with"),
        ("--release --profile dev", "cannot be used with"),
    ] {
        let output = trace(&project, words).finish().expect_status(2);
        output.expect_refusal(&[phrase]);
        assert!(!project.path("target").exists(), "{words} began a build");
    }
    for (words, cargo_says) in [
        ("", "left, right"),
        ("--bin", "right"),
        ("--bin middle", "middle"),
        ("--example broken", "cannot find function `missing`"),
        ("--profile absent --bin left", "`absent`"),
    ] {
        let output = trace(&project, words).finish().expect_status(101);
        assert!(output.stderr.contains(cargo_says), "{output}");
        output.expect_refusal(&["nothing was traced"]);
    }
    let both = trace(&project, "--test api").finish();
    both.expect_refusal(&["one/Cargo.toml", "two/Cargo.toml", "-p"]);
    trace(&project, "record --test api -p two").stdout();
}

#[test]
fn a_viewing_command_runs_nothing_and_its_table_stays_clean() {
    let app = app("");
    app.write("src/main.rs", r#"fn main() { println!("noise") }"#);
    let table = "-s call --format csv -f call";
    let first = trace(&app, &format!("report --record {table}")).finish();
    assert_eq!(first.stdout, "calls,function\n1,app::main\n1,main\n");
    assert!(first.stderr.contains("noise\n"), "{first}");

    app.write("src/main.rs", "does not compile");
    assert_eq!(
        trace(&app, &format!("report {table}")).stdout(),
        first.stdout
    );
    assert!(trace(&app, "replay").stdout().contains("app::main"));
    script(&app, "cargo fntrace info").stdout();
    assert!(!app.path("fntrace.data.old").exists());
}

#[test]
fn knows_own_code_by_its_package_and_not_by_its_folder() {
    let uses = "[dependencies]\nmine = { path = '../../third_party/mine' }\ntheirs = '1'";
    let main = "mod vendor; fn main() { vendor::sell(); mine::help(); theirs::serve() }";
    let sources =
        "[source.crates-io]\nreplace-with = 'copies'\n[source.copies]\ndirectory = 'copies'";
    let project = project(&[
        (
            "Cargo.toml",
            "[workspace]\nresolver = '3'\nmembers = ['vendor/app']\nexclude = ['copies']",
        ),
        (".cargo/config.toml", sources),
        ("vendor/app/Cargo.toml", &manifest("app", uses)),
        ("vendor/app/src/main.rs", main),
        ("vendor/app/src/vendor/mod.rs", "pub fn sell() {}"),
        ("third_party/mine/Cargo.toml", &manifest("mine", "")),
        ("third_party/mine/src/lib.rs", "pub fn help() {}"),
        ("copies/theirs/Cargo.toml", &manifest("theirs", "")),
        ("copies/theirs/src/lib.rs", "pub fn serve() {}"),
        ("copies/theirs/.cargo-checksum.json", r#"{"files":{}}"#),
    ]);
    let names = [
        "app::main",
        "app::vendor::sell",
        "mine::help",
        "theirs::serve",
    ];
    for (recording, view, theirs) in [
        ("", "", 0),
        ("--all-code", "", 1),
        ("--all-code", "--own-code", 0),
    ] {
        trace(&project, &format!("record {recording}")).stdout();
        let counts = project.counts(view);
        assert_eq!(
            names.map(|name| counts.of(name)),
            [1, 1, 1, theirs],
            "{recording} {view}"
        );
    }
}
