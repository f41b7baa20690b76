//! The speed of reading a trace.

use crate::Result;
use crate::bench::Bench;
use crate::command::Job;
use crate::table::{self, milliseconds, tolerate};

pub(crate) fn run(bench: &Bench) -> Result<()> {
    let job = Job::new(bench.compile("fib")?).arg("33");
    bench.fntrace.record("-P .", &job)?;
    let calls = bench.fntrace.calls(None)?;
    let title = format!("views of {calls} calls, written to /dev/null");
    table::heading(&title, &["fntrace", "uftrace", "ratio"]);
    tolerate(bench.uftrace.record("-P .", &job));
    for view in ["report", "replay", "graph", "dump --chrome"] {
        let [ours, theirs] = bench.race_tracers(|tracer| tracer.command(view).time());
        let ours = ours?;
        let mut cells = vec![milliseconds(ours)];
        if let Some(theirs) = tolerate(theirs) {
            cells.extend([milliseconds(theirs), format!("{:.1}", theirs / ours)]);
        }
        table::row(view, &cells);
    }
    narrow_range(bench)
}

fn narrow_range(bench: &Bench) -> Result<()> {
    table::heading("replay of one millisecond", &["wall time", "lines"]);
    let replay = bench.fntrace.command("replay -r 100ms~101ms");
    for n in ["33", "38"] {
        (bench.fntrace).record("-P .", &Job::new(bench.compile("fib")?).arg(n))?;
        let [seconds] = bench.race([&|| replay.time()]);
        let lines = replay.run()?.stdout.lines().count();
        let label = format!("of {} calls", bench.fntrace.calls(None)?);
        table::row(&label, &[milliseconds(seconds?), lines.to_string()]);
    }
    Ok(())
}
