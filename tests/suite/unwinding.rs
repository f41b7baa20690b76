//! Exceptions, panics, cancellation and backtraces pass through traced frames.

use fntrace_tests::samples;

const LLVM: &str = "clang++ -stdlib=libc++ -rtlib=compiler-rt -unwindlib=libunwind";
/// The static glibc needs two functions that compiler-rt lacks.
const LLVM_STATIC: &str = "clang++ -stdlib=libc++ -rtlib=compiler-rt -unwindlib=libunwind -static -pthread \
     -Wl,-u,__unordtf2,-u,__letf2 -lgcc";

samples! {
    frame_address: "unwinding/frame_address.c";
    cxx_exception: "unwinding/cxx_exception.cpp";
    cxx_exception_with_static_unwinder: "unwinding/cxx_exception.cpp".built_by("g++ -static-libgcc -static-libstdc++");
    cxx_exception_static: "unwinding/cxx_exception.cpp".built_by("g++ -static");
    cxx_exception_static_pie: "unwinding/cxx_exception.cpp".built_by("g++ -static-pie");
    cxx_exception_non_pie: "unwinding/cxx_exception.cpp".built_by("g++ -fno-pie -no-pie");
    cxx_exception_with_llvm_unwinder: "unwinding/cxx_exception.cpp".built_by(LLVM);
    cxx_exception_with_static_llvm_unwinder: "unwinding/cxx_exception.cpp".built_by(LLVM_STATIC);
    cxx_exception_linked_by_lld: "unwinding/cxx_exception.cpp".built_by("g++ -fuse-ld=lld");
    cxx_exception_linked_by_mold: "unwinding/cxx_exception.cpp".built_by("g++ -fuse-ld=mold");
    cxx_exception_with_unwinder_patched: "unwinding/cxx_exception.cpp".with("flags: -P . -P .@libgcc_s -P .@libstdc");
    cxx_exception_in_mcount_build: "unwinding/cxx_exception.cpp".built_by("g++ -pg").with("flags:");
    through_c_callbacks: "unwinding/callback.cpp";
    through_c_callbacks_static: "unwinding/callback.cpp".built_by("g++ -static");
    through_c_callbacks_with_llvm_unwinder: "unwinding/callback.cpp".built_by(LLVM);
    across_threads: "unwinding/across_threads.cpp";
    across_modules: "unwinding/across_modules.cpp";
    from_a_fault: "unwinding/from_fault.cpp";
    rust_panic: "unwinding/rust_panic.rs";
    rust_panic_static: "unwinding/rust_panic.rs".built_by("rustc -C target-feature=+crt-static");
    rust_backtrace: "unwinding/rust_backtrace.rs";
    unwind: "unwinding/unwind.c";
    backtrace_in_handler: "unwinding/handler_backtrace.c";
    backtrace_at_any_instruction: "unwinding/signal_backtrace.c";
    deferred_cancellation: "unwinding/cancel_deferred.cpp";
    asynchronous_cancellation: "unwinding/cancel_async.c";
    thread_exit: "unwinding/thread_exit.c";
    thread_exit_with_landing_pads: "unwinding/thread_exit.c".built_by("gcc -fexceptions");
}
