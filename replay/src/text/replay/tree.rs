//! The lines of `replay`: calls as an indented tree.

use std::collections::HashMap;
use std::io::{self, Write};

use fntrace_format::{Backtrace, Nanos, PointKind, Reopened, SiteId, ThreadId};

use super::columns::{Columns, Line};
use super::fields::ReplayField;
use super::step::{Step, StepKind};
use super::{flat, merge_threads, open_stacks};
use crate::analysis::{Frame, GAP_TEXT, View, ending_mark, escape, stall_text};
use crate::text::{Output, SourceText};
use crate::waits::edge_text;

/// From this depth on a line gives its depth as a number. Indenting would make the output of a deep
/// recursion quadratic.
const MAX_INDENT: usize = 1024;

/// How `replay` arranges its lines.
#[derive(Clone, Debug, Default)]
pub struct Layout {
    /// The columns to the left of the tree.
    pub fields: Vec<ReplayField>,
    /// One numbered line for each entry and exit, and no tree.
    pub flat: bool,
    /// How many levels each further thread is indented by.
    pub column_offset: usize,
    /// An empty line wherever the thread changes.
    pub thread_newline: bool,
    /// Two lines even for a call with nothing inside it.
    pub no_merge: bool,
    /// No name after a closing brace.
    pub no_comment: bool,
    /// The library after the name of a library call.
    pub libname: bool,
    /// A run of identical calls is shown once, with its count.
    pub fold: bool,
}

/// Writes the call tree, and after it the stacks that were still open.
pub fn replay(view: &View, layout: &Layout, out: &mut dyn Write) -> io::Result<()> {
    let mut tree = Tree::new(view, layout, out);
    tree.write_header()?;
    if layout.flat {
        return flat::write(view, &mut tree.out).and_then(|()| tree.out.flush());
    }
    let left_open = merge_threads::merge(view, layout.fold, |thread, steps| {
        tree.write_run(thread, steps)
    })?;
    tree.finish(&left_open)
}

/// A frame whose line waits for the next step: if that closes it, the two make one line.
#[derive(Clone, Copy)]
struct Opened {
    time: Nanos,
    depth: u32,
    repeats: u32,
    site: SiteId,
    reopened: Option<Reopened>,
}

/// Writes the lines of steps, as they are given to it.
pub(crate) struct Tree<'a, 'w> {
    view: &'a View<'a>,
    layout: &'a Layout,
    columns: Columns<'a>,
    out: Output<'w>,
    opened: Option<Opened>,
    /// The arguments of `opened`.
    arguments: String,
    /// The spaces before the present thread's tree.
    margin: usize,
    pub(crate) margins: HashMap<ThreadId, usize>,
    has_plain_names: bool,
    sources: Option<SourceText>,
}

impl<'a, 'w> Tree<'a, 'w> {
    pub(crate) fn new(view: &'a View<'a>, layout: &'a Layout, out: &'w mut dyn Write) -> Self {
        let rules = &view.options.rules.functions;
        Self {
            view,
            layout,
            columns: Columns::new(view, &layout.fields),
            out: Output::new(out, view.options.color),
            opened: None,
            arguments: String::new(),
            margin: 0,
            margins: HashMap::new(),
            has_plain_names: !layout.libname
                && rules.iter().all(|rule| rule.actions().color.is_none()),
            sources: view.options.srcline.then(SourceText::new),
        }
    }

    pub(crate) fn write_header(&mut self) -> io::Result<()> {
        self.out.text(&self.view.preface());
        match self.layout.flat {
            true => Ok(()),
            false => self.columns.write_header(&mut self.out),
        }
    }

    /// Writes the line that still waits, and the stacks that stay open.
    pub(crate) fn finish(&mut self, left_open: &[(ThreadId, Vec<Frame>)]) -> io::Result<()> {
        self.write_opened()?;
        open_stacks::write_remaining(self.view, left_open, &mut self.out)?;
        self.out.flush()
    }

