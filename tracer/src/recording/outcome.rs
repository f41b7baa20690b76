//! The end of a recording: the last records of the trace, and what the user is told.

use super::{Recording, system};
use crate::supervisor::Ended;
use fntrace_drain::{Drain, limits_depth, monotonic};
use fntrace_format::{End, ModuleId, Nanos, Status, ThreadId};
use fntrace_plan::Catalog;
use std::io;

/// What came of a recording.
pub struct Outcome {
    /// How the program ended, unless the recording ended first.
    pub status: Option<Status>,
    /// The thread that the program died in, if it crashed.
    pub crashed: Option<ThreadId>,
    /// How many functions were selected, over all modules.
    pub selected: usize,
    /// How many of those could not be patched.
    pub unpatched: usize,
    /// How many were unpatched while recording, for being tiny and hot.
    pub auto_unpatched: usize,
    /// What else the user should know, a line each.
    pub notices: Vec<String>,
    /// What to say of the patterns that have missed functions.
    pub pattern_hints: Vec<String>,
    /// The libraries that `--libs` would have traced, each with its soname or file name. There are
    /// none if the options hide calls from a library back into the executable.
    pub untraced_libraries: Vec<(ModuleId, String)>,
    /// The processor time of the program and its children, if the kernel has told it.
    pub processor_time: Option<Nanos>,
    /// The notice that warns of overhead.
    pub overhead_warning: Option<String>,
    /// Whether a view could take the overhead out of the times.
    pub is_compensable: bool,
    /// Why the trace is cut, if it is.
    pub write_error: Option<io::Error>,
}

impl Recording {
    pub(super) fn finish(
        &self,
        catalog: &Catalog,
        drain: &Drain,
        started: Nanos,
        ended: &Ended,
        auto_unpatched: Option<usize>,
    ) -> Outcome {
        let end = End {
            time: monotonic(),
            status: ended.status,
            usage: system::usage(),
        };
        if !drain.has_calls()
            && let Some(advice) = self.why_no_calls(catalog, drain, ended)
        {
            drain.notice(format!("no call was recorded: {advice}"));
        }
        self.features.finish(catalog, drain);
        // Of a process that runs on, the kernel has not told us the processor time.
        let has_ended = ended.status.is_some() && !self.is_attaching();
        let processor_time = has_ended.then_some(Nanos(end.usage.user.0 + end.usage.system.0));
        let time = processor_time.unwrap_or(Nanos(end.time.0.saturating_sub(started.0)));
        let warning = drain.overhead_warning(time, auto_unpatched.is_some());
        if let Some(warning) = &warning {
            drain.notice(warning.clone());
        }
        self.lines.write(catalog, drain, &self.search);
        let write_error = drain.finish(end);
        Outcome {
            write_error,
            pattern_hints: catalog.pattern_hints(),
            untraced_libraries: self.untraced_libraries(catalog),
            processor_time,
            status: ended.status,
            crashed: ended.crashed,
            selected: catalog.selected,
            unpatched: catalog.unpatched,
            auto_unpatched: auto_unpatched.unwrap_or(0),
            notices: drain.notices(),
            overhead_warning: warning,
            // The cost of a call that is not in the trace can't be taken out.
            is_compensable: !self.drops_inner_calls(),
        }
    }

    fn untraced_libraries(&self, catalog: &Catalog) -> Vec<(ModuleId, String)> {
        let sees_callbacks = self.selection.has_whole_executable()
            && !self.filters.may_hide_functions()
            && !limits_depth(&self.filters);
        let files = catalog.untraced_libraries().filter(|_| sees_callbacks);
        files
            .map(|file| (file.id, file.common_name().to_owned()))
            .collect()
    }

    /// The likely cause of an empty trace, unless another message gives it.
    fn why_no_calls(&self, catalog: &Catalog, drain: &Drain, ended: &Ended) -> Option<&str> {
        let has_matched = catalog.selected > 0 || catalog.has_hidden;
        let is_explained = drain.has_explained_missing_calls() || !has_matched;
        Some(if self.is_attaching() && self.filters.is_empty() {
            match self.selection.libraries {
                true => "the process was idle",
                false => "the process was idle, or its code is in a library: --libs traces those",
            }
        } else if ended.status == Some(Status::Exited(127)) {
            "the program ended with 127, as it does when a library can't be loaded"
        } else if self.duration.is_some() {
            "no function that the options select was called before --duration was over"
        } else if is_explained {
            return None;
        } else {
            "no function that the options select was called"
        })
    }
}
