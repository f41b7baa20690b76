//! A signal reaches the program once, whether it is sent to fntrace or to their process group.

use std::fs;

use fntrace_tests::{Running, Sample, Scratch, Terminal, require, wait_until};
use libc::{SIGALRM, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, c_int};

const WAYS: [&str; 3] = ["sigwait", "signalfd", "handler"];

fn signals() -> [c_int; 8] {
    let queued = libc::SIGRTMIN();
    [
        SIGTERM, SIGINT, SIGHUP, SIGQUIT, SIGUSR1, SIGUSR2, SIGALRM, queued,
    ]
}

fn send(id: libc::pid_t, signal: c_int) {
    // SAFETY: it takes no pointer.
    assert_eq!(unsafe { libc::kill(id, signal) }, 0);
}

/// `counted.c` under fntrace, and all that it should have printed so far.
struct Counted {
    record: Running,
    pid: libc::pid_t,
    expected: String,
}

impl Counted {
    fn start(scratch: &Scratch, words: &str) -> Self {
        let record = scratch.fntrace("record ./counted").words(words).start();
        Self {
            expected: record.await_output("ready\n"),
            pid: record.pid().as_raw(),
            record,
        }
    }

    #[track_caller]
    fn expect(&mut self, signal: c_int) {
        self.expected += &format!("signal {signal}\n");
        self.record.await_output(&self.expected);
    }

    /// fntrace passes signals on in order, so a second copy of any would come before this last one.
    #[track_caller]
    fn finish(self) {
        send(self.pid, libc::SIGRTMAX());
        let output = self.record.finish().expect_status(0);
        assert_eq!(output.stdout, self.expected);
    }
}

fn counted() -> Scratch {
    Sample::named("signals/counted.c").build()
}

fn pid_in(scratch: &Scratch, file: &str) -> libc::pid_t {
    let pid = scratch.read_text(file);
    pid.trim().parse().unwrap()
}

/// The process that fntrace keeps beside the program.
fn witness(counted: &Counted) -> libc::pid_t {
    let children = fs::read_to_string(format!("/proc/{0}/task/{0}/children", counted.pid));
    children.unwrap().trim().parse().unwrap()
}

#[test]
fn a_signal_to_the_group_or_to_fntrace_alone_arrives_once() {
    let scratch = counted();
    for way in WAYS {
        let mut counted = Counted::start(&scratch, way);
        for signal in signals() {
            send(-counted.pid, signal);
            counted.expect(signal);
        }
        // Once this is through, fntrace has taken its copies, and the kernel can't merge more with them.
        send(counted.pid, libc::SIGRTMIN() + 1);
        counted.expect(libc::SIGRTMIN() + 1);
        for signal in signals().into_iter().chain([SIGTERM, SIGTERM]) {
            send(counted.pid, signal);
            counted.expect(signal);
        }
        counted.finish();
        assert_eq!(scratch.counts("").of("main"), 1);
    }
}

#[test]
fn signals_to_the_group_in_quick_succession_arrive_once_each() {
    let scratch = counted();
    for way in WAYS {
        let mut counted = Counted::start(&scratch, way);
        for _ in 0..50 {
            send(-counted.pid, SIGTERM);
            counted.expect(SIGTERM);
        }
        for id in [-counted.pid, counted.pid].repeat(20) {
            send(id, libc::SIGRTMIN());
        }
        (0..40).for_each(|_| counted.expect(libc::SIGRTMIN()));
        counted.finish();
    }
}

#[test]
fn a_program_that_has_left_the_group_still_gets_its_signals() {
    let scratch = counted();
    for way in WAYS {
        let mut counted = Counted::start(&scratch, &format!("{way} leave"));
        for signal in [SIGTERM, SIGUSR2] {
            send(-counted.pid, signal);
            counted.expect(signal);
        }
        counted.finish();
    }
}

#[test]
fn ctrl_c_arrives_once() {
    let scratch = counted();
    let script = "echo $$ >tracer; exec $FNTRACE record ./counted sigwait";
    let mut terminal = Terminal::start(scratch.shell(script));
    terminal.await_text("ready");
    terminal.press("\x03");
    terminal.await_text("signal 2");
    send(pid_in(&scratch, "tracer"), SIGUSR1);
    assert_eq!(terminal.await_text("signal 10"), "\r\nsignal 10");
}

