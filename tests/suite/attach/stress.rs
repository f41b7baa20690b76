//! A busy, self-checking process outlives many attaches, and tracers that are killed at any moment.

use std::time::{Duration, Instant};
use std::{env, thread};

use fastrand::Rng;
use fntrace_tests::{Sample, Scratch, require, wait_until};
use nix::sys::signal::{Signal, kill};

use super::target::{Target, children};

/// For the thunks, stacks and heap that the process comes to touch in time.
const SLACK_KIB: u64 = 2048;

fn rounds() -> u32 {
    env::var("FNTRACE_ATTACHES").map_or(8, |rounds| rounds.parse().expect("a number of rounds"))
}

/// Runs `round` over and over, and checks the process's code, memory and results.
fn check(sample: &Sample, options: &str, mut round: impl FnMut(&Scratch, &Target, &mut Rng)) {
    let scratch = sample.build();
    let target = Target::start(scratch.command(sample.program()));
    let whole_round = || {
        let said = target
            .record(&scratch, options)
            .words("--duration 100ms")
            .finish();
        assert!(
            !said.stderr.contains("estimated") && !said.stderr.contains("missing"),
            "{said}"
        );
        said.expect_status(0);
        target.assert_untouched();
        target.memory()
    };
    let (code, resident) = whole_round();
    let mut random = Rng::with_seed(8);
    for _ in 0..rounds() {
        round(&scratch, &target, &mut random);
    }
    let after = whole_round();
    assert!(
        after.0 == code && after.1 <= resident + SLACK_KIB,
        "{code} and {resident} grew to {after:?}"
    );
    assert!(target.shared_mappings() <= 2);
    let thrown = scratch.replay("-D 12 --no-args");
    let mut thrown = thrown
        .frames
        .iter()
        .filter(|frame| frame.name.ends_with("descend"));
    assert!(thrown.any(|frame| frame.is_marked("unwound")));
    assert!(target.finish().ends_with("all right\n"));
}

fn check_rounds(sample: &Sample, options: &str) {
    check(sample, options, |scratch, target, random| {
        let ring = if random.bool() { "-b 16k" } else { "" };
        let more = format!("{ring} --duration {}us", random.u32(..20_000));
        target.record(scratch, options).words(&more).stdout();
        target.assert_untouched();
    });
}

fn busy() -> Sample {
    Sample::named("attach/busy.cpp")
}

#[test]
fn rounds_of_attaching() {
    check_rounds(&busy(), "");
}

#[test]
fn rounds_with_the_libraries_patched() {
    check_rounds(&busy(), "-P . -P .@libc.so -P .@libstdc++ -P .@libgcc_s");
}

#[test]
fn rounds_with_arguments() {
    check_rounds(&busy(), "-a");
}

#[test]
fn rounds_on_a_static_program() {
    check_rounds(&busy().built_by("g++ -static -DSTATIC"), "");
}

#[test]
fn rounds_with_llvms_unwinder() {
    const COMPILER: &str = "clang++ -stdlib=libc++ -rtlib=compiler-rt -unwindlib=libunwind";
    require!(Compiler(COMPILER));
    check_rounds(&busy().built_by(COMPILER), "");
}

#[test]
fn rounds_on_a_rust_program() {
    check_rounds(&Sample::named("attach/panicking.rs"), "");
}

#[test]
fn other_options_each_time_give_the_right_names() {
    let scratch = busy().build();
    let target = Target::start(scratch.command("./busy"));
    for (pattern, name) in [("^(fib|one)$", "fib"), ("^(spin|twice)$", "spin")].repeat(2) {
        let options = format!("--no-libcall -P {pattern}");
        target.record_until(&scratch, &options, || scratch.counts("").of(name) > 100);
        let counts = scratch.counts("");
        assert!(counts.of(name) > 100, "{counts:?}");
        assert!(
            counts.0.keys().all(|name| pattern.contains(name.as_str())),
            "{counts:?}"
        );
    }
    assert!(target.finish().ends_with("all right\n"));
}

/// fntrace is two processes while it is attached.
#[derive(Clone, Copy, PartialEq)]
enum Victim {
    Guardian,
    Worker,
    Both,
}

/// Kills a tracer at a random moment between its taking hold of the process and a while after.
fn kill_once(scratch: &Scratch, target: &Target, options: &str, victim: Victim, random: &mut Rng) {
    let options = format!("{options} --duration 10ms -d {}", random.u64(..));
    let recording = target.record(scratch, &options).start();
    let start = Instant::now();
    while target.status("TracerPid") == "0" && start.elapsed() < Duration::from_secs(2) {
        thread::yield_now();
    }
    let longest = [2_000, 8_000, 30_000][random.usize(..3)];
    thread::sleep(Duration::from_micros(random.u64(..longest)));
    // The worker stays the guardian's child, dead or alive, while that is stopped.
    kill(recording.pid(), Signal::SIGSTOP).unwrap();
    for worker in children(recording.pid())
        .into_iter()
        .filter(|_| victim != Victim::Guardian)
    {
        let _ = kill(worker, Signal::SIGKILL);
    }
    let signal = if victim == Victim::Worker {
        Signal::SIGCONT
    } else {
        Signal::SIGKILL
    };
    kill(recording.pid(), signal).unwrap();
    recording.finish();
    if victim != Victim::Both {
        wait_until(
            || target.is_untouched(),
            || format!("it stays patched: {}", target.status("State")),
        );
    }
}

fn check_kills(sample: &Sample, victim: Victim) {
    check(sample, "", |scratch, target, random| {
        kill_once(scratch, target, "", victim, random);
    });
}

#[test]
fn dangling_pointers_are_harmless_whenever_the_tracer_dies() {
    let scratch = Sample::named("attach/dangling.c").build();
    let target = Target::start(scratch.command("./dangling"));
    let mut random = Rng::with_seed(8);
    let options = "-a --no-libcall -P ^(take|mine|gone)$";
    // In this order, since a worker that dies at once leaves an earlier one's patches as they are.
    for victim in [Victim::Worker, Victim::Both] {
        for _ in 0..rounds() {
            kill_once(&scratch, &target, options, victim, &mut random);
        }
    }
    target.record_until(&scratch, options, || {
        let replay = scratch.view("replay");
        replay.contains(r#"mine("in a file");"#) && replay.contains("gone(?);")
    });
    assert!(target.finish().ends_with("all right\n"));
}

/// A ptrace stop wakes `epoll_wait`, and a worker that dies just then can't restart it.
fn busy_and_used_to_eintr() -> Sample {
    busy().built_by("g++ -DUSED_TO_EINTR")
}

#[test]
fn killing_fntrace_detaches() {
    check_kills(&busy(), Victim::Guardian);
}

#[test]
fn the_guardian_restores_the_code_after_its_worker() {
    check_kills(&busy_and_used_to_eintr(), Victim::Worker);
}

#[test]
fn with_both_killed_the_next_attach_does() {
    check_kills(&busy_and_used_to_eintr(), Victim::Both);
}
