//! A source line that a view shows is true of all that its row holds.

use fntrace_tests::{Sample, Scratch, require};
use serde_json::Value;

fn text(value: &Value) -> &str {
    let text = value.as_str().unwrap_or("-");
    text.rsplit('/').next().unwrap()
}

/// Each row of a function as `CALLS SOURCE`, sorted.
fn rows_of(scratch: &Scratch, options: &str, function: &str, calls: &str) -> Vec<String> {
    let rows = scratch.rows(options).into_iter();
    let rows = rows.filter(|row| row["function"] == function);
    let mut rows =
        Vec::from_iter(rows.map(|row| format!("{} {}", row[calls], text(&row["source"]))));
    rows.sort();
    rows
}

/// The frames, each as `NAME SOURCE`, of the stack that has leaked just so many bytes.
#[track_caller]
fn leak_of(scratch: &Scratch, options: &str, bytes: u64) -> Vec<String> {
    let rows = scratch.rows(&format!("--leaks --srcline {options}"));
    let row = rows.iter().find(|row| row["total_bytes"] == bytes);
    let row = row.unwrap_or_else(|| panic!("no row has {bytes} bytes: {rows:#?}"));
    let [names, sources] = ["stack", "sources"].map(|key| row[key].as_array().unwrap());
    let frames = names.iter().zip(sources);
    frames
        .map(|(name, source)| format!("{} {}", text(name), text(source)))
        .collect()
}

#[test]
fn srcline_parts_the_functions_that_are_spelt_alike() {
    let scratch = Sample::named("sources/namesakes.cpp").recorded("--no-libcall");
    assert_eq!(rows_of(&scratch, "", "work", "calls"), ["5 -"]);
    assert_eq!(
        rows_of(&scratch, "--srcline", "work", "calls"),
        ["2 namesakes.cpp:4", "3 namesakes.cpp:5"]
    );
    assert_eq!(
        rows_of(&scratch, "--srcline", "twin", "calls"),
        ["2 namesakes.cpp:6"]
    );

    let of_work = regex::Regex::new(r" work(\(| \[)|^work").unwrap();
    let lines_of = |line: &str| {
        let shown = scratch.fntrace(line).words("--srcline --no-sched").stdout();
        let lines = shown.lines().filter(|line| of_work.is_match(line));
        let without_folder = regex::Regex::new("/[^ ]*/").unwrap();
        let tidy = |line: &str| {
            without_folder
                .replace(line, "")
                .trim_start_matches([' ', '+', '-', '|'])
                .to_owned()
        };
        Vec::from_iter(lines.map(tidy))
    };
    let (ints, doubles) = ("work [namesakes.cpp:4]", "work [namesakes.cpp:5]");
    assert_eq!(
        lines_of("graph -f none"),
        [
            format!("(1) {ints}"),
            format!("(3) {doubles}"),
            format!("(1) {ints}")
        ]
    );
    assert_eq!(
        lines_of("graph work -f none"),
        [format!("(2) {ints}"), format!("(3) {doubles}")]
    );
    assert_eq!(
        lines_of("replay --fold -f none -F main -D 2"),
        [
            "work(); /* namesakes.cpp:4 */",
            "work(); /* 3 times, namesakes.cpp:5 */"
        ]
    );
}

#[test]
fn a_box_that_holds_several_functions_has_no_line() {
    let scratch = Sample::named("sources/namesakes.cpp").recorded("--no-libcall");
    let lines = |options: &str| {
        let svg = scratch.fntrace("dump --format svg").words(options).stdout();
        [4, 5].map(|line| svg.contains(&format!("namesakes.cpp:{line}")))
    };
    assert_eq!(lines("-N alone"), [false, false]);
    assert_eq!(lines(""), [true, false]);
    assert_eq!(lines("--srcline"), [true, true]);
    let folded = |options| scratch.view(&format!("dump --flame-graph --sample-time 1ns {options}"));
    assert_eq!(folded("--srcline"), folded(""));
}

#[test]
fn a_diff_pairs_functions_whose_lines_have_moved() {
    let sample = Sample::named("sources/namesakes.cpp");
    let scratch = sample.recorded("-d old");
    let source = std::fs::read_to_string(sample.source()).unwrap();
    scratch.write(
        "namesakes.cpp",
        format!("\n{}", source.replace("work(3.0)", "5")),
    );
    sample.build_in(&scratch, &scratch.path("namesakes.cpp"));
    scratch.record("-d new ./namesakes");
    let options = "-d old --diff new --srcline -f call";
    assert_eq!(
        rows_of(&scratch, options, "work", "calls_change"),
        ["-1 -", "0 -"]
    );
    let shown = scratch.fntrace("report").words(options).stdout();
    let row = shown
        .lines()
        .find(|line| line.trim_start().starts_with("-1"))
        .unwrap();
    assert!(
        row.ends_with("namesakes.cpp:5 -> namesakes.cpp:6]"),
        "{shown}"
    );
    assert_eq!(
        rows_of(
            &scratch,
            "-d old --diff old --srcline -f call",
            "work",
            "calls_change"
        ),
        ["0 namesakes.cpp:4", "0 namesakes.cpp:5"]
    );
}

