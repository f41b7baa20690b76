//! Tells true entries from other code. A hook takes the top stack word for a return address, and
//! overwrites the flags and the red zone, so it is safe only where a call would have left things so.

use fntrace_patcher::{Entered, Survey};
use fntrace_symbols::{Kind, Routine};

use super::Role;
use super::names::{self, Ban};
use super::outline::Outline;
use crate::call_sites::is_sigreturn;

/// Why the routine must not be hooked, if there is a reason.
pub(super) fn objection(
    outline: &Outline<'_>,
    survey: &Survey<'_>,
    routine: &Routine<'_>,
) -> Option<Ban> {
    if let Some(ban) = routine
        .symbol
        .iter()
        .chain(&routine.aliases)
        .find_map(|name| names::ban(name))
    {
        return Some(ban);
    }
    // Some linkers give a library the start of its code as an entry point, whatever lies there.
    let is_started = outline.role != Role::Library || routine.kind != Kind::Function;
    if is_started && routine.address == outline.elf.entry() {
        return Some(Ban::NotAFunction);
    }
    let entered = survey.entered(routine.address);
    match routine.kind {
        Kind::Part | Kind::Outermost if entered.by_call => {
            return Some(Ban::Because(
                "its unwind table says that it is not entered like a function",
            ));
        }
        Kind::Part | Kind::Outermost => return Some(Ban::NotAFunction),
        Kind::Unproven if !is_reached_like_a_function(routine, entered) => {
            return Some(Ban::NotAFunction);
        }
        Kind::Unproven | Kind::Function => {}
    }
    let code = outline
        .elf
        .bytes_at(routine.address, routine.size as usize)?;
    if is_glue(code, entered) {
        return Some(Ban::NotAFunction);
    }
    // Assembly that is only pointed to and ends in a trap is what fibers start in, after a `ret`
    // that may have emptied their stack.
    let ends_in_trap = matches!(code, [.., 0x0f, 0x0b] | [.., 0xf4]) && !code.contains(&RET);
    (ends_in_trap && !routine.has_unwind_info && !entered.by_call).then_some(Ban::Because(
        "it looks like a fiber's trampoline, which has no return address",
    ))
}

const RET: u8 = 0xc3;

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

/// Recognises by their first bytes the restorers, trampolines and thunks of stripped files.
fn is_glue(code: &[u8], entered: Entered) -> bool {
    const ENDBR64: &[u8] = &[0xf3, 0x0f, 0x1e, 0xfa];
    match code.strip_prefix(ENDBR64).unwrap_or(code) {
        // Unwinders look for it byte by byte.
        code if is_sigreturn(code) => true,
        // A retpoline: `call` over `pause; lfence`.
        [0xe8, _, 0, 0, 0, 0xf3, 0x90, 0x0f, 0xae, 0xe8, ..] => true,
        // `mov rsp, rbx`: glibc's `__start_context`, whose top stack word is the next context.
        [0x48, 0x89, 0xdc, ..] => !entered.by_call,
        _ => false,
    }
}
