//! `--allocs` and `--leaks`, against valgrind and against what the samples are known to do.

use fntrace_tests::{Sample, Scratch, number, require};
use serde_json::Value;

use crate::exports::{ENGINE, query};

/// Bytes, and blocks.
type Amount = (u64, u64);

fn sample(name: &str) -> Sample {
    Sample::named(&format!("allocations/{name}"))
}

/// Neither `record` nor the report may have doubts.
#[track_caller]
fn record(scratch: &Scratch, words: &str) {
    let record = scratch.fntrace("record --allocs").words(words).finish();
    let messages = record.expect_status(0).stderr;
    assert!(!messages.contains("allocations"), "{messages}");
    assert_eq!(scratch.fntrace("report --leaks").finish().stderr, "");
}

/// The sum over the stacks that hold a function, or over all for "".
#[track_caller]
fn weighed(scratch: &Scratch, measure: &str, function: &str) -> Amount {
    let rows = scratch.rows(&format!("--weight {measure}"));
    let holds = |row: &&Value| {
        function.is_empty() || row["stack"].as_array().unwrap().contains(&function.into())
    };
    let sum = |key| rows.iter().filter(holds).map(|row| number(row, key)).sum();
    let total = if measure == "allocations" {
        "count"
    } else {
        "total_bytes"
    };
    (sum(total), sum("count"))
}

fn numbers_after(text: &str, label: &str) -> Vec<u64> {
    let (_, rest) = text
        .split_once(label)
        .unwrap_or_else(|| panic!("no {label} in {text}"));
    let line = rest.lines().next().unwrap().replace(',', "");
    line.split(' ')
        .filter_map(|word| word.parse().ok())
        .collect()
}

#[track_caller]
fn total(scratch: &Scratch, label: &str) -> Amount {
    let numbers = numbers_after(&scratch.view("report --allocs"), label);
    (numbers[0], numbers[1])
}

#[track_caller]
fn agrees_with_valgrind(sample: &Sample) -> Scratch {
    let (scratch, program) = (sample.build(), sample.program());
    let valgrind = scratch.command("valgrind");
    let valgrind = valgrind.words("--run-libc-freeres=no --run-cxx-freeres=no");
    let said = valgrind.arg(&program).finish().expect_status(0).stderr;
    let usage = numbers_after(&said, "total heap usage:");
    let in_use = numbers_after(&said, "in use at exit:");
    let expected = [(usage[2], usage[0]), (in_use[0], in_use[1])];
    assert!(expected[1].0 > 0);
    record(&scratch, &program);
    let totals = ["allocated", "never freed"].map(|label| total(&scratch, label));
    let sums = ["allocated", "leaked"].map(|measure| weighed(&scratch, measure, ""));
    assert_eq!((totals, sums), (expected, expected));
    scratch
}

#[track_caller]
fn has_the_familys_leaks(scratch: &Scratch) {
    let functions = [
        "leak_plain",
        "leak_string",
        "leak_resized",
        "leak_aligned",
        "tidy",
    ];
    assert_eq!(
        functions.map(|function| weighed(scratch, "leaked", function)),
        [(3000, 3), (13, 1), (500, 1), (77, 1), (0, 0)]
    );
    assert_eq!(weighed(scratch, "allocated", "tidy"), (339, 7));
    assert_eq!(weighed(scratch, "peak", "grow"), (1 << 20, 1));
}

#[test]
fn c_agrees_with_valgrind() {
    require!(Program("valgrind"));
    let scratch = agrees_with_valgrind(&sample("family.c"));
    has_the_familys_leaks(&scratch);
    assert_eq!(total(&scratch, "peak"), (1 << 20, 1));
    assert_eq!(weighed(&scratch, "leaked", "strdup"), (13, 1));
}

#[test]
fn cpp_agrees_with_valgrind() {
    require!(Program("valgrind"));
    let scratch = agrees_with_valgrind(&sample("operators.cpp"));
    assert_eq!(weighed(&scratch, "leaked", "leak_array"), (200, 1));
}

#[test]
fn rust_agrees_with_valgrind() {
    require!(Program("valgrind"));
    for compiler in ["rustc", "rustc -O", "rustc -O -C lto"] {
        let scratch = agrees_with_valgrind(&sample("collections.rs").built_by(compiler));
        assert_eq!(weighed(&scratch, "leaked", "collections::leak"), (1256, 2));
    }
}