#[test]
fn a_queued_signal_keeps_its_value() {
    let scratch = counted();
    let mut counted = Counted::start(&scratch, "sigwait");
    let value = libc::sigval {
        sival_ptr: std::ptr::without_provenance_mut(42),
    };
    // SAFETY: the value is only a number to the kernel.
    assert_eq!(unsafe { libc::sigqueue(counted.pid, SIGUSR2, value) }, 0);
    counted.expected += "value 42\n";
    counted.expect(SIGUSR2);
    counted.finish();
}

#[test]
fn a_search_for_fntrace_by_name_finds_one_process() {
    require!(Program("pgrep"), Program("pidof"));
    let scratch = counted();
    let mut counted = Counted::start(&scratch, "sigwait");
    // The witness is ready once it has been asked.
    send(counted.pid, SIGTERM);
    counted.expect(SIGTERM);
    let ours = [counted.pid, witness(&counted), pid_in(&scratch, "pid")];
    for search in ["pgrep fntrace", "pgrep -f fntrace.record", "pidof $FNTRACE"] {
        let found = scratch.shell(search).stdout();
        let found = found.split_whitespace().map(|id| id.parse().unwrap());
        let found = Vec::from_iter(found.filter(|id| ours.contains(id)));
        assert_eq!(found, [counted.pid], "{search}");
    }
    counted.finish();
}

#[test]
fn signals_are_passed_on_with_the_witness_stopped_or_killed() {
    let scratch = counted();
    let mut counted = Counted::start(&scratch, "sigwait");
    for fate in [libc::SIGSTOP, libc::SIGKILL] {
        send(witness(&counted), fate);
        send(counted.pid, SIGTERM);
        counted.expect(SIGTERM);
    }
    counted.finish();
}

#[test]
fn the_witness_holds_nothing_open_and_dies_with_fntrace() {
    let scratch = counted();
    let mut counted = Counted::start(&scratch, "sigwait");
    send(counted.pid, SIGTERM);
    counted.expect(SIGTERM);
    let threads = format!("/proc/{}/task", witness(&counted));
    let descriptors = || {
        let threads = fs::read_dir(&threads).into_iter().flatten().flatten();
        let folders = threads.flat_map(|thread| fs::read_dir(thread.path().join("fd")));
        folders.flatten().count()
    };
    wait_until(|| descriptors() == 1, || descriptors().to_string());
    send(counted.pid, libc::SIGKILL);
    wait_until(|| descriptors() == 0, || "the witness lives on".into());
    send(pid_in(&scratch, "pid"), SIGTERM);
    counted.expect(SIGTERM);
}

#[test]
fn signals_arrive_once_where_the_group_is_led_from_outside_the_pid_namespace() {
    require!(Command("unshare -rpf --mount-proc true"));
    let scratch = counted();
    // `unshare` waits for its child with SIGINT ignored.
    let script = "exec unshare -rpf --mount-proc $FNTRACE record ./counted sigwait";
    let record = scratch.shell(script).start();
    let (group, mut expected) = (record.pid().as_raw(), record.await_output("ready\n"));
    for _ in 0..3 {
        send(-group, SIGINT);
        expected += "signal 2\n";
        record.await_output(&expected);
    }
    let child = fs::read_to_string(format!("/proc/{group}/task/{group}/children"));
    send(child.unwrap().trim().parse().unwrap(), libc::SIGRTMAX());
    assert_eq!(record.finish().stdout, expected);
}

#[test]
fn a_signal_to_the_witness_alone_does_not_cancel_a_later_one() {
    let scratch = counted();
    let mut counted = Counted::start(&scratch, "sigwait");
    send(counted.pid, SIGTERM);
    counted.expect(SIGTERM);
    send(witness(&counted), SIGHUP);
    // Far longer than a sender may take to go from one process to the next.
    std::thread::sleep(std::time::Duration::from_secs(3));
    send(counted.pid, SIGHUP);
    counted.expect(SIGHUP);
    counted.finish();
}
