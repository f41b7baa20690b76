//! Lets the name of an indirect function (ifunc) stand for its implementations.
//!
//! Its own symbol leads only to the resolver, which runs once and is no call of the function.

use fntrace_symbols::{Demangle, IndirectFunction, Routine, demangle};

use super::symbol_scan::Scan;
use crate::file::Role;

/// Gives each implementation, as aliases, the names of the functions that it may be chosen for.
pub(super) fn name_implementations<'a>(
    ifuncs: &[IndirectFunction<'a>],
    routines: &mut [Routine<'a>],
) {
    for function in ifuncs {
        for address in &function.implementations {
            let Ok(index) = routines.binary_search_by_key(address, |routine| routine.address)
            else {
                continue;
            };
            let routine = &mut routines[index];
            for &name in function.names.iter().filter(|name| !is_mangled_twice(name)) {
                if routine.symbol != Some(name) && !routine.aliases.contains(&name) {
                    routine.aliases.push(name);
                }
            }
        }
    }
}

/// g++ names the ifunc of a function with versions by mangling that function's symbol again. Nobody
/// writes this name, and as an alias it would make each version look merged with another function.
fn is_mangled_twice(name: &[u8]) -> bool {
    name.strip_prefix(b"_Z").is_some_and(|rest| {
        let digits = rest.iter().take_while(|byte| byte.is_ascii_digit());
        rest[digits.count()..].starts_with(b"_Z")
    })
}

/// The names of all of them, sorted.
pub(super) fn names(functions: &[IndirectFunction<'_>]) -> Vec<String> {
    let names = functions.iter().flat_map(|function| &function.names);
    let mut names = Vec::from_iter(names.map(|name| String::from_utf8_lossy(name).into_owned()));
    names.sort_unstable();
    names
}

/// What the trace will not tell of an indirect function that the user has asked for by name.
pub(super) fn notice(scan: &Scan<'_>, functions: &[IndirectFunction<'_>]) -> Option<String> {
    let is_named = |function: &&IndirectFunction<'_>| {
        let mut names = function.names.iter().copied().map(String::from_utf8_lossy);
        names.any(|name| scan.rules.asks_for(name))
    };
    let (named, others): (Vec<_>, Vec<_>) = functions.iter().partition(is_named);
    let module = scan.name;
    let by_library_calls = |name: &str| match scan.role {
        Role::Executable => String::new(),
        _ => format!(", or see the library calls alone with --force -F {name}@plt"),
    };
    if let Some(function) = named.iter().find(|function| !function.is_complete) {
        let name = display_name(function);
        return Some(format!(
            "calls of {name} in {module} may be missing: it is an indirect function (ifunc), and \
             its resolver can choose code that fntrace does not find, as in a table or the vDSO\n  \
             give -P the name of that code{}",
            by_library_calls(&name)
        ));
    }
    named.iter().find_map(|function| {
        let is_shared = |address| function.implementations.contains(address);
        let mut others = others.iter().chain(&named);
        let other = others.find(|other| {
            other.names != function.names && other.implementations.iter().any(is_shared)
        })?;
        let (name, other) = (display_name(function), display_name(other));
        Some(format!(
            "{name} and {other} in {module} are indirect functions (ifuncs) that share code, so \
             the calls of both are shown under one name\n  \
             tell them apart by their callers{}",
            by_library_calls(&name)
        ))
    })
}

fn display_name(function: &IndirectFunction<'_>) -> String {
    let raw = String::from_utf8_lossy(function.names[0]);
    demangle(&raw, Demangle::Simple).into_owned()
}
