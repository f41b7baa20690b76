//! Tells the trace and the user which functions' patches were written over, in any process.

use fntrace_drain::Drain;
use fntrace_format::{FileAddress, ModuleId, Record, Unpatched};
use fntrace_plan::Module;
use fntrace_symbols::{Demangle, demangle};
use std::collections::BTreeMap;

const REASON: &str = "something else wrote over its patch, so calls may be missing";

/// How many functions a notice names.
const NAMED: usize = 5;

/// Symbols by their addresses.
type Functions = BTreeMap<u64, String>;

#[derive(Default)]
struct FileReport {
    name: String,
    overwritten: Functions,
    /// The functions whose code could be changed and changed back between two checks.
    writable: Functions,
}

pub(crate) struct Overwritten<'a> {
    drain: &'a Drain,
    files: BTreeMap<ModuleId, FileReport>,
}

impl<'a> Overwritten<'a> {
    pub(crate) fn new(drain: &'a Drain) -> Self {
        let files = BTreeMap::new();
        Self { drain, files }
    }

    fn of(&mut self, module: &Module) -> &mut FileReport {
        let file = self.files.entry(module.file.id).or_default();
        module.file.name().clone_into(&mut file.name);
        file
    }

    /// Whether the hook with this index has been reported already, or has no function to report.
    pub(crate) fn has(&self, module: &Module, hook: usize) -> bool {
        module.plan.function(hook).is_none_or(|function| {
            let file = self.files.get(&module.file.id);
            file.is_some_and(|file| file.overwritten.contains_key(&function.address))
        })
    }

    /// Tells the trace of the hooks with these indices.
    pub(crate) fn add(&mut self, module: &Module, hooks: &[usize]) {
        let known = &mut self.of(module).overwritten;
        let functions = hooks.iter().filter_map(|&hook| module.plan.function(hook));
        let new = functions.filter(|new| known.insert(new.address, new.name.clone()).is_none());
        // Library calls and probes are not among the selected functions.
        let selected = new.filter(|function| !function.is_import() && function.size > 0);
        let functions = selected.map(|function| Unpatched {
            name: function.name.clone(),
            address: FileAddress(function.address),
            reason: REASON.into(),
        });
        let record = Record::Overwritten {
            module: module.file.id,
            functions: functions.collect(),
        };
        self.drain.describe(&record);
    }

    pub(crate) fn note_writable(&mut self, module: &Module, hooks: impl Iterator<Item = usize>) {
        let functions = hooks.filter_map(|hook| module.plan.function(hook));
        for function in functions.filter(|function| !function.is_import()) {
            (self.of(module).writable).insert(function.address, function.name.clone());
        }
    }

    pub(crate) fn add_notices(&self) {
        for file in self.files.values() {
            let (name, overwritten, writable) = (&file.name, &file.overwritten, &file.writable);
            if !overwritten.is_empty() {
                self.drain.explain_missing_calls(format!(
                    "calls of {} in {name} may be missing: something else wrote over fntrace's patches\n  \
                     `fntrace info --unpatched` lists the functions; -U leaves one to the code that rewrites it",
                    list(overwritten)
                ));
            } else if !writable.is_empty() {
                self.drain.notice(format!(
                    "the code of {} in {name} was left writable: if a patch there was replaced and \
                     put back within milliseconds, the calls in between are missing",
                    list(writable)
                ));
            }
        }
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
