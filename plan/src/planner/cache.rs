//! Keeps what was decided for a large module, so that the next recording need not decode it again.
//!
//! An entry is a checksum, a key and a [`ModulePlan`]. Its file is named after the module's path and the
//! options, so a new build takes the place of the old. Any fault merely costs the time of deciding afresh.

use std::fs::{self, DirBuilder, File, Metadata};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::{Read, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use fntrace_symbols::{cache_home, hex};

use super::symbol_scan::Scan;
use crate::file::FileVersion;
use crate::module_plan::ModulePlan;

/// Less code than this is decoded in about a millisecond.
const MIN_CODE: u64 = 32 << 10;
/// Searching less code than this for `syscall`s takes about as long as reading an entry.
const MIN_CODE_TO_SEARCH: u64 = 256 << 10;
/// Beyond this, the entries that have been unused for longest are deleted.
const MAX_BYTES: u64 = 256 << 20;
/// The same limit on their number, since storing an entry lists all the others.
const MAX_ENTRIES: usize = 500;

pub(super) struct CacheEntry {
    path: PathBuf,
    /// All that the decisions depend on.
    key: String,
}

fn is_ours(metadata: &Metadata) -> bool {
    metadata.uid() == nix::unistd::geteuid().as_raw()
}

/// An entry holds code that programs will run, so no other user may be able to write it.
fn is_private(metadata: &Metadata) -> bool {
    is_ours(metadata) && metadata.mode() & 0o022 == 0
}

impl CacheEntry {
    /// Gives nothing for a module that is not to be kept. `inherited` is what it has from its executable.
    pub(super) fn of(scan: &Scan, metadata: &Metadata, inherited: bool) -> Option<Self> {
        let elf = scan.elf;
        let selection = scan.selection;
        let (options, min_code) = if scan.support_code().is_some() {
            // Nothing is selected in it, so few options count.
            let flags = [
                selection.needs_plans(),
                selection.estimate_returns,
                selection.is_for_running_code(),
                selection.has_switches,
            ];
            let options = selection.uses_cache.then(|| format!("{flags:?}"))?;
            (options, MIN_CODE_TO_SEARCH)
        } else {
            let options = selection.cache_key(&scan.rules)?;
            // Which functions the filters hide is checked after loading.
            let hidden = scan.hiding.map(|_| &scan.hidden_imports);
            let (needs_plans, start_up) = (selection.needs_plans(), &scan.start_up);
            let options = format!("{options} {needs_plans} {hidden:?} {start_up:?}");
            (options, MIN_CODE)
        };
        let code = &scan.layout.code;
        let code_size: u64 = code.iter().map(|range| range.end - range.start).sum();
        if code_size < min_code {
            return None;
        }
        let hooks = (&scan.support_hooks, inherited);
        let purpose = format!("{:?} {:?} {hooks:?} {options}", scan.file.path, scan.role);
        let mut name = DefaultHasher::new();
        purpose.hash(&mut name);
        let name = format!("{:016x}.plan", name.finish());
        let versions = (
            FileVersion::of(&fs::metadata("/proc/self/exe").ok()?),
            FileVersion::of(metadata),
            elf.build_id().map(hex),
            elf.recovered_symbols_size(),
        );
        Some(Self {
            path: cache_home()?.join("fntrace").join(name),
            key: format!("{purpose} {versions:?}"),
        })
    }

    /// The decisions, and which of the module's rules matched when they were made.
    pub(super) fn load(&self) -> Option<(ModulePlan, Vec<bool>)> {
        let mut file = File::open(&self.path).ok()?;
        file.metadata().ok().filter(is_private)?;
        let mut bytes = Vec::new();
        file.read_to_end(&mut bytes).ok()?;
        let (checksum, body) = bytes.split_first_chunk()?;
        let (key, rest) = postcard::take_from_bytes::<&str>(body).ok()?;
        if key != self.key || *checksum != crc32fast::hash(body).to_le_bytes() {
            return None;
        }
        // This only decides what is deleted first.
        let _ = file.set_modified(SystemTime::now());
        postcard::from_bytes(rest).ok()
    }

    pub(super) fn store(&self, plan: &ModulePlan, matched: &[bool]) -> Option<()> {
        let folder = self.path.parent()?;
        // Under sudo, the home may still be the user's, who could not delete what root leaves there.
        let nearest = folder.ancestors().find_map(|path| path.metadata().ok());
        nearest.filter(is_ours)?;
        let mut builder = DirBuilder::new();
        builder.recursive(true).mode(0o700).create(folder).ok()?;
        let body = postcard::to_stdvec(&(&self.key, (plan, matched))).ok()?;
        let mut file = tempfile::NamedTempFile::with_suffix_in(".plan", folder).ok()?;
        file.write_all(&crc32fast::hash(&body).to_le_bytes()).ok()?;
        file.write_all(&body).ok()?;
        file.persist(&self.path).ok()?;
        trim(folder, MAX_BYTES, MAX_ENTRIES)
    }
}

fn trim(folder: &Path, max_bytes: u64, max_entries: usize) -> Option<()> {
    let metadata = |entry: fs::DirEntry| {
        let (path, metadata) = (entry.path(), entry.metadata().ok()?);
        (path.extension()? == "plan").then_some((metadata.modified().ok()?, metadata.len(), path))
    };
    let listed = fs::read_dir(folder).ok()?.flatten();
    let mut entries = Vec::from_iter(listed.filter_map(metadata));
    entries.sort_unstable();
    let mut kept = 0;
    for (newer, (_, size, path)) in entries.into_iter().rev().enumerate() {
        kept += size;
        if kept > max_bytes || newer >= max_entries {
            // Another recording may have deleted it.
            let _ = fs::remove_file(path);
        }
    }
    Some(())
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::time::Duration;

    #[test]
    fn the_entries_unused_for_longest_go_first() {
        let folder = tempfile::tempdir().unwrap();
        let names = ["notes.txt", "b.plan", "c.plan", "a.plan"];
        for (time, name) in (1..).zip(names) {
            let file = File::create(folder.path().join(name)).unwrap();
            file.set_len(10).unwrap();
            let time = SystemTime::UNIX_EPOCH + Duration::from_secs(time);
            file.set_modified(time).unwrap();
        }
        let are_left = || names.map(|name| folder.path().join(name).exists());
        trim(folder.path(), 25, 3).unwrap();
        assert_eq!(are_left(), [true, false, true, true]);
        trim(folder.path(), 25, 1).unwrap();
        assert_eq!(are_left(), [true, false, false, true]);
    }
}
