//! Which arguments and results the user wants recorded.

mod rule;

pub use rule::{Side, ValueRule, ValueRuleError};

use std::collections::HashSet;

use fntrace_capture::{Function, Home, Wanted, may_handle_futures, plan_futures};
use fntrace_filter::{Name, Rule};
use fntrace_symbols::{LocatedElf, Routine};
use fntrace_values::Limits;

use crate::prepare;

/// Which values to record. The default is none.
#[derive(Debug, Default)]
pub struct Values {
    /// Whether to record every argument and result whose type is known.
    pub all: bool,
    /// Later specs override earlier ones for the same value.
    pub rules: Vec<ValueRule>,
    /// Filters and triggers that test an argument, which is then recorded in any case.
    pub conditions: Vec<Rule>,
    /// Whether to record the states of Rust's futures where they are polled and dropped.
    pub futures: bool,
    /// Whether probes are recorded, whose arguments always are.
    pub of_probes: bool,
    /// How much of each value to keep.
    pub limits: Limits,
}

impl Values {
    /// The rules, as they were typed, that have matched no traced function so far.
    pub fn unmatched(&self) -> impl Iterator<Item = &str> {
        self.rules.iter().filter_map(ValueRule::unmatched)
    }

    /// Those that have matched only functions which the filters leave out.
    pub fn hidden(&self) -> impl Iterator<Item = &str> {
        self.rules.iter().filter_map(ValueRule::hidden)
    }

    /// Has the rules that match a function which is left unpatched note that.
    pub(crate) fn note_hidden(&self, module: &str, function: &prepare::Function) {
        if self.rules.is_empty() {
            return;
        }
        let names = std::iter::once(&function.name).chain(&function.aliases);
        let names = Vec::from_iter(names.map(|name| Name::new(name.into())));
        for rule in &self.rules {
            rule.apply(module, &names, &mut Wanted::default(), || false);
        }
    }

    pub(crate) fn are_wanted(&self) -> bool {
        self.all
            || self.of_probes
            || self.futures
            || !self.rules.is_empty()
            || !self.conditions.is_empty()
    }

    /// The entries of those of these functions that `--async` needs, though nobody has selected them.
    pub(crate) fn needed_for_futures<'a>(
        &self,
        elf: &LocatedElf,
        routines: impl Iterator<Item = &'a Routine<'a>>,
    ) -> HashSet<u64> {
        if !self.futures {
            return HashSet::new();
        }
        let functions = Vec::from_iter(routines.filter_map(|it| {
            let name = str::from_utf8(it.symbol?).ok()?;
            future_candidate(name, !it.aliases.is_empty(), it.address, it.size)
        }));
        let plans = plan_futures(elf, &functions, &mut Vec::new());
        let pairs = functions.iter().zip(plans.functions);
        pairs
            .filter_map(|(it, plan)| plan.map(|_| it.address))
            .collect()
    }
}

/// The function, if its name says that it may handle futures.
pub(crate) fn future_candidate(
    name: &str,
    has_aliases: bool,
    address: u64,
    size: u64,
) -> Option<Function<'_>> {
    may_handle_futures(name).then(|| Function {
        name,
        has_aliases,
        address,
        size,
        home: Home::Module,
        wanted: Wanted::default(),
    })
}
