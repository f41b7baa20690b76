//! `record` stands aside as `time` does, and looks after the trace's folder.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use fntrace_tests::{Sample, Scratch, binary, samples};
use nix::sys::signal::{Signal, kill, killpg};

samples! {
    small_tree: "workloads/tree.c";
    with_a_large_ring: "fib.c".with("flags: --buffer 64M");
}

#[test]
fn the_exit_status_is_the_programs() {
    let scratch = Scratch::empty();
    let ends = [
        ("exit 0", 0),
        ("exit 1", 1),
        ("exit 255", 255),
        ("kill -TERM $$", 143),
        ("kill -40 $$", 168),
    ];
    for (script, status) in ends {
        scratch
            .fntrace("record sh -c")
            .arg(script)
            .finish()
            .expect_status(status);
    }
}

#[test]
fn arguments_after_the_program_are_its_own() {
    let scratch = Sample::named("workloads/tree.c").build();
    let stdout = scratch
        .fntrace("record ./tree 0 -d other --help --")
        .arg("two words")
        .arg("")
        .stdout();
    assert!(
        stdout.ends_with("<-d>\n<other>\n<--help>\n<-->\n<two words>\n<>\n"),
        "{stdout}"
    );
    assert_eq!(scratch.counts("").of("quick"), 6);
}

#[test]
fn arguments_need_not_be_utf8() {
    let scratch = Sample::named("fib.c").build();
    scratch.run_script(r"mv fib $'f\xff\tb' && $FNTRACE record $'./f\xff\tb' 5 $'\xfe'");
    assert_eq!(scratch.counts("").of("fib"), 15);
    assert!(!scratch.chrome_events().is_empty());
}

#[test]
fn standard_streams_and_open_descriptors_are_the_programs() {
    let scratch = Scratch::empty();
    let script = r#"echo in | $FNTRACE record -P main sh -c 'read -r x; echo "$x out"; echo err >&2; echo more >&7' 7>seven"#;
    let record = scratch.shell(script).finish().expect_status(0);
    assert!(
        record.stdout == "in out\n" && record.stderr.contains("err\n"),
        "{record}"
    );
    assert_eq!(scratch.read("seven"), b"more\n");
}

#[test]
fn ignored_signals_stay_ignored() {
    let scratch = Sample::named("self_aware/surroundings.c").build();
    let run = |prefix: &str| {
        scratch
            .shell(&format!(
                "trap '' INT HUP PIPE CHLD; env -i {prefix} ./surroundings"
            ))
            .finish()
    };
    run("$FNTRACE record").expect_same_as(&run("").expect_status(0));
}

#[test]
fn a_program_is_found_on_the_path() {
    let scratch = Sample::named("fib.c").build();
    assert_eq!(
        scratch
            .shell("mkdir bin && mv fib bin && PATH=$PWD/bin $FNTRACE record fib 5")
            .stdout(),
        "5\n"
    );
    assert_eq!(scratch.counts("").of("fib"), 15);
}

#[test]
fn a_script_traces_its_interpreter() {
    let scratch = Sample::named("workloads/tree.c").build();
    let stdout = scratch
        .shell("echo \"#!$PWD/tree 0\" >script && chmod +x script && $FNTRACE record ./script")
        .stdout();
    assert!(stdout.ends_with("<./script>\n"), "{stdout}");
    assert_eq!(scratch.counts("").of("quick"), 6);
}

#[test]
fn an_interrupt_or_termination_leaves_a_complete_trace() {
    let scratch = Sample::named("signals/echo.c").build();
    for (command, signal, whole_group) in [
        ("record", Signal::SIGINT, true),
        ("record", Signal::SIGTERM, true),
        ("record", Signal::SIGTERM, false),
        // This reads a trace first, on several threads.
        (
            "report --diff fntrace.data.old --record",
            Signal::SIGINT,
            true,
        ),
    ] {
        let mut record = scratch.fntrace(command).arg("./echo").with_input().start();
        record.send("one\n");
        record.await_output("heard <one>");
        if whole_group {
            killpg(record.pid(), signal)
        } else {
            kill(record.pid(), signal)
        }
        .unwrap();
        record.finish().expect_status(128 + signal as i32);
        let report = scratch.run("report").expect_status(0);
        assert_eq!(
            (report.stderr.as_str(), scratch.counts("").of("leaf")),
            ("", 50_000),
            "after {signal}"
        );
    }
}

#[test]
fn the_previous_trace_is_kept_as_old() {
    let scratch = Sample::named("fib.c").build();
    for n in ["3", "4", "5"] {
        scratch.fntrace("record -d trace/ ./fib").arg(n).stdout();
    }
    assert_eq!(
        [
            scratch.counts("-d trace").of("fib"),
            scratch.counts("--data trace.old").of("fib")
        ],
        [15, 9]
    );
    assert_eq!(scratch.command("ls").stdout(), "fib\ntrace\ntrace.old\n");
}

#[test]
fn traces_are_private() {
    let scratch = Sample::named("fib.c").build();
    scratch.run_script("umask 0 && $FNTRACE record ./fib");
    for path in scratch
        .trace_files()
        .into_iter()
        .chain([scratch.path("fntrace.data")])
    {
        assert_eq!(
            path.metadata().unwrap().permissions().mode() & 0o077,
            0,
            "{}",
            path.display()
        );
    }
}

#[test]
fn one_file_and_no_privilege_are_enough() {
    let scratch = Sample::named("modules/portable.c").build();
    scratch
        .command("install")
        .arg(binary())
        .arg("fntrace")
        .stdout();
    fs::set_permissions(scratch.path(""), fs::Permissions::from_mode(0o777)).unwrap();
    let record = scratch
        .command("./fntrace")
        .words("record ./portable")
        .unprivileged()
        .finish();
    record.expect_same_as(&scratch.command("./portable").finish().expect_status(0));
    assert_eq!(scratch.counts("").of("leaf"), 3105);
}

#[test]
fn eleven_million_calls_are_all_there() {
    let scratch = Sample::named("fib.c").build();
    assert_eq!(scratch.fntrace("record ./fib 33").stdout(), "3524578\n");
    assert_eq!(scratch.counts("").of("fib"), 11_405_773);
    let bytes: u64 = scratch.trace_size();
    assert!(bytes <= 4 * 11_405_773, "{bytes} bytes");
}

#[test]
fn a_program_without_futures_is_told_so() {
    let scratch = Sample::named("fib.c").build();
    let record = scratch.run("record --async ./fib 1");
    (record.expect_status(0)).expect_message(&["no async tasks were recorded", "Rust"]);
}
