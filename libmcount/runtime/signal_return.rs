//! Leads a thread back into moved code after a handler that was shown the program's own address.

use crate::layout::{CONTEXT_PC, CONTEXT_RESUME_MAP, ResumeMap};

/// The start of a `ucontext_t`.
#[repr(C)]
pub(crate) struct Context {
    before: [u8; CONTEXT_PC],
    pc: u64,
    between: [u8; CONTEXT_RESUME_MAP - CONTEXT_PC - 8],
    map: ResumeMap,
}

/// Gives the address that the handler was to return to. The handler may have changed `pc`.
pub(crate) extern "C" fn resume_in_copy(context: &mut Context) -> u64 {
    let map = &context.map;
    let distance = context.pc.wrapping_sub(map.original);
    let mut steps = map.steps.iter();
    if let Some(&[_, in_copy]) = steps.find(|step| u64::from(step[0]) == distance) {
        context.pc = map.copy + u64::from(in_copy);
    }
    map.restorer
}
