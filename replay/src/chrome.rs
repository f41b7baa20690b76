//! `dump --chrome`: the Trace Event JSON that Perfetto and `chrome://tracing` load.
//!
//! A timeline keeps the clock's own times so that threads line up. A stall is therefore a slice of
//! its own, in the category `fntrace`, which keeps it out of the self time of the function around it.

use std::collections::HashSet;
use std::io::{self, Write};

use fntrace_format::{Nanos, TaskId};
use serde_json::{Value, json};

use crate::calls::{GAP_TEXT, ending_mark, reopened_mark, stall_text};
use crate::escape::escape;
use crate::output::Output;
use crate::step::{Step, StepKind};
use crate::system_text;
use crate::timeline::Cursor;
use crate::view::View;

/// Above every id that Linux gives out: where a task's record is lost, it gets a track from here on.
const FIRST_MADE_UP_ID: u64 = 1 << 22;

/// Writes the trace one task after another. Frames that never closed end with their task.
pub fn chrome(view: &View, out: &mut dyn Write) -> io::Result<()> {
    let names = view
        .names
        .all()
        .iter()
        .map(|name| Value::from(&*name.text).to_string())
        .collect();
    let out = Output::new(out, false);
    let mut export = Export {
        view,
        out,
        names,
        track: String::new(),
        separator: "",
    };
    export.out.text("{\"traceEvents\":[");
    let mut named_processes = HashSet::new();
    for task in view.trace.tasks() {
        export.begin_task(task, &mut named_processes)?;
        let mut cursor = Cursor::new(view, task);
        while let steps @ [_, ..] = cursor.peek() {
            export.write_steps(steps)?;
            let count = steps.len();
            cursor.consume(count);
        }
        let end = view.end_of(task, cursor.time());
        export.write_steps(&cursor.abandon(end))?;
    }
    let metadata = view
        .trace
        .metadata()
        .session
        .as_ref()
        .map_or(json!({}), |session| {
            json!({
                "version": escape(&format!("fntrace {}", session.version)),
                "recorded_time": system_text::date(session.recorded_at),
                "command_line": escape(&session.command_line.join(" ")),
            })
        });
    export.out.line(&format!(
        "\n], \"displayTimeUnit\": \"ns\", \"metadata\": {metadata} }}"
    ))?;
    export.out.flush()
}

struct Export<'a, 'w> {
    view: &'a View<'a>,
    out: Output<'w>,
    /// As JSON strings, indexed like `Names::all`.
    names: Vec<String>,
    /// What every event of the current task has between its phase and its name.
    track: String,
    separator: &'static str,
}

impl Export<'_, '_> {
    fn begin_task(&mut self, id: TaskId, named_processes: &mut HashSet<u64>) -> io::Result<()> {
        let made_up = FIRST_MADE_UP_ID + u64::from(id.0);
        let (pid, tid, name) = match self.view.task(id) {
            Some(task) => (
                task.pid.into(),
                task.tid.into(),
                format!("[{}] {}", task.tid, task.name),
            ),
            None => (made_up, made_up, "?".into()),
        };
        self.track = format!("\",\"pid\":{pid},\"tid\":{tid},\"name\":");
        let process = named_processes.insert(pid).then_some("process_name");
        for key in process.into_iter().chain(["thread_name"]) {
            self.begin_event(Nanos(0), "M")?;
            self.out.text(&format!(
                "\"{key}\",\"args\":{}}}",
                json!({ "name": escape(&name) })
            ));
        }
        Ok(())
    }

    fn write_steps(&mut self, steps: &[Step]) -> io::Result<()> {
        for &Step { time, kind, .. } in steps {
            let (phase, site, key, mark) = match kind {
                StepKind::Open { site, reopened } => {
                    ("B", site, "opened", reopened.map(reopened_mark))
                }
                StepKind::Close { site, ending, .. } => ("E", site, "ended", ending_mark(ending)),
                StepKind::Stall { why, duration } => {
                    self.write_own(time, "B", stall_text(why))?;
                    self.write_own(Nanos(time.0 + duration), "E", stall_text(why))?;
                    continue;
                }
                StepKind::Point(_) => continue,
                StepKind::Gap => {
                    self.write_own(time, "i", GAP_TEXT)?;
                    continue;
                }
            };
            self.begin_event(time, phase)?;
            self.out.text(&self.names[self.view.names.index(site)]);
            if let Some(mark) = mark {
                self.out
                    .text(&format!(",\"args\":{{\"{key}\":\"{mark}\"}}"));
            }
            self.out.text("}");
        }
        Ok(())
    }

    /// An event that is about fntrace and not about the program.
    fn write_own(&mut self, time: Nanos, phase: &str, name: &str) -> io::Result<()> {
        self.begin_event(time, phase)?;
        self.out.text(&format!("\"{name}\",\"cat\":\"fntrace\"}}"));
        Ok(())
    }

    /// Writes an event up to the value of its name.
    #[inline(always)]
    fn begin_event(&mut self, time: Nanos, phase: &str) -> io::Result<()> {
        self.out.line(std::mem::replace(&mut self.separator, ","))?;
        self.out.text("{\"ts\":");
        self.out.number(time.0 / 1000, 0);
        self.out.text(".");
        self.out.three_digits(time.0);
        self.out.text(",\"ph\":\"");
        self.out.text(phase);
        self.out.text(&self.track);
        Ok(())
    }
}
