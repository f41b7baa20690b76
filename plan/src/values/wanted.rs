//! Which arguments and results the user wants recorded.

use fntrace_capture::Wanted;
use fntrace_filter::{Name, Rule, Rules, Subject};
use fntrace_values::Limits;

use super::rule::ValueRule;
use crate::file::File;
use crate::hook::Function;

/// Which values to record. The default is none.
#[derive(Debug, Default)]
pub struct Values {
    /// Whether to record every argument and result whose type is known.
    pub all: bool,
    /// Later specs override earlier ones for the same value.
    pub rules: Vec<ValueRule>,
    /// Filters and triggers that test an argument, which is then recorded in any case.
    pub conditions: Vec<Rule>,
    /// How much of each value to keep.
    pub limits: Limits,
}

impl Values {
    /// The rules that have matched no traced function so far.
    pub(crate) fn unmatched(&self) -> impl Iterator<Item = &ValueRule> {
        self.rules.iter().filter(|rule| !rule.has_matched())
    }

    /// The rules, as they were typed, that have matched only functions which the filters leave out.
    pub fn hidden(&self) -> impl Iterator<Item = &str> {
        self.rules.iter().filter_map(ValueRule::hidden)
    }

    /// Has the rules that match a function which is left unpatched note that.
    pub(crate) fn note_hidden(&self, module: &str, function: &Function) {
        if !self.rules.is_empty() {
            self.apply_rules(module, function, &mut Wanted::default(), || false);
        }
    }

    pub(crate) fn are_wanted(&self) -> bool {
        self.all || !self.rules.is_empty() || !self.conditions.is_empty()
    }

    /// What is wanted of one function.
    pub(super) fn of(&self, function: &Function, file: &File, filters: &Rules) -> Wanted {
        let mut wanted = Wanted {
            arguments: self.all,
            result: self.all,
            ..Wanted::default()
        };
        if self.rules.is_empty() && self.conditions.is_empty() {
            return wanted;
        }
        let is_hidden = |subject: &Subject| filters.summary(subject).actions.hide;
        let is_shown = || !function.with_subject(filters, file, is_hidden);
        self.apply_rules(file.name(), function, &mut wanted, is_shown);
        let subject = function.subject(&file.path);
        let conditions = self.conditions.iter().filter(|rule| rule.matches(&subject));
        let tested = conditions.flat_map(Rule::tested_arguments);
        wanted.tested.extend(tested);
        wanted
    }

    fn apply_rules(
        &self,
        module: &str,
        function: &Function,
        wanted: &mut Wanted,
        is_shown: impl Fn() -> bool,
    ) {
        let names = Vec::from_iter(function.names().map(|name| Name::new(name.into())));
        for rule in &self.rules {
            rule.apply(module, &names, wanted, &is_shown);
        }
    }
}