#[test]
fn a_custom_allocators_pieces_count_and_its_arenas_do_not() {
    let [usual, custom] = ["rustc", "rustc --cfg bump"].map(|compiler| {
        let scratch = sample("collections.rs").built_by(compiler).build();
        record(&scratch, "./collections");
        let measures = ["allocated", "leaked", "peak"];
        measures.map(|measure| weighed(&scratch, measure, "collections::main"))
    });
    assert_eq!((custom, custom[1]), (usual, (1256, 2)));
}

#[test]
fn a_custom_allocator_that_may_be_inlined_is_named() {
    let scratch = sample("collections.rs")
        .built_by("rustc -O --cfg bump")
        .build();
    let report = scratch.run("report --record --leaks ./collections");
    report.expect_message(&["inlined its own global allocator", "debug build"]);
}

#[test]
fn static_and_musl_allocators_are_found() {
    require!(Compiler("musl-gcc"));
    for compiler in ["gcc -static", "musl-gcc", "musl-gcc -static"] {
        let scratch = sample("family.c").built_by(compiler).build();
        record(&scratch, "./family");
        has_the_familys_leaks(&scratch);
    }
}

#[test]
fn a_preloaded_allocator_counts_once_with_the_programs_sizes() {
    let scratch = sample("churn.c").build();
    sample("padding.c").add_to(&scratch);
    let [usual, preloaded] = ["./churn", "env LD_PRELOAD=./padding ./churn"].map(|command| {
        record(&scratch, command);
        ["allocated", "leaked"].map(|measure| weighed(&scratch, measure, "main"))
    });
    assert_eq!((preloaded, usual[0].1), (usual, 1001));
}

#[test]
fn failures_allocate_nothing_and_free_nothing() {
    let scratch = sample("family.c").build();
    record(&scratch, "./family fail");
    let both = |scratch| ["allocated", "leaked"].map(|measure| weighed(scratch, measure, "fail"));
    assert_eq!(both(&scratch), [(33, 1); 2]);
    let report = scratch.view("report --allocs");
    assert_eq!(numbers_after(&report, "failed"), [5]);

    let scratch = sample("operators.cpp").build();
    record(&scratch, "./operators fail");
    // The handler frees the reserve during a `new`, and the exception outlives that call.
    let [allocated, leaked] = both(&scratch);
    assert_eq!((allocated.1, leaked), (2, (0, 0)));
}

#[test]
fn frees_on_another_thread_are_matched() {
    let scratch = sample("hand_over.c").build();
    record(&scratch, "-b 16k ./hand_over");
    assert_eq!(
        weighed(&scratch, "allocated", "swap"),
        (40_000 * 2024, 40_000)
    );
    assert_eq!(weighed(&scratch, "leaked", "swap"), (2048, 1));
    assert!((2..=3).contains(&weighed(&scratch, "peak", "swap").1));
}

#[test]
fn each_process_and_program_has_its_own_heap() {
    let scratch = sample("generations.c").build();
    record(&scratch, "./generations");
    let leaks =
        ["in_child", "after_exec", ""].map(|function| weighed(&scratch, "leaked", function));
    assert_eq!(leaks, [(22, 1), (33, 1), (55, 2)]);
    assert_eq!(total(&scratch, "live at exec"), (11, 1));
}

#[test]
fn no_option_of_record_loses_an_allocation() {
    let scratch = sample("family.c").build();
    let [first, others @ ..] = [
        "",
        "-t 1s",
        "-D 1",
        "-F tidy",
        "-N main",
        "-N malloc",
        "-H free",
        "-C grow",
        "-P tidy --no-libcall",
        "-P .@libc",
        "-l",
        "-a",
        "-a -P .@libc --max-nesting 0",
        "--clock mono",
    ]
    .map(|options| {
        record(&scratch, &format!("{options} ./family"));
        (
            options,
            ["allocated", "leaked"].map(|measure| weighed(&scratch, measure, "")),
        )
    });
    for (options, amounts) in others {
        assert_eq!(amounts, first.1, "{options}");
    }
}

