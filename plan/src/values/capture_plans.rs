//! The plans by which the runtime copies the wanted values of one module's functions.

use std::collections::HashSet;

use fntrace_capture::{DefinedIn, Function, FunctionPlan, MergeDetector, Plans, Wanted};
use fntrace_filter::Rules;
use fntrace_libmcount::plan::Op;
use fntrace_values::{Limits, Type, Value};
use rayon::prelude::*;

use super::wanted::Values;
use crate::file::File;
use crate::module_plan::ModulePlan;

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
pub struct CapturePlans {
    /// By hook. The list ends with the last hook that has a plan.
    pub planned: Vec<Option<FunctionPlan>>,
    /// By the ids in the plans' signatures.
    pub types: Vec<Type>,
    /// The operations that the plans consist of.
    pub ops: Vec<Op>,
    /// The hooks whose values only a feature can read. The trace gets no signature for them.
    pub opaque: HashSet<usize>,
    /// What the user should know of values that will be missing.
    pub notices: Vec<String>,
    /// How much of each value the user wants kept.
    pub limits: Limits,
}

impl CapturePlans {
    /// The plan of the hook with this index.
    pub fn of(&self, hook: usize) -> Option<&FunctionPlan> {
        self.planned.get(hook)?.as_ref()
    }

    /// Gives a hook this plan, in place of any that it had.
    pub fn set(&mut self, hook: usize, planned: FunctionPlan) {
        self.planned.resize(self.planned.len().max(hook + 1), None);
        self.planned[hook] = Some(planned);
    }

    pub(crate) fn new(values: &Values, filters: &Rules, file: &File, plan: &ModulePlan) -> Self {
        let mut module = Self {
            limits: values.limits,
            ..Self::default()
        };
        if !values.are_wanted() {
            return module;
        }
        let file_name = file.name();
        let is_c_library = C_LIBRARIES.iter().any(|name| file_name.starts_with(name));
        let merge_detector = MergeDetector::of(&file.elf);
        let hooks = plan.hooks.par_iter().enumerate();
        let (indices, functions): (Vec<_>, Vec<_>) = hooks
            .filter_map(|(index, hook)| {
                let function = hook.function.as_ref()?;
                let wanted = (!function.is_probe()).then(|| values.of(function, file, filters))?;
                let wanted = (wanted != Wanted::default()).then_some(wanted)?;
                let (address, name) = (function.address, &function.name);
                let function = Function {
                    name,
                    // The C library has many second names, and is not linked with folding.
                    has_aliases: !is_c_library
                        && merge_detector.is_merged(address, name, &function.aliases),
                    address,
                    size: function.size,
                    defined_in: match (function.is_import(), is_c_library) {
                        (true, _) => DefinedIn::Import,
                        (_, true) => DefinedIn::CLibrary,
                        _ => DefinedIn::Module,
                    },
                    wanted,
                };
                Some((index, function))
            })
            .unzip();
        let plans = fntrace_capture::plan(&file.elf, &functions, values.limits);
        module.notices.extend(notice(file, &plans));
        (module.types, module.ops) = (plans.types, plans.ops);
        for (index, planned) in indices.into_iter().zip(plans.functions) {
            if let Some(planned) = planned {
                module.set(index, planned);
            }
        }
        module
    }
}

/// Whether the value is neither shown nor tested by a condition: only a feature needs it.
pub fn is_unasked(value: &Value) -> bool {
    value.hidden && value.number.is_none()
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
    let name = file.name();
    format!("the values of the functions in {name} are not shown: {cause}")
}
