//! Finds the files that hold what was stripped from a module.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use super::debug_file::{DebugFile, Identity, debug_sup, hex, open};
use super::debuginfod::Servers;
use super::sections::has_dwarf;
use crate::Elf;
use crate::bytes::{c_string, u32_at};

const SYSTEM_FOLDER: &str = "/usr/lib/debug";

/// Where to look for debug files, and what went wrong there. The default looks only beside a module.
#[derive(Debug, Default)]
pub struct Search {
    /// The paths that the user has named. Each is a file, or is laid out
    /// like the system's folder, or simply holds files.
    given: Vec<PathBuf>,
    system: Option<PathBuf>,
    servers: Servers,
    /// Each with whether [`Search::take_warnings`] has given it out.
    warnings: Mutex<Vec<(String, bool)>>,
}

/// What a debug file is wanted for.
#[derive(Clone, Copy, Debug)]
pub enum DebugContent {
    /// The full symbol table.
    Symbols,
    /// DWARF.
    Dwarf,
}

impl DebugContent {
    pub(super) fn is_in(self, elf: &Elf) -> bool {
        match self {
            DebugContent::Symbols => elf.has_static_symbols(),
            DebugContent::Dwarf => has_dwarf(elf),
        }
    }
}

impl Search {
    /// Looks in `given`, in the system's folder, and on the servers in `DEBUGINFOD_URLS`.
    /// `announce` is told of a download that keeps the user waiting.
    pub fn new(given: Vec<PathBuf>, announce: fn(String)) -> Search {
        Search {
            given,
            system: Some(SYSTEM_FOLDER.into()),
            servers: Servers::from_environment(announce),
            warnings: Mutex::default(),
        }
    }

    /// Asks no server from now on. What they sent before is still found.
    pub fn go_offline(&self) {
        self.servers.go_offline();
    }

    /// What the user should be told about files that were refused. Each warning is given once.
    pub fn take_warnings(&self) -> Vec<String> {
        let mut warnings = self.warnings.lock().unwrap_or_else(PoisonError::into_inner);
        let take = |(warning, taken): &mut (String, bool)| {
            (!std::mem::replace(taken, true)).then(|| warning.clone())
        };
        warnings.iter_mut().filter_map(take).collect()
    }

    pub(super) fn warn(&self, warning: String) {
        let mut warnings = self.warnings.lock().unwrap_or_else(PoisonError::into_inner);
        if warnings.iter().all(|(earlier, _)| *earlier != warning) {
            warnings.push((warning, false));
        }
    }

    /// The debug file with this build id, from the servers' cache or one of them.
    pub(super) fn fetch(&self, id: &[u8], owner: &Path) -> Option<DebugFile> {
        let refuse = |url: &str, fault: &str| self.refuse(url, owner, fault);
        self.servers.fetch(id, owner, refuse)
    }

    fn refuse(&self, file: &str, owner: &Path, fault: &str) {
        let owner = owner.display();
        self.warn(format!("{file} is not used for {owner}: {fault}"));
    }

    /// The separate debug file of the module at `path`, if this machine has it.
    pub(super) fn debug_file(
        &self,
        module: &Elf,
        path: &Path,
        content: DebugContent,
    ) -> Option<DebugFile> {
        let link = debug_link(module);
        let identity = (module.build_id().map(Identity::BuildId))
            .or(link.map(|(_, sum)| Identity::Checksum(sum)))?;
        let mut places = Vec::new();
        if let Some((name, _)) = link {
            let beside = path.with_file_name(name);
            let hidden = path.with_file_name(".debug").join(name);
            places.extend([beside.clone(), hidden]);
            for folder in self.folders() {
                places.extend([under(folder, &beside), folder.join(name)]);
            }
        }
        if module.build_id().is_some() {
            places.extend(self.same_named_files(path));
        }
        self.candidates(places, identity, path)
            .find(|found| content.is_in(&found.elf))
    }

