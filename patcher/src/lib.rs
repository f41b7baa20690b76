//! Plans the patches that hook x86-64 functions. Internal to fntrace.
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
//! The stub area starts with the hooks' 8-byte live addresses. Each hooked request has one stub:
//!
//! ```text
//!       jmp short +0                  ; 2 bytes, only in a plan with switches
//!       mov dword [rsp-16], cookie    ; 8 bytes
//!       call [rip+hook]               ; 6 bytes
//!       jmp [rsp-56]                  ; 4 bytes
//! body: the moved instructions and a jump back, or `jmp [rip+slot]` for an import
//! ```
//!
//! The hook owes `body` every register and the stack as they were at the entry, except for the
//! arithmetic flags. At a [`Probe`] it owes those too, and must not divert the return.
//!
//! The two hooks beside a `syscall` use no stack. They get the address after the instruction in rcx,
//! return by `jmp r11`, and owe the program every other register, the flags and the red zone:
//!
//! ```text
//!       lea rcx, [rip+end]            ; 7 bytes
//!       lea r11, [rip+back]           ; 7 bytes
//!       jmp [rip+hook]                ; 6 bytes
//! back: a jump to the `syscall`, or the moved instructions that follow it
//! ```
//!
//! Stubs have no unwind tables: [`Plan::locate`] says where a thread in one is.

#![forbid(unsafe_code)]

mod call;
mod marks;
mod module;
mod plan;
mod planner;
mod probe;
mod request;
mod survey;
mod x86_64;

use x86_64 as arch;

pub use arch::{
    JUMP_LEN, SHORT_BRANCH_REACH, branch_before, call_before, ends_sigreturn, is_empty_function,
    is_sigreturn, is_trampoline, jump_target, only_traps, plt_slot, possible_targets,
    short_branch_target, starts_with_return,
};
pub use call::CallTarget;
pub use marks::Place;
pub use module::{Body, BodyKind, Module, Section};
pub use plan::{
    COOKIE_END, Edit, FUNCTION_HOOK_WORDS, HOOK_WORDS, OutOfReach, Patches, Placement, Plan,
    SWITCH_OFF, SWITCH_ON, cookie_of,
};
pub use planner::Manner;
pub use probe::{MAX_OPERANDS, Operand, PROBE_FRAME, Probe};
pub use request::{Outcome, Refusal, Request, Technique};
pub use survey::{
    CallDepth, CallSite, CallSummary, Callee, Entered, Survey, Syscall, is_leaf,
    reads_return_address,
};
