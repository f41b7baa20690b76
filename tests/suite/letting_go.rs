//! Programs that want ptrace, privileges, the GS segment, the trap flag or a shadow stack.

use fntrace_tests::{Sample, Scratch, require};

/// Checks a sample, and that both stderr and the trace say what is missing.
#[track_caller]
fn check(sample: Sample, cause: &str) {
    let scratch = sample.build();
    let stderr = sample.check_in(&scratch);
    assert!(stderr.contains(cause), "{stderr}");
    let info = scratch.view("info");
    assert!(info.contains(cause), "{info}");
}

#[test]
fn a_program_debugs_its_children() {
    check(Sample::named("letting_go/debugger.c"), "began to ptrace it");
}

#[test]
fn a_static_program_debugs_its_children() {
    require!(Compiler("musl-gcc -static"));
    let sample = Sample::named("letting_go/debugger.c").built_by("musl-gcc -static");
    check(sample, "began to ptrace it");
}

#[test]
fn a_debugger_may_be_in_a_pid_namespace_of_its_own() {
    require!(Command("unshare -Upf true"));
    let scratch = Sample::named("letting_go/debugger.c").build();
    let untraced = scratch.shell("./debugger inside").finish().expect_status(0);
    let traced = scratch.run("record ./debugger inside");
    traced.expect_same_as(&untraced);
    assert_eq!(scratch.counts("").of("debug"), 4);
}

#[test]
fn gdb_and_strace_work_and_the_rest_of_a_script_is_traced() {
    require!(Program("gdb"), Program("strace"));
    let scratch = Sample::named("fib.c").build();
    let script = "strace -f -e write ./fib 5 2>&1 >/dev/null | grep -c '^write(1'
        gdb -nx -batch -ex 'break fib' -ex run -ex 'info symbol $pc' ./fib | tail -n 1 | cut -d' ' -f1
        ./fib 5";
    scratch.write("script", script);
    let traced = scratch.fntrace("record -P fib --no-libcall sh script");
    assert_eq!(traced.stdout(), "1\nfib\n5\n");
    assert_eq!(scratch.counts("").of("fib"), 15);
}

#[test]
fn a_library_takes_gs_by_a_system_call() {
    check(Sample::named("letting_go/segment.c"), "use the GS segment");
}

#[test]
fn a_library_takes_gs_by_an_instruction() {
    require!(Cpu("fsgsbase"));
    let sample = Sample::named("letting_go/segment.c").built_by("gcc -DBY_INSTRUCTION");
    check(sample, "use the GS segment");
}

#[test]
fn a_program_steps_through_itself() {
    check(Sample::named("letting_go/stepper.c"), "trap flag");
}

#[test]
fn a_program_switches_on_a_shadow_stack() {
    check(Sample::named("letting_go/shadow_stack.c"), "shadow stack");
}

#[test]
fn a_32_bit_child_is_let_go() {
    let code = ".globl _start; _start: mov $1, %eax; mov $7, %ebx; int $0x80\n";
    let scratch = Scratch::with_file("old.s", code);
    scratch.run_script("gcc -m32 -nostdlib -static old.s -o old");
    let untraced = scratch.shell("sh -c './old; echo $?'").finish();
    let traced = scratch.shell("\"$FNTRACE\" record sh -c './old; echo $?'");
    let traced = traced.finish().expect_same_as(&untraced);
    // A kernel may be unable to run it at all.
    assert_eq!(traced.stderr.contains("32-bit"), untraced.stdout == "7\n");
}

/// Programs with privileges, in a folder that an ordinary user can work in.
fn privileged() -> Scratch {
    let scratch = Sample::named("letting_go/identity.c").build();
    scratch.run_script("cp $FNTRACE fntrace");
    let setup = "chmod 777 . && for name in user group capable hidden; do cp identity $name; done
        chown 61001:61001 user group hidden && chmod 4755 user && chmod 2755 group && chmod 4111 hidden
        setcap cap_net_raw+p capable && echo '#!./user' >script && chmod 755 script";
    scratch.run_script(&format!("set -e; {setup}"));
    scratch
}

