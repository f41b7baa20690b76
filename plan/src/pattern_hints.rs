//! The messages for patterns that have missed functions: because of a typo, because another module
//! has them, or because they are inlined.

use fntrace_filter::{Name, Pattern, inlined_places, modules_with_function};
use fntrace_symbols::{InlinedCopy, without_clone_suffix};
use rayon::prelude::*;

use crate::catalog::Catalog;
use crate::file::File;
use crate::module::Module;
use crate::selection::Rule;
use crate::values::ValueRule;

impl Catalog<'_> {
    /// A message for each `-P`, `-U`, `-A` and `-R` that has missed something. It reads debug info,
    /// so it is for when the recording is over.
    pub fn pattern_hints(&self) -> Vec<String> {
        let rules = self.selection.rules().iter();
        let of_functions = rules.filter_map(|rule| match rule.has_matched() {
            true => self.partly_inlined(rule),
            false => Some(self.unmatched(rule)),
        });
        let unmatched = self.selection.values.unmatched();
        let of_values = unmatched.map(|rule| self.unmatched_values(rule));
        of_functions.chain(of_values).collect()
    }

    fn unmatched(&self, rule: &Rule) -> String {
        let message = format!("the pattern '{}' matched no function", rule.text());
        let Some(pattern) = rule.pattern() else {
            return message;
        };
        let (searched, others): (Vec<_>, Vec<_>) =
            (self.intact_files()).partition(|file| self.is_about(rule, file));
        let copies = inlined_copies(pattern, &searched);
        if !copies.is_empty() {
            let advice = match rule.patches() {
                true => format!("\n  {}", pattern.advice_for_inlined()),
                false => String::new(),
            };
            return format!(
                "{message} that can be traced{}{advice}",
                inlined_places(&copies)
            );
        }
        let scope = match rule.names_a_module() || self.selection.libraries {
            true => "",
            false => " of the executable",
        };
        let option = if rule.patches() { "-P" } else { "-U" };
        let advice = |module: &str| format!("write {option} {}", pattern.argument_for(module));
        let modules = modules_with_function(defining(pattern, &others), advice);
        format!("{message}{scope}{modules}")
    }

    fn unmatched_values(&self, rule: &ValueRule) -> String {
        let (text, pattern) = (rule.text(), rule.pattern());
        let files = Vec::from_iter(self.intact_files());
        let is_named = |file: &&File| rule.is_about(file.name());
        let (named, others): (Vec<_>, Vec<_>) = files.into_iter().partition(is_named);
        // The first `-P` would end the default, which is to trace all of the executable.
        let is_default = self
            .selection
            .rules_for("", None, true)
            .defaults_to_everything;
        let keep = match is_default && !self.selection.libraries {
            true => "-P . ",
            false => "",
        };
        let trace =
            |module: &str| format!("trace it with {keep}-P {}", pattern.argument_for(module));
        let mut hints = modules_with_function(defining(pattern, &named), trace);
        if hints.is_empty() {
            let is_traced = |file: &&File| self.modules_of(file).any(Module::has_selected);
            let traced = Vec::from_iter(named.into_iter().filter(is_traced));
            hints = inlined_places(&inlined_copies(pattern, &traced));
            if !hints.is_empty() {
                hints += "\n  an inlined call has no values to record: keep the compiler from inlining it";
            }
        }
        if hints.is_empty() {
            let rename = |_: &str| "name that module after the '@'".to_owned();
            hints = modules_with_function(defining(pattern, &others), rename);
        }
        format!("'{text}' records no values: it matched no traced function{hints}")
    }

    /// For a `-P` that names a function which is called in some places and inlined in others.
    fn partly_inlined(&self, rule: &Rule) -> Option<String> {
        let pattern = rule.pattern().filter(|_| rule.patches())?;
        let pattern = Some(pattern).filter(|pattern| pattern.is_plain_name())?;
        let is_named = |name: &str| pattern.matches_raw(name);
        let mut copies = Vec::new();
        for file in self.intact_files().filter(|file| self.is_about(rule, file)) {
            let hooks = self
                .modules_of(file)
                .next()
                .map(|module| &module.plan.hooks);
            let function = hooks?.par_iter().find_map_first(|hook| {
                let function = hook.function.as_ref();
                function.filter(|function| !function.is_import() && is_named(&function.name))
            });
            if let Some(function) = function
                && let Ok(info) = file.elf.debug_info()
            {
                copies.extend(info.inlined_copies_beside(function.address, is_named));
            }
        }
        // GCC describes a part that it has split off as a copy of the function inside itself.
        copies.retain(|copy| source_name(&copy.host) != source_name(&copy.name));
        (!copies.is_empty()).then(|| {
            format!(
                "the inlined calls of '{}' are not traced, and its count leaves them out{}\n  {}",
                pattern.text(),
                inlined_places(&copies),
                pattern.advice_for_inlined()
            )
        })
    }

    fn is_about(&self, rule: &Rule, file: &File) -> bool {
        let is_executable = self.executables().any(|other| other.id == file.id);
        (self.selection).applies(rule, &file.path, file.elf.soname(), is_executable)
    }

    fn modules_of(&self, file: &File) -> impl Iterator<Item = &Module> {
        self.modules().filter(|module| module.file.id == file.id)
    }
}

impl Module {
    fn has_selected(&self) -> bool {
        self.plan.selected > 0
    }
}

fn source_name(raw: &str) -> String {
    without_clone_suffix(Name::new(raw.into()).simple()).to_owned()
}

fn inlined_copies(pattern: &Pattern, files: &[&File]) -> Vec<InlinedCopy> {
    let infos = files.iter().filter_map(|file| file.elf.debug_info().ok());
    let copies = infos.flat_map(|info| info.inlined_copies(|name| pattern.matches_raw(name)));
    copies.collect()
}

/// The names of those of `files` that define a function which the pattern matches.
fn defining<'a>(pattern: &Pattern, files: &[&'a File]) -> impl Iterator<Item = &'a str> {
    let files = files.iter().filter(|file| pattern.is_defined_in(&file.elf));
    files.map(|file| file.common_name())
}
