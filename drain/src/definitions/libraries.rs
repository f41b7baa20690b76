//! Which library a library call goes to.

use fntrace_format::ModuleId;
use fntrace_plan::File;
use fntrace_plan::Loaded;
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
            let hashes = || {
                file.elf
                    .exported_names()
                    .map(|name| self.hasher.hash_one(name))
                    .collect()
            };
            self.exports
                .entry(file.id)
                .or_insert_with(hashes)
                .contains(&wanted)
        };
        let mut files = code
            .iter()
            .map(|loaded| &*loaded.module.file)
            .filter(exports);
        let (first, second) = (files.next()?, files.next());
        second
            .is_none()
            .then(|| first.elf.soname().unwrap_or(first.name()).to_owned())
    }
}
