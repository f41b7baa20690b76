//! Every way of linking and loading.

use fntrace_tests::{Sample, samples};

samples! {
    exit_during_dlopen: "modules/exit_during_dlopen.c";
    truncated_while_loaded: "modules/truncated.c";
    dlopen: "modules/dlopen.c";
    dlopen_linked_by_lld: "modules/dlopen.c".built_by("gcc -fuse-ld=lld");
    dlopen_in_threads: "modules/dlopen_in_threads.c";
    fork_after_own_change: "modules/fork_after_own_change.c";
    fork_inside_dlopen: "modules/fork_inside_dlopen.c";
    moved_code: "modules/moved_code.c";
    namespaces: "modules/namespaces.c";
    own_mapping: "modules/own_mapping.c";
    own_mapping_musl: "modules/own_mapping.c".built_by("musl-gcc");
    // The libraries' own -shared comes later, and wins.
    own_mapping_static: "modules/own_mapping.c".built_by("gcc -static-pie -DIN_ONE_PIECE");
    fork_during_swaps: "modules/fork_during_swaps.c";
    swapped_plugins: "modules/swapped_plugins.c";
    static_pie: "modules/static.c";
    linking: "modules/linking.c";
    gnu_ld: "modules/portable.c";
    static_non_pie: "modules/portable.c".built_by("gcc -static");
    non_pie: "modules/portable.c".built_by("gcc -fno-pie -no-pie");
    musl_dynamic: "modules/portable.c".built_by("musl-gcc");
    musl_static: "modules/portable.c".built_by("musl-gcc -static");
    lld: "modules/portable.c".built_by("gcc -fuse-ld=lld");
    mold: "modules/portable.c".built_by("gcc -fuse-ld=mold");
    clang: "modules/portable.c".built_by("clang");
    endbr64: "modules/portable.c".built_by("gcc -fcf-protection=full -Wl,-z,ibtplt");
    without_unwind_tables: "modules/portable.c".built_by("gcc -fno-asynchronous-unwind-tables");
    with_all_of_libc: "modules/portable.c".with("flags: -P . -P .@libc.so");
    // musl never unloads a library, so the constructor runs once and the destructor at exit.
    dlopen_musl: "modules/dlopen.c".built_by("musl-gcc")
        .with("calls: use_plugin=20 plug_init=1 plug_fini=1 plug_run=100 plug_leaf=102")
        .with("inside: plug_init=use_plugin plug_run=use_plugin");
}

#[test]
fn a_child_that_is_forked_during_a_dlopen_has_that_library_traced() {
    let scratch = Sample::named("modules/fork_during_dlopen.c").build();
    let line = "record --no-sched -P . -P .@libplug ./fork_during_dlopen";
    let output = scratch.run(line).expect_status(0);
    assert_eq!(output.stderr, "");
    let counts = scratch.counts("");
    assert!(counts.of("plug") > 0);
    assert_eq!(counts.of("plug"), counts.of("before_plug"));
}

#[test]
fn a_new_mode_or_link_makes_no_second_module() {
    let scratch = Sample::named("fib.c").build();
    let script = "./fib 1; chmod 700 fib; ./fib 1; ln fib other; ./fib 1";
    let patched = ["./fib 1; chmod 755 fib; ln fib first; true", script].map(|script| {
        let record = scratch.fntrace("record -P fib sh -c").arg(script);
        record.finish().expect_status(0);
        scratch.patched()
    });
    assert_eq!(patched[0], patched[1]);
}

/// Strips the sample, and looks for its functions under the offsets at which `nm` saw them.
fn check_stripped(sample: Sample, calls: &[(&str, u64)]) {
    let (scratch, program) = (sample.build(), sample.program());
    let symbols = scratch.command("nm").arg(&program).stdout();
    scratch.command("strip").arg(&program).stdout();
    let expected = calls.iter().map(|(name, count)| {
        let line = symbols
            .lines()
            .find(|line| line.ends_with(&format!(" {name}")))
            .unwrap();
        format!(
            " {}+{:#x}={count}",
            &program[2..],
            u64::from_str_radix(&line[..16], 16).unwrap()
        )
    });
    let header = format!("calls:{}", expected.collect::<String>());
    sample
        .with(&header)
        .with("inside:")
        .with("unwound:")
        .check_in(&scratch);
}

#[test]
fn stripped() {
    check_stripped(
        Sample::named("modules/portable.c"),
        &[("leaf", 3105), ("pick", 80), ("fail", 10), ("main", 1)],
    );
}

#[test]
fn stripped_static_pie_with_exceptions() {
    let sample = Sample::named("unwinding/cxx_exception.cpp").built_by("g++ -static-pie");
    check_stripped(
        sample,
        &[("_ZN2ns7descendEi", 400), ("_ZN2ns5afterEl", 100)],
    );
}

#[test]
fn stripped_cold_parts_are_not_functions() {
    check_stripped(
        Sample::named("sites/cold.c"),
        &[("check", 1000), ("check.cold", 0), ("complain", 200)],
    );
}
