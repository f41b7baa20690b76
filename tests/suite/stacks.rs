//! Jumps, fibers, odd stacks and tail calls.

use std::collections::BTreeMap;

use fntrace_tests::{Sample, Scratch, require, samples};

samples! {
    guarded: "stacks/guarded.c";
    guarded_estimated: "stacks/guarded.c".with("flags: -e -P .");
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
    shared_stack: "stacks/shared_stack.c";
    shared_stack_with_the_switch_untraced: "stacks/shared_stack.c".with("flags: --no-libcall -P . -U yield");
    shared_stack_with_its_callers_untraced: "stacks/shared_stack.c".with("flags: -P ^(task|only|deep)_").with("calls: only_a=40").with("unwound: swapcontext=0");
    copied_home_stack: "stacks/copied_home_stack.c";
    split_stack: "stacks/split_stack.cpp";
    growing_stack: "stacks/growing.cpp";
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
    let scratch = Sample::named("stacks/deep.c").recorded("--no-libcall -P ^dive$ -P ^bottom$");
    assert_eq!(scratch.counts("-D 100000").of("bottom"), 0);
    assert_eq!(scratch.counts("-D 100001").of("bottom"), 2);
}

/// The depths and names of each thread's frames, in no order of threads.
fn outlines(scratch: &Scratch) -> Vec<Vec<(usize, String)>> {
    let mut threads = BTreeMap::<_, Vec<_>>::new();
    for frame in scratch.replay("").frames {
        let thread = threads.entry(frame.tid).or_default();
        thread.push((frame.depth, frame.name));
    }
    let mut outlines = Vec::from_iter(threads.into_values());
    outlines.sort();
    outlines
}

fn check_split_stack(compiler: &str) {
    require!(Compiler(compiler));
    let flags = "--no-libcall -P ^(dive|climb|wide|leaf|bottom|catcher|jumper|work|main)$";
    let [plain, split] = ["", "-fsplit-stack"].map(|option| {
        let build = format!("build: {compiler} {option} -pthread {{src}} -o {{out}}");
        let sample = Sample::named("stacks/split_stack.cpp").with(&build);
        outlines(&sample.recorded(flags))
    });
    assert_eq!(plain.len(), 3);
    assert!(split == plain, "the trees differ");
}

#[test]
fn split_stacks_give_the_plain_tree_with_gcc_and_gold() {
    check_split_stack("g++ -O0 -fuse-ld=gold");
}

#[test]
fn split_stacks_give_the_plain_tree_with_clang_and_lld() {
    check_split_stack("clang++ -O1 -fuse-ld=lld");
}

#[test]
fn calls_on_new_stacks_give_the_plain_tree() {
    let sample = || Sample::named("stacks/growing.cpp");
    let builds = [sample().built_by("g++ -DONE_STACK"), sample()].map(|sample| sample.build());
    for flags in ["", "--no-libcall", "-P ^(dive|leaf|main)$"] {
        let [plain, growing] = builds.each_ref().map(|scratch| {
            scratch.record(&format!("{flags} ./growing"));
            outlines(scratch)
        });
        assert!(plain[0].len() > 400);
        assert!(growing == plain, "the trees differ with {flags:?}");
    }
}

#[test]
fn fibers_that_look_alike_get_unknown_callers() {
    let scratch = Sample::named("stacks/shared_stack.c").recorded("");
    let tree = scratch.replay("");
    let mut in_tasks = BTreeMap::<_, u32>::new();
    for step in tree.frames_of("step") {
        let callers = Vec::from_iter(tree.callers(step).take(2).map(|frame| &*frame.name));
        assert_eq!(callers[0], "common");
        *in_tasks.entry(callers[1]).or_default() += 1;
    }
    assert!(in_tasks.remove("<unknown callers>").is_some());
    let is_possible =
        |(&task, &steps): (&&str, &u32)| ["task_a", "task_b"].contains(&task) && steps <= 40;
    assert!(in_tasks.iter().all(is_possible), "{in_tasks:?}");
}
