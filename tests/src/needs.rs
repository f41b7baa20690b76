//! What a test needs of the machine, and how it is skipped without.

use std::io::{self, Write};
use std::{env, thread};

use crate::Scratch;

/// Something that not every machine has.
#[derive(Clone, Copy, Debug)]
pub enum Need<'a> {
    /// A program on the `PATH`.
    Program(&'a str),
    /// A compiler command, with its options, that must be able to link a program.
    Compiler(&'a str),
    /// A command that must succeed.
    Command(&'a str),
    /// A file.
    File(&'a str),
    /// A flag in `/proc/cpuinfo`.
    Cpu(&'a str),
}

impl Need<'_> {
    fn is_met(self) -> bool {
        let probe = match self {
            Self::Program(name) => format!("command -v {name}"),
            Self::Compiler(command) => {
                format!("echo 'int main() {{}}' >probe.c && {command} probe.c")
            }
            Self::Command(command) => command.to_owned(),
            Self::File(path) => format!("test -e {path}"),
            Self::Cpu(flag) => format!("grep -qw {flag} /proc/cpuinfo"),
        };
        Scratch::empty().shell(&probe).finish().status == 0
    }
}

/// Tells whether the calling test must be skipped, and if so says why. In CI it fails the test instead.
pub fn skipped(needs: &[Need]) -> bool {
    let Some(missing) = needs.iter().find(|need| !need.is_met()) else {
        return false;
    };
    assert!(
        env::var_os("CI").is_none(),
        "{missing:?} is missing, and CI skips no test"
    );
    let test = thread::current();
    let line = format!(
        "SKIPPED {}: {missing:?} is missing; tests/run installs it\n",
        test.name().unwrap_or("a test")
    );
    // The test harness captures `eprintln!`, but not the stream itself.
    io::stderr()
        .write_all(line.as_bytes())
        .expect("stderr is writable");
    true
}

/// Skips the rest of the test unless every [`Need`] is met: `require!(Program("make"))`.
#[macro_export]
macro_rules! require {
    ($($kind:ident($what:expr)),+) => {
        if $crate::skipped(&[$($crate::Need::$kind($what)),+]) {
            return;
        }
    };
}
