//! `profile`: one screen that says where the time went.
//!
//! `totals` adds up each function's running time, `hot_path` follows the heaviest calls, and
//! `wrappers` knows the start-up code that both leave out. `text` and `json` write the result.

mod hot_path;
mod json;
mod span;
mod text;
mod totals;
mod wrappers;

use std::cmp::Reverse;
use std::io::{self, Write};

use fntrace_format::{Function, Trace, Wait};

use crate::analysis::{CallTree, NameId, Options, Origin, Origins, View};
use crate::weights::{LineTime, Measure};
use hot_path::Step;
use totals::{FunctionTime, Totals};

/// Where a program's time went.
pub struct Profile<'a> {
    view: &'a View<'a>,
    totals: Totals<'a>,
    /// From the program's start to its end, and the time before that which it took to patch it.
    wall: u64,
    setup: u64,
    /// Those that ran, by their self times. Without start-up code, waits and hooks.
    functions: Vec<(NameId, FunctionTime)>,
    /// The self time of the start-up code, into which the user's may be inlined.
    in_wrappers: u64,
    hot_path: Vec<Step>,
    /// The user's lines, by the time that they caused.
    lines: Vec<LineTime<'a>>,
    /// The user's function that caused the most time.
    suspect: Option<NameId>,
}

impl<'a> Profile<'a> {
    /// Makes the view that a profile is read from. Times without samples get the hooks' cost taken out.
    pub fn view(trace: &'a Trace, options: Options) -> View<'a> {
        let options = Options {
            srcline: true,
            compensate: trace.metadata().sampling.is_none(),
            weight: Some(Measure::RUNNING),
            ..options
        };
        View::new(trace, options)
    }

    /// Reads a view that [`view`](Self::view) has made.
    pub fn new(view: &'a View<'a>) -> Self {
        let (origins, wrappers) = (Origins::new(view), wrappers::by_name(view));
        let ((totals, lines), hot_path) = rayon::join(
            || {
                let lines = || view.is_sampled().then(|| view.line_times(&|| false));
                rayon::join(|| Totals::new(view, &origins), lines)
            },
            || hot_path::find(view, &CallTree::new(view), &origins, &wrappers),
        );
        let ran = (totals.functions.iter().copied().enumerate()).filter(|(_, time)| time.total > 0);
        // The thread that makes another spends time of its own in `clone`.
        let is_left_out = |&(name, time): &(NameId, FunctionTime)| {
            wrappers[name] && !(time.self_time > 0 && wrappers::is_clone(view.name_at(name)))
        };
        let (wrapping, mut functions): (Vec<_>, Vec<_>) = ran.partition(is_left_out);
        let (mut lines, (wall, setup)) = (lines.unwrap_or_default(), span::wall_and_setup(view));
        let has_lines = |name: NameId| view.names.all()[name].source.is_some();
        functions.sort_by_key(|&(name, time)| (Reverse((time.self_time, time.total)), name));
        lines.retain(|line| line.caused > 0 && has_lines(line.name) && !wrappers[line.name]);
        lines.sort_by_key(|line| Reverse(line.caused));
        let mut own_steps = hot_path.iter().map(|step| step.name);
        let last_own = own_steps.rfind(|&name| origins.of_name(name) == Origin::Own);
        Self {
            view,
            in_wrappers: (wrapping.iter().map(|(_, time)| time.self_time))
                .fold(0, u64::saturating_add),
            wall,
            setup,
            suspect: lines.first().map(|line| line.name).or(last_own),
            totals,
            functions,
            hot_path,
            lines,
        }
    }

    /// Whether nothing ran and nothing waited.
    pub fn is_empty(&self) -> bool {
        self.totals.running == 0 && self.totals.blocked == 0
    }

    /// Writes at most 45 lines. `data` is the option that names the trace, if it needs one.
    pub fn write_text(&self, data: Option<&str>, out: &mut dyn Write) -> io::Result<()> {
        text::write(self, data, out)
    }

    /// Writes one object.
    pub fn write_json(&self, out: &mut dyn Write) -> io::Result<()> {
        json::write(self, out)
    }

    /// How to get the names or the lines that the heaviest functions lack.
    pub fn debug_hint(&self) -> Option<String> {
        (self.view).debug_hint(
            self.functions
                .iter()
                .map(|&(name, time)| (name, time.self_time)),
        )
    }

    /// The functions that the text lists.
    pub fn heaviest(&self) -> impl Iterator<Item = &'a Function> {
        let listed = self.functions.iter().take(text::FUNCTIONS);
        listed.filter_map(|&(name, _)| self.view.names.all()[name].function)
    }

    /// The names of those among them whose times are partly guessed.
    pub fn estimated(&self) -> Vec<&'a str> {
        let listed = self.functions.iter().take(text::FUNCTIONS);
        let guessed = listed.filter(|(_, time)| time.is_estimated);
        guessed.map(|&(name, _)| self.view.name_at(name)).collect()
    }

    /// A time off the processor, unless such waits are not known.
    fn waited(&self, wait: Wait) -> Option<u64> {
        self.view.shows(wait).then_some(match wait {
            Wait::Blocked => self.totals.blocked,
            Wait::Preempted => self.totals.preempted,
        })
    }
}
