//! Chrome JSON and Perfetto's protobuf in Perfetto's own engine, and the raw dump.

use fntrace_tests::{Counts, Scratch, require};
use regex::Regex;

use super::{ENGINE, TIMELINES, query, recorded, recorded_with};

/// Slices that are calls: not stalls, and not frames that a child inherited.
const CALLS: &str = "select name || ' ' || count(*) from slice where category is not 'fntrace' \
    and coalesce(extract_arg(arg_set_id, 'args.opened'), extract_arg(arg_set_id, 'debug.opened')) is null \
    group by name";

fn exported(scratch: &Scratch, options: &str, extension: &str) -> String {
    let file = format!("trace.{extension}");
    scratch.view(&format!("dump -o {file} {options}"));
    file
}

#[test]
fn perfetto_counts_what_report_counts() {
    require!(Program("node"), File(ENGINE));
    let scratch = recorded_with("", "workloads/eventful.cpp", "");
    let all = scratch.counts("");
    assert_eq!(
        ["fail", "in_child", "crash"].map(|function| all.of(function)),
        [21, 1, 1]
    );
    for options in ["", "-F attempt -N fail"] {
        let mut expected = scratch.counts_with_waits(options);
        expected.0.retain(|_, calls| *calls > 0);
        for extension in TIMELINES {
            let mut slices = Counts::default();
            for row in query(&scratch, &exported(&scratch, options, extension), CALLS) {
                let (name, count) = row.rsplit_once(' ').unwrap();
                slices.add(name, count.parse().unwrap());
            }
            assert_eq!(slices, expected, "{extension} {options}");
        }
    }
}

#[test]
fn both_formats_give_the_same_closed_slices() {
    require!(Program("node"), File(ENGINE));
    let scratch = recorded_with("", "workloads/eventful.cpp", "");
    let sql = "select * from (select printf('%d/%d %d+%d %d %s %s', pid, tid, ts, dur, depth, name, \
        coalesce(extract_arg(arg_set_id, 'args.ended'), extract_arg(arg_set_id, 'debug.ended'))) \
        from (select s.*, tid, pid from slice s join thread_track t on s.track_id = t.id \
        join thread using (utid) join process using (upid)) order by 1)";
    let [json, native] =
        TIMELINES.map(|format| query(&scratch, &exported(&scratch, "", format), sql));
    assert_eq!(json, native);
    let count = |text| native.iter().filter(|row| row.contains(text)).count();
    assert_eq!(
        ["+-1 ", " 2 fail unwound", " 1 crash still open"].map(count),
        [0, 20, 1]
    );
}

#[test]
fn threads_processes_and_source_lines_are_named() {
    require!(Program("node"), File(ENGINE));
    let scratch = recorded("workloads/eventful.cpp", "");
    let sql = "select 'thread ' || name from thread union all select 'process ' || name from process \
        union all select key || ' ' || display_value from slice join args using (arg_set_id) \
        where name = 'in_child'";
    let expected: [&[_]; 2] = [
        &[
            (r"^thread \[\d+\] helper$", 2),
            (r"^process \[\d+\] eventful$", 2),
            (r"^args.srcline .*/eventful.cpp:29$", 1),
        ],
        &[
            ("^thread helper$", 2),
            ("^process eventful$", 2),
            (r"^source\S*file_name .*/eventful.cpp$", 1),
            (r"^source\S*line_number 29$", 1),
            (r"^debug.called_from .*/eventful.cpp:37$", 1),
        ],
    ];
    for (extension, patterns) in TIMELINES.into_iter().zip(expected) {
        let rows = query(&scratch, &exported(&scratch, "", extension), sql);
        for &(pattern, count) in patterns {
            let regex = Regex::new(pattern).unwrap();
            let found = rows.iter().filter(|row| regex.is_match(row)).count();
            assert_eq!(found, count, "{pattern} in {rows:#?}");
        }
    }
}

#[test]
fn the_raw_dump_lists_entries_and_exits() {
    let dump = recorded("fib.c", "2").view("dump -F fib");
    let event = Regex::new(r"(?m)^\d+\.\d{9} +\d+: (\[.*\] fib)\([0-9a-f]+\)").unwrap();
    let dump = event.replace_all(&dump, "$1");
    let lines: Vec<_> = dump.lines().collect();
    assert!(lines[0].starts_with("reading task "), "{dump}");
    let (entry, exit) = ("[entry] fib depth: ", "[exit ] fib depth: ");
    let expected = [
        (entry, 0),
        (entry, 1),
        (exit, 1),
        (entry, 1),
        (exit, 1),
        (exit, 0),
    ];
    assert_eq!(
        lines[1..],
        expected.map(|(text, depth)| format!("{text}{depth}"))
    );
}

#[test]
fn arguments_and_results_reach_every_timeline_as_text() {
    require!(Program("node"), File(ENGINE));
    let scratch = Scratch::empty();
    let source = r#"int greet(int times, const char *whom) { return times * *whom; }
        int main(void) { return !greet(-2, "\"<\\\n\xff"); }"#;
    scratch.write("p.c", source);
    scratch.run_script("gcc -g p.c -o p && $FNTRACE record -A greet -R greet ./p");
    let whom = r#""\"<\\\n\xff""#;
    let sql = "select key || ' ' || display_value from slice join args using (arg_set_id) \
        where name = 'greet' and (key glob '*.arguments*' or key glob '*.retval')";
    let values = |options, extension| {
        let mut rows = query(&scratch, &exported(&scratch, options, extension), sql);
        rows.sort();
        rows
    };
    let together = format!("args.arguments (-2, {whom})");
    assert_eq!(values("", "json"), [&together, "args.retval -68"]);
    let named = format!("debug.arguments.whom {whom}");
    assert_eq!(
        values("", "pftrace"),
        ["debug.arguments.times -2", &named, "debug.retval -68"]
    );
    assert_eq!(values("--no-args", "json"), [""; 0]);
    let raw = scratch.view("dump");
    let lines: Vec<_> = raw
        .lines()
        .filter_map(|line| line.strip_prefix("  "))
        .collect();
    assert_eq!(
        lines,
        [
            "args[0] times: -2",
            &format!("args[1] whom: {whom}"),
            "retval: -68"
        ]
    );
}
