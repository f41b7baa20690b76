//! Each mistake gets one clear message with a way out, and harms nothing.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use fntrace_tests::{Counts, Sample, Scratch};

const VIEWS: [&str; 4] = ["replay", "report", "info", "dump --chrome"];

fn fib() -> Scratch {
    Sample::named("fib.c").build()
}

/// Records a changed copy of a good program.
fn record_changed(change: impl FnOnce(&mut Vec<u8>)) -> fntrace_tests::Output {
    let scratch = fib();
    let mut bytes = scratch.read("fib");
    change(&mut bytes);
    // A program that this process has open for writing can't be run while another test forks.
    scratch.write("fib.new", bytes);
    scratch.run_script("cat fib.new >fib && rm fib.new");
    scratch.run("record ./fib")
}

#[test]
fn missing_program() {
    let scratch = Scratch::empty();
    for words in ["record ./absent", "record absent", "./absent"] {
        scratch
            .run(words)
            .expect_refusal(&["absent"])
            .expect_status(127);
    }
    assert!(!scratch.path("fntrace.data").exists());
}

#[test]
fn a_failed_start_keeps_the_last_trace_in_place() {
    let scratch = fib();
    scratch.record("./fib 5");
    scratch.run("record ./absent").expect_status(127);
    scratch.run("record -P ( ./fib").expect_refusal(&[]);
    assert_eq!(scratch.counts("").of("fib"), 15);
}

#[test]
fn program_that_is_not_executable() {
    let scratch = fib();
    fs::set_permissions(scratch.path("fib"), fs::Permissions::from_mode(0o644)).unwrap();
    scratch
        .run("record ./fib")
        .expect_refusal(&["fib", "chmod"])
        .expect_status(126);
    fs::create_dir(scratch.path("somewhere")).unwrap();
    scratch
        .run("record ./somewhere")
        .expect_refusal(&["somewhere"])
        .expect_status(126);
}

#[test]
fn program_of_32_bits() {
    let scratch = Scratch::with_file(
        "old.s",
        ".globl _start\n_start: mov $1,%eax; xor %ebx,%ebx; int $0x80\n",
    );
    scratch.run_script("as --32 old.s -o old.o && ld -m elf_i386 old.o -o old");
    scratch
        .run("record ./old")
        .expect_refusal(&["old", "32-bit"])
        .expect_status(126);
}

#[test]
fn program_for_another_machine() {
    const MACHINE: usize = 18;
    const AARCH64: u8 = 183;
    record_changed(|bytes| bytes[MACHINE] = AARCH64)
        .expect_refusal(&["fib", "x86-64"])
        .expect_status(126);
}

#[test]
fn corrupt_program() {
    for length in [0, 10, 100] {
        record_changed(|bytes| bytes.truncate(length))
            .expect_refusal(&["fib"])
            .expect_status(126);
    }
    record_changed(|bytes| bytes[..4].fill(0))
        .expect_refusal(&["fib"])
        .expect_status(126);
}

#[test]
fn corrupt_section_headers_do_not_stop_a_program_that_runs() {
    const SECTION_HEADERS_OFFSET: std::ops::Range<usize> = 40..48;
    assert_eq!(
        record_changed(|bytes| bytes[SECTION_HEADERS_OFFSET].fill(0x7f))
            .expect_status(0)
            .stdout,
        "55\n"
    );
}

#[test]
fn script_with_a_missing_interpreter() {
    let script = "echo '#!/no/such/shell' >script && chmod +x script && $FNTRACE record ./script";
    Scratch::empty()
        .shell(script)
        .finish()
        .expect_refusal(&["script", "/no/such/shell"]);
}

#[test]
fn forbidden_ptrace() {
    let scratch = Sample::named("self_aware/without_ptrace.c").build();
    let record = scratch
        .shell("./without_ptrace $FNTRACE record touch ran")
        .finish();
    record.expect_refusal(&["ptrace"]);
    assert!(!scratch.path("ran").exists());
}

#[test]
fn bad_pattern() {
    let scratch = fib();
    for (option, pattern) in [("-P", "fib("), ("-U", "[a-"), ("-P", "*fib@libc")] {
        let record = scratch.run(&format!("record {option} {pattern} ./fib"));
        record.expect_refusal(&[pattern.split('@').next().unwrap()]);
    }
}

#[test]
fn bad_option_values() {
    let scratch = fib();
    scratch.record("./fib");
    let mistakes = [
        ("record -t 5parsecs ./fib", "5parsecs"),
        ("record --duration 5 ./fib", "5s"),
        ("record -D many ./fib", "many"),
        ("record -b 99999999999999999999G ./fib", "999G"),
        ("record -b 0 ./fib", "16k"),
        ("record -Z huge ./fib", "huge"),
        ("replay --demangle maybe", "maybe"),
        ("report -s height", "height"),
        ("report -f call,weight", "weight"),
        ("replay --no-such-option", "--no-such-option"),
    ];
    for (words, culprit) in mistakes {
        let output = scratch.run(words);
        assert!(
            output.status != 0 && output.stdout.is_empty() && output.stderr.contains(culprit),
            "{output}"
        );
    }
}

