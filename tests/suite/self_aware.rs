//! Programs that look at themselves or confine themselves.

use fntrace_tests::samples;

samples! {
    process: "self_aware/process.c";
    surroundings: "self_aware/surroundings.c";
    surroundings_non_pie: "self_aware/surroundings.c".built_by("gcc -fno-pie -no-pie");
    surroundings_static_pie: "self_aware/surroundings.c".built_by("gcc -static-pie");
    retaddr: "self_aware/retaddr.c".with("estimated: who_called=2 first_caller=0 behind_alias=0");
    own_malloc: "self_aware/own_malloc.c";
    seccomp_filter: "self_aware/seccomp.c";
    // Each reading of the clock is a trap here. These calls still overflow the smallest ring.
    seccomp_strict: "self_aware/seccomp.c".built_by("gcc -DSTRICT -DCALLS=20000")
        .with("calls: confine=1 work=1 leaf=20000");
    next_symbol: "self_aware/next_symbol.c";
    next_symbol_without_library_calls: "self_aware/next_symbol.c"
        .with("flags: --no-libcall -P . -P .@libmiddle.so -P .@libbottom.so");
    next_symbol_with_all_of_libc: "self_aware/next_symbol.c"
        .with("flags: -P . -P .@libmiddle.so -P .@libbottom.so -P .@libc.so");
    origin: "self_aware/origin.c";
    origin_with_nested_library_calls: "self_aware/origin.c".with("flags: -l -P . -P .@libhost.so -P .@libfound.so");
}
