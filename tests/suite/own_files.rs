//! fntrace loses none of the user's files, and leaves none of its own lying about.

use std::fs;

use fntrace_tests::{Running, Sample, Scratch, Terminal};
use nix::sys::signal::{Signal, kill, killpg};

const FATAL: [Signal; 6] = [
    Signal::SIGINT,
    Signal::SIGTERM,
    Signal::SIGHUP,
    Signal::SIGQUIT,
    Signal::SIGUSR2,
    Signal::SIGALRM,
];

/// With a trace of 15 calls, and an older one of 9.
fn two_traces() -> Scratch {
    let scratch = Sample::named("fib.c").build();
    for n in ["4", "5"] {
        scratch.fntrace("record ./fib").arg(n).stdout();
    }
    scratch
}

fn calls(scratch: &Scratch) -> [u64; 2] {
    ["", "-d fntrace.data.old"].map(|options| scratch.counts(options).of("fib"))
}

/// Every name and mode, and the contents of the traces.
fn listing(scratch: &Scratch) -> String {
    let script = "find . -name .cache -prune -o -printf '%p %m\n' | sort; cksum fntrace.data*/*";
    scratch.shell(script).stdout()
}

#[test]
fn a_recording_that_cannot_begin_changes_nothing() {
    let scratch = two_traces();
    Sample::named("systems/deny.c").add_to(&scratch);
    scratch.run_script("mkdir -m 755 empty; cp fib busy");
    let before = listing(&scratch);
    let deny = |call| format!("./deny {call} fail");
    for (prefix, program, status, phrase) in [
        ("ulimit -f 0;", "./fib", 125, "ulimit -f"),
        // The kernel refuses the exec of a file that is open for writing.
        ("exec 7>>busy;", "./busy", 126, "busy"),
        (&deny(libc::SYS_ptrace), "./fib", 125, "ptrace"),
        (&deny(libc::SYS_memfd_create), "./fib", 125, "memfd_create"),
        (&deny(libc::SYS_ftruncate), "./fib", 125, "the runtime"),
    ] {
        for folder in ["fntrace.data", "empty", "absent"] {
            // The message goes through a pipe, which no limit on files holds up.
            let record = format!("{prefix} $FNTRACE record -d {folder} {program} 3");
            let script = format!("set -o pipefail; ({record}) 2>&1 | cat >&2");
            let refused = scratch.shell(&script).finish().expect_status(status);
            let refused = refused.expect_refusal(&[phrase]);
            assert_eq!(listing(&scratch), before, "{refused}");
        }
    }
}

#[test]
fn a_rotation_that_the_file_system_refuses_changes_nothing_and_runs_nothing() {
    let scratch = two_traces();
    Sample::named("systems/deny.c").add_to(&scratch);
    let before = listing(&scratch);
    let script = format!("./deny {} fail $FNTRACE record ./fib", libc::SYS_rename);
    let refused = scratch.shell(&script).finish().expect_status(125);
    refused.expect_refusal(&["fntrace.data"]);
    assert_eq!(listing(&scratch), before);
}

#[test]
fn an_attach_that_is_refused_late_changes_nothing() {
    let scratch = two_traces();
    Sample::named("systems/deny.c").add_to(&scratch);
    Sample::named("signals/echo.c").add_to(&scratch);
    let deny = format!("exec ./deny {} fail", libc::SYS_ftruncate);
    let target = scratch.shell(&format!("{deny} ./echo"));
    let target = target.start_ready();
    let before = listing(&scratch);
    let record = scratch.shell(&format!("{deny} $FNTRACE record -p {}", target.pid()));
    (record.finish().expect_status(125)).expect_refusal(&["cannot attach"]);
    assert_eq!(listing(&scratch), before);
}

