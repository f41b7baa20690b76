//! Which module a name's functions are in.

use std::collections::BTreeSet;

use super::escape::escape;
use super::names::file_name;
use super::view::View;

impl View<'_> {
    /// By name: the file names of the modules that hold its code, safe to print. That of a library
    /// call is in the library.
    pub(crate) fn modules_by_name(&self) -> Vec<Option<String>> {
        let metadata = self.metadata();
        let mut all = vec![BTreeSet::new(); self.names().len()];
        for &site in metadata.sites.keys() {
            let module = self.function(site).and_then(|function| {
                if function.kind.is_library_call() {
                    return function.library.as_deref();
                }
                Some(file_name(
                    &metadata.modules.get(&function.kind.module()?)?.path,
                ))
            });
            all[self.name_index(site)].extend(module);
        }
        let text = |modules: BTreeSet<&str>| {
            // A library call knows its library as `libz.so.1`, whose file is `libz.so.1.2.13`.
            let is_version_of = |long: &str, short: &str| {
                long.strip_prefix(short)
                    .is_some_and(|rest| rest.starts_with('.'))
            };
            let files = (modules.iter())
                .filter(|short| !modules.iter().any(|long| is_version_of(long, short)));
            let files = Vec::from_iter(files.map(|file| escape(file)));
            (!files.is_empty()).then(|| files.join(","))
        };
        all.into_iter().map(text).collect()
    }
}
