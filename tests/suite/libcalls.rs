//! Calls into libraries.

use fntrace_tests::samples;

const OWN_ONLY: &str = "calls: measure=100 dispose=100 strlen=0 malloc=0 free=0 qsort=0 printf=0";
const LIBRARY_ONLY: &str =
    "calls: main=0 measure=0 compare=0 strlen=100 malloc=100 free=100 qsort=10 printf=1";

samples! {
    plt_lazy: "libcalls/everyday.c".built_by("gcc -Wl,-z,lazy");
    plt_bound_at_start: "libcalls/everyday.c".built_by("gcc -Wl,-z,now,-z,relro");
    plt_non_pie: "libcalls/everyday.c".built_by("gcc -fno-pie -no-pie");
    plt_with_endbr64: "libcalls/everyday.c".built_by("gcc -fcf-protection=full -Wl,-z,ibtplt");
    plt_by_lld: "libcalls/everyday.c".built_by("gcc -fuse-ld=lld");
    plt_by_mold: "libcalls/everyday.c".built_by("gcc -fuse-ld=mold");
    plt_musl: "libcalls/everyday.c".built_by("musl-gcc");
    got: "libcalls/everyday.c".built_by("gcc -fno-plt");
    got_by_clang: "libcalls/everyday.c".built_by("clang -fno-plt");
    register: "libcalls/by_register.c";
    from_rust: "libcalls/rust_files.rs";
    from_mcount_build: "libcalls/everyday.c".built_by("gcc -pg").with("flags:");
    none_with_no_libcall: "libcalls/everyday.c".with("flags: --no-libcall").with(OWN_ONLY)
        .with("inside: compare=sort_some");
    alone_with_force: "libcalls/everyday.c".with("flags: --force").with(LIBRARY_ONLY).with("inside: strlen=- qsort=-");
    not_between_libraries: "libcalls/layered.c";
    between_libraries_when_nested: "libcalls/layered.c".with("flags: -l -P .")
        .with("calls: own=50 entry=50 exported=100 getppid=100 hidden=0")
        .with("inside: entry=own exported=entry getppid=exported");
    into_a_patched_library_once: "libcalls/layered.c".with("flags: -P . -P .@liblayer.so")
        .with("calls: own=50 entry=50 exported=100 hidden=100")
        .with("inside: entry=own exported=entry hidden=exported");
    into_a_patched_library_once_when_nested: "libcalls/layered.c".with("flags: --nest-libcall -P . -P .@liblayer.so")
        .with("calls: own=50 entry=50 exported=100 hidden=100 getppid=100");
    into_a_partly_patched_library_once: "libcalls/layered.c".with("flags: -P . -P hidden@liblayer.so")
        .with("calls: own=50 entry=50 hidden=100");
    into_a_patched_library_once_by_got: "libcalls/layered.c".built_by("gcc -fno-plt")
        .with("flags: -P . -P .@liblayer.so")
        .with("calls: own=50 entry=50 exported=100 hidden=100");
    into_patched_libc_once: "libcalls/by_register.c".with("flags: -P . -P .@libc.so");
}

#[test]
fn info_names_the_functions_whose_calls_through_pointers_are_not_counted() {
    let program = "#include <unistd.h>
        pid_t (*volatile in_data)(void) = getpid, (*volatile at_run_time)(void);
        int main(void) { at_run_time = getppid; in_data(), at_run_time(), getpid(), getppid(), getuid(); }";
    let scratch = fntrace_tests::Scratch::with_file("prog.c", program);
    scratch.run_script("gcc -O2 -fpie -pie prog.c -o prog");
    scratch.record("-F main ./prog");
    assert_eq!(scratch.counts("").of("getpid"), 1);
    assert!(
        scratch
            .info("direct calls only")
            .starts_with("getpid, getppid (")
    );
}
