//! Looks up the names, source lines and locations that a trace lacks in debug files, by build id, when viewing.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::path::Path;
use std::sync::Arc;

use fntrace_filter::Folders;
use fntrace_format::{
    FileAddress, FrameKind, LocatedFunction, Metadata, Module, ModuleLocations, SampledAddress,
    Source, Unpatched,
};
use fntrace_symbols::{DebugContent, Line, LocatedElf, NoDebugInfo, Search, SourceFrame, from_hex};
use rayon::prelude::*;

use super::names::file_name;

/// Names the functions that are known only by their addresses.
///
/// Gives a message for each module whose functions stay so.
pub fn add_names(metadata: &mut Metadata, search: &Arc<Search>) -> Vec<String> {
    let mut nameless = HashMap::<_, Vec<_>>::new();
    for function in metadata.functions.values_mut() {
        if is_placeholder(&function.name, function.address) {
            (nameless.entry(function.kind.module()).or_default())
                .push((function.address.0, &mut function.name));
        }
    }
    for located in metadata.locations.values_mut() {
        let functions = located.functions.iter_mut();
        let functions =
            functions.filter(|function| is_placeholder(&function.name, function.address));
        (nameless.entry(Some(located.module)).or_default())
            .extend(functions.map(|function| (function.address.0, &mut function.name)));
    }
    let mut messages = Vec::new();
    for module in metadata.modules.values_mut() {
        let mut called = nameless.remove(&Some(module.id)).unwrap_or_default();
        let has_called = !called.is_empty();
        let is_nameless = |function: &Unpatched| is_placeholder(&function.name, function.address);
        if !has_called && !module.unpatched.iter().any(is_nameless) {
            continue;
        }
        let Some(elf) = find_debug_file(module, search, DebugContent::Symbols) else {
            messages.extend(
                has_called.then(|| format!("no names for {}: {}", module.path, not_found(module))),
            );
            continue;
        };
        let unpatched = module.unpatched.iter_mut();
        let unpatched = unpatched.filter(|function| is_nameless(function));
        called.extend(unpatched.map(|function| (function.address.0, &mut function.name)));
        let addresses: HashSet<_> = called.iter().map(|function| function.0).collect();
        let names = HashMap::<_, _>::from_iter(elf.names_at(|at| addresses.contains(&at)));
        for (address, name) in called {
            if let Some(found) = names.get(&address) {
                *name = found.to_string();
            }
        }
    }
    messages
}

/// Finds the lines of the modules for which the trace has none.
///
/// Gives one message if a module whose functions were traced stays without.
pub fn add_lines(metadata: &mut Metadata, search: &Arc<Search>) -> Option<String> {
    let mut functions = HashMap::<_, Vec<_>>::new();
    for function in metadata.functions.values_mut() {
        if !function.kind.is_library_call() {
            let of_module = functions.entry(function.kind.module()).or_default();
            of_module.push(function);
        }
    }
    let mut sites = HashMap::<_, Vec<_>>::new();
    for site in metadata.sites.values_mut() {
        if let Some((module, address)) = site.caller {
            let of_module = sites.entry(module).or_default();
            of_module.push((address.0, &mut site.source));
        }
    }
    let mut lacking = Vec::new();
    for module in metadata.modules.values() {
        let mut functions = functions.remove(&Some(module.id)).unwrap_or_default();
        let mut sites = sites.remove(&module.id).unwrap_or_default();
        let mut has_lines = functions.iter().any(|function| function.source.is_some())
            || sites.iter().any(|site| site.1.is_some());
        let mut reason = NoDebugInfo::Missing;
        if !has_lines
            && (!functions.is_empty() || !sites.is_empty())
            && let Some(elf) = find_debug_file(module, search, DebugContent::Dwarf)
            && let Ok(info) = elf.debug_info().inspect_err(|&error| reason = error)
        {
            has_lines = true;
            functions.sort_unstable_by_key(|function| function.address);
            functions.par_iter_mut().for_each(|function| {
                let line = info.definition(function.address.0, &function.name);
                function.source = line.map(source);
            });
            (sites.par_iter_mut())
                .for_each(|(address, line)| **line = info.call_site(*address).map(source));
        }
        // The `main` that rustc writes has no line, whatever the build.
        functions
            .retain(|function| !has_lines || function.name != "main" || function.source.is_some());
        // A Rust program built without debug info still has that of the standard library.
        let sources = || functions.iter().map(|function| function.source.as_ref());
        let folders = Folders::default();
        let is_std =
            |source: &Source| source.file.ends_with(".rs") && !folders.is_own(&source.file);
        if sources().any(|source| source.is_none()) && sources().flatten().all(is_std) {
            lacking.push((&module.path, reason));
        }
    }
    let (&(path, reason), others) = lacking.split_first()?;
    let others = match others.len() {
        0 => String::new(),
        1 => " (nor for 1 other module)".into(),
        count => format!(" (nor for {count} other modules)"),
    };
    Some(format!(
        "no source lines for {path}{others}: {reason}, or name its debug file's folder with --with-syms"
    ))
}

