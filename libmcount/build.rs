//! Builds the freestanding runtime into `$OUT_DIR/runtime.so`.
//!
//! It calls rustc itself, so that neither the profile nor the user's RUSTFLAGS reach code whose
//! use of registers has to be exact.

use std::path::Path;
use std::process::{Command, ExitCode};

const FLAGS: &[&str] = &[
    "--crate-name=runtime",
    "--crate-type=cdylib",
    "--edition=2024",
    "-Copt-level=2",
    "-Cpanic=abort",
    "-Clto=fat",
    "-Ccodegen-units=1",
    "-Cforce-unwind-tables=yes",
    "-Cstrip=symbols",
    "-Crelro-level=off",
    // Without this, LLVM moves and clears memory through vector registers.
    "-Cllvm-args=-force-attribute=noimplicitfloat",
    "-Clink-arg=-nostdlib",
    "-Clink-arg=-Wl,-z,defs,--build-id=none,-T,runtime/link.ld",
];

fn main() -> ExitCode {
    println!("cargo::rerun-if-changed=runtime");
    println!("cargo::rerun-if-changed=src");
    let variable = |name| std::env::var_os(name).unwrap_or_default();
    let target = variable("TARGET");
    if !target.to_string_lossy().starts_with("x86_64-unknown-linux") {
        println!("cargo::error=fntrace runs on x86-64 Linux only, not on {target:?}");
        return ExitCode::SUCCESS;
    }
    let status = Command::new(variable("RUSTC"))
        // Sanitizer builds set this, and it changes the compiler's defaults.
        .env_remove("RUSTC_BOOTSTRAP")
        .args(FLAGS)
        .arg("runtime/lib.rs")
        .arg("-o")
        .arg(Path::new(&variable("OUT_DIR")).join("runtime.so"))
        .status();
    match status {
        Ok(status) if status.success() => return ExitCode::SUCCESS,
        Ok(status) => eprintln!("rustc could not build the runtime: {status}"),
        Err(error) => eprintln!("cannot run rustc to build the runtime: {error}"),
    }
    ExitCode::FAILURE
}
