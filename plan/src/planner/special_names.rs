//! The functions that need special treatment, and are known by their names.

use crate::arch;
use fntrace_symbols::Elf;

/// Compilers call these first thing in a function. They are silenced.
pub(super) const MCOUNT: [&str; 4] = ["mcount", "_mcount", "__fentry__", "__mcount"];

/// `-finstrument-functions` calls this. It may be the program's own, so the calls stay.
pub(super) const CYG_ENTER: &str = "__cyg_profile_func_enter";

/// Starts the profiling timer of a `-pg` program, and arranges for `gmon.out` to be written.
pub(super) const GMON_START: &str = "__gmon_start__";

/// What [`GMON_START`] calls, which gives it away when it has no symbol.
pub(super) const MONSTARTUP: &str = "__monstartup";

/// These behave according to the module that their return address lies in.
pub(super) const CALLER_MODULE: [&str; 5] =
    ["dlopen", "dlmopen", "dlsym", "dlvsym", "dl_iterate_phdr"];

/// These take each stack that a sanitizer keeps for its reports, as an array and its length.
pub(super) const STACK_DEPOT: [&str; 2] = [
    "_ZN11__sanitizer13StackDepotPutENS_10StackTraceE",
    "_ZN11__sanitizer24StackDepotPut_WithHandleENS_10StackTraceE",
];

pub(super) const DEBUG_STATE: &str = "_dl_debug_state";
pub(super) const BACKTRACE: &str = "_Unwind_Backtrace";
pub(super) const GET_CFA: &str = "_Unwind_GetCFA";
pub(super) const GET_IP: &str = "_Unwind_GetIP";
pub(super) const START_MAIN: &str = "__libc_start_main";

/// The functions whose definitions are looked up in every module.
pub(super) const LOOKED_UP: [&[&str]; 5] = [
    &[CYG_ENTER, GMON_START, DEBUG_STATE, START_MAIN],
    &[BACKTRACE, GET_CFA, GET_IP],
    &MCOUNT,
    &CALLER_MODULE,
    &STACK_DEPOT,
];

/// Why a symbol is never hooked.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Ban {
    /// It is not a function of the program, so nobody misses it.
    NotAFunction,
    /// It is a function, and this is the reason.
    Because(&'static str),
}

pub(super) fn ban(name: &[u8]) -> Option<Ban> {
    // Entered by the kernel, the loader or a `ret`, with no return address on top.
    const TRAMPOLINES: [&str; 9] = [
        "_start",
        "_dlstart",
        "_dl_start_user",
        "__restore",
        "__restore_rt",
        "__start_context",
        "__clone_start",
        "__cp_end",
        "__cp_cancel",
    ];
    // These stand in for one instruction, or rewrite the stack of their caller.
    const THUNKS: [&str; 5] = [
        "_dl_runtime_resolve",
        "_dl_runtime_profile",
        "__morestack",
        "__xray_Function",
        "__cyg_profile_func_",
    ];
    const CANCELLATION: [&str; 3] = ["__syscall_cp_asm", "__cp_begin", "__syscall_cancel_arch"];
    if name.starts_with(b"OUTLINED_FUNCTION_") {
        let reason = "an outlined fragment, which may be called with the flags live";
        return Some(Ban::Because(reason));
    }
    if !name.starts_with(b"_") && name != b"mcount" {
        None
    } else if is_among(name, &TRAMPOLINES)
        || is_among(name, &MCOUNT)
        || has_prefix(name, &THUNKS)
        || has_prefix(name, &arch::THUNKS)
    {
        Some(Ban::NotAFunction)
    } else if has_prefix(name, &CANCELLATION) {
        let reason = "thread cancellation tests whether a thread stands in this code";
        Some(Ban::Because(reason))
    } else {
        None
    }
}

/// Whether the function saves its return address only to return there again, or like `clone`
/// pops another stack. A thunk stays valid for ever, so it does as well as the true address.
pub(super) fn returns_twice(name: &[u8]) -> bool {
    const NAMES: [&str; 7] = [
        "setjmp",
        "sigsetjmp",
        "vfork",
        "libc_vfork",
        "getcontext",
        "swapcontext",
        "clone",
    ];
    let underscores = name.iter().take_while(|&&byte| byte == b'_').count();
    is_among(&name[underscores..], &NAMES)
}

/// Whether the function is where an unwinder captures its caller's context. It steps over a fixed
/// number of its own frames from there, and a thunk would be one too many.
pub(super) fn starts_unwinding(name: &[u8]) -> bool {
    const NAMES: [&str; 7] = [
        "uw_init_context_1",
        "_Unwind_RaiseException",
        "_Unwind_Resume",
        "_Unwind_Resume_or_Rethrow",
        "_Unwind_ForcedUnwind",
        "unw_getcontext",
        "__unw_getcontext",
    ];
    is_among(name, &NAMES) || is_among(name, &arch::LIBUNWIND_GETCONTEXT)
}

/// Whether calls to this import are the toolchain's doing and not the program's.
pub(super) fn is_hidden_import(name: &[u8]) -> bool {
    const NAMES: [&str; 9] = [
        START_MAIN,
        GMON_START,
        MONSTARTUP,
        "monstartup",
        "_mcleanup",
        "__tls_get_addr",
        "__cxa_finalize",
        "_ITM_registerTMCloneTable",
        "_ITM_deregisterTMCloneTable",
    ];
    const SANITIZERS: [&str; 7] = [
        "__sanitizer_",
        "__asan_",
        "__hwasan_",
        "__lsan_",
        "__msan_",
        "__tsan_",
        "__ubsan_",
    ];
    is_among(name, &NAMES) || has_prefix(name, &SANITIZERS) || ban(name).is_some()
}

pub(super) fn is_among(name: &[u8], names: &[&str]) -> bool {
    names.iter().any(|known| known.as_bytes() == name)
}

fn has_prefix(name: &[u8], prefixes: &[&str]) -> bool {
    let mut prefixes = prefixes.iter();
    prefixes.any(|prefix| name.starts_with(prefix.as_bytes()))
}

/// Whether the file defines the C library's start-up code. musl's loader does.
pub fn is_c_library(elf: &Elf) -> bool {
    !elf.functions_named(&[START_MAIN]).is_empty()
}
