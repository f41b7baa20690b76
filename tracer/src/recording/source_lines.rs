//! Puts the source lines of what was called into the trace, once the program has ended.

use super::locations::locations;
use super::merged_functions::merged_with;
use fntrace_capture::MergeDetector;
use fntrace_drain::{Called, Drain};
use fntrace_filter::{Rules, Subject, holds_own_code, is_main};
use fntrace_format::{FunctionId, ModuleId, Record, Source, Sources};
use fntrace_plan::{Catalog, File, Function};
use fntrace_symbols::{DebugInfo, Line, Search};
use rayon::prelude::*;
use std::collections::{HashMap, HashSet};

type DebugInfos<'a> = HashMap<ModuleId, &'a DebugInfo>;

/// Which source lines go into a trace.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Lines {
    /// None.
    None,
    /// Those of the traced and the sampled modules, and of callers that hold their own DWARF. No server is asked.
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
        let called = drain.called();
        let files = Vec::from_iter(catalog.intact_files());
        let modules = self.debug_infos(&files, &called);
        let located = |file: &&File| locations(file, modules.get(&file.id).copied(), &called);
        for locations in files.iter().filter_map(located) {
            drain.describe(&Record::Locations(locations));
        }
        let sources = find(catalog, &files, &modules, called);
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

    /// The DWARF of the modules whose lines are wanted.
    fn debug_infos<'a>(self, files: &[&'a File], called: &Called) -> DebugInfos<'a> {
        let traced = called.functions.iter().map(|function| function.0);
        let running: HashSet<_> = (traced.chain(called.sampled.iter().map(|at| at.0))).collect();
        let callers: HashSet<_> = called.sites.iter().map(|site| site.0).collect();
        (files.par_iter())
            .filter(|file| {
                // The C library calls `main`. That one line is not worth unpacking its debug package for.
                let is_cheap = self == Lines::All || file.elf.holds_dwarf();
                let is_needed =
                    running.contains(&file.id) || (is_cheap && callers.contains(&file.id));
                self != Lines::None && is_needed
            })
            .filter_map(|file| Some((file.id, file.elf.debug_info().ok()?)))
            .collect()
    }
}

fn find(catalog: &Catalog, files: &[&File], modules: &DebugInfos, called: Called) -> Sources {
    let (mut functions, mut sites) = (called.functions, called.sites);
    // In order of address, threads work on different units and seldom wait for each other.
    functions.sort_unstable_by_key(|(module, id, function)| (*module, function.address, *id));
    functions.dedup_by_key(|(_, id, _)| *id);
    sites.sort_unstable();
    let with_lines = files.iter().filter(|file| modules.contains_key(&file.id));
    let merge_detector: HashMap<_, _> = with_lines
        .map(|file| (file.id, MergeDetector::of(&file.elf)))
        .collect();
    let merged = (functions.par_iter())
        .map(|(module, id, function)| (*id, merged_with(function, merge_detector.get(module))))
        .filter(|(_, others)| !others.is_empty());
    let source = |Line { file, line }| Source { file, line };
    let definitions = functions.par_iter().filter_map(|(module, id, function)| {
        let line = (modules.get(module)?).definition(function.address, &function.name)?;
        Some((*id, source(line)))
    });
    let calls = sites.par_iter().filter_map(|(module, address, id)| {
        let line = call_line(modules.get(module)?, *address, catalog.filters)?;
        Some((*id, source(line)))
    });
    let (definitions, calls): (Vec<_>, Vec<_>) =
        rayon::join(|| definitions.collect(), || calls.collect());
    let hold_own_code = hosts_of_own_code(catalog, modules, &functions, &definitions);
    let mut sources = Sources::new(definitions, calls);
    (sources.merged, sources.hold_own_code) = (merged.collect(), hold_own_code);
    sources
}

/// The foreign functions that a view with `--own-code` is to show, for the user's code inside them.
fn hosts_of_own_code(
    catalog: &Catalog,
    modules: &DebugInfos,
    functions: &[(ModuleId, FunctionId, Function)],
    definitions: &[(FunctionId, Source)],
) -> Vec<FunctionId> {
    let files = catalog
        .modules()
        .map(|module| (module.file.id, &*module.file.path));
    let paths = HashMap::<_, _>::from_iter(files);
    let sources =
        HashMap::<_, _>::from_iter(definitions.iter().map(|(id, source)| (id, &*source.file)));
    // A view finds the user's folders in the same way.
    let folders = &catalog.filters.folders;
    (catalog.executables()).for_each(|file| folders.add_executable(&file.path));
    for (module, id, _) in functions
        .iter()
        .filter(|(.., function)| is_main(&function.name))
    {
        if let Some((path, source)) = paths.get(module).zip(sources.get(id)) {
            folders.add_main(path, source);
        }
    }
    let host = |(module, id, function): &(_, FunctionId, Function)| {
        let subject = Subject {
            file: sources.get(id).copied(),
            ..function.subject(paths.get(module)?)
        };
        holds_own_code(&subject, function.address, modules.get(module)?, folders).then_some(*id)
    };
    functions.par_iter().filter_map(host).collect()
}

/// With `--own-code`, a call in foreign code that was inlined has the user's line that leads to it.
fn call_line(info: &DebugInfo, return_address: u64, rules: &Rules) -> Option<Line> {
    let innermost = info.call_site(return_address)?;
    let is_own = |line: &Line| rules.folders.is_own(&line.file);
    if !rules.own_code || is_own(&innermost) {
        return Some(innermost);
    }
    let calls = info.inlined_calls(&[return_address - 1]).concat();
    let mut outer = calls.into_iter().rev().filter_map(|call| call.line);
    outer.find(is_own).or(Some(innermost))
}
