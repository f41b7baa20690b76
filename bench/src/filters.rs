//! What a call costs that a filter leaves out.

use crate::Result;
use crate::bench::Bench;
use crate::calls::calls_of_fib;
use crate::command::Job;
use crate::table::{self, tolerate};
use crate::tracer::Tracer;

pub(crate) fn run(bench: &Bench) -> Result<()> {
    let job = Job::new(bench.compile("fib")?).arg("33");
    let expected = job.run()?.stdout;
    table::heading(
        "fib(33) with a filter: added ns/call",
        &["fntrace", "uftrace"],
    );
    for filter in ["", "-F printf", "-N fib", "-D 3", "-H fib", "-t 1ms"] {
        let options = format!("-P . {filter}");
        let time = |tracer: &Tracer| tracer.time_recording(&options, &job, &expected);
        let [untraced, ours, theirs] =
            bench.race([&|| job.time(), &|| time(&bench.fntrace), &|| {
                time(&bench.uftrace)
            }]);
        let untraced = untraced?;
        let cost = |time: f64| format!("{:.1}", (time - untraced) * 1e9 / calls_of_fib(33) as f64);
        let cells = [cost(ours?), tolerate(theirs).map_or("-".into(), cost)];
        table::row(if filter.is_empty() { "none" } else { filter }, &cells);
    }
    Ok(())
}