#[test]
fn the_calls_are_those_of_a_plain_recording() {
    let scratch = sample("family.c").build();
    for options in ["", "--no-libcall"] {
        let counts = ["", "--allocs"].map(|allocs| {
            let record = scratch.fntrace("record").words(options).words(allocs);
            record.arg("./family").stdout();
            scratch.counts("")
        });
        assert_eq!(counts[0], counts[1], "{options}");
    }
}

#[test]
fn every_view_shows_them() {
    let scratch = sample("family.c").build();
    record(&scratch, "--no-sched ./family");
    let shows = |command: &str, text: &str| {
        let shown = scratch.fntrace(command).stdout();
        assert!(shown.contains(text), "{command}: {shown}");
    };
    shows(
        "replay -F leak_string",
        "/* heap:malloc (size=13 address=0x",
    );
    shows(
        "report --record --leaks --no-sched ./family",
        "3590 bytes in 6 blocks",
    );
    shows("graph --weight leaked", "3000 B");
    shows(
        "dump --flame-graph --weight leaked",
        "main;leak_plain;malloc 3000\n",
    );
    let events = scratch.chrome_events();
    let samples = events
        .iter()
        .filter(|event| event["ph"] == "C" && event["name"] == "heap");
    let bytes = Vec::from_iter(samples.map(|sample| sample["args"]["bytes"].as_u64().unwrap()));
    assert_eq!(
        (bytes.iter().max(), bytes.last()),
        (Some(&(1 << 20)), Some(&3590))
    );
}

#[test]
fn perfetto_has_a_counter_for_the_heap() {
    require!(Program("node"), File(ENGINE));
    let scratch = sample("family.c").build();
    record(&scratch, "./family");
    for file in ["heap.json", "heap.pftrace"] {
        scratch.fntrace("dump -o").arg(file).stdout();
        let sql = "select cast(max(value) as int) from counter \
                   join process_counter_track t on t.id = track_id where t.name like 'heap%'";
        assert_eq!(query(&scratch, file, sql), ["1048576"], "{file}");
    }
}

#[test]
fn a_partial_trace_says_what_it_cannot_know() {
    let scratch = sample("on_demand.c").build();
    let mut program = scratch.command("./on_demand").start_ready();
    let attach = scratch.fntrace("record --allocs -p");
    let tracer = attach.arg(program.pid().to_string()).start();
    tracer.await_message("attached");
    program.send("\n\n\n");
    program.close_input();
    program.finish().expect_status(0);
    tracer.finish().expect_status(0);
    let leaks = |phrase| scratch.run("report --leaks").expect_message(&[phrase]);
    leaks("before the attach");
    assert_eq!(weighed(&scratch, "allocated", "replace"), (132, 3));
    assert_eq!(weighed(&scratch, "leaked", ""), (44, 1));
    let [all, without_events] =
        ["", "--no-event"].map(|option| scratch.fntrace("report --leaks").words(option).stdout());
    assert_eq!(all, without_events);

    sample("churn.c").add_to(&scratch);
    scratch.record("--allocs --flight 1m ./churn 200000");
    leaks("only the latest events");
    scratch.expect_in_tui("--weight leaked", "only the latest events");
    // The kept events replace every block of the table, and allocate the buffer of stdout.
    let latest = weighed(&scratch, "leaked", "");
    record(&scratch, "./churn 200000");
    assert_eq!(latest, (weighed(&scratch, "leaked", "").0, 1024 + 1));
}

#[test]
fn a_missing_allocator_or_option_is_named() {
    let scratch = sample("family.c").built_by("gcc -static -s").build();
    let says = |command, phrases| scratch.run(command).expect_message(phrases);
    says(
        "record --allocs ./family",
        &["no symbol for malloc", "not stripped"],
    );
    says("report --leaks", &["no symbol for malloc"]).expect_status(1);
    scratch.record("./family");
    says("report --allocs", &["record with --allocs"]);
    says("report --allocs --events", &["cannot be used with"]);
    says("report --leaks --events", &["cannot be used with"]);
    says("report --allocs --leaks", &["cannot be used with"]);
    let estimating = scratch.fntrace("record --allocs -e ./family");
    estimating.finish().expect_status(2);
}
