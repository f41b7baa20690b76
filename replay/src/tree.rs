//! `replay`: every call in order of time, as an indented tree.

use std::io::{self, Write};

use fntrace_format::{Nanos, Reopened, SiteId, TaskId};

use crate::calls::{GAP_TEXT, ending_mark, reopened_mark, stall_text};
use crate::columns::{Columns, Line};
use crate::fields::ReplayField;
use crate::open_stacks;
use crate::output::Output;
use crate::timeline::{self, Step, StepKind};
use crate::view::View;

/// From this depth on a line gives its depth as a number. Indenting would make the output of a deep
/// recursion quadratic.
const MAX_INDENT: usize = 1024;

/// Writes the call tree, and after it the stacks that were still open.
pub fn replay(view: &View, fields: &[ReplayField], out: &mut dyn Write) -> io::Result<()> {
    let out = Output::new(out, view.options.color);
    let mut tree = Tree {
        view,
        columns: Columns::new(view, fields),
        out,
        opened: None,
    };
    tree.columns.write_header(&mut tree.out)?;
    let left_open = timeline::merge(view, |task, steps| tree.write_run(task, steps))?;
    tree.write_opened()?;
    open_stacks::write_remaining(view, &left_open, &mut tree.out)?;
    tree.out.flush()
}

/// A frame whose line waits for the next step: if that closes it, the two make one line.
#[derive(Clone, Copy)]
struct Opened {
    time: Nanos,
    depth: usize,
    site: SiteId,
    reopened: Option<Reopened>,
}

struct Tree<'a, 'w> {
    view: &'a View<'a>,
    columns: Columns<'a>,
    out: Output<'w>,
    opened: Option<Opened>,
}

impl Tree<'_, '_> {
    fn write_run(&mut self, task: TaskId, steps: &[Step]) -> io::Result<()> {
        if self.columns.task() != Some(task) {
            self.write_opened()?;
            self.columns.switch_to(task);
        }
        for &Step { time, depth, kind } in steps {
            match kind {
                StepKind::Open { site, reopened } => {
                    self.write_opened()?;
                    self.opened = Some(Opened {
                        time,
                        depth,
                        site,
                        reopened,
                    });
                }
                StepKind::Close {
                    site,
                    ending,
                    duration,
                } => {
                    let opened = self.opened.take();
                    let time = opened.map_or(time, |opened| opened.time);
                    self.begin(
                        Line {
                            time,
                            site: Some(site),
                            duration: Some(duration),
                        },
                        depth,
                    );
                    match opened {
                        Some(opened) => self.write_leaf(opened, ending_mark(ending)),
                        None => self.write_closing(site, ending_mark(ending)),
                    }
                    self.out.end_line()?;
                }
                StepKind::Stall { why, duration } => {
                    self.write_remark(time, Some(duration), depth, stall_text(why))?;
                }
                StepKind::Gap => self.write_remark(time, None, depth, GAP_TEXT)?,
            }
        }
        Ok(())
    }

    #[inline(always)]
    fn begin(&mut self, line: Line, depth: usize) {
        self.columns.write(&mut self.out, line);
        if depth < MAX_INDENT {
            self.out.spaces(2 * depth);
        } else {
            self.out.text("[");
            self.out.number(depth as u64, 0);
            self.out.text("] ");
        }
    }

    #[inline(always)]
    fn write_opened(&mut self) -> io::Result<()> {
        let Some(Opened {
            time,
            depth,
            site,
            reopened,
        }) = self.opened.take()
        else {
            return Ok(());
        };
        self.begin(
            Line {
                time,
                site: Some(site),
                duration: None,
            },
            depth,
        );
        self.write_call(site);
        self.out.text(" {");
        if let Some(why) = reopened {
            self.out.comment(" ", |out| out.text(reopened_mark(why)));
        }
        self.out.end_line()
    }

    #[inline(always)]
    fn write_leaf(&mut self, opened: Opened, ending: Option<&str>) {
        self.write_call(opened.site);
        self.out.text(";");
        match (opened.reopened.map(reopened_mark), ending) {
            (None, None) => {}
            (Some(mark), None) | (None, Some(mark)) => self.out.comment(" ", |out| out.text(mark)),
            (Some(opening), Some(ending)) => {
                self.out
                    .comment(" ", |out| out.text(&format!("{opening}, {ending}")));
            }
        }
    }

    #[inline(always)]
    fn write_call(&mut self, site: SiteId) {
        let name = self.view.names.text(site);
        self.out.text(name);
        // A fully demangled C++ name brings its own parameter list.
        if !name.ends_with(')') || name.ends_with("operator()") {
            self.out.text("()");
        }
    }

    #[inline(always)]
    fn write_closing(&mut self, site: SiteId, ending: Option<&str>) {
        self.out.text("}");
        self.out.comment(" ", |out| {
            out.text(self.view.names.text(site));
            if let Some(ending) = ending {
                out.text(": ");
                out.text(ending);
            }
        });
    }

    fn write_remark(
        &mut self,
        time: Nanos,
        duration: Option<u64>,
        depth: usize,
        text: &str,
    ) -> io::Result<()> {
        self.write_opened()?;
        self.begin(
            Line {
                time,
                site: None,
                duration,
            },
            depth,
        );
        self.out.comment("", |out| out.text(text));
        self.out.end_line()
    }
}
