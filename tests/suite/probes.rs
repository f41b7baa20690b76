//! SDT probes, LTTng tracepoints, and callers in generated code.

use std::collections::BTreeMap;

use fntrace_tests::{Sample, Scratch, require};
use serde_json::Value;

use crate::exports::{ENGINE, query};

pub(crate) const HAS_SDT: &str = "echo '#include <sys/sdt.h>' | gcc -E - >/dev/null";
pub(crate) const HAS_LTTNG: &str = "echo '#include <lttng/tracepoint.h>' | gcc -E - >/dev/null";

/// Records a sample, which must behave as it does untraced, and gives what `record` said.
#[track_caller]
fn recorded(sample: Sample, options: &str) -> (Scratch, String) {
    let scratch = sample.build();
    let untraced = scratch.command(sample.program()).finish().expect_status(0);
    let record = scratch.fntrace("record --no-sched").words(options);
    let traced = record.arg(sample.program()).finish();
    let said = traced.expect_same_as(&untraced).stderr;
    (scratch, said)
}

fn paths() -> Sample {
    Sample::named("probes/paths.c")
}

/// The count of each stack in `report --events`, as a folded stack.
#[track_caller]
fn stacks(scratch: &Scratch, options: &str) -> BTreeMap<String, u64> {
    let rows = scratch.rows(&format!("--events {options}"));
    let row = |row: &Value| {
        let frames: Vec<String> = serde_json::from_value(row["stack"].clone()).unwrap();
        (frames.join(";"), row["count"].as_u64().unwrap())
    };
    rows.iter().map(row).collect()
}

#[track_caller]
pub(crate) fn assert_stacks(scratch: &Scratch, options: &str, expected: &[(&str, u64)]) {
    let expected = expected
        .iter()
        .map(|&(stack, count)| (stack.to_owned(), count));
    assert_eq!(stacks(scratch, options), expected.collect());
}

/// The text of each hit of a probe in `replay`.
fn hits(scratch: &Scratch, probe: &str) -> Vec<String> {
    let replay = scratch.view("replay");
    let hit = |line: &str| {
        Some(
            line.split_once(&format!("/* {probe} "))?
                .1
                .strip_suffix(" */")?
                .to_owned(),
        )
    };
    replay.lines().filter_map(hit).collect()
}

/// The hits of `store.c` for one line of input.
pub(crate) const ONE_ANSWER: [(&str, u64); 4] = [
    ("main;once;store:put", 1),
    ("main;once;store:seen", 1),
    ("main;twice;store:put", 2),
    ("main;twice;store:seen", 2),
];

const BY_TWO_PATHS: [(&str, u64); 3] = [
    ("main;counter;sell;shop:sold", 3),
    ("main;online;sell;shop:sold", 5),
    ("close_up;shop:closed", 1),
];

#[test]
fn a_probe_reached_by_two_paths_gives_two_stacks() {
    require!(Command(HAS_SDT));
    for flags in [
        "-O0",
        "-O2",
        "-Os",
        "-O2 -no-pie -fno-pie",
        "-O2 -fcf-protection",
    ] {
        let build =
            format!("build:gcc {flags} -pthread -fno-optimize-sibling-calls {{src}} -o {{out}}");
        let (scratch, _) = recorded(paths().with(&build), "-E shop:.*");
        assert_stacks(&scratch, "", &BY_TWO_PATHS);
        assert_eq!(hits(&scratch, "shop:closed"), ["(arg1=57)"], "{flags}");
    }
}

