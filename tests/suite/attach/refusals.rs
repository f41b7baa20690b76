//! A process that can't be attached to gets a clear message, and is not touched.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use fntrace_tests::{Run, Sample, Scratch, require};
use nix::sys::signal::{Signal, kill};
use nix::unistd::geteuid;

use super::target::Target;
use super::{check_server, server};

#[track_caller]
fn check_refusal(scratch: &Scratch, record: Run, phrases: &[&str]) {
    record.finish().expect_refusal(phrases);
    assert!(!scratch.path("fntrace.data").exists());
}

fn unprivileged_record(scratch: &Scratch, target: &Target) -> Run {
    // Not `fs::copy`: another test's fork would inherit the open file, and make it too busy to run.
    scratch.run_script("cp $FNTRACE fntrace");
    let record = scratch.shell(&format!("./fntrace record -p {}", target.pid));
    record.unprivileged()
}

fn open_to_all() -> Scratch {
    let scratch = server();
    fs::set_permissions(scratch.path(""), fs::Permissions::from_mode(0o777)).unwrap();
    scratch
}

#[test]
fn no_such_process() {
    // No kernel gives out an id above 2^22.
    let scratch = Scratch::empty();
    check_refusal(
        &scratch,
        scratch.fntrace("record -p 5000000"),
        &["5000000", "no such process"],
    );
    check_refusal(&scratch, scratch.fntrace("record -p redis"), &["redis"]);
    check_refusal(
        &scratch,
        scratch.fntrace("record -p 5000000 ./prog"),
        &["--pid"],
    );
}

#[test]
fn zombie() {
    let scratch = server();
    let mut server = Target::start(scratch.command("./server"));
    server.running.close_input();
    server.await_zombie();
    check_refusal(&scratch, server.record(&scratch, ""), &["zombie"]);
}

#[test]
fn traced_already() {
    let scratch = server();
    let server = Target::start(scratch.command("./server"));
    let first = server.attach(&scratch, "-d first");
    let tracer = super::target::children(first.pid())[0].to_string();
    check_refusal(
        &scratch,
        server.record(&scratch, ""),
        &["traced already", &tracer],
    );
    kill(first.pid(), Signal::SIGTERM).unwrap();
    first.finish().expect_status(0);
    server.assert_untouched();
}

#[test]
fn not_permitted() {
    let scratch = open_to_all();
    let server = Target::start(scratch.command("./server").arg("secretive"));
    check_refusal(&scratch, unprivileged_record(&scratch, &server), &["sudo"]);
    assert!(server.finish().ends_with("served 0\n"));
}

#[test]
fn a_seccomp_filter_needs_privilege() {
    let scratch = open_to_all();
    let server = Target::start(scratch.command("./server").arg("filtered").unprivileged());
    check_refusal(
        &scratch,
        unprivileged_record(&scratch, &server),
        &["seccomp", "sudo"],
    );
    server.assert_untouched();
    let is_unconfined = super::target::status(nix::unistd::getpid(), "Seccomp") == "0";
    if geteuid().is_root() && is_unconfined {
        check_server(&scratch, server);
    }
}

#[test]
fn a_go_program() {
    require!(Program("go"));
    let scratch = Scratch::empty();
    let source = "package main\nimport (\"fmt\"; \"io\"; \"os\")\n\
                  func main() { fmt.Println(\"ready\"); io.ReadAll(os.Stdin) }";
    scratch.write("idle.go", source);
    scratch.run_script("GOCACHE=$PWD/cache go build idle.go");
    let idle = Target::start(scratch.command("./idle"));
    idle.record(&scratch, "").finish().expect_refusal(&["Go"]);
    idle.assert_untouched();
}

#[test]
fn a_failure_midway_is_undone() {
    let scratch = Sample::named("attach/server.c").build();
    // There is room for the process, but not for the rings.
    let mut server = Target::start(scratch.shell("ulimit -v 6000; exec ./server"));
    server
        .record(&scratch, "")
        .finish()
        .expect_refusal(&["memory"]);
    server.assert_untouched();
    server.running.send("a");
    assert!(server.finish().ends_with("served 1\n"));
}
