//! Which folders hold the user's own sources, where their names alone would mislead.

use std::collections::BTreeMap;
use std::sync::{Arc, PoisonError, RwLock};

use crate::pattern::Name;

/// Where toolchains and distributions keep their sources.
const FOREIGN_ROOTS: [&str; 8] = [
    "/rustc/",
    "/rust/deps/",
    "/usr/include/",
    "/usr/lib/",
    "/usr/lib64/",
    "/usr/local/include/",
    "/usr/local/go/",
    "library/",
];
/// Where package managers do.
const MANAGED: [&str; 6] = [
    "/registry/src/",
    "/git/checkouts/",
    "/lib/rustlib/",
    "/include/c++/",
    "/vcpkg_installed/",
    "/.conan2/",
];
/// Where a project keeps copies of others. A project of the user's may lie in one as well.
const VENDORED: [&str; 3] = ["/vendor/", "/third_party/", "/_deps/"];

/// Folders, each with whether it is the user's. The innermost counts, and only the names below it.
#[derive(Clone, Debug, Default)]
pub struct Folders {
    /// Clones share them, since a recorder learns of programs as they start.
    known: Arc<RwLock<BTreeMap<String, bool>>>,
    /// Whether Cargo has named every package. Other code than Rust's is then the user's only in those.
    pub(crate) are_from_cargo: bool,
}

impl Folders {
    /// Those of a Cargo build's packages, with no slash at their ends, or none for any other program.
    pub fn new(packages: BTreeMap<String, bool>) -> Self {
        Self {
            are_from_cargo: !packages.is_empty(),
            known: Arc::new(RwLock::new(packages)),
        }
    }

    /// As [`Folders::new`] takes them.
    pub fn known(&self) -> BTreeMap<String, bool> {
        (self.known.read().unwrap_or_else(PoisonError::into_inner)).clone()
    }

    /// Notes that the program which is traced is no dependency, wherever it lies.
    pub fn add_executable(&self, path: &str) {
        if let Some((_, end)) = innermost_vendored(path) {
            self.add(&path[..end]);
        }
    }

    /// Notes the source file of an executable's [main function](is_main).
    pub fn add_main(&self, executable: &str, file: &str) {
        // A test framework brings its own `main`, from a folder in the project that builds the program.
        if let Some((start, end)) = innermost_vendored(file)
            && !executable.starts_with(&file[..=start])
        {
            let project = file[end + 1..].find('/').map_or(0, |length| length + 1);
            self.add(&file[..end + project]);
        }
    }

    fn add(&self, folder: &str) {
        if self.are_from_cargo {
            return;
        }
        let mut known = self.known.write().unwrap_or_else(PoisonError::into_inner);
        known.entry(folder.to_owned()).or_insert(true);
    }

    pub(crate) fn is_own(&self, file: &str) -> bool {
        let known = self.known.read().unwrap_or_else(PoisonError::into_inner);
        let mut ends = file.rmatch_indices('/').map(|(end, _)| end);
        let rest = match ends.find_map(|end| Some((&file[end..], *known.get(&file[..end])?))) {
            Some((_, false)) => return false,
            // In a crate's `src`, `vendor` is a module like any other.
            Some((rest, true)) if rest.starts_with("/src/") && rest.ends_with(".rs") => {
                return true;
            }
            Some((rest, true)) => rest,
            None if FOREIGN_ROOTS.iter().any(|it| file.starts_with(it)) => return false,
            None if self.are_from_cargo && !file.ends_with(".rs") => return false,
            None => file,
        };
        !MANAGED.iter().chain(&VENDORED).any(|it| rest.contains(it))
    }
}

/// Whether a symbol is `main`, or that of a Rust crate.
pub fn is_main(symbol: &str) -> bool {
    let is_a_crates = || {
        let name = Name::new(symbol.into());
        (name.simple().strip_suffix("::main")).is_some_and(|it| !it.contains("::"))
    };
    symbol == "main" || (symbol.contains("4main") && is_a_crates())
}

/// Where the slashes before and after that name are.
fn innermost_vendored(path: &str) -> Option<(usize, usize)> {
    let found = |name: &&str| path.rfind(name).map(|at| (at, at + name.len() - 1));
    VENDORED.iter().filter_map(found).max()
}

#[cfg(test)]
mod tests {
    use super::Folders;

    #[test]
    fn in_a_cargo_build_c_is_the_users_only_inside_their_packages() {
        let folders = Folders::new([("/p".into(), true)].into());
        assert!(folders.is_own("/p/native/a.c") && folders.is_own("/remapped/src/main.rs"));
        assert!(!folders.is_own("/build/musl/src/string/memcpy.c"));
    }

    #[test]
    fn a_name_counts_only_below_the_program() {
        for (executable, main, own, foreign) in [
            (
                "/x/vendor/p/out/a",
                "",
                "/x/vendor/p/a.c",
                "/x/vendor/p/vendor/z/z.c",
            ),
            (
                "/tmp/a",
                "/x/_deps/p/src/a.c",
                "/x/_deps/p/lib/b.c",
                "/x/_deps/z/z.c",
            ),
            ("/tmp/a", "/x/vendor/a.c", "/x/vendor/b.c", "/y/vendor/b.c"),
            (
                "/p/out/t",
                "/p/third_party/g/main.cc",
                "/p/t.cc",
                "/p/third_party/g/g.cc",
            ),
        ] {
            let folders = Folders::default();
            folders.add_executable(executable);
            folders.add_main(executable, main);
            assert!(folders.is_own(own), "{own}");
            assert!(!folders.is_own(foreign), "{foreign}");
        }
    }
}
