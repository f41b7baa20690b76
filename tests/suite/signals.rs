//! Signals at any instruction, with traced handlers.

use fntrace_tests::samples;

samples! {
    ignored_during_a_long_write: "signals/long_write.c";
    sent_to_its_own_group: "signals/own_group.c";
    signal: "signals/signal.c";
    signal_static: "signals/signal.c".built_by("gcc -static");
    real_time: "signals/realtime.c";
    nested: "signals/nested.c";
    ignored_during_waits: "signals/ignored.c";
    fault_in_first_instruction: "signals/write_barrier.c";
    faults_show_their_own_addresses: "signals/fault_address.c";
    faults_show_their_own_addresses_musl: "signals/fault_address.c".built_by("musl-gcc -static");
    stopped_and_continued: "signals/stop_child.c";
}
