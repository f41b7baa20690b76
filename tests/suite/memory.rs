//! The memory that tracing adds to a program.

use fntrace_tests::{Running, Sample, samples, wait_until};
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use std::fs;

const MIB: u64 = 1024;

fn numbers(line: &str) -> Vec<u64> {
    let words = line.split_whitespace();
    words.map(|word| word.parse().unwrap()).collect()
}

/// The KiB of resident memory and of address space that tracing adds to so many threads.
fn added_to_threads(options: &str, threads: u64, calls: u64) -> [u64; 2] {
    let scratch = Sample::named("memory/many_threads.c").build();
    let arguments = format!("{threads} {calls}");
    let untraced = scratch.command("./many_threads").words(&arguments).stdout();
    let line = format!("record --no-sched {options} ./many_threads {arguments}");
    let (untraced, traced) = (
        numbers(&untraced),
        numbers(&scratch.fntrace(&line).stdout()),
    );
    let counts = scratch.counts("");
    assert_eq!(counts.of("worker"), threads);
    assert_eq!(counts.of("leaf"), threads * calls);
    [0, 1].map(|index| traced[index].saturating_sub(untraced[index]))
}

#[test]
fn idle_threads_take_little() {
    let [resident, _] = added_to_threads("", 200, 0);
    assert!(resident < 8 * MIB, "{resident} KiB");
}

#[test]
fn a_thousand_busy_threads_stay_within_the_budget_and_lose_no_call() {
    let [resident, mapped] = added_to_threads("", 1000, 20_000);
    assert!(resident < 120 * MIB, "{resident} KiB");
    assert!(mapped < 480 * MIB, "{mapped} KiB");
}

#[test]
fn so_do_they_with_the_largest_values() {
    let [resident, mapped] = added_to_threads("-A leaf@arg1/s --max-string 16384", 1000, 4000);
    assert!(resident < 120 * MIB, "{resident} KiB");
    assert!(mapped < 480 * MIB, "{mapped} KiB");
}

#[test]
fn threads_beyond_the_first_window_are_recorded() {
    // With values a window holds about 1,200 threads.
    added_to_threads("-b 16k -A leaf@arg1", 1300, 100);
}

#[test]
fn the_last_of_many_forks_has_no_more_mapped() {
    let scratch = Sample::named("memory/many_forks.c").build();
    let mapped = numbers(&scratch.fntrace("record --no-sched ./many_forks").stdout())[0];
    assert!(mapped < 256 * MIB, "{mapped} KiB");
    assert_eq!(scratch.counts("").of("leaf"), 500 * 2000);
}

/// Gives the KiB that the rings took, once they have been given back. A ring that can't hold the
/// calls hangs the program, which has stopped fntrace.
fn burst(options: &str, calls: u64, idle_threads: u64) -> u64 {
    let scratch = Sample::named("memory/burst.c").build();
    let line = format!("record --no-libcall {options} ./burst {calls} {idle_threads}");
    let resident = numbers(&scratch.fntrace(&line).stdout())[0];
    assert_eq!(scratch.counts("").of("leaf"), calls);
    resident
}

#[test]
fn a_thread_born_after_many_idle_ones_has_a_whole_ring_and_gives_it_back() {
    assert!(burst("", 120_000, 300) > 3 * MIB);
}

#[test]
fn a_ring_is_as_large_as_it_is_asked_to_be() {
    assert!(burst("-b 256m", 5_000_000, 0) > 128 * MIB);
}

samples! {
    own_limit_on_address_space: "memory/limited.c";
    own_limit_on_data: "memory/limited.c".built_by("gcc -DRESOURCE=RLIMIT_DATA");
    own_limit_static: "memory/limited.c".built_by("gcc -static");
    locked: "memory/locked.c";
    limit_set_by_id: "memory/limited_by_another.c";
}

#[test]
fn an_ordinary_user_can_lock_all_memory() {
    let scratch = Sample::named("memory/locked.c").build();
    scratch.run_script("chmod 777 . && cp $FNTRACE fntrace");
    let untraced = scratch.command("./locked").unprivileged().finish();
    assert_eq!(untraced.stdout, "locking: done\nresident: 1 1\n");
    let record = scratch.command("./fntrace").words("record ./locked");
    record.unprivileged().finish().expect_same_as(&untraced);
    assert_eq!(scratch.counts("").of("leaf"), 300_000);
}

#[test]
fn a_limit_above_fntrace_leaves_the_program_most_of_its_room() {
    for compiler in ["gcc", "gcc -static-pie", "gcc -fno-pie -no-pie"] {
        let scratch = Sample::named("memory/limited.c").built_by(compiler).build();
        for (limit, mebibytes) in [("-v", 260), ("-d", 280), ("-Sv", 294), ("-Sd", 294)] {
            let script =
                format!("ulimit {limit} 307200; $FNTRACE record ./limited inherited {mebibytes}");
            scratch.shell(&script).finish().expect_status(0);
            assert_eq!(scratch.counts("").of("can_have"), 1, "{compiler}: {script}");
        }
    }
}

