//! Entries that are hard to patch, and registers that must survive the hooks.

use fntrace_tests::{Sample, require, samples};

samples! {
    prologue: "sites/prologue.c";
    cold: "sites/cold.c";
    tiny: "sites/tiny.c";
    tiny_by_pointer: "sites/tiny_pointers.c";
    loop_heads: "sites/loop_heads.c";
    jump_tables: "sites/jump_tables.c";
    shared_bodies: "sites/shared_bodies.c";
    ifuncs: "sites/clones.c";
    nops_at_the_entry: "modules/portable.c".built_by("gcc -fpatchable-function-entry=5");
    nops_before_the_entry: "modules/portable.c".built_by("gcc -fpatchable-function-entry=5,5");
    nops_around_the_entry: "modules/portable.c".built_by("gcc -fpatchable-function-entry=7,5");
    nops_after_endbr64: "modules/portable.c".built_by("gcc -fpatchable-function-entry=5 -fcf-protection=full");
    nops_by_clang: "modules/portable.c".built_by("clang -fpatchable-function-entry=5");
    nop_mcount: "modules/portable.c".built_by("gcc -pg -mfentry -mnop-mcount -fno-pie -no-pie");
    ipa_ra: "registers/ipa_ra.c";
    varargs: "registers/varargs.c";
    static_chain: "registers/static_chain.c";
    every_register: "registers/every_register.c";
}

#[test]
fn abi() {
    require!(Cpu("avx"));
    Sample::named("registers/abi.c").check();
}

#[test]
fn aliases_are_one_function() {
    let scratch = Sample::named("self_aware/retaddr.c").build();
    for alias in ["real_name", "other_name", "weak_name"] {
        scratch.record(&format!("--no-libcall -P {alias} ./retaddr"));
        let counts = scratch.counts("");
        assert_eq!(
            (counts.0.len(), counts.total()),
            (1, 300),
            "-P {alias} gave {counts:?}"
        );
    }
}