#[test]
fn reading_what_is_not_a_trace() {
    let scratch = Scratch::empty();
    scratch.run_script("mkdir empty papers && echo text | tee papers/info >file");
    for view in VIEWS {
        scratch
            .run(view)
            .expect_refusal(&["fntrace.data", "record"]);
        for place in ["empty", "papers", "file"] {
            scratch
                .run(&format!("{view} -d {place}"))
                .expect_refusal(&[place]);
        }
    }
}

#[test]
fn what_is_not_a_trace_is_never_replaced() {
    let scratch = fib();
    scratch.record("-d trace ./fib");
    scratch
        .run_script("mkdir papers trace.old && echo text | tee papers/info trace.old/thesis >file");
    for (place, culprit) in [
        ("papers", "papers"),
        ("file", "file"),
        ("trace", "trace.old"),
        (".", "."),
    ] {
        scratch
            .run(&format!("record -d {place} ./fib"))
            .expect_refusal(&[culprit]);
    }
    for file in ["papers/info", "trace.old/thesis", "file"] {
        assert_eq!(scratch.read(file), b"text\n");
    }
}

#[test]
fn a_folder_that_cannot_be_made() {
    let scratch = fib();
    for line in [
        "record -d",
        "live -d",
        "live -o",
        "report --record -d",
        "report --record -o",
    ] {
        let refused = scratch.fntrace(line).words("fib/trace ./fib").finish();
        refused.expect_status(125).expect_refusal(&["fib/trace"]);
    }
}

#[test]
fn only_a_command_that_records_fails_with_125() {
    let scratch = fib();
    for (line, status) in [
        ("TMPDIR=fib $FNTRACE ./fib", 125),
        // No process can have this id.
        ("$FNTRACE record -p 2147483647", 125),
        ("$FNTRACE tui --record ./fib", 125),
        ("$FNTRACE tui", 1),
        ("$FNTRACE report", 1),
        ("$FNTRACE report --record -s nothing ./fib", 2),
    ] {
        scratch.shell(line).finish().expect_status(status);
    }
}

#[test]
fn a_bad_value_in_a_file_of_options_names_the_file() {
    let scratch = Scratch::empty();
    for (options, command) in [("--format csv", "dump"), ("-f total,call", "replay")] {
        scratch.write("p.opts", options);
        let refused = scratch.fntrace(command).words("--opt-file p.opts").finish();
        refused.expect_status(2).expect_refusal(&["p.opts"]);
    }
}

#[test]
fn on_a_full_disk_the_program_runs_on() {
    let scratch = fib();
    for ring in ["", "-b 16k"] {
        let record = scratch
            .shell(&format!(
                "ulimit -f 1024 && $FNTRACE record {ring} ./fib 31"
            ))
            .finish();
        assert_eq!(
            record.expect_status(125).expect_message(&["cut"]).stdout,
            "1346269\n"
        );
        let report = scratch
            .run("report -f call")
            .expect_status(0)
            .expect_message(&["cut"]);
        assert!(
            (1..4_356_617).contains(&Counts::parse(&report.stdout).of("fib")),
            "{report}"
        );
    }
}

#[test]
fn a_closed_pipe_is_a_quiet_success() {
    let scratch = fib();
    scratch.record("./fib 22");
    for view in VIEWS.into_iter().chain(["./fib 22"]) {
        let piped = scratch
            .shell(&format!("set -o pipefail; $FNTRACE {view} | head -n 1"))
            .finish()
            .expect_status(0);
        assert!(
            piped.stdout.lines().count() == 1 && piped.stderr.is_empty(),
            "{piped}"
        );
    }
}

#[test]
fn output_that_cannot_be_written_is_an_error() {
    let scratch = fib();
    scratch.record("./fib");
    for view in VIEWS {
        let full = scratch
            .shell(&format!("$FNTRACE {view} >/dev/full"))
            .finish()
            .expect_message(&["space"]);
        assert_ne!(full.status, 0, "{full}");
    }
}

#[test]
fn options_that_a_recording_cannot_honour_are_refused() {
    let scratch = fib();
    for (words, phrase) in [
        ("record --async --signal USR1@trace_off", "would hide polls"),
        ("report --record --list-event", "--list-event PROGRAM"),
    ] {
        let refused = scratch.fntrace(words).arg("./fib").finish();
        refused.expect_refusal(&[phrase]);
        assert!(!scratch.path("fntrace.data").exists(), "{words}");
    }
}
