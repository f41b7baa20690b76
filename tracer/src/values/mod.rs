//! Which arguments and results the user wants recorded, and the plans for them in one module.

mod futures;
mod rule;

pub use rule::{Side, ValueRule, ValueRuleError};

use fntrace_capture::{Function, Home, Planned, Wanted};
use fntrace_filter::{Name, Rule, Subject};
use fntrace_libmcount::plan::Op;
use fntrace_values::{Limits, Type};
use rayon::prelude::*;

use crate::catalog::File;
use crate::prepare::{self, Prepared};

/// The files whose functions are those of the C library.
const C_LIBRARIES: [&str; 5] = [
    "libc.so",
    "libm.so",
    "libpthread.so",
    "libdl.so",
    "ld-musl-",
];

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

/// The capture plans of one module.
#[derive(Default)]
pub(crate) struct ModuleValues {
    /// By hook. Empty if no hook has any.
    pub(crate) planned: Vec<Option<Planned>>,
    pub(crate) types: Vec<Type>,
    pub(crate) ops: Vec<Op>,
    pub(crate) futures: futures::Futures,
    /// One line for the user, if the module's debug info is of no use.
    pub(crate) notice: Option<String>,
}

impl ModuleValues {
    pub(crate) fn of(&self, hook: usize) -> Option<&Planned> {
        self.planned.get(hook)?.as_ref()
    }
}

impl Values {
    /// The rules, as they were typed, that have matched no traced function so far.
    pub fn unmatched(&self) -> impl Iterator<Item = &str> {
        self.rules.iter().filter_map(ValueRule::unmatched)
    }

    pub(crate) fn are_wanted(&self) -> bool {
        self.all
            || self.of_probes
            || self.futures
            || !self.rules.is_empty()
            || !self.conditions.is_empty()
    }

    fn wanted(&self, file: &File, function: &prepare::Function) -> Wanted {
        let mut wanted = Wanted {
            arguments: self.all,
            result: self.all,
            ..Wanted::default()
        };
        if self.rules.is_empty() && self.conditions.is_empty() {
            return wanted;
        }
        let names = std::iter::once(&function.name).chain(&function.aliases);
        let mut names: Vec<_> = names.map(|name| Name::new(name.into())).collect();
        for rule in &self.rules {
            rule.apply(file.name(), &names, &mut wanted);
        }
        let subject = Subject {
            name: names.swap_remove(0),
            module: &file.path,
            file: None,
            size: function.size,
            is_library_call: function.is_import,
        };
        let conditions = self.conditions.iter().filter(|rule| rule.matches(&subject));
        wanted
            .tested
            .extend(conditions.filter_map(Rule::tested_argument));
        wanted
    }

    pub(crate) fn plan(&self, file: &File, prepared: &Prepared) -> ModuleValues {
        if !self.are_wanted() {
            return ModuleValues::default();
        }
        let is_c_library = C_LIBRARIES.iter().any(|it| file.name().starts_with(it));
        let hooks = prepared.hooks.par_iter().enumerate();
        let (mut indices, functions): (Vec<_>, Vec<_>) = hooks
            .filter_map(|(index, hook)| {
                let function = hook
                    .function
                    .as_ref()
                    .filter(|_| prepared.probes.of(index).is_none())?;
                let function = Function {
                    name: &function.name,
                    has_aliases: !function.aliases.is_empty(),
                    address: function.address,
                    size: function.size,
                    home: match (function.is_import, is_c_library) {
                        (true, _) => Home::Import,
                        (_, true) => Home::CLibrary,
                        _ => Home::Module,
                    },
                    wanted: self.wanted(file, function),
                };
                (function.wanted != Wanted::default()).then_some((index, function))
            })
            .unzip();
        let mut plans = fntrace_capture::plan(&file.elf, &functions, self.limits);
        indices.extend(prepared.probes.all().map(|(index, _)| index));
        let probes = (prepared.probes.all()).map(|(_, it)| (&it.arguments[..], &it.specs[..]));
        plans.add_probes(probes, self.limits);
        let mut planned = Vec::new();
        for (index, plan) in indices.into_iter().zip(plans.functions) {
            if plan.is_some() {
                planned.resize(index, None);
                planned.push(plan);
            }
        }
        let mut values = ModuleValues {
            planned,
            futures: futures::Futures::default(),
            types: plans.types,
            ops: plans.ops,
            notice: (plans.sought > 0 && plans.found == 0).then(|| without_types(file)),
        };
        if self.futures {
            values.add_futures(file, prepared);
        }
        values
    }
}

fn without_types(file: &File) -> String {
    let cause = match file.elf.debug_info() {
        Err(missing) => missing.to_string(),
        Ok(_) => "its debug info has no types for those functions\n  \
                  build it with -g (for Cargo, `debug = true` in the profile)"
            .to_owned(),
    };
    format!(
        "the values of the functions in {} are not shown: {cause}",
        file.name()
    )
}
