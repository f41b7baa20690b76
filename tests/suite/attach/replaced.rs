//! Libraries that an upgrade has replaced or deleted, which only root can still open.

use fntrace_tests::{Running, Sample, Scratch, wait_until};
use nix::sys::signal::{Signal, kill};

use super::target::{Target, children};

/// The new library has another function where the old one has `hidden`.
const UPGRADE: &str = "mkdir old && cp libwork.so old/ && rm libc.so.6 ld.so \
    && g++ -O2 -DLIBRARY=5 -Dhidden=impostor -shared -fPIC \"$SOURCE\" -o new && mv new libwork.so";

fn start_and_then(script: &str) -> (Scratch, Target) {
    let sample = Sample::named("attach/upgraded.cpp");
    let scratch = sample.build();
    scratch.run_script("cp $FNTRACE fntrace && chmod -R a+rwX .");
    let target = Target::start(scratch.command("./upgraded").unprivileged());
    scratch
        .shell(script)
        .env("SOURCE", sample.source())
        .stdout();
    (scratch, target)
}

fn attach(scratch: &Scratch, target: &Target, options: &str) -> Running {
    let record = format!(
        "exec ./fntrace record -p {} --no-libcall {options}",
        target.pid
    );
    let recording = scratch.shell(&record).unprivileged().start();
    recording.await_message("attached to");
    recording
}

/// Records one answer, and gives what `record` said.
fn record(scratch: &Scratch, target: &mut Target, options: &str, request: &str) -> String {
    let recording = attach(scratch, target, options);
    target.running.send(request);
    (target.running).await_output(&format!("answer {request} is 90"));
    let said = recording.interrupt().expect_status(0).stderr;
    target.assert_untouched();
    assert!(
        !said.contains("estimated") && !said.contains("not traced"),
        "{said}"
    );
    said
}

#[test]
fn libraries_are_traced_from_memory_and_named_by_their_own_build() {
    let (scratch, mut target) = start_and_then(UPGRADE);
    let options = "-P .@libwork -P printf@libc -P strchrnul@libc";
    let said = record(&scratch, &mut target, options, "a");
    assert!(
        said.contains("libwork.so was replaced or deleted"),
        "{said}"
    );
    let names = ["exported", "printf", "hidden", "impostor"];
    let calls = |options| names.map(|name| scratch.counts(options).of(name));
    assert_eq!(calls(""), [10, 1, 0, 0]);
    assert_eq!(calls("--with-syms old"), [10, 1, 10, 0]);
    assert!(scratch.counts("").of("strchrnul") > 0);
    let tree = scratch.replay("");
    let unwound = tree
        .frames_of("exported")
        .filter(|frame| frame.is_marked("unwound"));
    assert_eq!(unwound.count(), 5);

    record(
        &scratch,
        &mut target,
        "-P hidden@libwork --with-syms old",
        "b",
    );
    assert_eq!(calls(""), [0, 0, 10, 0]);
    target.finish();
}

#[test]
fn the_same_build_installed_again_keeps_its_symbols() {
    let (scratch, mut target) = start_and_then("cp libwork.so new && mv new libwork.so");
    let said = record(&scratch, &mut target, "-P hidden@libwork", "a");
    assert_eq!(scratch.counts("").of("hidden"), 10, "{said}");
    target.finish();
}

#[test]
fn their_code_is_restored_after_a_killed_tracer() {
    let (scratch, mut target) = start_and_then(UPGRADE);
    let options = "-P .@libwork -P .@libc";
    let recording = attach(&scratch, &target, &format!("{options} -d first"));
    kill(children(recording.pid())[0], Signal::SIGKILL).unwrap();
    recording.finish();
    wait_until(|| target.is_untouched(), || "it stays patched".into());

    let recording = attach(&scratch, &target, &format!("{options} -d second"));
    kill(recording.pid(), Signal::SIGSTOP).unwrap();
    kill(children(recording.pid())[0], Signal::SIGKILL).unwrap();
    kill(recording.pid(), Signal::SIGKILL).unwrap();
    recording.finish();
    assert!(!target.is_untouched());
    record(&scratch, &mut target, "-P exported@libwork", "a");
    assert_eq!(scratch.counts("").0, [("exported".into(), 10)].into());
    target.finish();
}
