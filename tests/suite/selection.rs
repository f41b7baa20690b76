//! `-P`, `-U` and `-Z` choose functions, and what was missed is told.

use fntrace_tests::{Sample, Scratch};

const ALL: [&str; 7] = [
    "bulky",
    "doze",
    "main",
    "parse_file",
    "parse_line",
    "quick",
    "slow",
];

fn tree() -> Scratch {
    Sample::named("workloads/tree.c").build()
}

/// The sample's own functions that a recording with these options holds.
fn traced(scratch: &Scratch, options: &str) -> Vec<&'static str> {
    scratch.record(&format!("{options} ./tree"));
    let counts = scratch.counts("");
    ALL.into_iter().filter(|name| counts.of(name) > 0).collect()
}

#[test]
fn everything_is_patched_by_default() {
    assert_eq!(traced(&tree(), ""), ALL);
}

#[test]
fn patterns_choose_functions() {
    let scratch = tree();
    assert_eq!(
        traced(&scratch, "-P parse_.*"),
        ["parse_file", "parse_line"]
    );
    assert_eq!(scratch.patched(), (2, 2));
    assert_eq!(
        traced(&scratch, "-P quick --patch ^(slow|main)$"),
        ["main", "quick", "slow"]
    );
    assert_eq!(traced(&scratch, "-P quick@tree"), ["quick"]);
}

#[test]
fn unpatch_leaves_functions_out() {
    let scratch = tree();
    assert_eq!(
        traced(&scratch, "-P . -U ^parse -U doze"),
        ["bulky", "main", "quick", "slow"]
    );
    assert_eq!(
        traced(&scratch, "-U ^(parse|q)"),
        ["bulky", "doze", "main", "slow"]
    );
}

#[test]
fn size_filter_leaves_small_functions_out() {
    assert_eq!(traced(&tree(), "-P . -Z 600"), ["bulky"]);
}

#[test]
fn a_module_pattern_applies_to_that_module_only() {
    let sample = Sample::named("libcalls/layered.c")
        .with("flags: --no-libcall -P .@liblayer -U exported@liblayer");
    sample
        .with("calls: own=0 main=0 entry=50 exported=0 hidden=100")
        .with("inside: hidden=entry")
        .check();
}

#[test]
fn a_pattern_that_matches_nothing_is_told() {
    let scratch = tree();
    for pattern in ["no_such_function", ".@libabsent.so"] {
        let record = scratch.run(&format!("record -P quick -P {pattern} ./tree"));
        let record = record.expect_status(0).expect_message(&[pattern, "match"]);
        assert_eq!(record.stderr.matches("fntrace: ").count(), 1, "{record}");
        assert_eq!(scratch.counts("").of("quick"), 6);
    }
}

#[test]
fn an_ordinary_program_is_recorded_in_silence() {
    let scratch = tree();
    assert_eq!(
        scratch
            .fntrace("record ./tree")
            .finish()
            .expect_status(0)
            .stderr,
        ""
    );
    let (patched, selected) = scratch.patched();
    assert!(
        patched == selected && patched >= ALL.len() as u64,
        "{patched} of {selected}"
    );
}

#[test]
fn missed_functions_are_listed_with_reasons() {
    let scratch = Sample::named("sites/undecodable.c").build();
    let untraced = scratch.command("./undecodable").finish();
    let record = scratch
        .run("record -P ^(garbled|leaf)$ ./undecodable")
        .expect_same_as(&untraced);
    let record = record.expect_message(&["--unpatched"]);
    assert_eq!(record.stderr.lines().count(), 1, "{record}");
    assert_eq!(scratch.patched(), (1, 2));
    let list = scratch.view("info --unpatched");
    assert!(
        list.contains("garbled") && list.contains("are data") && !list.contains("leaf"),
        "{list}"
    );
}

#[test]
fn cold_parts_are_not_counted_as_functions() {
    let scratch = Sample::named("sites/cold.c").build();
    assert!(
        scratch
            .command("nm")
            .arg("cold")
            .stdout()
            .contains("check.cold")
    );
    scratch.record("-P ^(check|scan) ./cold");
    assert_eq!(scratch.patched(), (2, 2));
}

const INLINED: &str = "volatile long sum;
static inline __attribute__((always_inline)) void gone(long n) { sum += n; }
void twofold(long n) { sum *= n; }
void (*volatile pointer)(long) = twofold;
__attribute__((noinline)) void outer(long n) {
    gone(n);
    twofold(n);
}
int main(int count, char **words) { outer(count); pointer(count); }
";

fn inlined(compiler: &str) -> Scratch {
    let scratch = Scratch::with_file("app.c", INLINED);
    scratch.run_script(&format!("{compiler} -O2 -g app.c -o app"));
    scratch
}

#[test]
fn a_pattern_for_an_inlined_function_is_told_where_it_is() {
    let place = "gone is inlined into outer at app.c:6";
    let told = [place, "--sample", "fntrace profile", "--inlined -F gone"];
    for compiler in ["gcc", "clang", "gcc -gsplit-dwarf"] {
        let scratch = inlined(compiler);
        for option in ["-P", "-F", "-N", "-C", "-H"] {
            let record = scratch.run(&format!("record {option} gone ./app"));
            record.expect_status(0).expect_message(&told);
        }
        let record = scratch.run("record -A gone ./app");
        record.expect_message(&["records no values", place]);
        scratch.run("report -F gone").expect_message(&told);
        scratch.run("replay -T gone@depth=1").expect_message(&told);
        let typo = scratch.run("report -F outre").expect_message(&["'outer'"]);
        assert!(!typo.stderr.contains("inline"), "{typo}");
    }
}

#[test]
fn a_count_that_misses_inlined_calls_is_told() {
    for compiler in ["gcc", "clang"] {
        let scratch = inlined(compiler);
        let record = scratch.run("record -P twofold ./app");
        record.expect_message(&["count", "twofold is inlined into outer at app.c:7"]);
        assert_eq!(scratch.counts("").of("twofold"), 1);
        assert_eq!(scratch.run("record -P outer ./app").stderr, "");
    }
}

#[test]
fn a_very_long_replay_points_to_profile() {
    let scratch = Sample::named("fib.c").build();
    let long = scratch.run("live ./fib 27").expect_status(0);
    assert!(long.stdout.lines().count() > 100_000 && !long.stdout.contains("profile"));
    long.expect_message(&["fntrace profile"]);
    for short in ["live ./fib 10", "live -D 3 ./fib 27"] {
        assert!(!scratch.run(short).stderr.contains("fntrace profile"));
    }
    let paged = scratch
        .fntrace("live ./fib 27")
        .env("PAGER", "sed -n 1s/^/paged:/p");
    let mut terminal = fntrace_tests::Terminal::start(paged);
    terminal.await_text("paged:# this replay has over");
    assert_eq!(terminal.finish(), 0);
}
