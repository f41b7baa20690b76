//! `info --task` and `info --symbols`.

use std::io::{self, Write};

use fntrace_format::Trace;
use fntrace_symbols::{Demangle, Elf, demangle};

use crate::escape::escape;
use crate::info::seconds;
use crate::output::Output;

/// Writes each thread in order of birth. `F` marks the first of a process, and `S` one that started
/// a program.
pub fn task_list(trace: &Trace, out: &mut dyn Write) -> io::Result<()> {
    let mut out = Output::new(out, false);
    out.line("#         TIMESTAMP       FLAGS     TID    TASK              DATA SIZE")?;
    for (&id, info) in &trace.metadata().tasks {
        let task = &info.task;
        let is_first = if task.tid == task.pid { "F" } else { "" };
        let has_program = trace.metadata().execs.contains_key(&id) || task.parent.is_none();
        let flags = format!("{is_first}{}", if has_program { "S" } else { "" });
        let megabytes = trace.events(id).bytes_left() as f64 / f64::from(1 << 20);
        out.line(&format!(
            "{:>24}  {flags:<5}  [{:>6}]  {:<16} {megabytes:10.3} MB",
            seconds(task.started, 9),
            task.tid,
            escape(&task.name),
        ))?;
    }
    out.flush()
}

/// Writes the functions that a module defines, and those that it imports with their slots.
pub fn symbol_list(
    elf: &Elf,
    module: &str,
    style: Demangle,
    out: &mut dyn Write,
) -> io::Result<()> {
    let mut out = Output::new(out, false);
    let spelt = |name: &str| escape(&demangle(name, style)).into_owned();
    out.line("Normal symbols\n==============")?;
    for (index, routine) in elf.code(&elf.layout()).routines.iter().enumerate() {
        let (address, name, size) = (routine.address, spelt(&routine.name(module)), routine.size);
        out.line(&format!("[{index:2}] {address:#x}: {name} (size: {size})"))?;
    }
    out.line("\n\nDynamic symbols\n===============")?;
    for (index, import) in elf.imports().iter().enumerate() {
        let name = spelt(&fntrace_format::text(import.name));
        out.line(&format!("[{index:2}] {:#x}: {name}", import.slot))?;
    }
    out.flush()
}
