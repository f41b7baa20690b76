//! Leaves out the C runtime's start-up functions, such as `frame_dummy`, unless a pattern spells their names.

use fntrace_filter::{Rules, START_UP_FUNCTIONS};
use fntrace_symbols::Routine;

use crate::selection::ModuleRules;
use crate::values::Values;

/// The names of the start-up functions that are not traced in one module.
#[derive(Debug)]
pub(super) struct LeftOut(Vec<&'static str>);

impl LeftOut {
    pub(super) fn new(rules: &ModuleRules, filters: &Rules, values: &Values) -> Self {
        let is_spelt = |name: &&str| {
            rules.spells(name)
                || filters
                    .functions
                    .iter()
                    .any(|rule| rule.name_pattern().spells(name))
                || values.rules.iter().any(|rule| rule.pattern().spells(name))
        };
        let names = START_UP_FUNCTIONS.into_iter();
        Self(names.filter(|name| !is_spelt(name)).collect())
    }

    /// The routine's name, if it is among them.
    pub(super) fn name_of(&self, routine: &Routine<'_>) -> Option<&'static str> {
        let symbol = routine.symbol?;
        let mut names = self.0.iter().copied();
        names.find(|name| name.as_bytes() == symbol)
    }
}
