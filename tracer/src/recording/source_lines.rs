//! Puts the source lines of what was called into the trace, once the program has ended.

use super::merged_functions::merged_with;
use fntrace_capture::MergeDetector;
use fntrace_drain::Drain;
use fntrace_filter::Rules;
use fntrace_format::{Record, Source, Sources};
use fntrace_plan::Catalog;
use fntrace_symbols::{DebugInfo, Line, Search};
use rayon::prelude::*;
use std::collections::{HashMap, HashSet};

/// Which source lines go into a trace.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Lines {
    /// None.
    None,
    /// Those of the traced modules and of callers that hold their own DWARF. No server is asked.
    Local,
    /// All that can be found.
    All,
}

impl Lines {
    /// Also passes on what went wrong in any search for debug files.
    pub(crate) fn write(self, catalog: &Catalog, drain: &Drain, search: &Search) {
        if self == Lines::Local {
            search.go_offline();
        }
        let mut warnings = search.take_warnings();
        let sources = self.find(catalog, drain);
        if sources != Sources::default() {
            drain.describe(&Record::Sources(sources));
        }
        // Warnings about lines are shown only if the user asked for lines.
        if self == Lines::All {
            warnings.extend(search.take_warnings());
        }
        for warning in warnings {
            drain.notice(warning);
        }
    }

    fn find(self, catalog: &Catalog, drain: &Drain) -> Sources {
        let called = drain.called();
        let (mut functions, mut sites) = (called.functions, called.sites);
        // In order of address, threads work on different units and seldom wait for each other.
        functions.sort_unstable_by_key(|(module, id, function)| (*module, function.address, *id));
        functions.dedup_by_key(|(_, id, _)| *id);
        sites.sort_unstable();
        let traced: HashSet<_> = functions.iter().map(|function| function.0).collect();
        let callers: HashSet<_> = sites.iter().map(|site| site.0).collect();
        // The C library calls `main`. That one line is not worth unpacking its debug package for.
        let files = Vec::from_iter(catalog.intact_files().filter(|_| self != Lines::None));
        let modules: HashMap<_, _> = (files.iter())
            .filter(|file| {
                let is_cheap = self == Lines::All || file.elf.holds_dwarf();
                traced.contains(&file.id) || (is_cheap && callers.contains(&file.id))
            })
            .filter_map(|file| Some((file.id, file.elf.debug_info().ok()?)))
            .collect();
        let with_lines = files.iter().filter(|file| modules.contains_key(&file.id));
        let merge_detector: HashMap<_, _> = with_lines
            .map(|file| (file.id, MergeDetector::of(&file.elf)))
            .collect();
        let merged = (functions.par_iter())
            .map(|(module, id, function)| (*id, merged_with(function, merge_detector.get(module))))
            .filter(|(_, others)| !others.is_empty());
        let rules = catalog.filters;
        let source = |Line { file, line }| Source { file, line };
        let definitions = functions.par_iter().filter_map(|(module, id, function)| {
            let line = (modules.get(module)?).definition(function.address, &function.name)?;
            Some((*id, source(line)))
        });
        let calls = sites.par_iter().filter_map(|(module, address, id)| {
            let line = call_line(modules.get(module)?, *address, rules)?;
            Some((*id, source(line)))
        });
        let (definitions, calls): (Vec<_>, Vec<_>) =
            rayon::join(|| definitions.collect(), || calls.collect());
        let mut sources = Sources::new(definitions, calls);
        sources.merged = merged.collect();
        sources
    }
}

/// With `--own-code`, a call in foreign code that was inlined has the user's line that leads to it.
fn call_line(info: &DebugInfo, return_address: u64, rules: &Rules) -> Option<Line> {
    let innermost = info.call_site(return_address)?;
    let is_own = |line: &Line| rules.folders.is_own(&line.file);
    if !rules.own_code || is_own(&innermost) {
        return Some(innermost);
    }
    let mut outer = info.inlined_call_sites(return_address).into_iter();
    outer.find(is_own).or(Some(innermost))
}