#[test]
fn programs_keep_their_privileges() {
    if !nix::unistd::geteuid().is_root() {
        // The system's own is tried by the next test.
        eprintln!("SKIPPED: only root can make programs with privileges");
        return;
    }
    require!(Program("setcap"));
    let scratch = privileged();
    let run = |line: &str| scratch.shell(line).unprivileged().finish();
    let plain = run("./identity").stdout;
    for program in ["./user", "./group", "./capable", "./hidden", "./script"] {
        for line in [program.to_owned(), format!("./identity run {program}")] {
            let untraced = run(&line).expect_status(3);
            assert!(!untraced.stdout.contains(&plain), "{untraced}");
            let traced = run(&format!("./fntrace record {line}"));
            (traced.expect_same_as(&untraced)).expect_message(&[program, "not traced", "sudo"]);
        }
        assert_eq!(scratch.counts("").of("between"), 3);
    }
    // A file that is open for writing can't be run, and the last trace must stay.
    let busy = scratch
        .shell("exec 3>>user; chmod 4755 user; setpriv --reuid 65534 ./fntrace record ./user");
    busy.finish().expect_status(126);
    assert_eq!(scratch.counts("").of("between"), 3);
    // Under `no_new_privs` there is nothing to lose.
    let traced = run("./fntrace record setpriv --no-new-privs ./user").expect_status(3);
    assert!(
        traced.stdout == plain && !traced.stderr.contains("sudo"),
        "{traced}"
    );
}

#[test]
fn a_program_of_the_system_keeps_its_identity() {
    let takes_effect = "test -u /usr/bin/passwd && grep -q '^NoNewPrivs:.0' /proc/self/status \
        && ! findmnt -no OPTIONS -T /usr/bin/passwd | grep -qw nosuid";
    require!(Command(takes_effect));
    let scratch = Scratch::empty();
    scratch.run_script("cp $FNTRACE fntrace");
    scratch.run_script("chmod 777 .");
    // It reads the shadow file, which takes root.
    let run = |line: &str| scratch.shell(line).unprivileged().finish();
    let traced = run("./fntrace record sh -c 'passwd --status; echo $?'");
    let untraced = run("passwd --status; echo $?");
    traced
        .expect_same_as(&untraced)
        .expect_message(&["passwd", "not traced"]);
}

#[test]
fn a_child_that_must_not_be_traced_keeps_out_of_the_trace() {
    let sample = Sample::named("letting_go/untraced_child.c");
    check(sample, "must not be traced");
}

#[test]
fn a_fault_handler_goes_on_from_the_middle_of_a_patch_by_a_detour() {
    check(Sample::named("letting_go/safepoint.c"), "middle of a patch");
}

#[test]
fn a_program_that_cannot_be_looked_into_runs_as_it_does_untraced() {
    let scratch = Sample::named("blocking/transfers.c").build();
    scratch.run_script("cp $FNTRACE fntrace && chmod 777 . && chmod 111 transfers");
    let run = |line: &str| scratch.shell(line).unprivileged().finish();
    let traced = run("./fntrace record env ./transfers").expect_same_as(&run("./transfers"));
    traced.expect_message(&["transfers and its children are not traced", "sudo"]);
}

#[test]
fn gdb_finds_the_whole_stack_from_a_crash_handler() {
    require!(Program("gdb"));
    let scratch = Sample::named("letting_go/crash_reporter.c").build();
    let untraced = scratch.command("./crash_reporter").finish();
    assert_eq!(untraced.stdout, "on_crash\nload\nmiddle\nmain\n");
    let traced =
        scratch.fntrace("record -P load -P middle -P on_crash --no-libcall ./crash_reporter");
    traced.finish().expect_same_as(&untraced);
}

#[test]
fn timeouts_hold_across_letting_go() {
    Sample::named("letting_go/waiters.c").check();
}
