//! Leads a thread back into moved code after a handler that was shown the program's own address.

use crate::layout::{CONTEXT_DISGUISE, CONTEXT_PC, Disguise};

/// The start of a `ucontext_t`.
#[repr(C)]
pub(crate) struct Context {
    before: [u8; CONTEXT_PC],
    pc: u64,
    between: [u8; CONTEXT_DISGUISE - CONTEXT_PC - 8],
    disguise: Disguise,
}

/// Gives the address that the handler was to return to. The handler may have changed `pc`.
pub(crate) extern "C" fn resume_in_copy(context: &mut Context) -> u64 {
    let disguise = &context.disguise;
    let distance = context.pc.wrapping_sub(disguise.original);
    let mut steps = disguise.steps.iter();
    if let Some(&[_, in_copy]) = steps.find(|step| u64::from(step[0]) == distance) {
        context.pc = disguise.copy + u64::from(in_copy);
    }
    disguise.restorer
}
