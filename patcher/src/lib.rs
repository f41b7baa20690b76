//! Plans the patches that hook functions. Internal to fntrace.
//!
//! Code bytes go in; a patch plan or a typed refusal comes out. [`Survey::new`] decodes a
//! [`Module`] once, [`Survey::plan`] decides how to meet each [`Request`], and [`Plan::emit`] gives
//! the bytes for one placement. All addresses are the module's file addresses unless they are
//! called live.
//!
//! The caller owes it every body and landing place it knows of, and asks to hook true entries only.
//! Reading ELF, choosing functions, mapping the stub area and writing to a process are left to
//! others.
//!
//! The stub area starts with the hooks' 8-byte live addresses. Each hooked request has one stub,
//! which calls the hook, runs the moved instructions and jumps back. `x86_64/stubs.rs` shows its
//! code, and what the hook owes it. No module outside that folder knows an encoding or a register.
//!
//! Stubs have no unwind tables: [`Plan::locate`] says where a thread in one is.

#![forbid(unsafe_code)]

#[cfg_attr(target_arch = "x86_64", path = "x86_64/mod.rs")]
mod arch;
mod call;
mod edit;
mod module;
mod place;
mod plan;
mod planner;
mod probe;
mod reference;
mod request;
mod stub_area;
mod survey;

pub use arch::{
    COOKIE_END, JUMP_LEN, PROBE_FRAME, SHORT_BRANCH_REACH, SWITCH_OFF, SWITCH_ON, branch_before,
    call_before, cookie_of, ends_sigreturn, is_empty_function, is_leaf, is_sigreturn,
    is_trampoline, jump_target, only_traps, plt_slot, possible_targets, reads_return_address,
    short_branch_target, starts_with_return, without_marker,
};
pub use call::{CallDepth, CallSummary, CallTarget};
pub use edit::Edit;
pub use module::{Body, BodyKind, Module, Section};
pub use place::Place;
pub use plan::{OutOfReach, Patches, Placement, Plan};
pub use planner::PlanOptions;
pub use probe::{MAX_OPERANDS, Operand, Probe};
pub use request::{Outcome, Refusal, Request, Technique};
pub use stub_area::{FUNCTION_HOOK_WORDS, HOOK_WORDS};
pub use survey::{CallSite, Callee, Entered, Survey, Syscall};
