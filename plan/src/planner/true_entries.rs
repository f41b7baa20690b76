//! Tells the entries of functions from other code that has a symbol.
//!
//! A hook takes the top stack word for a return address, and
//! overwrites the flags and the red zone, so it is safe only where a call would have left things so.

use fntrace_patcher::{Entered, Survey, is_trampoline, only_traps};
use fntrace_symbols::{Kind, Routine};

use super::special_names::{self as names, Ban};
use super::symbol_scan::Scan;
use crate::file::Role;

/// Why the routine must not be hooked, if there is a reason.
pub(super) fn objection(scan: &Scan, survey: &Survey, routine: &Routine) -> Option<Ban> {
    let mut symbols = routine.symbol.iter().chain(&routine.aliases);
    if let Some(ban) = symbols.find_map(|name| names::ban(name)) {
        return Some(ban);
    }
    // Some linkers give a library the start of its code as an entry point, whatever lies there.
    let is_started = scan.role != Role::Library || routine.kind != Kind::Function;
    if is_started && routine.address == scan.elf.entry() {
        return Some(Ban::NotAFunction);
    }
    let entered = survey.entered(routine.address);
    match routine.kind {
        Kind::Part | Kind::Outermost if entered.by_call => {
            let reason = "its unwind table says that it is not entered like a function";
            return Some(Ban::Because(reason));
        }
        Kind::Part | Kind::Outermost => return Some(Ban::NotAFunction),
        Kind::Unproven if !is_reached_like_a_function(routine, entered) => {
            return Some(Ban::NotAFunction);
        }
        Kind::Unproven | Kind::Function => {}
    }
    let code = scan.elf.bytes_at(routine.address, routine.size as usize)?;
    if is_trampoline(code, entered.by_call) {
        return Some(Ban::NotAFunction);
    }
    // Assembly that is only pointed to and ends in a trap is what fibers start in, after a `ret`
    // that may have emptied their stack.
    (only_traps(code) && !routine.has_unwind_info && !entered.by_call).then_some(Ban::Because(
        "it looks like a fiber's trampoline, which has no return address",
    ))
}

/// Decides for a routine without a function symbol, which may be the cold part of a function that
/// has no frame and keeps its variables in the red zone.
fn is_reached_like_a_function(routine: &Routine<'_>, entered: Entered) -> bool {
    if entered.by_call || !routine.has_unwind_info {
        // A bare label can name data too.
        return entered.by_call;
    }
    let lies_like_a_part = routine.owner.is_some();
    if entered.address_taken {
        return !(lies_like_a_part && entered.by_conditional_jump);
    }
    // Compilers align a function that is only tail-called, and don't align a cold part.
    entered.by_jump
        && !entered.by_conditional_jump
        && !entered.by_falling_through
        && !lies_like_a_part
        && routine.address.is_multiple_of(16)
}
