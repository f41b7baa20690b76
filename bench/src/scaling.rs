//! What ten times the calls, threads or functions cost in time and memory.

use std::cell::Cell;
use std::fmt::Write;
use std::fs;

use crate::Result;
use crate::bench::Bench;
use crate::command::{Job, Outcome};
use crate::table::{self, milliseconds};

const VIEWS: [&str; 4] = ["report", "graph", "replay", "dump --chrome"];

/// The median time and the highest peak of memory.
fn measure(bench: &Bench, run: &dyn Fn() -> Result<Outcome>) -> Result<(f64, u64)> {
    let peak = Cell::new(0);
    let [seconds] = bench.race([&|| {
        let outcome = run()?;
        peak.set(peak.get().max(outcome.peak_bytes));
        Ok(outcome.seconds)
    }]);
    Ok((seconds?, peak.get()))
}

fn compare(bench: &Bench, title: &str, jobs: [Job; 2]) -> Result<()> {
    let [small, large] = jobs.map(|job| {
        let record = || bench.fntrace.record("-P . --no-cache", &job);
        let mut figures = vec![measure(bench, &record)?];
        for view in VIEWS {
            figures.push(measure(bench, &|| {
                bench.fntrace.command(view).run_silently()
            })?);
        }
        Result::Ok(figures)
    });
    table::heading(
        title,
        &["time", "ten times", "ratio", "memory", "ten times"],
    );
    let megabytes = |bytes| format!("{:.0} MB", bytes as f64 / 1e6);
    let commands = ["record"].into_iter().chain(VIEWS);
    for ((command, small), large) in commands.zip(small?).zip(large?) {
        let cells = [
            milliseconds(small.0),
            milliseconds(large.0),
            format!("{:.1}", large.0 / small.0),
            megabytes(small.1),
            megabytes(large.1),
        ];
        table::row(command, &cells);
    }
    Ok(())
}

/// A program that calls each of its functions 100 times. Assembly builds in a fraction of C's time.
fn with_functions(bench: &Bench, count: u32) -> Result<Job> {
    let mut text = String::from(".section .note.GNU-stack\n.text\n");
    let mut function = |name: &str, body: &str| {
        let head = format!(".p2align 4\n.globl {name}\n.type {name}, @function\n{name}:");
        writeln!(text, "{head}\n{body}\nret\n.size {name}, .-{name}")
    };
    let mut calls = String::new();
    for number in 0..count {
        function(&format!("f{number}"), &format!("mov ${number}, %eax"))?;
        writeln!(calls, "call f{number}")?;
    }
    let rounds = format!("1:\n{calls}dec %ebx\njnz 1b");
    function(
        "main",
        &format!("push %rbx\nmov $100, %ebx\n{rounds}\npop %rbx\nxor %eax, %eax"),
    )?;
    let program = bench.path(&format!("functions{count}"));
    let source = program.with_extension("s");
    fs::write(&source, text)?;
    Job::new("gcc").arg(source).arg("-o").arg(&program).run()?;
    Ok(Job::new(program))
}

pub(crate) fn run(bench: &Bench) -> Result<()> {
    let add = Job::new(bench.compile("arguments/add")?);
    let jobs = ["3000000", "30000000"].map(|calls| add.clone().arg(calls));
    compare(bench, "3 million calls, and ten times as many", jobs)?;

    let threads = Job::new(bench.compile("workloads/busy_threads")?);
    let jobs = ["40 20", "400 20"].map(|words| threads.clone().words(words));
    let title = "40 threads of 21,891 calls each, and ten times as many";
    compare(bench, title, jobs)?;

    let jobs = [
        with_functions(bench, 5_000)?,
        with_functions(bench, 50_000)?,
    ];
    let title = "5,000 functions called 100 times each, and ten times as many";
    compare(bench, title, jobs)
}