#[test]
fn an_interrupt_before_the_program_has_started_changes_nothing() {
    let scratch = two_traces();
    // The calls by which fntrace makes the new trace's folder stand in for a long analysis.
    let source = "#include <signal.h>
        #include <sys/syscall.h>
        #include <unistd.h>
        int mkdir(const char *path, int mode) { kill(0, SIGINT); return syscall(SYS_mkdir, path, mode); }";
    scratch.write("early.c", source);
    scratch.run_script("gcc -shared -fPIC early.c -o early.so");
    let before = listing(&scratch);
    let record = scratch.fntrace("record ./fib 3");
    let record = record.env("LD_PRELOAD", "./early.so").finish();
    assert_eq!(record.expect_status(130).stdout, "");
    assert_eq!(listing(&scratch), before);
}

#[test]
fn files_in_a_traces_folder_stay_where_they_are() {
    let scratch = two_traces();
    let script = "mkdir fntrace.data/notes; cd fntrace.data
        echo precious | tee notes/today .meta.swp ../fntrace.data.old/x.csv";
    scratch.run_script(script);
    for (n, expected) in [("6", [25, 15]), ("3", [5, 25]), ("4", [9, 5])] {
        scratch.view("report -o fntrace.data/x.csv");
        let table = scratch.read("fntrace.data/x.csv");
        scratch.fntrace("record ./fib").arg(n).stdout();
        assert_eq!(calls(&scratch), expected);
        assert_eq!(scratch.read("fntrace.data/x.csv"), table);
    }
    for file in ["data/notes/today", "data/.meta.swp", "data.old/x.csv"] {
        assert_eq!(scratch.read(&format!("fntrace.{file}")), b"precious\n");
    }
    let names = scratch.shell("ls -A -I .cache").stdout();
    assert_eq!(names, "fib\nfntrace.data\nfntrace.data.old\n");
}

#[test]
fn an_output_does_not_get_a_name_that_a_trace_would_take() {
    let scratch = two_traces();
    let refused = scratch.run("dump --chrome -o fntrace.data/events.7");
    refused.expect_status(2).expect_refusal(&["events.7"]);
}

#[test]
fn a_trace_of_many_files_replaces_one_beside_the_users() {
    let scratch = two_traces();
    scratch.write("fntrace.data/notes", "precious");
    scratch.record("--max-size 1m ./fib 32");
    assert!(!scratch.path("fntrace.data/events.0").exists());
    let kept = scratch.counts("").of("fib");
    scratch.record("./fib 3");
    assert_eq!(calls(&scratch), [5, kept]);
    let names = scratch.shell("ls -A fntrace.data").stdout();
    assert_eq!(names, "events.0\nmeta\nnotes\n");
}

fn with_temporary_folder() -> Scratch {
    let scratch = Sample::named("fib.c").build();
    scratch.run_script("mkdir tmp && mkfifo pipe");
    scratch
}

fn start(scratch: &Scratch, line: &str) -> Running {
    let script = format!("ulimit -c 0; export TMPDIR=$PWD/tmp; exec {line}");
    scratch.shell(&script).with_input().start()
}

fn leftovers(scratch: &Scratch) -> usize {
    fs::read_dir(scratch.path("tmp")).unwrap().count()
}

#[test]
fn a_signal_during_the_recording_leaves_no_temporary_trace() {
    let scratch = with_temporary_folder();
    Sample::named("signals/echo.c").add_to(&scratch);
    for options in ["", "--follow"] {
        for signal in FATAL {
            let live = start(&scratch, &format!("$FNTRACE {options} ./echo"));
            live.await_output("ready");
            assert_eq!(leftovers(&scratch), 1);
            killpg(live.pid(), signal).unwrap();
            live.finish().expect_status(128 + signal as i32);
            assert_eq!(leftovers(&scratch), 0, "{options} {signal}");
        }
    }
}

#[test]
fn a_signal_during_the_replay_leaves_no_temporary_trace() {
    let scratch = with_temporary_folder();
    for signal in FATAL.into_iter().chain([Signal::SIGKILL]) {
        // The replay fills the pipe, and then waits.
        let live = start(&scratch, "$FNTRACE ./fib 22 >pipe");
        let mut pipe = fs::File::open(scratch.path("pipe")).unwrap();
        std::io::Read::read_exact(&mut pipe, &mut [0; 100]).unwrap();
        kill(live.pid(), signal).unwrap();
        live.finish().expect_status(128 + signal as i32);
        assert_eq!(leftovers(&scratch), 0, "{signal}");
    }
}

