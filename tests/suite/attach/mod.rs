//! Attaching to a running process, and leaving it as it was.

mod probes;
mod refusals;
mod replaced;
mod stress;
mod target;
mod wakers;

use fntrace_tests::{Need, Sample, Scratch, require, skipped, wait_until};
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

use target::Target;

fn server() -> Scratch {
    Sample::named("attach/server.c").build()
}

/// Has the server answer before, during and after a recording, and checks the trace.
#[track_caller]
fn check_server(scratch: &Scratch, mut server: Target) {
    let ask = |server: &mut Target, request: &str| {
        server.running.send(request);
        server.running.await_output(&format!("answer {request}"));
    };
    ask(&mut server, "a");
    let recording = server.attach(scratch, "");
    ask(&mut server, "b");
    ask(&mut server, "c");
    let said = recording.interrupt().expect_status(0).stderr;
    assert!(!said.contains("estimated"), "{said}");
    server.assert_untouched();

    let tree = scratch.replay("");
    let last = tree.frames_of("leaf").last().expect("calls of leaf");
    let callers: Vec<_> = tree
        .callers(last)
        .map(|caller| caller.name.as_str())
        .collect();
    assert!(
        callers.starts_with(&["answer", "serve", "work"]),
        "{callers:?}"
    );
    let counts = scratch.counts("");
    assert_eq!(
        ["leaf", "answer", "serve"].map(|name| counts.of(name)),
        [200, 2, 0]
    );

    server.running.send("d");
    let output = server.finish();
    let frames: Vec<_> = output
        .lines()
        .filter_map(|line| line.split_once(" from "))
        .collect();
    assert!(
        frames.len() == 4 && frames.iter().all(|frame| frame.1 == frames[0].1),
        "{output}"
    );
}

fn check_server_built_by(compiler: &str) {
    if !skipped(&[Need::Compiler(compiler)]) {
        let scratch = Sample::named("attach/server.c").built_by(compiler).build();
        check_server(&scratch, Target::start(scratch.command("./server")));
    }
}

macro_rules! builds {
    ($($test:ident: $compiler:literal;)+) => {$(
        #[test]
        fn $test() {
            check_server_built_by($compiler);
        }
    )+};
}

builds! {
    plain: "gcc";
    non_pie: "gcc -no-pie";
    with_gaps: "gcc -Wl,-z,max-page-size=0x200000";
    static_: "gcc -static";
    static_pie: "gcc -static-pie";
    instrumented: "gcc -pg";
    by_lld: "clang -fuse-ld=lld";
    musl: "musl-gcc";
    static_musl: "musl-gcc -static -Wl,--eh-frame-hdr";
}

#[test]
fn with_its_first_thread_gone() {
    let scratch = server();
    let mut server = Target::start(scratch.command("./server").arg("leaderless"));
    server.await_zombie();
    server.look_through_another_thread();
    check_server(&scratch, server);
}

#[test]
fn with_its_executable_replaced() {
    let scratch = server();
    let server = Target::start(scratch.command("./server"));
    scratch.run_script("cp /bin/sh new && mv new server");
    check_server(&scratch, server);
}

#[test]
fn in_other_namespaces() {
    require!(Command("unshare -rmpf true"));
    let scratch = server();
    let script = "mkdir own && mount -t tmpfs none own && cp server own && exec own/server";
    let run = scratch
        .command("unshare")
        .words("-rmpf bash -c")
        .arg(script);
    let mut server = Target::start(run);
    server.descend();
    assert!(!scratch.path("own/server").exists());
    check_server(&scratch, server);
}

#[test]
fn a_stopped_process_stays_stopped() {
    let scratch = server();
    let server = Target::start(scratch.command("./server"));
    kill(server.pid, Signal::SIGSTOP).unwrap();
    let is_stopped = || server.status("State").starts_with('T');
    wait_until(is_stopped, || "it does not stop".into());
    server.record(&scratch, "--duration 20ms").stdout();
    wait_until(is_stopped, || "it has woken".into());
    kill(server.pid, Signal::SIGCONT).unwrap();
    check_server(&scratch, server);
}

#[test]
fn the_end_of_the_process_ends_the_recording() {
    let scratch = server();
    let mut server = Target::start(scratch.command("./server"));
    let recording = server.attach(&scratch, "");
    server.running.send("ab");
    assert!(server.finish().ends_with("served 2\n"));
    recording.finish().expect_status(0);
    assert_eq!(scratch.counts("").of("leaf"), 200);
}

#[test]
fn live_prints_the_calls() {
    let scratch = Sample::named("attach/busy.cpp").build();
    let busy = Target::start(scratch.command("./busy"));
    let live = scratch.fntrace(&format!("-p {} --duration 50ms -D 2", busy.pid));
    let tree = fntrace_tests::Tree::parse(&live.stdout());
    let roots = tree
        .frames
        .iter()
        .filter(|frame| frame.is_marked("attach") && frame.depth == 0);
    assert_eq!(roots.filter(|root| root.name == "repeat").count(), 7);
    assert!(busy.finish().ends_with("all right\n"));
}

#[test]
fn the_duration_leaves_out_the_time_of_patching() {
    let scratch = server();
    let record = "record --duration 300ms --no-cache -P . -P .@libc ./server";
    scratch.fntrace(record).stdout();
    assert_eq!(scratch.counts("").of("main"), 1);
}

#[test]
fn a_recording_without_a_call_says_so() {
    let scratch = server();
    for (options, is_empty) in [
        ("-P answer", true),
        ("-P answer --duration 1m", true),
        ("-P answer --duration 1m -D 5", true),
        ("-P main --duration 1m", false),
    ] {
        let record = scratch.fntrace("record --no-libcall").words(options);
        let said = record.arg("./server").finish().expect_status(0).stderr;
        assert_eq!(
            said.contains("no call was recorded"),
            is_empty,
            "{options}: {said}"
        );
    }
}

#[test]
fn a_started_program_runs_on_after_the_duration() {
    let scratch = server();
    let mut recording = scratch
        .fntrace("record --duration 1ms ./server")
        .start_ready();
    let pid: Pid = target::children(recording.pid())[0];
    wait_until(
        || target::status(pid, "TracerPid") == "0",
        || "it is still traced".into(),
    );
    recording.send("a");
    recording.close_input();
    assert!(
        recording
            .finish()
            .expect_status(0)
            .stdout
            .ends_with("served 1\n")
    );
    assert_eq!(scratch.counts("").of("answer"), 0);
}

#[test]
fn a_restartable_sequence_is_aborted() {
    require!(File("/usr/include/x86_64-linux-gnu/sys/rseq.h"));
    let scratch = Sample::named("attach/rseq.c").build();
    let target = Target::start(scratch.command("./rseq"));
    for _ in 0..3 {
        target.record(&scratch, "--duration 5ms").stdout();
    }
    assert_eq!(target.finish(), "ready\n");
}
