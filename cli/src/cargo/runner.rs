//! fntrace as Cargo's *runner*, the program to which Cargo hands an executable to run.
//!
//! It runs nothing, and adds a line to Cargo's JSON messages that says how it was started. Only
//! Cargo knows all that goes into that: `[env]`, build scripts' variables and library paths.

use std::env;
use std::ffi::OsString;
use std::io::{self, Write};
use std::path::PathBuf;
use std::process::Command;

use serde::{Deserialize, Serialize};

use super::x86_64::RUNNER_VARIABLES;
use crate::message::Failure;

/// The first argument of a runner.
pub(super) const FLAG: &str = "--cargo-runner";

/// How Cargo would have run a program.
#[derive(Serialize, Deserialize)]
pub(super) struct Launch {
    pub(super) command: Vec<OsString>,
    pub(super) folder: OsString,
    environment: Vec<(OsString, OsString)>,
}

/// Makes fntrace the runner of a Cargo that has its command and no `--`.
pub(super) fn configure(cargo: &mut Command) {
    // Cargo splits the runner at white space.
    let is_one_word = |path: &String| !path.contains(char::is_whitespace);
    let path = (env::current_exe().ok().filter(|path| path.exists()))
        .and_then(|path| path.to_str().map(str::to_owned).filter(is_one_word))
        .unwrap_or_else(|| format!("/proc/{}/exe", std::process::id()));
    let runner = format!("{path} {FLAG}");
    cargo.envs(RUNNER_VARIABLES.map(|name| (name, &runner)));
    // A program for any other target is then refused, and not run untraced.
    let runner = serde_json::Value::from(runner);
    cargo.arg(format!("--config=target.'cfg(all())'.runner={runner}"));
}

/// The whole job of the runner: prints the [`Launch`] of `command`.
pub(super) fn report(command: Vec<OsString>) -> Result<u8, Failure> {
    let write = || {
        let launch = Launch {
            command,
            folder: env::current_dir()?.into(),
            environment: env::vars_os().collect(),
        };
        writeln!(io::stdout(), "\n{}", serde_json::to_string(&launch)?)
    };
    write().map(|()| 0).map_err(|error: io::Error| {
        let remedy = "run `cargo fntrace` again, from a folder that exists";
        Failure::new(format!("cannot answer Cargo: {error}\n  {remedy}"))
    })
}

impl Launch {
    pub(super) fn executable(&self) -> PathBuf {
        let mut path = PathBuf::from(&self.folder);
        path.extend(self.command.first());
        path
    }

    /// Gives this process the program's environment, which the program inherits.
    ///
    /// # Safety
    /// There must be no other thread.
    pub(super) unsafe fn adopt_environment(&self) {
        for (name, value) in &self.environment {
            let is_own = RUNNER_VARIABLES.iter().any(|own| name == own);
            if !is_own && !name.as_encoded_bytes().contains(&b'=') {
                // SAFETY: the caller guarantees that no thread reads the environment meanwhile.
                unsafe { env::set_var(name, value) };
            }
        }
    }
}
