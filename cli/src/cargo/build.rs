//! Has Cargo build one executable with debug info, and say how it would run it.

use std::collections::BTreeMap;
use std::env;
use std::ffi::OsString;
use std::fs::File;
use std::io::{self, Write};
use std::path::PathBuf;
use std::process::{Command, Stdio};

use clap::ArgMatches;
use fntrace_symbols::Elf;
use serde::Deserialize;
use serde_json::Value;

use super::packages;
use super::runner::{self, Launch};
use crate::message::{Failure, say};
use crate::options::cargo::{self, PROFILE, RELEASE};

/// These profiles have full debug info, unless the project takes it away.
const WITH_DEBUG_INFO: [&str; 2] = ["dev", "test"];

/// Cargo's message about an executable that it has built.
#[derive(Deserialize)]
struct Artifact {
    executable: PathBuf,
    manifest_path: PathBuf,
    profile: Profile,
}

#[derive(Deserialize)]
struct Profile {
    debuginfo: Value,
}

pub(super) struct Built {
    pub(super) launch: Launch,
    /// The source folders of all packages, each with whether it is the user's own.
    pub(super) folders: BTreeMap<String, bool>,
    has_debug_info: bool,
}

pub(super) fn build(matches: &ArgMatches) -> Result<Built, Failure> {
    let (command, words) = cargo::for_cargo(matches);
    let named = (matches.get_many::<OsString>(PROFILE)).and_then(Iterator::last);
    let profile = match (named, command) {
        (Some(name), _) => name.to_string_lossy(),
        _ if matches.get_flag(RELEASE) => "release".into(),
        (None, "run") => "dev".into(),
        (None, test_or_bench) => test_or_bench.into(),
    };
    if WITH_DEBUG_INFO.contains(&&*profile) {
        let built = run_cargo(command, &words, &[format!("--profile={profile}")])?;
        if built.has_debug_info {
            return Ok(built);
        }
    }
    // A profile of its own has a folder of its own, so neither build makes the other stale.
    let own = format!("fntrace-{profile}");
    let settings = [
        ("inherits", Value::from(&*profile)),
        ("debug", true.into()),
        ("strip", false.into()),
        ("split-debuginfo", "off".into()),
    ];
    let key = Value::from(&*own);
    let mut choice = vec![format!("--profile={own}")];
    choice.extend(settings.map(|(name, value)| format!("--config=profile.{key}.{name}={value}")));
    let built = run_cargo(command, &words, &choice)?;
    if !built.has_debug_info {
        say(
            "warning: the program has no full debug info, so arguments and source lines may be missing\n  \
             look for strip or debuginfo in RUSTFLAGS, and for a profile's override of this package",
        );
    }
    Ok(built)
}

fn run_cargo(command: &str, words: &[OsString], profile: &[String]) -> Result<Built, Failure> {
    let program = env::var_os("CARGO").unwrap_or_else(|| "cargo".into());
    let mut cargo = Command::new(&program);
    cargo.args([command, "--message-format=json-render-diagnostics"]);
    runner::configure(cargo.args(profile));
    // The input is the program's.
    cargo.args(words).stdin(Stdio::null());
    let output = cargo.stderr(Stdio::inherit()).output().map_err(|error| {
        let program = program.display();
        let remedy = "put Cargo on the PATH, or name it in CARGO";
        Failure::with_status(format!("cannot run {program}: {error}\n  {remedy}"), 127)
    })?;

    let (mut artifacts, mut launches) = (Vec::<Artifact>::new(), Vec::<Launch>::new());
    let mut folders = BTreeMap::new();
    for line in output.stdout.split(|&byte| byte == b'\n') {
        folders.extend(packages::folders_in(line));
        if let Ok(artifact) = serde_json::from_slice(line) {
            artifacts.push(artifact);
        } else if let Ok(launch) = serde_json::from_slice(line) {
            launches.push(launch);
        } else if !line.is_empty() && !line.starts_with(b"{") {
            // A procedural macro has printed this. The build does not depend on its being shown.
            let _ = io::stderr().write_all(&[line, b"\n"].concat());
        }
    }
    if !output.status.success() {
        let message = format!(
            "nothing was traced: `cargo {command}` failed\n  \
             mend what it says above; -p, --bin, --example and --test choose the target"
        );
        let status = output.status.code().map_or(1, |code| code as u8);
        return Err(Failure::with_status(message, status));
    }
    let artifact_of = |launch: &Launch| {
        let is_launched = |artifact: &&Artifact| artifact.executable == launch.executable();
        artifacts.iter().find(is_launched)
    };
    if launches.len() > 1 {
        let manifests = (launches.iter().filter_map(artifact_of))
            .map(|artifact| format!("\n    {}", artifact.manifest_path.display()));
        return Err(Failure::usage(format!(
            "cannot choose among {} targets, of these packages:{}\n  \
             name one package with -p, and one target",
            launches.len(),
            String::from_iter(manifests)
        )));
    }
    let launch = launches.pop().ok_or_else(|| {
        Failure::usage(format!(
            "`cargo {command}` gave no program to trace\n  \
             name a target with --bin, --example or --test, and build it for x86-64 Linux"
        ))
    })?;
    // The profile may ask for debug info and strip it again. A file that is no ELF is refused later.
    let is_asked_for = artifact_of(&launch).is_none_or(|artifact| artifact.profile.debuginfo == 2);
    let file = File::open(launch.executable()).ok();
    let elf = file.and_then(|file| Elf::open(&file).ok());
    Ok(Built {
        has_debug_info: elf.is_none_or(|elf| is_asked_for && elf.holds_dwarf()),
        launch,
        folders,
    })
}
