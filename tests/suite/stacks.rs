//! Jumps, fibers, odd stacks and tail calls.

use fntrace_tests::{Sample, samples};

samples! {
    longjmp: "stacks/longjmp.c";
    longjmp_static: "stacks/longjmp.c".built_by("gcc -static");
    longjmp_musl: "stacks/longjmp.c".built_by("musl-gcc");
    siglongjmp: "stacks/siglongjmp.c";
    coroutine: "stacks/coroutine.c";
    coroutine_without_library_calls: "stacks/coroutine.c".with("flags: --no-libcall");
    coroutine_static: "stacks/coroutine.c".built_by("gcc -static");
    coroutine_migrating: "stacks/ucontext_migrating.c";
    fibers: "stacks/fibers.c";
    fibers_with_the_switch_untraced: "stacks/fibers.c".with("flags: -P . -U fiber_switch").with("calls: nest=4800");
    fibers_migrating: "stacks/fibers_migrating.c";
    fibers_carved_from_the_main_stack: "stacks/fibers_carved.c";
    alternate_stack: "stacks/alternate_stack.c";
    deep: "stacks/deep.c";
    little_stack: "stacks/little_stack.c";
    huge_frames: "stacks/huge_frames.c";
    tailcall: "tail_calls/tailcall.c";
    short_tail_call_chains: "tail_calls/short_chains.c";
    indirect_tail_calls: "tail_calls/interpreter.c";
}

#[test]
fn deep_stacks_are_not_truncated() {
    let scratch = Sample::named("stacks/deep.c").build();
    scratch
        .fntrace("record --no-libcall -P ^dive$ -P ^bottom$ ./deep")
        .stdout();
    assert_eq!(scratch.counts("-D 100000").of("bottom"), 0);
    assert_eq!(scratch.counts("-D 100001").of("bottom"), 2);
}