    /// The file into which dwz moved what `owner` shares with others.
    pub(super) fn supplement(&self, owner: &Elf, path: &Path) -> Option<DebugFile> {
        let (name, id) = match owner.section(".gnu_debugaltlink") {
            Some(section) => {
                let link = owner.section_bytes(section)?;
                let name = c_string(link, 0)?;
                (name, link.get(name.len() + 1..)?)
            }
            None => debug_sup(owner, false)?,
        };
        let name = Path::new(OsStr::from_bytes(name));
        // A relative link starts from the real file, and the build-id folders hold symbolic links.
        let real = fs::canonicalize(path).unwrap_or_else(|_| path.to_owned());
        let mut places = vec![real.with_file_name(name)];
        for folder in &self.given {
            places.extend(
                name.strip_prefix(SYSTEM_FOLDER)
                    .map(|rest| folder.join(rest)),
            );
            places.extend(name.file_name().map(|name| folder.join(name)));
        }
        let local = self.candidates(places, Identity::BuildId(id), path).next();
        let found = local.or_else(|| self.fetch(id, name));
        if found.is_none() {
            self.warn(format!(
                "part of the debug info in {} is missing: it is in {}\n  name its folder with --with-syms",
                path.display(),
                name.display()
            ));
        }
        found
    }

    /// Where a `.dwo` or `.dwp` file of this name could be, if not where the compiler left it.
    pub(super) fn split_places(&self, name: &Path, module: &Path) -> Vec<PathBuf> {
        let names = [Some(name), name.file_name().map(Path::new)];
        (module.parent().into_iter().chain(self.folders()))
            .flat_map(|folder| names.into_iter().flatten().map(|name| folder.join(name)))
            .collect()
    }

    fn folders(&self) -> impl Iterator<Item = &Path> {
        self.given.iter().chain(&self.system).map(PathBuf::as_path)
    }

    /// The files in the user's folders that claim by their names to belong to the module.
    pub(super) fn same_named_files(&self, module: &Path) -> Vec<PathBuf> {
        let name = module.file_name().unwrap_or_default();
        let mut paths = Vec::new();
        for folder in &self.given {
            paths.extend([folder.join(name), under(folder, module)]);
            paths.extend((folder.file_stem() == Some(name)).then(|| folder.clone()));
        }
        let both = |path: PathBuf| [path.with_added_extension("debug"), path];
        paths.into_iter().flat_map(both).collect()
    }

    /// The files with this identity. One that has the right name and another identity gets a warning.
    pub(super) fn candidates(
        &self,
        named: Vec<PathBuf>,
        identity: Identity<'_>,
        owner: &Path,
    ) -> impl Iterator<Item = DebugFile> {
        let (mut places, mut given) = (Vec::new(), &[][..]);
        if let Identity::BuildId([first, rest @ ..]) = identity {
            let name = format!(".build-id/{first:02x}/{}.debug", hex(rest));
            places.extend(self.folders().map(|folder| folder.join(&name)));
            given = &self.given;
        }
        places.extend(named);
        places.retain(|path| path != owner);
        let named = places.into_iter().filter_map(move |path| {
            let refuse = |fault: &String| self.refuse(&path.display().to_string(), owner, fault);
            let elf = identity.check(open(&path)?).inspect_err(refuse).ok()?;
            Some(DebugFile { elf, path })
        });
        let others = given.iter().flat_map(|folder| {
            let inside = fs::read_dir(folder).into_iter().flatten().flatten();
            inside.map(|entry| entry.path()).chain([folder.clone()])
        });
        named.chain(others.filter_map(move |path| {
            let elf = identity.check(open(&path)?).ok()?;
            Some(DebugFile { elf, path })
        }))
    }
}

/// `path` as it would be with `root` for the root.
fn under(root: &Path, path: &Path) -> PathBuf {
    root.join(path.strip_prefix("/").unwrap_or(path))
}

fn debug_link(module: &Elf) -> Option<(&OsStr, u32)> {
    let link = module.bytes_of(".gnu_debuglink")?;
    let name = c_string(link, 0)?;
    let checksum = u32_at(link, (name.len() + 1).next_multiple_of(4))?;
    Some((Path::new(OsStr::from_bytes(name)).file_name()?, checksum))
}
