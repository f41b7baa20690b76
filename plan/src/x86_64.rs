//! The names that only x86-64 programs have.

/// What messages call the register in which the runtime keeps each thread's state.
pub(crate) const RESERVED_REGISTER: &str = "the GS segment";
/// How the file names of valgrind's tools end.
pub(crate) const VALGRIND_TOOL_SUFFIX: &str = "-amd64-linux";
/// The prefixes of thunks that stand in for one instruction.
pub(crate) const THUNKS: [&str; 5] = [
    "__x86.get_pc_thunk",
    "__x86_indirect_thunk",
    "__x86_return_thunk",
    "__llvm_retpoline_",
    "__llvm_external_retpoline_",
];
/// The functions in which libunwind captures its caller's context.
pub(crate) const LIBUNWIND_GETCONTEXT: [&str; 2] =
    ["_Ux86_64_getcontext", "_Ux86_64_getcontext_trace"];