    pub(crate) fn write_run(&mut self, thread: ThreadId, steps: &[Step]) -> io::Result<()> {
        for step in steps.iter().filter(|step| step.repeats > 0) {
            if self.columns.thread() != Some(thread) {
                self.switch_to(thread)?;
            }
            let payload = step.payload.as_deref().unwrap_or_default();
            match step.kind {
                StepKind::Open { site, reopened } => {
                    self.write_opened()?;
                    self.opened = Some(Opened {
                        time: step.time,
                        depth: step.depth,
                        repeats: step.repeats,
                        site,
                        reopened,
                    });
                    if let Some(signature) = self.view.arguments_of(site, reopened) {
                        let types = &self.view.metadata().types;
                        signature.write_arguments(types, payload, &mut self.arguments);
                    }
                    if self.layout.no_merge {
                        self.write_opened()?;
                    }
                }
                StepKind::Close {
                    site,
                    ending,
                    duration,
                } => {
                    let opened = self.opened.take();
                    let time = opened.map_or(step.time, |opened| opened.time);
                    self.begin(time, Some(site), Some(duration), step.depth);
                    let result = self.view.result_text(site, ending, payload);
                    let ending = ending_mark(ending);
                    match (self.view.kind(site).wait(), opened) {
                        (None, Some(opened)) => self.write_leaf(opened, result, ending),
                        (None, None) => self.write_closing(site, result, ending),
                        (Some(wait), None) => self.write_wait(edge_text(wait, true), 1, ending),
                        (Some(wait), Some(opened)) => {
                            self.write_wait(wait.name(), opened.repeats, ending)
                        }
                    }
                    self.out.end_line()?;
                }
                // Without a column of times, a stall has nothing to explain.
                StepKind::Stall { .. }
                    if !self.layout.fields.iter().any(|field| field.is_time()) => {}
                StepKind::Stall { why, duration } => {
                    self.write_remark(step, Some(duration), stall_text(why))?;
                }
                StepKind::Gap => self.write_remark(step, None, GAP_TEXT)?,
                StepKind::Point(kind) => self.write_point(step, kind, payload)?,
            }
        }
        Ok(())
    }

    fn switch_to(&mut self, thread: ThreadId) -> io::Result<()> {
        self.write_opened()?;
        if self.layout.thread_newline && self.columns.thread().is_some() {
            self.columns.write_blank(&mut self.out);
            self.out.end_line()?;
        }
        self.columns.switch_to(thread);
        if self.layout.column_offset > 0 {
            let next = 2 * self.layout.column_offset * self.margins.len();
            self.margin = *self.margins.entry(thread).or_insert(next);
        }
        Ok(())
    }

    #[inline(always)]
    fn begin(&mut self, time: Nanos, site: Option<SiteId>, duration: Option<u64>, depth: u32) {
        let line = Line {
            time,
            site,
            duration,
        };
        self.columns.write(&mut self.out, line);
        if (depth as usize) < MAX_INDENT {
            self.out.spaces(self.margin + 2 * depth as usize);
        } else {
            self.out.spaces(self.margin);
            self.out.text("[");
            self.out.number(depth.into(), 0);
            self.out.text("] ");
        }
    }

    #[inline(always)]
    fn write_opened(&mut self) -> io::Result<()> {
        let Some(opened) = self.opened.take() else {
            return Ok(());
        };
        self.begin(opened.time, Some(opened.site), None, opened.depth);
        if let Some(wait) = self.view.kind(opened.site).wait() {
            self.write_wait(edge_text(wait, false), opened.repeats, None);
        } else {
            self.write_call(opened.site);
            self.out.text(" {");
            self.write_notes(opened, None);
        }
        self.out.end_line()
    }

    #[inline(never)]
    fn write_wait(&mut self, text: &str, repeats: u32, ending: Option<&str>) {
        self.out.comment("", |out| {
            out.text(text);
            if repeats > 1 {
                out.text(&format!(", {repeats} times"));
            }
            if let Some(ending) = ending {
                out.text(&format!(", {ending}"));
            }
        });
    }

