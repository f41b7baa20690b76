//! Notices a program of which only a part is instrumented, as when it links one `-pg` object.

use std::collections::HashSet;

use fntrace_filter::is_own_name;
use fntrace_symbols::{Demangle, Kind, Routine, demangle};

use super::decoded::Decoded;
use super::symbol_scan::Scan;
use crate::file::Role;

/// What to tell a user who has not chosen functions, if `main` or most others go untraced.
pub(super) fn notice(scan: &Scan, module: &Decoded, instrumented: &HashSet<u64>) -> Option<String> {
    if instrumented.is_empty() || !scan.rules.defaults_to_everything {
        return None;
    }
    let is_missed = |routine: &&Routine| {
        routine.kind == Kind::Function
            && routine.symbol.is_some()
            && !instrumented.contains(&routine.address)
            && scan.verdict(routine).is_none()
    };
    let (mut missed, mut misses_main, mut is_rust) = (0, false, false);
    for routine in module.routines.iter().filter(is_missed) {
        let raw = routine.name(scan.name);
        let name = demangle(&raw, Demangle::Simple);
        // A leading underscore is the toolchain's.
        missed += usize::from(!name.starts_with('_') && is_own_name(&name));
        misses_main |= name == "main";
        is_rust |= name.starts_with("std::rt::lang_start");
    }
    // Names don't tell the user's functions from a static C library's, or from those of the crates
    // inside Rust's standard library. Rust's `main` is the compiler's, and calls the user's.
    let is_partial = match (is_rust, scan.elf.interpreter()) {
        _ if scan.role != Role::Executable => missed > instrumented.len(),
        (true, _) => !module.routines.iter().any(|routine| {
            instrumented.contains(&routine.address)
                && demangle(&routine.name(scan.name), Demangle::Simple).ends_with("::main")
        }),
        (false, None) => misses_main,
        (false, Some(_)) => misses_main || missed > instrumented.len(),
    };
    is_partial.then(|| {
        format!(
            "only the instrumented functions of {} are traced, which are {} of {}; -P . traces all",
            scan.name,
            instrumented.len(),
            instrumented.len() + missed
        )
    })
}
