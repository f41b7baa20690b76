//! `--wakers` on a process that runs on.

use fntrace_tests::{Sample, require};

use crate::waits::HAS_TRACEFS;

const HOUR: u64 = 3_600_000_000_000;

#[test]
fn the_detach_adds_no_running_time() {
    require!(Command(HAS_TRACEFS));
    let scratch = Sample::named("waits/naps.c").build();
    // What is slow about a detach is made so slow that no load on the machine can pass for it.
    Sample::named("waits/slow_tracepoints.c").add_to(&scratch);
    let target = scratch.command("./naps").arg("loop").start();
    target.await_output("ready");
    let record = format!("record -p {} -P . --wakers --clock mono", target.pid());
    let record = scratch.fntrace(&record);
    let record = record.env("LD_PRELOAD", "./slow_tracepoints.so").start();
    record.await_message("attached");
    fntrace_tests::wait_until(
        || scratch.run("replay").stdout.contains("linux:"),
        || "no wait is recorded".into(),
    );
    let record = record.interrupt().expect_status(0);
    assert!(record.stdout.contains("an hour passes"), "{record}");
    let longest = |weight| -> u64 {
        let rows = scratch.rows(&format!("--weight {weight}"));
        let times = rows.iter().map(|row| row["total_ns"].as_u64().unwrap());
        times.max().unwrap()
    };
    let (running, blocked) = (longest("running"), longest("blocked"));
    assert!(running < HOUR / 2, "{running}");
    assert!((1..HOUR / 2).contains(&blocked), "{blocked}");
}