/// Finds the locations of the modules for which the trace has none, as after a killed recorder.
///
/// Those of sampled modules are always looked for. `wants_inlined` adds the modules of traced
/// functions, and those whose locations lack lines.
pub fn add_locations(metadata: &mut Metadata, search: &Arc<Search>, wants_inlined: bool) {
    let mut wanted = BTreeMap::<_, BTreeSet<_>>::new();
    for address in metadata.sampled_addresses.values() {
        if let SampledAddress::Module(module, address) = *address {
            wanted.entry(module).or_default().insert(address.0);
        }
    }
    for function in metadata.functions.values().filter(|_| wants_inlined) {
        if let FrameKind::Function(module) = function.kind {
            wanted.entry(module).or_default();
        }
    }
    let is_lacking = |known: &ModuleLocations| {
        let mut functions = known.functions.iter();
        wants_inlined && functions.len() > 0 && functions.all(|function| function.source.is_none())
    };
    wanted.retain(|module, _| metadata.locations.get(module).is_none_or(is_lacking));
    for (module, address) in metadata.sites.values().filter_map(|site| site.caller) {
        (wanted.entry(module)).and_modify(|all| all.extend(address.0.checked_sub(1)));
    }
    for (id, addresses) in wanted {
        let Some(module) = metadata.modules.get(&id) else {
            continue;
        };
        let find = |content| find_debug_file(module, search, content);
        let is_known = metadata.locations.contains_key(&id);
        let symbols = || (!is_known).then(|| find(DebugContent::Symbols))?;
        if let Some(elf) = find(DebugContent::Dwarf).or_else(symbols) {
            let addresses = Vec::from_iter(addresses);
            let found = elf.locate(file_name(&module.path), &addresses, elf.debug_info().ok());
            let stored = |frames: Vec<_>| frames.into_iter().map(stored_frame).collect();
            let found = addresses.into_iter().zip(found.into_iter().map(stored));
            metadata
                .locations
                .insert(id, ModuleLocations::new(id, found));
        }
    }
}

fn stored_frame(frame: SourceFrame) -> (LocatedFunction, Option<Source>) {
    let [source, line] = [frame.definition, frame.line].map(|line| line.map(source));
    let (name, (address, size)) = (frame.name, frame.extent);
    let address = FileAddress(address);
    (
        LocatedFunction {
            name,
            address,
            size,
            source,
        },
        line,
    )
}

fn source(Line { file, line }: Line) -> Source {
    Source { file, line }
}

/// Whether a function is known only by its address.
pub(crate) fn is_placeholder(name: &str, address: FileAddress) -> bool {
    (name.rsplit_once("+0x"))
        .is_some_and(|(_, digits)| u64::from_str_radix(digits, 16) == Ok(address.0))
}

fn find_debug_file(
    module: &Module,
    search: &Arc<Search>,
    wanted: DebugContent,
) -> Option<LocatedElf> {
    let id = from_hex(module.build_id.as_ref()?)?;
    search.module(&id, Path::new(&module.path), wanted)
}

fn not_found(module: &Module) -> String {
    match &module.build_id {
        Some(id) => format!(
            "no file with symbols has its build id, {id}\n  \
             name the folder of its debug file with --with-syms, or a server in DEBUGINFOD_URLS"
        ),
        None => "it has no build id to find its symbols by\n  link it with -Wl,--build-id, and record again".into(),
    }
}