    #[inline(always)]
    fn write_leaf(&mut self, opened: Opened, result: Option<String>, ending: Option<&str>) {
        self.write_call(opened.site);
        if let Some(result) = result {
            self.out.text(" = ");
            self.out.text(&result);
        }
        self.out.text(";");
        self.write_notes(opened, ending);
    }

    /// The comment on the line that opens a frame.
    #[inline(always)]
    fn write_notes(&mut self, opened: Opened, ending: Option<&str>) {
        let is_plain = opened.repeats == 1 && opened.reopened.is_none() && ending.is_none();
        let has_callers = !self.view.metadata().generated_callers.is_empty();
        if !is_plain || self.sources.is_some() || has_callers {
            self.write_any_notes(opened, ending);
        }
    }

    #[inline(never)]
    fn write_any_notes(&mut self, opened: Opened, ending: Option<&str>) {
        let count = (opened.repeats > 1).then(|| format!("{} times", opened.repeats));
        let source = (self.sources.as_ref())
            .and_then(|sources| Some(sources.of(self.view.source(opened.site)?)));
        let opening = opened
            .reopened
            .map(|why| self.view.reopened_mark(opened.site, why).to_owned());
        let caller =
            (self.view.generated_caller(opened.site)).map(|name| format!("called from {name}"));
        let notes = [count, caller, opening, ending.map(String::from), source];
        let notes: Vec<_> = notes.into_iter().flatten().collect();
        if !notes.is_empty() {
            self.out.comment(" ", |out| out.text(&notes.join(", ")));
        }
    }

    #[inline(always)]
    fn write_call(&mut self, site: SiteId) {
        let name = self.view.name(site);
        if self.has_plain_names {
            self.out.text(name);
        } else {
            match self.view.policy.summary(site).actions.color {
                Some(color) => self.out.painted(color.code(), name),
                None => self.out.text(name),
            }
            let library = library_suffix(self.view, self.layout, site);
            self.out.text(&library.unwrap_or_default());
        }
        if !self.arguments.is_empty() {
            self.out.text("(");
            self.out.text(&self.arguments);
            self.out.text(")");
            self.arguments.clear();
        } else if !name.ends_with(')') || name.ends_with("operator()") {
            // A fully demangled C++ name brings its own parameter list.
            self.out.text("()");
        }
    }

    #[inline(always)]
    fn write_closing(&mut self, site: SiteId, result: Option<String>, ending: Option<&str>) {
        self.out.text("}");
        if let Some(result) = result {
            self.out.text(&format!(" = {result};"));
        }
        if self.layout.no_comment {
            if let Some(ending) = ending {
                self.out.comment(" ", |out| out.text(ending));
            }
            return;
        }
        self.out.comment(" ", |out| {
            out.text(self.view.name(site));
            if let Some(library) = library_suffix(self.view, self.layout, site) {
                out.text(&library);
            }
            if let Some(ending) = ending {
                out.text(": ");
                out.text(ending);
            }
        });
    }

    fn write_remark(&mut self, step: &Step, duration: Option<u64>, text: &str) -> io::Result<()> {
        self.write_opened()?;
        self.begin(step.time, None, duration, step.depth);
        self.out.comment("", |out| out.text(text));
        self.out.end_line()
    }

    fn write_point(&mut self, step: &Step, kind: PointKind, payload: &[u8]) -> io::Result<()> {
        // A backtrace goes before the line of its function, which is still waiting.
        let callers =
            Backtrace::from_point(kind, payload).map_or(Vec::new(), |backtrace| backtrace.0);
        for (depth, site) in callers.into_iter().enumerate() {
            self.columns.write_backtrace(&mut self.out, step.time, site);
            let text = format!("[{depth:2}] {}", self.view.name(site));
            self.out.comment("", |out| out.text(&text));
            self.out.end_line()?;
        }
        self.view
            .point_text(kind, payload)
            .map_or(Ok(()), |text| self.write_remark(step, None, &text))
    }
}

#[inline(always)]
fn library_suffix(view: &View, layout: &Layout, site: SiteId) -> Option<String> {
    let function = layout.libname.then(|| view.function(site))??;
    Some(format!("@{}", escape(function.library.as_ref()?)))
}
