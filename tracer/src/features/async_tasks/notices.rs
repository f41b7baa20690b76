//! Tells the user which of a module's async tasks will be missing, and why.

use fntrace_capture::{Function, FuturePlans};
use fntrace_filter::Name;
use fntrace_plan::File;

const OTHER_COMPILER: &str = "build it with another version of rustc, or use a newer fntrace";

/// What the trace will lack of a module's tasks, with each cause and its remedy.
pub(super) fn missing_notice(
    file: &File,
    functions: &[Function<'_>],
    plans: &FuturePlans,
) -> Option<String> {
    let unseen = &plans.unseen;
    if plans.types.is_empty() && unseen.unrecognised.is_empty() && unseen.merged.is_empty() {
        return (!functions.is_empty()).then(|| without_futures(file, plans.compiler.as_deref()));
    }
    let bodies = |indices: &[usize]| {
        let first = Name::new(functions[*indices.first()?].name.into());
        Some(and_more(first.simple(), indices.len()))
    };
    let compiler = plans.compiler.as_deref().unwrap_or("its compiler");
    let causes = [
        bodies(&unseen.unrecognised).map(|names| {
            format!(
                "no task is shown for {names}: fntrace does not recognise how {compiler} has laid out the future\n  \
                 {OTHER_COMPILER}"
            )
        }),
        bodies(&unseen.merged).map(|names| {
            format!(
                "no task is shown for {names}: its code is merged with another async fn's\n  \
                 record a debug build"
            )
        }),
        (unseen.inlined.first_key_value()).map(|(&first, function)| {
            format!(
                "no task is shown for {} where the optimiser has inlined the future into {function}\n  \
                 have the program spawn it, or record a debug build",
                and_more(&plans.types[first as usize].0.name, unseen.inlined.len())
            )
        }),
    ];
    (causes.into_iter().flatten()).reduce(|message, cause| format!("{message}\n  also, {cause}"))
}

fn and_more(first: &str, count: usize) -> String {
    match count {
        1 => first.to_owned(),
        _ => format!("{first} and {} more", count - 1),
    }
}

fn without_futures(file: &File, compiler: Option<&str>) -> String {
    const ADD_TYPES: &str = "build it with `debug = true` in Cargo's profile; line tables and \"limited\" are not enough";
    let cause = match (file.elf.debug_info(), compiler) {
        (Err(_), _) => format!("it has no debug info\n  {ADD_TYPES}"),
        (Ok(_), None) => {
            format!("it has no debug info with the types of its own code\n  {ADD_TYPES}")
        }
        (Ok(_), Some(compiler)) => format!(
            "it has no async fn or block, or fntrace does not recognise those of {compiler}\n  \
             if it has some, {OTHER_COMPILER}"
        ),
    };
    format!("no async tasks can be seen in {}: {cause}", file.name())
}