#[test]
fn a_frame_has_the_line_of_the_call_that_it_is_in() {
    let scratch = Sample::named("sources/allocating.c").recorded("--allocs");
    assert_eq!(leak_of(&scratch, "", 1111), ["main a.h:2", "malloc -"]);
    assert_eq!(leak_of(&scratch, "", 2222), ["main b.h:2", "malloc -"]);
    let (main, outer) = ("main allocating.c:23", "outer allocating.c:10");
    assert_eq!(
        leak_of(&scratch, "", 4444),
        [
            main,
            "outer allocating.c:11",
            "rare allocating.c:8",
            "malloc -"
        ]
    );
    // A jump leaves no return address to tell its line.
    assert_eq!(leak_of(&scratch, "", 5555)[1], "by_tail_call -");
    for (filter, expected) in [
        ("--no-libcall", &[main, outer, "middle allocating.c:6"][..]),
        ("-H middle", &[main, outer, "malloc -"]),
        ("-H outer", &[main, "middle allocating.c:6", "malloc -"]),
        ("-N middle", &[main, outer]),
        ("-D 2", &[main, outer]),
        ("-t 100s -T outer@trace", &[main, outer]),
    ] {
        assert_eq!(leak_of(&scratch, filter, 3333), expected, "{filter}");
        scratch.record(&format!("-d early --allocs {filter} ./allocating"));
        assert_eq!(
            leak_of(&scratch, "-d early", 3333),
            expected,
            "record {filter}"
        );
    }
    // Nothing tells where `outer` calls what was never patched.
    scratch.record("--allocs -P . -U middle ./allocating");
    assert_eq!(leak_of(&scratch, "", 3333), [main, "outer -", "malloc -"]);
}

#[test]
fn with_own_code_an_allocation_has_the_users_line() {
    let main = "allocating::main allocating.rs:15";
    for compiler in ["rustc", "rustc -O"] {
        let sample = Sample::named("sources/allocating.rs").built_by(compiler);
        let scratch = sample.recorded("--allocs --own-code");
        for (bytes, line) in [(1111, 7), (2222, 8)] {
            let load = format!("allocating::load allocating.rs:{line}");
            assert_eq!(
                leak_of(&scratch, "", bytes)[1..],
                [main, &load],
                "{compiler}"
            );
        }
        let in_closure = leak_of(&scratch, "", 3333);
        assert!(
            in_closure.last().unwrap().ends_with(" allocating.rs:10"),
            "{in_closure:?}"
        );
    }
    let scratch = Sample::named("sources/allocating.rs").recorded("--allocs");
    assert_eq!(
        leak_of(&scratch, "--own-code", 3333)[1..],
        [
            main,
            "allocating::load allocating.rs:9",
            "allocating::load::{{closure}} allocating.rs:10"
        ]
    );
}

#[test]
fn code_that_serves_two_functions_has_no_line_and_is_named() {
    require!(Compiler("gcc -fuse-ld=lld"));
    let rust = "#[no_mangle] static mut SUM: u64 = 0;
        #[inline(never)] pub fn left(n: u64) { unsafe { SUM = SUM * 3 + n } }
        #[inline(never)] pub fn right(n: u64) { unsafe { SUM = SUM * 3 + n } }
        #[inline(never)] pub fn single(n: u64) { unsafe { SUM = SUM * 5 + n } }";
    let c = "int left(int n) { return n * 3; }
        int right(int n) { return n * 3; }

        int single(int n) { return n * 5; }
        int other_name(int) __attribute__((alias(\"single\")));
        int main(void) { return left(0) + right(0) + single(0); }";
    for (file, text, build, prefix) in [
        (
            "twins.c",
            c,
            "gcc -g -ffunction-sections -fuse-ld=lld -Wl,--icf=all twins.c -o prog",
            "",
        ),
        (
            "twins.rs",
            rust,
            "rustc -O -g --crate-type lib twins.rs && \
             echo 'fn main() { twins::left(1); twins::right(2); twins::single(3) }' >prog.rs && \
             rustc --edition 2021 --extern twins=libtwins.rlib prog.rs",
            "twins::",
        ),
    ] {
        let scratch = Scratch::empty();
        scratch.write(file, text);
        scratch.run_script(build);
        scratch.record("-P left|right|single --no-libcall ./prog");
        let report = scratch.run("report --srcline -s call -f call --no-sched");
        let [left, right] = ["left", "right"].map(|name| format!("{prefix}{name}"));
        let report = report.expect_message(&["has merged", &left, "also stands for", &right]);
        let rows = Vec::from_iter(report.stdout.lines().skip(2).map(str::trim));
        assert!(
            rows[0].starts_with("2  ") && !rows[0].contains('['),
            "{report}"
        );
        assert!(rows[1].ends_with(&format!(" [{file}:4]")), "{report}");
    }
}

#[test]
fn a_tail_call_has_no_line_that_it_is_called_from() {
    let scratch = Sample::named("sources/allocating.c").recorded("");
    let has_line = |filter: &str, line: &str| {
        scratch.view(&format!("dump -o trace.pftrace {filter}"));
        String::from_utf8_lossy(&scratch.read("trace.pftrace")).contains(line)
    };
    assert!(has_line("-F by_tail_call", "allocating.c:24"));
    assert!(has_line("-F malloc", "allocating.c:6"));
    assert!(!has_line("-F malloc", "allocating.c:24"));
}