#[test]
fn hits_show_in_every_view() {
    require!(Command(HAS_SDT));
    let (scratch, _) = recorded(paths(), "-E shop:sold@arg1,arg2/s");
    let sold = hits(&scratch, "shop:sold");
    assert_eq!(
        sold[2..4],
        [r#"(arg1=-2, arg2="pear")"#, r#"(arg1=10, arg2="plum")"#]
    );
    assert_stacks(&scratch, "", &BY_TWO_PATHS[..2]);
    assert_eq!(scratch.counts("").of("shop:sold"), 0);
    assert!(
        !scratch
            .fntrace("replay --no-event")
            .stdout()
            .contains("shop:")
    );
    let folded = scratch.view("dump --flame-graph --weight events");
    assert!(
        folded.contains("main;online;sell;shop:sold 5\n"),
        "{folded}"
    );
    let graph = scratch.view("graph --weight events");
    assert_eq!(graph.matches("shop:sold").count(), 2, "{graph}");
    let is_hit = |event: &&Value| {
        event["ph"] == "i" && event["name"].as_str().unwrap().starts_with("shop:sold (")
    };
    assert_eq!(scratch.chrome_events().iter().filter(is_hit).count(), 8);
}

#[test]
fn hits_outlive_the_frames_that_filters_drop() {
    require!(Command(HAS_SDT));
    let shallow = [("main;counter;shop:sold", 3), ("main;online;shop:sold", 5)];
    let (scratch, _) = recorded(paths(), "-E shop:sold -D 2");
    assert_stacks(&scratch, "", &shallow);
    let (scratch, _) = recorded(paths(), "-E shop:sold -t 100s");
    assert_eq!(stacks(&scratch, "").values().sum::<u64>(), 8);
    assert_eq!(scratch.counts("").of("sell"), 0);
    let (scratch, _) = recorded(paths(), "-E shop:sold");
    assert_stacks(&scratch, "-D 2", &shallow);
    assert_stacks(&scratch, "-F online", &[("online;sell;shop:sold", 5)]);
}

#[test]
fn live_flags_and_red_zone_survive_and_a_refusal_is_told() {
    require!(Command(HAS_SDT));
    let (scratch, said) = recorded(Sample::named("probes/live_state.c"), "-b 16k -E state:.*");
    assert!(
        said.contains("hits of state:crowded at 0x") && said.contains("no room for a jump"),
        "{said}"
    );
    let live = hits(&scratch, "state:live");
    let expected = (0..20000).map(|hit| format!("(arg1={hit}, arg2=18, arg3=7, arg4=-3, arg5=?)"));
    assert_eq!(live.len(), 20000);
    live.iter()
        .zip(expected)
        .for_each(|(hit, expected)| assert_eq!(*hit, expected));
    assert_eq!(hits(&scratch, "state:real"), ["(arg1=2.5)"]);
    assert_eq!(
        hits(&scratch, "state:tick").len() as u64,
        scratch.counts("").of("tick")
    );
}

#[test]
fn a_loaded_library_has_its_tracepoint_and_its_semaphore_switched_on() {
    require!(Command(HAS_SDT), Command(HAS_LTTNG));
    let scratch = Sample::named("probes/store.c").build();
    let output = scratch
        .shell("echo 7 | $FNTRACE record -E 'store:.*' ./store")
        .stdout();
    assert!(output.ends_with("put 7: 1 1\n"), "{output}");
    assert_stacks(&scratch, "", &ONE_ANSWER);
    assert_eq!(
        hits(&scratch, "store:put")[2],
        r#"(key=7, text="fig", load=0.5, a=1, b=-2, c=-3, d=200)"#
    );
    let listed = scratch
        .fntrace("record --list-event ./libstore.so")
        .stdout();
    assert!(listed.contains("  int key, const char *text, "), "{listed}");
    let rows = Vec::from_iter(
        listed
            .lines()
            .map(|line| Vec::from_iter(line.split_whitespace().take(4))),
    );
    assert_eq!(
        rows[1..],
        [
            ["store:put", "lttng", "-", "libstore.so"],
            ["store:seen", "sdt", "1", "libstore.so"]
        ]
    );
}

#[test]
fn the_probes_of_libstdcxx_are_listed_as_readelf_does_and_hit() {
    require!(Command(
        "readelf -n $(g++ -print-file-name=libstdc++.so.6) | grep -q 'Name: throw'"
    ));
    let (scratch, _) = recorded(Sample::named("probes/throws.cpp"), "-E libstdcxx:.*");
    let expected = [
        ("main;attempt;fail;__cxa_throw;libstdcxx:throw", 2),
        ("main;attempt;__cxa_begin_catch;libstdcxx:catch", 2),
        ("main;fail;__cxa_throw;libstdcxx:throw", 1),
        ("main;__cxa_begin_catch;libstdcxx:catch", 1),
    ];
    assert_stacks(&scratch, "", &expected);
    let ours = "$FNTRACE --list-event ./throws | sed -n 's/^libstdcxx:\\([a-z]*\\) .*/\\1/p'";
    let theirs =
        "readelf -n $(g++ -print-file-name=libstdc++.so.6) | sed -n 's/^ *Name: //p' | sort -u";
    assert_eq!(scratch.shell(ours).stdout(), scratch.shell(theirs).stdout());
}

#[test]
fn bad_events_are_explained() {
    let scratch = Scratch::empty();
    for (event, phrase) in [
        ("a:b@retval", "'retval' names no argument"),
        ("@arg1", "names no probe"),
        ("sched:sched_switch@kernel", "no kernel events"),
        ("a:(", "unclosed group"),
    ] {
        let record = scratch.fntrace("record -E").arg(event).arg("true");
        record.finish().expect_refusal(&[phrase]);
    }
    let record = scratch.run("record -E a:b true").expect_status(0);
    record.expect_message(&["'a:b' matched no probe"]);
    let report = scratch.run("report --events");
    report
        .expect_status(0)
        .expect_message(&["no hits of probes"]);
    assert!(scratch.rows("--events").is_empty());
}

#[test]
fn generated_callers_are_named_from_the_perf_map() {
    require!(Command(HAS_SDT));
    let scratch = Sample::named("probes/generated.c").build();
    let map = scratch.fntrace("record -E vm:helped ./generated").stdout();
    std::fs::remove_file(map.trim()).unwrap();
    let expected = [
        ("main;script:first;helper;vm:helped", 2),
        ("main;script:second;helper;vm:helped", 1),
    ];
    assert_stacks(&scratch, "", &expected);
}

#[test]
fn a_caller_in_node_is_named_from_the_perf_map() {
    require!(Program("node"));
    let scratch = Scratch::empty();
    let record =
        scratch.fntrace("record --no-libcall -P ieee754::atan2$ -P ieee754::atan2$@libnode");
    let node =
        record.words("node --perf-basic-prof --no-concurrent-recompilation --no-concurrent-osr");
    let map = node.arg(Sample::named("probes/waves.js").source()).stdout();
    std::fs::remove_file(map.trim()).unwrap();
    let replay = scratch.view("replay");
    let is_named = |line: &str| {
        line.contains("atan2()") && line.contains("called from ") && line.contains("waves.js:")
    };
    assert!(replay.lines().any(is_named), "{:?}", replay.lines().last());
}

#[test]
fn hits_among_branches_are_those_that_the_program_would_print() {
    require!(Command(HAS_SDT), Compiler("clang"));
    let sample = || Sample::named("probes/branches.c");
    let printing = sample().built_by("gcc -DPRINT").build();
    let expected = printing.command("./branches").stdout();
    assert!(expected.lines().count() > 100);
    for build in ["gcc -O0", "gcc -Os -static", "gcc -O3", "clang -O2"] {
        let sample = sample().with(&format!("build:{build} {{src}} -o {{out}}"));
        let (scratch, said) = recorded(sample, "-E flow:at");
        let hits = hits(&scratch, "flow:at");
        assert_eq!(hits, Vec::from_iter(expected.lines()), "{build}: {said}");
    }
}

#[test]
fn perfetto_has_each_hit_inside_its_caller() {
    require!(Command(HAS_SDT), Program("node"), File(ENGINE));
    let (scratch, _) = recorded(paths(), "-E shop:sold");
    scratch.view("dump -o trace.pftrace");
    let sql = "select a.name || ' ' || count(*) from slice s join ancestor_slice(s.id) a \
        where s.name like 'shop:sold (%' and a.depth = 1 group by a.name";
    assert_eq!(
        query(&scratch, "trace.pftrace", sql),
        ["counter 3", "online 5"]
    );
}

#[test]
fn an_unsigned_argument_is_never_negative() {
    require!(Command(HAS_SDT));
    let (scratch, _) = recorded(Sample::named("probes/extremes.c"), "-E edge:wide");
    assert_eq!(
        hits(&scratch, "edge:wide"),
        ["(arg1=0xffffffffffffffff, arg2=-1, arg3=7, arg4=0xfffffffffffffffe)"]
    );
}

#[test]
fn an_argument_that_the_probe_lacks_is_named() {
    require!(Command(HAS_SDT));
    for (number, is_lacking) in [(4, false), (5, true)] {
        let option = format!("-E edge:wide@arg3,arg{number}");
        let (scratch, said) = recorded(Sample::named("probes/extremes.c"), &option);
        let notice = format!("arg{number} of edge:wide is not recorded: its last is arg4");
        assert_eq!(said.contains(&notice), is_lacking, "{said}");
        assert!(hits(&scratch, "edge:wide")[0].starts_with("(arg3=7"));
    }
}
