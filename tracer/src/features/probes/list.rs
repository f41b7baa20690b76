//! `--list-event`: the probes of a program and its libraries, without running it.

use super::lttng::declaration;
use super::probe::full_name;
use crate::launch;
use crate::os_text::os_text;
use fntrace_format::text;
use fntrace_process::{Maps, Tid};
use fntrace_symbols::{Elf, ElfError};
use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::fs::File;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

/// A probe of one module. Its texts are not escaped.
#[derive(Clone, Debug)]
pub struct ListedProbe {
    /// `PROVIDER:NAME`.
    pub name: String,
    /// The module's file name.
    pub module: String,
    /// How many NOPs an SDT probe has. `None` for a tracepoint.
    pub sites: Option<usize>,
    /// As the module declares them, for the first site.
    pub arguments: String,
}

fn list_all(files: impl Iterator<Item = PathBuf>) -> Vec<ListedProbe> {
    let modules = files.filter_map(|path| Some(list(&path, &open(&path).ok()?)));
    modules.flatten().collect()
}

fn open(path: &Path) -> Result<Elf, ElfError> {
    Elf::open(&File::open(path)?)
}

fn list(path: &Path, elf: &Elf) -> Vec<ListedProbe> {
    let listed = |name, sites, arguments| ListedProbe {
        name,
        module: os_text(path.file_name().unwrap_or_default()),
        sites,
        arguments,
    };
    let mut found = BTreeMap::new();
    for note in elf.sdt_notes() {
        let name = full_name(note.provider, note.name);
        let probe = (found.entry(name.clone()))
            .or_insert_with(|| listed(name, Some(0), text(note.arguments)));
        probe.sites = probe.sites.map(|sites| sites + 1);
    }
    for tracepoint in elf.tracepoints() {
        let name = full_name(tracepoint.provider, tracepoint.name);
        let arguments = declaration(&text(tracepoint.signature));
        (found.entry(name.clone())).or_insert_with(|| listed(name, None, arguments));
    }
    found.into_values().collect()
}

/// Lists by module, then by name. The error is a message for the user.
pub(crate) fn probes_of_program(name: &OsStr) -> Result<Vec<ListedProbe>, String> {
    // A library need not be executable.
    let is_path = name.as_bytes().contains(&b'/') && Path::new(name).is_file();
    let path = match is_path {
        true => name.into(),
        false => launch::find(name).map_err(|error| error.to_string())?,
    };
    let elf = open(&path).map_err(|error| {
        let advice = "name an executable or a library; for a script, its interpreter";
        let path = os_text(&path);
        format!("cannot list the probes of {path}: {error}\n  {advice}")
    })?;
    // The loader says where the libraries are, and runs none of their code for that.
    let listing = elf.interpreter().and_then(|loader| {
        let mut command = Command::new(OsStr::from_bytes(loader));
        command.arg("--list").arg(&path).stdin(Stdio::null());
        command.output().ok()
    });
    let listing = listing.map(|output| output.stdout).unwrap_or_default();
    let libraries = listing.split(|&byte| byte == b'\n').filter_map(|line| {
        let start = memchr::memmem::find(line, b"=> ").map_or(0, |at| at + 3);
        let path = line.get(start..memchr::memmem::rfind(line, b" (0x")?)?;
        Some(OsStr::from_bytes(path.trim_ascii_start()).into())
    });
    Ok(list_all(std::iter::once(path).chain(libraries)))
}

/// Like [`probes_of_program`], with the libraries that the process has loaded by now.
pub(crate) fn probes_of_process(pid: libc::pid_t) -> Result<Vec<ListedProbe>, String> {
    let pid = Tid(pid);
    let maps = Maps::read(pid).map_err(|error| {
        format!("cannot list the probes of process {pid}: {error}\n  check the pid, or use sudo")
    })?;
    let inside = |name: &Path| Some(pid.proc_path("root").join(name.strip_prefix("/").ok()?));
    let mut files = Vec::from_iter(maps.code_areas().filter_map(|area| inside(&area.name)));
    files.dedup();
    Ok(list_all(files.into_iter()))
}
