//! `--wakers` on a process that runs on.

use fntrace_tests::{Sample, require};

use crate::waits::HAS_TRACEFS;

#[test]
fn the_detach_adds_no_running_time() {
    require!(Command(HAS_TRACEFS));
    let scratch = Sample::named("waits/naps.c").build();
    // Time that a hypervisor takes from a running thread is no switch, so it counts as running.
    crate::timed::best_of_three(|| {
        let target = scratch.command("./naps").arg("loop").start();
        target.await_output("ready");
        let record = format!("record -p {} -P . --wakers --duration 500ms", target.pid());
        scratch.fntrace(&record).stdout();
        let sum = |weight| -> u64 {
            let rows = scratch.rows(&format!("--weight {weight}"));
            rows.iter().map(|it| it["total_ns"].as_u64().unwrap()).sum()
        };
        // The program does nothing but sleep.
        let (running, blocked) = (sum("running"), sum("blocked"));
        assert!(running < blocked / 8, "{running} and {blocked}");
    });
}
