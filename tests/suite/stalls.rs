//! Filters treat a stall as they do a wait.

use fntrace_tests::{Scratch, require, row_of};

use crate::waits::HAS_PERF;

/// Each signal stops the thread once.
const PROGRAM: &str = "#include <signal.h>
#include <unistd.h>
void ignore(int signal) {}
void stop(int times) { while (times--) raise(SIGUSR1); }
void other(void) { stop(3); }
void wanted(void) { stop(2); usleep(1000); }
int main(void) { signal(SIGUSR1, ignore); other(); wanted(); }";
const RECORD: &str = "record --no-libcall -P ^(main|other|wanted|stop)$";

#[test]
fn a_stall_is_shown_where_a_wait_would_be() {
    require!(Command(HAS_PERF));
    let scratch = Scratch::with_file("prog.c", PROGRAM);
    scratch.run_script("gcc -g prog.c -o prog");
    scratch.fntrace(RECORD).arg("./prog").stdout();
    let stalls = |line: &str| scratch.view(line).matches("stalled by fntrace").count();
    for (filter, expected) in [
        ("", 5),
        ("-F wanted", 2),
        ("-N wanted", 3),
        ("-H stop", 5),
        ("-D 3", 0),
        ("-D 4", 5),
        ("-C stop", 0),
        ("-t 100s -T wanted@trace", 0),
        ("-t 100s -T wanted@time=0", 2),
        ("-T wanted@trace_off", 3),
        ("-H main -H other -H stop", 2),
        ("--no-event", 0),
    ] {
        // Chrome's JSON names a slice at both of its ends.
        for (view, mentions) in [
            ("replay", 1),
            ("replay --flat", 1),
            ("dump --chrome", 2),
            ("dump", 1),
        ] {
            assert_eq!(
                stalls(&format!("{view} {filter}")),
                mentions * expected,
                "{view} {filter}"
            );
        }
        let early = format!("{RECORD} {filter} -d early ./prog");
        scratch.fntrace(&early).stdout();
        assert_eq!(stalls("replay -d early"), expected, "record {filter}");
    }
    assert_eq!([stalls("replay -f none"), stalls("replay -f time")], [0, 5]);
    // It counts for no function, shown or not.
    let total = |filter| row_of(&scratch.rows(filter), "other")["total_ns"].clone();
    assert_eq!([total("-D 2"), total("--no-event")], [total(""), total("")]);
}
