//! The functions whose patches something else has written over, in any process of a recording.

use crate::catalog::Module;
use crate::prepare::Function;
use fntrace_format::{FileAddress, ModuleId, Record, Unpatched};
use fntrace_symbols::{Demangle, demangle};
use std::collections::BTreeMap;

const REASON: &str = "something else wrote over its patch, so calls may be missing";

/// How many functions a notice names.
const NAMED: usize = 5;

/// Symbols by their addresses.
type Functions = BTreeMap<u64, String>;

#[derive(Default)]
struct OfFile {
    name: String,
    overwritten: Functions,
    /// Those that could be changed and changed back between two checks.
    writable: Functions,
}

#[derive(Default)]
pub(crate) struct Overwritten(BTreeMap<ModuleId, OfFile>);

fn function(module: &Module, hook: usize) -> Option<&Function> {
    module.prepared.hooks.get(hook)?.function.as_ref()
}

impl Overwritten {
    fn of(&mut self, module: &Module) -> &mut OfFile {
        self.0.entry(module.file.id).or_insert_with(|| OfFile {
            name: module.file.name().into(),
            ..OfFile::default()
        })
    }

    /// Whether there is nothing new to say of the hook with this index.
    pub(crate) fn has(&self, module: &Module, hook: usize) -> bool {
        function(module, hook).is_none_or(|function| {
            let file = self.0.get(&module.file.id);
            file.is_some_and(|file| file.overwritten.contains_key(&function.address))
        })
    }

    /// Gives what the trace must be told.
    pub(crate) fn add(&mut self, module: &Module, hooks: &[usize]) -> Record {
        let known = &mut self.of(module).overwritten;
        let functions = hooks.iter().filter_map(|&hook| function(module, hook));
        let new = functions.filter(|function| {
            known
                .insert(function.address, function.name.clone())
                .is_none()
        });
        // Library calls and probes are not among the selected functions.
        let selected = new.filter(|function| !function.is_import && function.size > 0);
        let functions = selected.map(|function| Unpatched {
            name: function.name.clone(),
            address: FileAddress(function.address),
            reason: REASON.into(),
        });
        Record::Overwritten {
            module: module.file.id,
            functions: functions.collect(),
        }
    }

    pub(crate) fn note_writable(&mut self, module: &Module, hooks: impl Iterator<Item = usize>) {
        let functions = hooks.filter_map(|hook| function(module, hook));
        for function in functions.filter(|function| !function.is_import) {
            (self.of(module).writable).insert(function.address, function.name.clone());
        }
    }

    pub(crate) fn notices(&self) -> Vec<String> {
        let mut notices = Vec::new();
        for OfFile {
            name,
            overwritten,
            writable,
        } in self.0.values()
        {
            if !overwritten.is_empty() {
                notices.push(format!(
                    "calls of {} in {name} may be missing: something else wrote over fntrace's patches\n  \
                     `fntrace info --unpatched` lists the functions; -U leaves one to the code that rewrites it",
                    list(overwritten)
                ));
            } else if !writable.is_empty() {
                notices.push(format!(
                    "the code of {} in {name} was left writable: if a patch there was replaced and \
                     put back within milliseconds, the calls in between are missing",
                    list(writable)
                ));
            }
        }
        notices
    }
}

fn list(functions: &Functions) -> String {
    let names = functions.values().take(NAMED);
    let names = Vec::from_iter(names.map(|name| demangle(name, Demangle::Simple))).join(", ");
    match functions.len().saturating_sub(NAMED) {
        0 => names,
        more => format!("{names} and {more} more"),
    }
}
