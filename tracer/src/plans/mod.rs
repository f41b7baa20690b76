//! The plans by which the runtime copies the wanted values of one module's functions.

mod futures;
pub(crate) mod heap;

use fntrace_capture::{Function, Home, Merging, Planned, Plans, Wanted};
use fntrace_filter::{Name, Rule, Rules, Subject};
use fntrace_libmcount::plan::Op;
use fntrace_values::Type;
use rayon::prelude::*;

use crate::file::File;
use crate::prepare::{self, Prepared};
use crate::savings::with_subject;
use crate::values::Values;

/// The files whose functions are those of the C library.
const C_LIBRARIES: [&str; 5] = [
    "libc.so",
    "libm.so",
    "libpthread.so",
    "libdl.so",
    "ld-musl-",
];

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

    pub(crate) fn new(values: &Values, filters: &Rules, file: &File, prepared: &Prepared) -> Self {
        if !values.are_wanted() {
            return Self::default();
        }
        let is_c_library = C_LIBRARIES.iter().any(|it| file.name().starts_with(it));
        let merging = Merging::of(&file.elf);
        let hooks = prepared.hooks.par_iter().enumerate();
        let (mut indices, functions): (Vec<_>, Vec<_>) = hooks
            .filter_map(|(index, hook)| {
                let function = hook
                    .function
                    .as_ref()
                    .filter(|_| prepared.probes.of(index).is_none())?;
                let wanted = wanted(values, filters, file, function);
                let wanted = (wanted != Wanted::default()).then_some(wanted)?;
                let function = Function {
                    name: &function.name,
                    // The C library has many second names, and is not linked with folding.
                    has_aliases: !is_c_library
                        && merging.is_merged(function.address, &function.name, &function.aliases),
                    address: function.address,
                    size: function.size,
                    home: match (function.is_import, is_c_library) {
                        (true, _) => Home::Import,
                        (_, true) => Home::CLibrary,
                        _ => Home::Module,
                    },
                    wanted,
                };
                Some((index, function))
            })
            .unzip();
        let mut plans = fntrace_capture::plan(&file.elf, &functions, values.limits);
        indices.extend(prepared.probes.all().map(|(index, _)| index));
        let probes = (prepared.probes.all()).map(|(_, it)| (&it.arguments[..], &it.specs[..]));
        plans.add_probes(probes, values.limits);
        let notice = notice(file, &plans);
        let mut planned = Vec::new();
        for (index, plan) in indices.into_iter().zip(plans.functions) {
            if plan.is_some() {
                planned.resize(index, None);
                planned.push(plan);
            }
        }
        let mut module = Self {
            planned,
            futures: futures::Futures::default(),
            types: plans.types,
            ops: plans.ops,
            notice,
        };
        if values.futures {
            module.add_futures(file, prepared);
        }
        module
    }
}

/// Says why functions whose values are wanted have none.
fn notice(file: &File, plans: &Plans) -> Option<String> {
    let languages = plans.unread_languages.iter().copied();
    // A few routines in assembly are usual, and nobody expects them to have types.
    let is_notable = |language: &&str| plans.found == 0 || *language != "Assembly";
    let languages: Vec<_> = languages.filter(is_notable).collect();
    if languages.is_empty() {
        return (plans.sought > 0 && plans.found == 0).then(|| without_types(file));
    }
    Some(format!(
        "the values of the functions in {} that are written in {} are not shown: \
         fntrace reads the types of C, C++ and Rust only\n  \
         name the values that you want, as in -A 'NAME@arg1/i32'",
        file.name(),
        languages.join(" or ")
    ))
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

fn wanted(values: &Values, filters: &Rules, file: &File, function: &prepare::Function) -> Wanted {
    let mut wanted = Wanted {
        arguments: values.all,
        result: values.all,
        ..Wanted::default()
    };
    if values.rules.is_empty() && values.conditions.is_empty() {
        return wanted;
    }
    let names = std::iter::once(&function.name).chain(&function.aliases);
    let mut names: Vec<_> = names.map(|name| Name::new(name.into())).collect();
    let is_shown = || {
        !with_subject(filters, file, function, |it| {
            filters.summary(it).actions.hide
        })
    };
    for rule in &values.rules {
        rule.apply(file.name(), &names, &mut wanted, is_shown);
    }
    let subject = Subject {
        name: names.swap_remove(0),
        aliases: &function.aliases,
        module: &file.path,
        file: None,
        size: function.size,
        is_library_call: function.is_import,
    };
    let conditions = values
        .conditions
        .iter()
        .filter(|rule| rule.matches(&subject));
    wanted
        .tested
        .extend(conditions.flat_map(Rule::tested_arguments));
    wanted
}
