//! Finds the files that hold what was stripped from a module, and checks that they belong to it.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use crate::bytes::{c_string, u32_at};
use crate::elf::map_file;
use crate::{Elf, ElfError};

const SYSTEM_FOLDER: &str = "/usr/lib/debug";

/// Where to look for debug files, and what went wrong there. The default looks only beside a module.
#[derive(Debug, Default)]
pub struct Search {
    /// Each is laid out like `/usr/lib/debug`, or simply holds the files.
    folders: Vec<PathBuf>,
    warnings: Mutex<Vec<String>>,
}

/// How a file is known to be the right one.
#[derive(Clone, Copy)]
pub(super) enum Proof<'a> {
    BuildId(&'a [u8]),
    Checksum(u32),
}

/// A debug file, and where it is.
pub(super) struct Found {
    pub(super) elf: Elf,
    pub(super) path: PathBuf,
}

impl Search {
    /// Looks in the system's folder too.
    pub fn from_environment() -> Search {
        Search {
            folders: vec![SYSTEM_FOLDER.into()],
            ..Search::default()
        }
    }

    /// What the user should be told about files that were refused since the last call.
    pub fn take_warnings(&self) -> Vec<String> {
        std::mem::take(&mut self.warnings.lock().unwrap_or_else(PoisonError::into_inner))
    }

    pub(super) fn warn(&self, warning: String) {
        let mut warnings = self.warnings.lock().unwrap_or_else(PoisonError::into_inner);
        if !warnings.contains(&warning) {
            warnings.push(warning);
        }
    }

    /// The separate debug file of the module at `path`.
    pub(super) fn debug_file(
        &self,
        module: &Elf,
        path: &Path,
        suits: fn(&Elf) -> bool,
    ) -> Option<Found> {
        let link = debug_link(module);
        let proof =
            (module.build_id().map(Proof::BuildId)).or(link.map(|(_, sum)| Proof::Checksum(sum)))?;
        let mut places = Vec::new();
        if let Some((name, _)) = link {
            let beside = path.parent().unwrap_or(Path::new(""));
            let mirrored = beside.strip_prefix("/").unwrap_or(beside);
            places.extend([beside.join(name), beside.join(".debug").join(name)]);
            for folder in &self.folders {
                places.extend([folder.join(mirrored).join(name), folder.join(name)]);
            }
        }
        self.first(places, proof, path, suits)
    }

    /// The file into which dwz moved what `owner` shares with others.
    pub(super) fn supplement(&self, owner: &Elf, path: &Path) -> Option<Found> {
        let link = owner.section_bytes(owner.section(".gnu_debugaltlink")?)?;
        let name = c_string(link, 0)?;
        let id = link.get(name.len() + 1..)?;
        let name = Path::new(OsStr::from_bytes(name));
        // A relative link starts from the real file, and the build-id folders hold symbolic links.
        let real = fs::canonicalize(path).unwrap_or_else(|_| path.to_owned());
        let mut places = vec![real.with_file_name(name)];
        for folder in &self.folders {
            let inside = [
                name.strip_prefix(SYSTEM_FOLDER).ok(),
                name.file_name().map(Path::new),
            ];
            places.extend(inside.into_iter().flatten().map(|name| folder.join(name)));
        }
        self.first(places, Proof::BuildId(id), path, |_| true)
    }

    /// Where a `.dwo` or `.dwp` file of this name could be, if not where the compiler left it.
    pub(super) fn split_places(&self, name: &Path, module: &Path) -> Vec<PathBuf> {
        let folders = module
            .parent()
            .into_iter()
            .chain(self.folders.iter().map(PathBuf::as_path));
        let names = [Some(name), name.file_name().map(Path::new)];
        folders
            .flat_map(|folder| names.into_iter().flatten().map(|name| folder.join(name)))
            .collect()
    }

    fn first(
        &self,
        places: Vec<PathBuf>,
        proof: Proof<'_>,
        owner: &Path,
        suits: fn(&Elf) -> bool,
    ) -> Option<Found> {
        let mut by_id = Vec::new();
        if let Proof::BuildId([first, rest @ ..]) = proof {
            let name = format!(".build-id/{first:02x}/{}.debug", hex(rest));
            by_id.extend(self.folders.iter().map(|folder| folder.join(&name)));
        }
        (by_id.into_iter().chain(places))
            .filter(|path| path != owner)
            .filter_map(|path| self.check(path, proof, owner))
            .find(|found| suits(&found.elf))
    }

    fn check(&self, path: PathBuf, proof: Proof<'_>, owner: &Path) -> Option<Found> {
        let fault = match (open(&path)?, proof) {
            (Err(error), _) => error.to_string(),
            (Ok(elf), Proof::BuildId(id)) if elf.build_id() != Some(id) => match elf.build_id() {
                Some(other) => format!("its build id is {}, not {}", hex(other), hex(id)),
                None => format!("it has no build id, and should have {}", hex(id)),
            },
            (Ok(elf), Proof::Checksum(sum)) if crc32fast::hash(&elf.map) != sum => {
                "its checksum shows that it is from another build".into()
            }
            (Ok(elf), _) => return Some(Found { elf, path }),
        };
        self.warn(format!(
            "{} is not used for {}: {fault}",
            path.display(),
            owner.display()
        ));
        None
    }
}

/// Anything but a regular file counts as missing: opening a FIFO would hang.
pub(super) fn open(path: &Path) -> Option<Result<Elf, ElfError>> {
    let read = || Elf::of_sections(map_file(&File::open(path)?)?);
    path.is_file().then(read)
}

fn debug_link(module: &Elf) -> Option<(&OsStr, u32)> {
    let link = module.section_bytes(module.section(".gnu_debuglink")?)?;
    let name = c_string(link, 0)?;
    let checksum = u32_at(link, (name.len() + 1).next_multiple_of(4))?;
    Some((Path::new(OsStr::from_bytes(name)).file_name()?, checksum))
}

/// A build id as tools print it.
pub fn hex(id: &[u8]) -> String {
    id.iter().map(|byte| format!("{byte:02x}")).collect()
}
