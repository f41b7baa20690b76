//! Finds the program in the PATH, and checks that it can be run and traced.

use crate::error::Error;
use crate::os_text::os_text;
use fntrace_process::privileges::script_interpreter;
use fntrace_symbols::{Elf, ElfError};
use nix::unistd::{AccessFlags, access};
use std::ffi::OsStr;
use std::fs::{self, File};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

/// Looks for the program as a shell would.
pub(crate) fn find(name: &OsStr) -> Result<PathBuf, Error> {
    let is_runnable = |path: &PathBuf| path.is_file() && access(path, AccessFlags::X_OK).is_ok();
    let program = os_text(name);
    if !name.as_bytes().contains(&b'/') {
        let search = std::env::var_os("PATH").unwrap_or_else(|| "/usr/bin:/bin".into());
        let mut paths = std::env::split_paths(&search).map(|dir| dir.join(name));
        let (found, is_here) = (paths.find(is_runnable), Path::new(name).is_file());
        return found.ok_or(Error::NotInPath { program, is_here });
    }
    let path = PathBuf::from(name);
    match fs::metadata(&path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Err(Error::Missing { program }),
        Err(cause) => Err(Error::CannotRun { program, cause }),
        Ok(metadata) if !metadata.is_file() => Err(Error::NotAFile { program }),
        Ok(_) if !is_runnable(&path) => Err(Error::NotExecutable { program }),
        Ok(_) => Ok(path),
    }
}

/// Refuses a program that we can't trace, and explains one that the kernel would refuse.
pub(crate) fn check(path: &Path) -> Result<(), Error> {
    let program = os_text(path);
    let unsuitable = |cause| Error::Unsuitable {
        program: program.clone(),
        cause,
    };
    let file = File::open(path).map_err(|error| unsuitable(error.into()))?;
    let (script, elf) = (script_interpreter(path), Elf::open(&file));
    let interpreter = match (&script, elf) {
        (Some(_), _) => script,
        (None, Ok(elf)) if elf.entry() != 0 => {
            elf.interpreter().map(|path| OsStr::from_bytes(path).into())
        }
        (None, Ok(_)) => {
            let cause = ElfError::NotLoadable("a library with no entry point");
            return Err(unsuitable(cause));
        }
        (None, Err(cause)) => return Err(unsuitable(cause)),
    };
    match interpreter {
        Some(interpreter) if !interpreter.exists() => Err(Error::NoInterpreter {
            program,
            interpreter: os_text(interpreter),
        }),
        _ => Ok(()),
    }
}
