//! Chooses the name under which a function with several symbols is recorded.

use fntrace_filter::{Name, Rules, Subject};
use rayon::prelude::*;

use crate::hook::Function;
use crate::module_plan::ModulePlan;
use crate::selection::ModuleRules;

impl ModulePlan {
    /// Gives each function the one of its names that the user has written. A trace holds only that
    /// one, and it is all that filters see.
    pub(crate) fn prefer_written_names(
        &mut self,
        path: &str,
        rules: &ModuleRules,
        filters: &Rules,
    ) {
        if filters.functions.is_empty() && !rules.has_patterns() {
            return;
        }
        let is_filtered = |function: &Function, name: &String| {
            let subject = Subject {
                name: Name::new(name.into()),
                aliases: &[],
                ..function.subject(path)
            };
            // An alias must be spelt out: `-N ^__` is not meant for `write`, which is also `__write`.
            let takes_regex =
                *name == function.name || self.indirect_names.binary_search(name).is_ok();
            filters.functions.iter().any(|rule| {
                (takes_regex || [name, subject.name.simple()].contains(&rule.pattern()))
                    && rule.matches(&subject)
            })
        };
        let functions = self.hooks.par_iter_mut();
        let functions = functions.filter_map(|hook| hook.function.as_mut());
        let with_aliases = functions.filter(|function| !function.aliases.is_empty());
        with_aliases.for_each(|function| {
            // Positions count from 0 for the present name, and go on through the aliases.
            let filtered = function
                .names()
                .position(|name| is_filtered(function, name));
            let selected = || {
                function
                    .names()
                    .position(|name| rules.asks_for(name.into()))
            };
            if let Some(alias @ 1..) = filtered.or_else(selected) {
                std::mem::swap(&mut function.name, &mut function.aliases[alias - 1]);
            }
        });
    }

    /// For when all patterns have been tried. A library call that leads to a function with its name
    /// for an alias is left out of the trace, and a call of `memmove` would show as one of `memcpy`.
    pub(crate) fn forget_indirect_aliases(&mut self) {
        if self.indirect_names.is_empty() {
            return;
        }
        let is_own = |alias: &String| self.indirect_names.binary_search(alias).is_err();
        for function in self.hooks.iter_mut().flat_map(|hook| &mut hook.function) {
            function.aliases.retain(is_own);
        }
    }
}
