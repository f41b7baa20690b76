//! Conventions, types and languages that are easily taken for the usual ones.

use fntrace_tests::{Sample, Scratch, require};

use super::{expect_among, never_wrong, traced};

const WIN64: [&str; 13] = [
    "limits() = {x = 5, y = 77}",
    "origin() = {x = 1.5, y = 2.5}",
    "three() = {a = 1, b = 2, c = 3}",
    "speaks() = {x = 0.5, y = 8.0}",
    "mixed(1, 2.0, {x = 3.0, y = 4.0}, 5.0, 6, 7.0) = 28.0",
    "usual() = {x = 6.5, y = 7.5}",
    "inner() = {x = 3.5, y = 4.5}",
    // The code does not always tell the convention of these.
    "sum({a = 4, b = 5, c = 6}) = 15",
    "hands_on() = {x = 3.5, y = 4.5}",
    "scaled(1.5) = {x = 1.5, y = 3.0}",
    "wide() = 12",
    "hidden() = 13",
    "extended() = 0.25",
];

#[test]
fn microsofts_convention_by_gcc() {
    for compiler in ["gcc -O0", "gcc -O2", "gcc -O0 -pg", "gcc -O2 -pg"] {
        expect_among(
            &never_wrong("arguments/win64.c", compiler, &WIN64),
            &WIN64[..7],
        );
    }
}

#[test]
fn microsofts_convention_by_clang() {
    require!(Compiler("clang"));
    expect_among(
        &never_wrong("arguments/win64.c", "clang", &WIN64),
        &WIN64[..11],
    );
}

#[test]
fn microsofts_convention_by_rustc() {
    let truth = [
        "win64::mixed(1, 2.0, 3) = 6.0",
        "win64::usual() = Pair(6, 7)",
        "win64::limits() = Pair(5, 77)",
        "win64::origin() = Point(1.5, 2.5)",
    ];
    let calls = |compiler| never_wrong("arguments/win64.rs", compiler, &truth);
    expect_among(&calls("rustc"), &truth[..3]);
    expect_among(&calls("rustc -O"), &truth[..2]);
}

#[test]
fn big_endian_fields_are_shown_as_the_program_reads_them() {
    let truth = [
        "answer({length = 1, port = 80}) = {length = -1, port = 81}",
        "offset({version = 4, size = 300, offset = -700, kind = PONG}) = -394",
        "weigh({header = {length = 2, port = 443}, native = {n = 7}, words = {1, -2}, \
         weight = 1.5, kind = PING, name = \"echo\"}) = 1",
    ];
    for compiler in ["gcc -gdwarf-4", "gcc -O2"] {
        expect_among(
            &never_wrong("arguments/byte_order.c", compiler, &truth),
            &truth,
        );
    }
}

#[test]
fn the_parts_of_a_coroutine_have_none_of_its_values() {
    require!(Compiler("clang++"));
    let calls = traced(&Sample::named("arguments/coroutine.cpp").built_by("clang++"));
    expect_among(&calls, &["job.resume()", "job.destroy()"]);
    let is_whole = |call: &String| call.starts_with("job(1) = {") && call.ends_with("tag = 1234}");
    assert!(calls.iter().any(is_whole), "{calls:#?}");
}

#[test]
fn a_result_that_is_unexpectedly_in_memory_by_clang() {
    require!(Compiler("clang"));
    let truth = ["start() = {count = 3, step = 4}"];
    never_wrong("arguments/atomic_field.c", "clang", &truth);
    expect_among(
        &never_wrong("arguments/atomic_field.c", "gcc", &truth),
        &truth,
    );
}

#[test]
fn folded_functions_have_no_values_by_clang() {
    const BUILD: &str = "clang -ffunction-sections -fuse-ld=lld -Wl,--icf=all";
    require!(Compiler(BUILD));
    let calls = never_wrong("arguments/merged.c", BUILD, &["original(1) = 7"]);
    expect_among(&calls, &["original(1) = 7"]);
    let is_folded = |call: &&String| call.starts_with("as_") && call.ends_with("(?) = ?");
    assert_eq!(calls.iter().filter(is_folded).count(), 2, "{calls:#?}");
}

#[test]
fn another_language_is_named_as_the_reason_for_no_values() {
    require!(Compiler("gfortran"));
    let scratch = Scratch::empty();
    scratch.write(
        "shift.f90",
        "subroutine shift(x)\nreal :: x\nx = x + 1\nend subroutine\n",
    );
    scratch.write(
        "main.c",
        "void shift_(float *); int main(void) { float x = 1; shift_(&x); }",
    );
    // With types for the C, and without.
    for level in ["-g", "-g0"] {
        let build = format!("gcc {level} -c main.c && gfortran -g main.o shift.f90 -o program");
        scratch.run_script(&build);
        let said = scratch.run("record -a ./program").stderr;
        assert!(
            said.contains("written in Fortran") && !said.contains("-g"),
            "{said}"
        );
    }
}

#[test]
fn a_virtual_base_is_not_left_out_unmarked() {
    let program = "struct Base { int x = 11; };
        struct Derived : virtual Base { int y = 22; };
        int sum(const Derived &d) { return d.x + d.y; }
        int main() { return sum({}) - 33; }";
    let scratch = fntrace_tests::Scratch::with_file("prog.cpp", program);
    scratch.run_script("g++ -g prog.cpp -o prog");
    let shown = scratch
        .fntrace("-a --no-sched -f none -F sum ./prog")
        .stdout();
    assert_eq!(shown, "sum({y = 22, ?}) = 33;\n");
}
