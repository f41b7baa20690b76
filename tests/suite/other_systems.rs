//! Where the system keeps fntrace from tracing, it says why, and the program has not run.
//!
//! `tests/guest` has the cases that need a kernel of their own.

use fntrace_tests::{Run, Sample, Scratch, require, samples};

const HAS_NAMESPACES: &str = "unshare -rmpf mount -t proc proc /proc";

samples! {
    after_the_first_thread_has_left: "systems/late_library.c";
}

/// With a program that prints, so that a refusal with no output has not run it.
fn programs() -> Scratch {
    let scratch = Sample::named("fib.c").build();
    for name in ["systems/deny.c", "signals/echo.c"] {
        Sample::named(name).add_to(&scratch);
    }
    scratch
}

#[track_caller]
fn refuses(scratch: &Scratch, run: Run, phrases: &[&str]) {
    let refused = run.finish().expect_status(125).expect_refusal(phrases);
    assert!(!scratch.path("fntrace.data").exists(), "{refused}");
}

#[test]
fn the_proc_of_another_pid_namespace() {
    require!(Command(HAS_NAMESPACES));
    let scratch = programs();
    // In the outer namespace too, the low ids are those of this test's own processes.
    let outer = "unshare -rmpf --mount-proc";
    for line in ["record ./fib 3", "record -p 1", "record --list-event -p 1"] {
        let inside = scratch.shell(&format!("{outer} unshare -pf $FNTRACE {line}"));
        refuses(&scratch, inside, &["/proc", "another PID namespace"]);
    }
    let mount = "unshare -pf mount -t proc proc /proc";
    let outside = format!("unshare -rm sh -c '{mount} && exec $FNTRACE record ./fib 3'");
    refuses(
        &scratch,
        scratch.shell(&outside),
        &["another PID namespace"],
    );
    let own = scratch.shell(&format!("{outer} $FNTRACE record ./fib 3"));
    assert_eq!(own.stdout(), "2\n");
    assert_eq!(scratch.counts("").of("fib"), 5);
}

#[test]
fn no_proc() {
    require!(Command(HAS_NAMESPACES));
    let scratch = programs();
    for line in ["./fib 3", "-p $$"] {
        let script = format!("mount -t tmpfs none /proc && exec $FNTRACE record {line}");
        let run = scratch.shell(&format!("unshare -rm sh -c '{script}'"));
        refuses(&scratch, run, &["/proc is not mounted"]);
    }
}

/// Both fntrace and the process that it attaches to are under the one filter, as in a container.
#[track_caller]
fn refuses_under(call: libc::c_long, verdict: &str, phrases: &[&str]) {
    let scratch = programs();
    let deny = format!("./deny {call} {verdict}");
    let launch = scratch.shell(&format!("{deny} $FNTRACE record ./fib 3"));
    refuses(&scratch, launch, phrases);

    let target = scratch.shell(&format!("exec {deny} ./echo"));
    let mut target = target.start_ready();
    let attach = format!("{deny} $FNTRACE record -p {}", target.pid());
    refuses(&scratch, scratch.shell(&attach), phrases);
    target.close_input();
    target.finish().expect_status(0);
}

#[test]
fn memfd_create_is_denied() {
    for verdict in ["fail", "kill", "trap"] {
        let phrases = ["memfd_create", "seccomp"];
        refuses_under(libc::SYS_memfd_create, verdict, &phrases);
    }
}

#[test]
fn ptrace_is_denied() {
    refuses_under(libc::SYS_ptrace, "fail", &["ptrace", "seccomp"]);
}

#[test]
fn too_little_address_space_for_fntrace_itself_is_refused() {
    let scratch = fntrace_tests::Scratch::empty();
    let record = scratch
        .shell("ulimit -v 60000; $FNTRACE record true")
        .finish();
    record
        .expect_status(125)
        .expect_refusal(&["address space", "ulimit -v"]);
}