#[test]
fn ctrl_c_in_the_pager_or_a_closed_pipe_leaves_no_temporary_trace() {
    let scratch = with_temporary_folder();
    let live = scratch.fntrace("./fib 22").env("TMPDIR", "tmp");
    let mut terminal = Terminal::start(live.env("PAGER", "head -n 1; exec sleep 80"));
    terminal.await_text("DURATION");
    terminal.press("\x03");
    assert_eq!(terminal.finish(), 130);
    for options in ["", "--follow"] {
        let script = format!("TMPDIR=tmp $FNTRACE {options} ./fib 22 | head -n 2");
        scratch.run_script(&script);
    }
    assert_eq!(leftovers(&scratch), 0);
}

/// Runs a command that sends itself a signal as soon as it has made something with `call`.
fn signal_after(scratch: &Scratch, call: &str, pattern: &str, line: &str) {
    let source = format!(
        "#define _GNU_SOURCE
        #include <dlfcn.h>
        int raise(int), atoi(const char *);
        char *getenv(const char *), *strstr(const char *, const char *);
        long {call}(long a, long b, long c, long d, long e) {{
            long result = ((long (*)())dlsym(RTLD_NEXT, \"{call}\"))(a, b, c, d, e);
            if ({pattern}) raise(atoi(getenv(\"SIGNAL\")));
            return result;
        }}"
    );
    scratch.write("signal.c", source);
    let build = "gcc -shared -fPIC signal.c -o signal.so";
    scratch.run_script(build);
    let names = || scratch.shell("ls -A -I .cache . tmp").stdout();
    let before = names();
    for signal in FATAL.map(|signal| signal as i32) {
        let line = format!("env LD_PRELOAD=./signal.so SIGNAL={signal} {line}");
        let output = start(scratch, &line).finish().expect_status(128 + signal);
        assert_eq!(names(), before, "{output}");
    }
}

#[test]
fn a_signal_just_before_or_after_the_recording_leaves_no_temporary_trace() {
    let scratch = with_temporary_folder();
    let is_folder = r#"strstr((char *)a, "tmp/fntrace-") && !strstr((char *)a, "/trace")"#;
    signal_after(&scratch, "mkdir", is_folder, "$FNTRACE ./fib 3");
    // Without flags to create it, the file is being opened for the replay.
    let is_read = r#"strstr((char *)a, "/trace/events.0") && !(b & 0100)"#;
    signal_after(&scratch, "open64", is_read, "$FNTRACE ./fib 3");
}

#[test]
fn a_small_trace_is_shown_by_async_task_without_a_temporary_file() {
    let scratch = with_temporary_folder();
    let trace = concat!(env!("CARGO_MANIFEST_DIR"), "/traces/v1/async");
    let line = format!("TMPDIR=absent $FNTRACE replay --async -d '{trace}' 2>&1");
    assert!(scratch.shell(&line).stdout().contains("async:poll"));
}

#[test]
fn a_signal_leaves_no_draft_of_an_output() {
    let scratch = with_temporary_folder();
    scratch.record("./fib 5");
    // The draft has a name for a moment only, or all along where a file can't be without one.
    let is_draft = r#"strstr((char *)d, ".fntrace-")"#;
    signal_after(&scratch, "linkat", is_draft, "$FNTRACE dump -o out.json");
}

#[test]
fn a_program_whose_library_is_missing_does_not_drive_the_last_trace_out() {
    let scratch = two_traces();
    let build = "echo 'void gone(void) {}' | gcc -shared -xc - -o libgone.so
        echo 'void gone(void); int main(void) { gone(); }' | gcc -xc - -o needy -L. -lgone";
    scratch.run_script(build);
    for _ in 0..3 {
        let record = scratch.run("record ./needy");
        record.expect_status(127).expect_message(&["library"]);
    }
    assert_eq!(scratch.counts("-d fntrace.data.old").of("fib"), 15);
}
