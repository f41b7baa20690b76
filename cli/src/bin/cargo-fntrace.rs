//! What Cargo runs for `cargo fntrace`: it becomes the `fntrace` beside it, under its own name.
//!
//! It uses no crate, so it links in a moment, and the tracer is installed once.

use std::env;
use std::io::{self, Write};
use std::os::unix::process::CommandExt;
use std::process::{Command, ExitCode};

fn main() -> ExitCode {
    let own = env::current_exe().unwrap_or_default();
    let fntrace = own.with_file_name("fntrace");
    let error = Command::new(&fntrace)
        .arg0(env!("CARGO_BIN_NAME"))
        .args(env::args_os().skip(1))
        .exec();
    // If stderr can't be written, there is nowhere left to complain.
    let _ = writeln!(
        io::stderr(),
        "fntrace: cannot run {fntrace:?}: {error}\n  keep fntrace and cargo-fntrace in one folder"
    );
    ExitCode::from(127)
}
