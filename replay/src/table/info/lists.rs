//! `info --task`, `info --symbols` and `info --unpatched`. Their text has uftrace's layouts.

use std::io::{self, Write};

use fntrace_format::{Metadata, Nanos, Thread, Trace};
use fntrace_symbols::{Demangle, Elf, demangle};

use super::text::{item, write_coverage};
use crate::analysis::escape;
use crate::table::{Cell, Format, Table};
use crate::text::{Output, seconds};

/// Writes each thread in order of birth. In text, `F` marks the first of a process, and `S` one that
/// started a program.
pub fn thread_list(trace: &Trace, format: Format, out: &mut dyn Write) -> io::Result<()> {
    let metadata = trace.metadata();
    let threads = metadata.threads.values().map(|info| &info.thread);
    let is_first = |thread: &Thread| thread.tid == thread.pid;
    let has_program =
        |thread: &Thread| metadata.execs.contains_key(&thread.id) || thread.parent.is_none();
    let size = |thread: &Thread| trace.events(thread.id).bytes_left();
    let mut out = Output::new(out, false);
    if format != Format::Text {
        let mut table = Table::<Thread>::new();
        table.column("start_ns", |thread| thread.started.0);
        table.column("pid", |thread| thread.pid);
        table.column("tid", |thread| thread.tid);
        table.column("first_of_process", is_first);
        table.column("started_program", has_program);
        table.column("size_bytes", size);
        table.column("name", |thread| Cell::escaped(&thread.name));
        return table.write(threads, format, &mut out);
    }
    out.line("#         TIMESTAMP       FLAGS     TID    TASK              DATA SIZE")?;
    for thread in threads {
        let first = if is_first(thread) { "F" } else { "" };
        let flags = format!("{first}{}", if has_program(thread) { "S" } else { "" });
        let megabytes = size(thread) as f64 / f64::from(1 << 20);
        out.line(&format!(
            "{:>24}  {flags:<5}  [{:>6}]  {:<16} {megabytes:10.3} MB",
            seconds(thread.started, 9),
            thread.tid,
            escape(&thread.name),
        ))?;
    }
    out.flush()
}

/// Writes the functions that a module defines, and those that it imports with their slots.
pub fn symbol_list(
    elf: &Elf,
    module: &str,
    style: Demangle,
    format: Format,
    out: &mut dyn Write,
) -> io::Result<()> {
    let spelt = |name: &str| escape(&demangle(name, style)).into_owned();
    let (code, imports) = (elf.code(&elf.layout()), elf.imports());
    let defined = (code.routines.iter())
        .map(|routine| (routine.address, routine.size, spelt(&routine.name(module))));
    let imported =
        (imports.iter()).map(|import| (import.slot, spelt(&fntrace_format::text(import.name))));
    let mut out = Output::new(out, false);
    if format != Format::Text {
        let mut table = Table::<(u64, Option<u64>, String)>::new();
        table.column("address", |(address, ..)| *address);
        table.column("size_bytes", |(_, size, _)| *size);
        table.column("imported", |(_, size, _)| size.is_none());
        table.column("function", |(.., name)| name.clone());
        let rows = (defined.map(|(address, size, name)| (address, Some(size), name)))
            .chain(imported.map(|(slot, name)| (slot, None, name)));
        return table.write(rows, format, &mut out);
    }
    out.line("Normal symbols\n==============")?;
    for (index, (address, size, name)) in defined.enumerate() {
        out.line(&format!("[{index:2}] {address:#x}: {name} (size: {size})"))?;
    }
    out.line("\n\nDynamic symbols\n===============")?;
    for (index, (slot, name)) in imported.enumerate() {
        out.line(&format!("[{index:2}] {slot:#x}: {name}"))?;
    }
    out.flush()
}

/// A function that was never patched, or was unpatched while recording.
struct Unpatched<'a> {
    module: Option<&'a str>,
    address: Option<u64>,
    symbol: Option<&'a str>,
    reason: &'a str,
    /// For `--auto-unpatch`: after how many calls, and how long after the program's start.
    after: Option<(u64, Nanos)>,
}

/// Writes each function that was selected but not patched, with the reason, and then each that
/// was unpatched while recording.
pub fn unpatched_list(
    metadata: &Metadata,
    style: Demangle,
    format: Format,
    out: &mut dyn Write,
) -> io::Result<()> {
    let refused = metadata.modules.values().map(|module| {
        Vec::from_iter(module.unpatched.iter().map(|function| Unpatched {
            module: Some(&module.path),
            address: Some(function.address.0),
            symbol: Some(&function.name),
            reason: &function.reason,
            after: None,
        }))
    });
    let groups = refused.chain([auto_unpatched(metadata)]);
    let name = |row: &Unpatched| row.symbol.map(|symbol| demangle(symbol, style).to_string());
    let mut out = Output::new(out, false);
    if format != Format::Text {
        let mut table = Table::<Unpatched>::new();
        table.column("address", |row| row.address);
        table.column("calls", |row| row.after.map(|(calls, _)| calls));
        table.column("elapsed_ns", |row| row.after.map(|(_, time)| time.0));
        table.column("reason", |row| Cell::escaped(row.reason));
        table.column("module", |row| row.module.map(Cell::escaped));
        table.column("function", |row| name(row).map(Cell::escaped));
        return table.write(groups.flatten(), format, &mut out);
    }
    write_coverage(metadata, &mut out)?;
    for rows in groups.filter(|rows| !rows.is_empty()) {
        out.line("#")?;
        match rows[0].after {
            None => item(&mut out, "module", rows[0].module.unwrap_or_default())?,
            Some(_) => item(&mut out, "auto-unpatched", rows.len())?,
        }
        for row in &rows {
            let (address, name) = (row.address.unwrap_or(0), name(row).unwrap_or("?".into()));
            let reason = row.after.map_or(row.reason.into(), |(calls, time)| {
                format!("after {calls} calls, at {} sec", seconds(time, 6))
            });
            out.line(&escape(&format!("{address:16x}  {name}: {reason}")))?;
        }
    }
    out.flush()
}

/// In order of time.
fn auto_unpatched(metadata: &Metadata) -> Vec<Unpatched<'_>> {
    let started = (metadata.session.as_ref()).map_or(0, |session| session.started.0);
    let mut records = Vec::from_iter(metadata.auto_unpatched.values());
    records.sort_by_key(|record| record.time);
    Vec::from_iter(records.into_iter().map(|record| {
        let function = metadata.functions.get(&record.function);
        let module = function.and_then(|function| metadata.modules.get(&function.kind.module()?));
        Unpatched {
            module: module.map(|module| &*module.path),
            address: function.map(|function| function.address.0),
            symbol: function.map(|function| &*function.name),
            reason: "auto-unpatched",
            after: Some((record.calls, Nanos(record.time.0.saturating_sub(started)))),
        }
    }))
}
