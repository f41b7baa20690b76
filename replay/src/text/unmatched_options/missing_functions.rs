//! Looks for a function that a trace lacks: in the libraries that were not traced, and among inlined code.

use std::path::Path;
use std::sync::Arc;

use fntrace_filter::{Pattern, Rule, inlined_places, modules_with_function};
use fntrace_format::{Metadata, Module, ModuleLocations, Source};
use fntrace_symbols::{DebugContent, InlinedCopy, Line, Search};

/// Where the functions of a rule are inlined, and how to see them. Each line follows a line break.
pub(super) fn inlined(metadata: &Metadata, rule: &Rule) -> Option<String> {
    let pattern = rule.name_pattern();
    let modules = || (metadata.modules.values()).filter(|module| rule.is_about(&module.path));
    let locations = modules().filter_map(|module| metadata.locations.get(&module.id));
    let mut copies = Vec::from_iter(locations.flat_map(|all| located_copies(all, pattern)));
    let advice = match (copies.is_empty(), metadata.sampling.is_some()) {
        (false, true) => "add --inlined to show it".into(),
        (false, false) => "add --inlined to show it around the calls that it makes; \
                           for its own time, record with --sample or `fntrace profile`"
            .into(),
        (true, true) => "no sample has found a thread in it; --sample=HZ takes more".into(),
        (true, false) => pattern.advice_for_inlined(),
    };
    if copies.is_empty() {
        let program = metadata.session.as_ref().map(|session| &session.executable);
        let traced =
            modules().filter(|module| module.selected > 0 || Some(&module.path) == program);
        copies.extend(
            traced
                .flat_map(|module| described_copies(module, pattern))
                .flatten(),
        );
    }
    (!copies.is_empty()).then(|| format!("{}\n  {advice}", inlined_places(&copies)))
}

/// The modules that were not traced and have a function of the rule. Each line follows a line break.
pub(super) fn in_untraced_modules(metadata: &Metadata, rule: &Rule) -> String {
    let pattern = rule.name_pattern();
    let name_if_defining = |module: &Module| {
        let elf = Search::original(&build_id(module)?, Path::new(&module.path))?;
        let name = elf.soname().or(module.path.rsplit('/').next())?;
        pattern.is_defined_in(&elf).then(|| name.to_owned())
    };
    let modules = metadata.modules.values();
    let untraced = modules.filter(|module| module.selected == 0 && rule.is_about(&module.path));
    let names = Vec::from_iter(untraced.filter_map(name_if_defining));
    let advice = |module: &str| format!("record with -P . -P {}", pattern.argument_for(module));
    modules_with_function(names.iter().map(String::as_str), advice)
}

/// The copies that the trace itself knows, because they make calls or were sampled.
fn located_copies(all: &ModuleLocations, pattern: &Pattern) -> Vec<InlinedCopy> {
    let functions = all.functions.iter();
    let is_named = Vec::from_iter(functions.map(|function| pattern.matches_raw(&function.name)));
    let name = |function: u32| all.functions[function as usize].name.clone();
    let mut copies = Vec::new();
    for (_, frames) in &all.locations {
        let calls = frames.windows(2);
        let named = calls.filter(|call| is_named[call[1].function as usize]);
        copies.extend(named.map(|call| InlinedCopy {
            name: name(call[1].function),
            host: name(frames[0].function),
            line: (call[0].line.clone()).map(|Source { file, line }| Line { file, line }),
        }));
    }
    copies
}

/// The copies in the module's debug info, if that is on this machine. A hint is not worth a download.
fn described_copies(module: &Module, pattern: &Pattern) -> Option<Vec<InlinedCopy>> {
    let search = Arc::new(Search::new(Vec::new(), drop));
    search.go_offline();
    let elf = search.module(
        &build_id(module)?,
        Path::new(&module.path),
        DebugContent::Dwarf,
    )?;
    let info = elf.debug_info().ok()?;
    Some(info.inlined_copies(|name| pattern.matches_raw(name)))
}

fn build_id(module: &Module) -> Option<Vec<u8>> {
    fntrace_symbols::from_hex(module.build_id.as_ref()?)
}
