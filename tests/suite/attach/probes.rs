//! Probes in a running process, which is left with all of them off.

use fntrace_tests::{Sample, require};
use nix::sys::signal::{Signal, kill};

use super::target::{Target, children};
use crate::probes::{HAS_LTTNG, HAS_SDT, ONE_ANSWER, assert_stacks};

/// The sample says whether its tracepoint and its semaphore are on.
#[track_caller]
fn ask(store: &mut Target, key: u32, switches: &str) {
    store.running.send(&format!("{key}\n"));
    store
        .running
        .await_output(&format!("put {key}: {switches}\n"));
}

#[test]
fn a_detach_puts_back_code_semaphores_and_tracepoints() {
    require!(Command(HAS_SDT), Command(HAS_LTTNG));
    let scratch = Sample::named("probes/store.c").build();
    let mut store = Target::start(scratch.command("./store"));
    ask(&mut store, 1, "0 0");
    let first = store.attach(&scratch, "-E store:.*");
    ask(&mut store, 2, "1 1");
    first.interrupt().expect_status(0);
    store.assert_untouched();
    ask(&mut store, 3, "0 0");
    assert_stacks(&scratch, "", &ONE_ANSWER);

    let again = store.attach(&scratch, "-E store:put");
    ask(&mut store, 4, "1 0");
    again.interrupt().expect_status(0);
    assert_stacks(&scratch, "", &[ONE_ANSWER[0], ONE_ANSWER[2]]);
    ask(&mut store, 5, "0 0");

    // Whoever cleans up after a killed tracer has only the files to go by.
    let killed = store.attach(&scratch, "-E store:.*");
    ask(&mut store, 6, "1 1");
    kill(children(killed.pid())[0], Signal::SIGKILL).unwrap();
    killed.finish();
    store.assert_untouched();
    ask(&mut store, 8, "0 0");
    store.finish();
}
