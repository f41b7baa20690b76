//! What to say where the heaviest functions have no names, or no source lines.

use std::cmp::Reverse;

use fntrace_filter::is_toolchain;
use fntrace_format::{FrameKind, Function};

use crate::analysis::{NameId, View, escape, file_name, is_placeholder, subject};

/// So many functions count as the heaviest, if each has this percentage of the time in code.
const HEAVIEST: usize = 5;
const LEAST_PERCENT: u64 = 2;

impl View<'_> {
    /// Takes the functions with their self times.
    pub(crate) fn debug_hint(&self, times: impl Iterator<Item = (NameId, u64)>) -> Option<String> {
        let times = times.filter_map(|(name, time)| Some((self.names.all()[name].function?, time)));
        let mut times =
            Vec::from_iter(times.filter(|(function, _)| function.kind.module().is_some()));
        times.sort_by_key(|&(_, time)| Reverse(time));
        let total = (times.iter().map(|&(_, time)| time)).fold(0, u64::saturating_add);
        let heaviest = || {
            let heavy = times
                .iter()
                .filter(|&&(_, time)| time > total / 100 * LEAST_PERCENT);
            heavy.take(HEAVIEST).map(|&(function, _)| function)
        };
        if let Some(nameless) =
            heaviest().find(|function| is_placeholder(&function.name, function.address))
        {
            return Some(format!(
                "{} is stripped, so some of the heaviest functions have no names\n  \
                 install its debug package, set DEBUGINFOD_URLS, or name its debug file with --with-syms",
                self.module_of(nameless)
            ));
        }
        let bare =
            heaviest().find(|function| self.is_sampled() && self.lacks_debug_info(function))?;
        Some(format!(
            "{} has no debug info, so its samples count by symbol, without inlined functions or lines\n  \
             build it with -g (`cargo fntrace profile` does), or install its debug package",
            self.module_of(bare)
        ))
    }

    /// A Rust program that is built without debug info still has that of the standard library.
    fn lacks_debug_info(&self, function: &Function) -> bool {
        let is_compiled_by_user = |function: &Function| {
            let has_body =
                matches!(function.kind, FrameKind::Function(_)) || function.kind.is_located();
            has_body && !is_toolchain(&subject(self.metadata(), function))
        };
        let all = self.metadata().functions.values();
        let mut with_lines = all.filter(|other| {
            other.source.is_some() && other.kind.module() == function.kind.module()
        });
        is_compiled_by_user(function) && !with_lines.any(is_compiled_by_user)
    }

    fn module_of(&self, function: &Function) -> String {
        escape(file_name(subject(self.metadata(), function).module)).into_owned()
    }
}
