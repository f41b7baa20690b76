//! `--own-code`: tells the user's source files from others by their folders.

use std::collections::BTreeMap;
use std::sync::Arc;

use parking_lot::RwLock;

use crate::pattern::Name;

/// Where toolchains and distributions keep their sources.
const FOREIGN_ROOTS: [&str; 9] = [
    "/rustc/",
    "/rustc-dev/",
    "/rust/deps/",
    "/checkout/library/",
    "/usr/lib/",
    "/usr/lib64/",
    "/usr/local/include/",
    "/usr/local/go/",
    "library/",
];
/// Where package managers keep sources.
const MANAGED: [&str; 5] = [
    "/registry/src/",
    "/git/checkouts/",
    "/vcpkg_installed/",
    "/.conan2/",
    "/.linuxbrew/",
];
/// Where toolchains that may lie under any prefix keep theirs.
const TOOLCHAIN_FOLDERS: [&str; 9] = [
    "/lib/rustlib/",
    "/lib64/rustlib/",
    "/usr/include/",
    "/include/c++/",
    "-linux-gnu/c++/",
    "/lib/gcc/",
    "/lib64/gcc/",
    "/lib/clang/",
    "/lib64/clang/",
];
/// Where a project keeps copies of others, and the sources of the libraries that gcc and clang link in.
/// A project of the user's may lie in one as well.
const VENDORED: [&str; 9] = [
    "/vendor/",
    "/third_party/",
    "/_deps/",
    "/libgcc/",
    "/libstdc++-v3/",
    "/libsanitizer/",
    "/compiler-rt/",
    "/libcxx/",
    "/libcxxabi/",
];
/// The folders in `library`, among rustc's sources, whose code gets into programs.
const STANDARD_CRATES: [&str; 14] = [
    "alloc",
    "backtrace",
    "compiler-builtins",
    "core",
    "panic_abort",
    "panic_unwind",
    "portable-simd",
    "proc_macro",
    "std",
    "std_detect",
    "stdarch",
    "test",
    "unwind",
    "vendor",
];

/// Folders, each with whether it is the user's. The innermost counts, and only the names below it.
#[derive(Clone, Debug, Default)]
pub struct Folders {
    /// Clones share them, since a recorder learns of programs as they start.
    known: Arc<RwLock<BTreeMap<String, bool>>>,
    /// Whether Cargo has named every package. Other code than Rust's is then the user's only in those.
    pub(crate) are_from_cargo: bool,
}

impl Folders {
    /// Takes the folders of a Cargo build's packages, with no slash at their ends. Other programs have none.
    pub fn new(packages: BTreeMap<String, bool>) -> Self {
        Self {
            are_from_cargo: !packages.is_empty(),
            known: Arc::new(RwLock::new(packages)),
        }
    }

    /// As [`Folders::new`] takes them.
    pub fn known(&self) -> BTreeMap<String, bool> {
        self.known.read().clone()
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
        if !self.are_from_cargo {
            self.known.write().entry(folder.to_owned()).or_insert(true);
        }
    }

    /// Whether a source file is the user's.
    pub fn is_own(&self, file: &str) -> bool {
        let known = self.known.read();
        let mut ends = file.rmatch_indices('/').map(|(end, _)| end);
        let rest = match ends.find_map(|end| Some((&file[end..], *known.get(&file[..end])?))) {
            Some((_, false)) => return false,
            // In a crate's `src`, `vendor` is a module like any other.
            Some((rest, true)) if rest.starts_with("/src/") && rest.ends_with(".rs") => {
                return true;
            }
            Some((rest, true)) => rest,
            None if FOREIGN_ROOTS.iter().any(|root| file.starts_with(root)) => return false,
            None if self.are_from_cargo && !file.ends_with(".rs") => return false,
            None => file,
        };
        let mut foreign = MANAGED.iter().chain(&TOOLCHAIN_FOLDERS).chain(&VENDORED);
        !foreign.any(|folder| rest.contains(folder)) && !is_in_toolchain(rest)
    }
}

/// Whether a source file is one of a compiler's or of the system's.
pub(crate) fn is_toolchain_file(file: &str) -> bool {
    FOREIGN_ROOTS.iter().any(|root| file.starts_with(root))
        || TOOLCHAIN_FOLDERS.iter().any(|folder| file.contains(folder))
        || is_in_toolchain(file)
}

