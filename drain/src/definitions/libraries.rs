//! Which library a library call goes to.

use fntrace_format::ModuleId;
use fntrace_plan::{File, Loaded};
use std::collections::{HashMap, HashSet};
use std::hash::{BuildHasher, RandomState};

#[derive(Default)]
pub(super) struct Libraries {
    hasher: RandomState,
    /// The hashes of the names that each module exports.
    exports: HashMap<ModuleId, HashSet<u64>>,
}

impl Libraries {
    /// The name of the one module that exports `name`. Among several, only the loader knows.
    pub(super) fn providing(&mut self, name: &str, code: &[Loaded]) -> Option<String> {
        let wanted = self.hasher.hash_one(name.as_bytes());
        let exports = |file: &&File| {
            let hashes = self.exports.entry(file.id).or_insert_with(|| {
                let names = file.elf.exported_names();
                names.map(|name| self.hasher.hash_one(name)).collect()
            });
            hashes.contains(&wanted)
        };
        let files = code.iter().map(|loaded| &*loaded.module.file);
        let mut files = files.filter(exports);
        let only = files.next().filter(|_| files.next().is_none())?;
        Some(only.elf.soname().unwrap_or(only.name()).to_owned())
    }
}
