//! A very large program: the toolchain's own compiler.

use std::fs;
use std::path::Path;

use crate::Result;
use crate::bench::{Bench, sample};
use crate::command::Job;
use crate::table::{self, milliseconds, tolerate};
use crate::tracer::Tracer;

const OPTIONS: &str = "-P . -P .@librustc_driver -t 100us";
const PHASES: [&str; 5] = [
    "rustc_expand",
    "rustc_resolve",
    "rustc_hir_typeck",
    "rustc_borrowck",
    "rustc_codegen_llvm",
];

fn start(bench: &Bench, job: &Job) -> Result<()> {
    let expected = job.run()?.stdout;
    let record =
        |more| (bench.fntrace).time_recording(&format!("{OPTIONS} {more}"), job, &expected);
    let [untraced, first, later] =
        bench.race([&|| job.time(), &|| record("--no-cache"), &|| record("")]);
    table::heading(
        &format!("rustc --version under `record {OPTIONS}`"),
        &["wall time"],
    );
    table::row("untraced", &[milliseconds(untraced?)]);
    table::row("fntrace --no-cache", &[milliseconds(first?)]);
    table::row("fntrace", &[milliseconds(later?)]);
    Ok(())
}

pub(crate) fn run(bench: &Bench) -> Result<()> {
    // The `rustc` on the PATH is usually rustup's proxy.
    let sysroot = Job::new("rustc").words("--print sysroot").run()?.stdout;
    let program = bench.path("fibonacci");
    let rustc = Job::new(Path::new(sysroot.trim()).join("bin/rustc"));
    start(bench, &rustc.clone().arg("--version"))?;
    let compile = rustc.arg(sample("fibonacci.rs")).arg("-o").arg(&program);
    let record = |tracer: &Tracer| {
        _ = fs::remove_file(&program);
        let seconds = tracer.record(OPTIONS, &compile)?.seconds;
        let name = tracer.name;
        match Job::new(&program).run()?.stdout.as_str() {
            "fibonacci(5) = 5\n" => Ok(seconds),
            other => Err(format!("the program compiled under {name} prints {other:?}").into()),
        }
    };

    table::heading(
        &format!("rustc compiling fibonacci.rs under `record {OPTIONS}`"),
        &["wall time", "trace bytes"],
    );
    let [untraced, ours, theirs] =
        bench.race([&|| compile.time(), &|| record(&bench.fntrace), &|| {
            record(&bench.uftrace)
        }]);
    let show = |tracer: &Tracer, time: Result<f64>| {
        let cells = [milliseconds(time?), tracer.bytes()?.to_string()];
        table::row(tracer.name, &cells);
        Ok(())
    };
    table::row("untraced", &[milliseconds(untraced?)]);
    show(&bench.fntrace, ours)?;
    tolerate(show(&bench.uftrace, theirs));
    println!(
        "  fntrace patched {} functions, and the compiled program works",
        bench.fntrace.patched()?
    );

    let replay = bench.fntrace.command("replay").run()?.stdout;
    if let Some(phase) = PHASES.iter().find(|phase| !replay.contains(*phase)) {
        return Err(format!("the replay shows nothing of {phase}").into());
    }
    println!(
        "  the replay's {} lines show {}",
        replay.lines().count(),
        PHASES.join(", ")
    );
    Ok(())
}