/// Whether a file lies in a toolchain's folder whose name holds a version or a hash.
fn is_in_toolchain(file: &str) -> bool {
    let is_versioned = |folder: &str, name: &str| {
        let version = folder.strip_prefix(name);
        version.is_some_and(|version| version.starts_with(|c: char| c.is_ascii_digit()))
    };
    let parts = Vec::from_iter(file.split('/'));
    let is_toolchain_root = |start: usize| match parts[start..] {
        // Distributions build these from their tarballs, and leave the folder's name in the debug info.
        [folder, _, ..] if is_versioned(folder, "glibc-2.") || is_versioned(folder, "musl-1.") => {
            true
        }
        [folder, "library", name, _, ..] => {
            let is_rusts = matches!(folder, "rust" | "rust-src")
                || folder.starts_with("rustc-")
                || is_versioned(folder, "rust-");
            is_rusts && STANDARD_CRATES.contains(&name)
        }
        [folder, "src", "llvm-project", ..] => folder.starts_with("rustc-"),
        // Nix and Guix keep each package under its hash.
        ["nix" | "gnu", "store", package, folder, _, ..] => {
            folder == "include" || package.ends_with("-rust-lib-src")
        }
        // The C library of a cross compiler.
        ["usr", target, "include", _, ..] => target.contains("-linux-"),
        _ => false,
    };
    (0..parts.len()).any(is_toolchain_root)
}

/// Whether a path is laid out like one in Rust's standard library. A file of the user's may be too.
pub(crate) fn may_be_standard(file: &str) -> bool {
    let mut libraries = file.split("/library/").skip(1);
    libraries
        .any(|rest| (rest.split_once('/')).is_some_and(|(name, _)| STANDARD_CRATES.contains(&name)))
}

/// Whether a symbol is `main`, or that of a Rust crate.
pub fn is_main(symbol: &str) -> bool {
    let is_a_crates = || {
        let name = Name::new(symbol.into());
        (name.simple().strip_suffix("::main")).is_some_and(|path| !path.contains("::"))
    };
    symbol == "main" || (symbol.contains("4main") && is_a_crates())
}

/// Where the slashes before and after the innermost [`VENDORED`] folder are.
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
    fn a_toolchain_is_known_wherever_it_was_built_or_installed() {
        let folders = Folders::default();
        for file in [
            "/usr/src/rustc-1.97.1/library/core/src/option.rs",
            "/build/rustc-Ab3/rustc-1.75.0+dfsg0ubuntu1/library/std/src/rt.rs",
            "/builddir/build/BUILD/rust-1.85.0-build/rustc-1.85.0-src/library/alloc/src/vec/mod.rs",
            "/usr/src/debug/rust-1.85.0-1.fc41.x86_64/library/std/src/rt.rs",
            "/build/rustc-1.86.0-src/vendor/hashbrown-0.15.2/src/map.rs",
            "/build/rustc-nightly-src/library/stdarch/crates/core_arch/src/x86/sse2.rs",
            "/nix/store/eeee-rust-lib-src/core/src/option.rs",
            "/home/me/.rustup/toolchains/stable/lib/rustlib/src/rust/library/core/src/option.rs",
            "/home/me/rust/library/core/src/option.rs",
            "/nix/store/eeee-glibc-2.40-dev/include/bits/stdio.h",
            "/gnu/store/eeee-gcc-14.2.0/include/c++/vector",
            "/opt/conda/x86_64-conda-linux-gnu/sysroot/usr/include/stdlib.h",
            "/opt/conda/lib/gcc/x86_64-conda-linux-gnu/14.2.0/include/emmintrin.h",
            "/opt/llvm/lib/clang/21/include/emmintrin.h",
            "/opt/rh/gcc-toolset-14/root/usr/include/ctype.h",
            "/include/x86_64-linux-gnu/c++/12/bits/gthr-default.h",
            "/usr/x86_64-linux-gnu/include/stdlib.h",
            "/build/gcc-12-12.2.0/src/libgcc/unwind-dw2.c",
            "/usr/src/debug/glibc-2.40-3.fc41.x86_64/csu/libc-start.c",
        ] {
            assert!(!folders.is_own(file), "{file}");
        }
        for file in [
            "/home/me/library/core/src/lib.rs",
            "/home/me/rust/library/books/src/lib.rs",
            "/home/me/rustc-demangle/src/lib.rs",
            "/home/me/rust-2024/app/src/main.rs",
            "/home/me/app/build/gcc-12/parser.c",
            "/home/me/app/include/app.h",
            "/usr/src/app/main.c",
            "/nix/store/eeee-source/src/main.c",
        ] {
            assert!(folders.is_own(file), "{file}");
        }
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
