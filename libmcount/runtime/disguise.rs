//! Leads a thread back into moved code after a handler that was shown the program's own address.

use crate::layout::{CONTEXT_DISGUISE, CONTEXT_RIP, Disguise};

/// The start of a `ucontext_t`.
#[repr(C)]
pub(crate) struct Context {
    before: [u8; CONTEXT_RIP],
    rip: u64,
    between: [u8; CONTEXT_DISGUISE - CONTEXT_RIP - 8],
    disguise: Disguise,
}

/// Gives the address that the handler was to return to. It may have changed the instruction pointer.
pub(crate) extern "C" fn resume_in_copy(context: &mut Context) -> u64 {
    let disguise = &context.disguise;
    let distance = context.rip.wrapping_sub(disguise.original);
    let mut steps = disguise.steps.iter();
    if let Some(&[_, in_copy]) = steps.find(|step| u64::from(step[0]) == distance) {
        context.rip = disguise.copy + u64::from(in_copy);
    }
    disguise.restorer
}

/// Whether a return address is the one that leads here.
pub(crate) fn is_after_handler(address: u64) -> bool {
    unsafe extern "C" {
        fn after_handler();
    }
    let ours: u64;
    // SAFETY: this only computes an address.
    unsafe {
        core::arch::asm!(
            "lea {}, [rip + {}]",
            out(reg) ours,
            sym after_handler,
            options(pure, nomem, nostack, preserves_flags),
        );
    }
    address == ours
}
