//! What to say where the heaviest functions have no names, or no source lines.

use fntrace_filter::is_toolchain;
use fntrace_format::Function;

use crate::analysis::{NameId, View, escape, file_name, is_placeholder, subject};

/// How many functions count as the heaviest.
const HEAVIEST: usize = 5;

impl View<'_> {
    /// Takes the functions by their self times, the heaviest first.
    pub(crate) fn debug_hint(&self, names: impl Iterator<Item = NameId>) -> Option<String> {
        let functions = names.filter_map(|name| self.names.all()[name].function);
        let is_code = |function: &&Function| function.kind.module().is_some();
        let heaviest = Vec::from_iter(functions.filter(is_code).take(HEAVIEST));
        let module = |function: &Function| {
            escape(file_name(subject(self.metadata(), function).module)).into_owned()
        };
        let is_nameless = |function: &&&Function| is_placeholder(&function.name, function.address);
        if let Some(nameless) = heaviest.iter().find(is_nameless) {
            return Some(format!(
                "{} is stripped, so some of the heaviest functions have no names\n  \
                 install its debug package, set DEBUGINFOD_URLS, or name its debug file with --with-syms",
                module(nameless)
            ));
        }
        let lacks_lines = |function: &&&Function| {
            let has_lines = |other: &Function| {
                let is_beside = other.kind.module() == function.kind.module();
                is_beside
                    && other.source.is_some()
                    && !is_toolchain(&subject(self.metadata(), other))
            };
            !function.kind.is_library_call()
                && !is_toolchain(&subject(self.metadata(), function))
                && !self.metadata().functions.values().any(has_lines)
        };
        let bare = heaviest
            .iter()
            .filter(|_| self.is_sampled())
            .find(lacks_lines)?;
        Some(format!(
            "{} has no debug info, so its samples count by symbol, without inlined functions or lines\n  \
             build it with -g (`cargo fntrace profile` does), or install its debug package",
            module(bare)
        ))
    }
}
