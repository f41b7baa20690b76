//! The functions by which Rust, C and C++ start a program or a thread.

use fntrace_filter::{Name, is_runtime_library};
use fntrace_format::Function;
use rustc_hash::FxHashSet;

use crate::analysis::{View, subject};

const RUST_START: &str = "std::rt::lang_start";

const NAMES: [&str; 13] = [
    "_start",
    "__libc_start_main",
    "__libc_start_main_impl",
    "__libc_start_call_main",
    "libc_start_main_stage2",
    "start_thread",
    "execute_native_thread_routine",
    "std::__invoke",
    "std::__invoke_impl",
    "std::__thread_proxy",
    "std::__thread_execute",
    "std::__1::__invoke",
    "__rust_try",
];

const STARTS: [&str; 12] = [
    RUST_START,
    "std::panicking::try",
    "std::panicking::catch_unwind",
    "std::panic::catch_unwind",
    "std::thread::Builder::spawn_unchecked_::{{closure}}",
    "std::thread::lifecycle::spawn_unchecked::{{closure}}",
    "std::thread::scoped::scope",
    "core::ops::function::FnOnce::call_once",
    "std::thread::_State_impl::_M_run",
    "std::thread::_Invoker::",
    "std::__1::__thread_proxy",
    "std::__1::__thread_execute",
];

const ENDS: [&str; 3] = [
    " as core::ops::function::FnOnce>::call_once",
    "::__rust_begin_short_backtrace",
    "Thread::new::thread_start",
];

/// Whether it is the function in which a new thread begins, and in which its parent makes it.
pub(super) fn is_clone(name: &str) -> bool {
    matches!(name.trim_start_matches('_'), "clone" | "clone3")
}

/// For each name of the view, whether it is that of such a function.
pub(super) fn by_name(view: &View) -> Vec<bool> {
    let simple = |function: &Function| Name::new(function.name.as_str().into()).simple().to_owned();
    let functions = || view.names.all().iter().map(|name| name.function);
    let named = Vec::from_iter(functions().map(|function| function.map(|own| (own, simple(own)))));
    let starters = named
        .iter()
        .flatten()
        .filter(|(_, name)| name.starts_with(RUST_START));
    let in_rust = FxHashSet::from_iter(starters.map(|(function, _)| function.kind.module()));
    let is_wrapper = |(function, name): &(&Function, String)| {
        NAMES.contains(&&**name)
            || (is_clone(name) && is_runtime_library(subject(view.metadata(), function).module))
            || STARTS.iter().any(|start| name.starts_with(start))
            || ENDS.iter().any(|end| name.ends_with(end))
            // rustc writes a `main` that only calls the standard library.
            || (name == "main" && in_rust.contains(&function.kind.module()))
    };
    Vec::from_iter(
        named
            .iter()
            .map(|named| named.as_ref().is_some_and(is_wrapper)),
    )
}
