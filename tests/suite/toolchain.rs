//! The compilers that the tests find are those that `tests/toolchains` names.

use fntrace_tests::{Scratch, check_compilers, require};

#[track_caller]
fn expect_built_by(compiler: &str, build: &str) {
    let scratch = Scratch::empty();
    scratch.write("main.c", "int main() {}");
    scratch.write("main.rs", "fn main() {}");
    scratch.run_script(build);
    let signers = check_compilers(&scratch.path("main"));
    assert!(signers.contains(&compiler), "{build}: {signers:?}");
}

#[test]
fn rustc_and_cargo() {
    expect_built_by("rustc", "rustc main.rs");
    let by_cargo = "cargo init -q --vcs none --name app && cargo build --target-dir target && cp target/debug/app main";
    expect_built_by("rustc", by_cargo);
}

#[test]
fn c_and_cpp_by_gcc() {
    expect_built_by("gcc", "gcc -c main.c -o main");
    expect_built_by("gcc", "g++ -c main.c -o main");
}

#[test]
fn c_and_cpp_by_clang() {
    require!(Compiler("clang"));
    expect_built_by("clang", "clang -c main.c -o main");
    expect_built_by("clang", "clang++ -x c++ -c main.c -o main");
}