#[test]
fn a_shell_shows_the_limit_that_it_has_set_and_runs_a_program_under_it() {
    let scratch = Sample::named("memory/limited.c").build();
    let script =
        "ulimit -v 40000; ulimit -v; ./limited inherited 32 && ./limited inherited 40; echo $?";
    let record = scratch.fntrace("record bash -c").arg(script);
    assert_eq!(record.stdout(), "40000\n1\n");
    assert_eq!(scratch.counts("").of("can_have"), 2);
}

/// Gives the stdout, which must be the same as untraced, and fntrace's messages.
fn same_as_untraced(sample: &str, options: &str, arguments: &str) -> (String, String) {
    let sample = Sample::named(sample);
    let (scratch, program) = (sample.build(), sample.program());
    let untraced = scratch.command(&program).words(arguments).finish();
    let record = scratch.fntrace(&format!(
        "record --no-sched {options} {program} {arguments}"
    ));
    let traced = record.finish().expect_same_as(&untraced.expect_status(0));
    (traced.stdout, traced.stderr)
}

#[test]
fn a_process_that_is_let_go_keeps_its_room_and_can_lower_its_limit() {
    for (options, arguments) in [
        ("", "segment"),
        ("", "segment threaded"),
        ("", "trap"),
        ("", "trap threaded"),
        ("--duration 100ms", "wait"),
        ("--duration 100ms", "wait threaded"),
    ] {
        same_as_untraced("memory/let_go.c", options, arguments);
    }
}

#[test]
fn a_debugged_child_inherits_the_programs_own_limits() {
    let (stdout, _) = same_as_untraced("memory/debugged_child.c", "", "");
    assert_eq!(stdout, "104857600 of 125829120\n".repeat(4));
}

#[test]
fn later_stubs_and_windows_take_none_of_the_programs_room() {
    let options = "-P . -P .@libm -A leaf@arg1";
    let (_, stderr) = same_as_untraced("memory/growing.c", options, "");
    assert!(!stderr.contains("missing"), "{stderr}");
}

#[test]
fn a_soft_limit_above_fntrace_does_not_bound_how_many_programs_it_records() {
    let scratch = Sample::named("memory/waiting.c").build();
    // Each has begun before the next starts, and all end with their shared input.
    let script = "mkfifo input; exec 3<>input; for i in $(seq 60); do \
                  read line < <(./waiting <input 3>&-); done; exec 3>&-";
    scratch.write("many", script);
    let record = scratch.shell("ulimit -Sv 2000000; $FNTRACE record --no-sched bash many");
    let stderr = record.finish().expect_status(0).stderr;
    assert!(!stderr.contains("missing"), "{stderr}");
    assert_eq!(scratch.counts("").of("puts"), 60);
}

/// The KiB of room and the MiB of address space that `memory/waiting.c` shows. No mark may be used twice.
fn room_and_size(target: &mut Running, mark: char) -> Vec<u64> {
    target.send(&mark.to_string());
    let output = target.await_output(&format!(" {mark}\n"));
    numbers(output.lines().last().unwrap().trim_end_matches(mark))
}

#[test]
fn an_attached_process_keeps_its_room_and_gathers_no_windows() {
    // Under a limit on files the windows are System V segments.
    for limit in ["true", "ulimit -f 1000000"] {
        let scratch = Sample::named("memory/waiting.c").build();
        let target = scratch.shell("ulimit -Sv 400000; exec ./waiting");
        let mut target = target.start_ready();
        let pid = target.pid();
        let attach = || {
            let script = format!("{limit}; exec $FNTRACE record -p {pid}");
            let recording = scratch.shell(&script).start();
            recording.await_message("attached to");
            recording
        };
        let room = room_and_size(&mut target, 'a')[0];
        for (during, after) in [('b', 'c'), ('d', 'e')] {
            let recording = attach();
            assert_eq!(room_and_size(&mut target, during)[0], room, "{limit}");
            recording.interrupt().expect_status(0);
            let left = room_and_size(&mut target, after);
            assert!(left[0] == room && left[1] < 80, "{limit}: {left:?}");
        }

        let recording = attach();
        let tracer = || {
            let status = fs::read_to_string(format!("/proc/{pid}/status")).unwrap();
            let line = status
                .lines()
                .find_map(|line| line.strip_prefix("TracerPid:"));
            numbers(line.unwrap())[0] as i32
        };
        // The half that stands guard is stopped first, so that it restores nothing.
        kill(recording.pid(), Signal::SIGSTOP).unwrap();
        assert_ne!(tracer(), 0);
        kill(Pid::from_raw(tracer()), Signal::SIGKILL).unwrap();
        kill(recording.pid(), Signal::SIGKILL).unwrap();
        wait_until(|| tracer() == 0, || "it is still traced".into());
        let recording = attach();
        recording.interrupt().expect_status(0);
        let left = room_and_size(&mut target, 'f');
        assert!(left[0] >= room && left[1] < 80, "{limit}: {left:?}");
        target.close_input();
        target.finish().expect_status(0);
    }
}
