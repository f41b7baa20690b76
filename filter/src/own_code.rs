//! `--own-code`: tells the user's functions from those of toolchains and dependencies.

use fntrace_symbols::{DebugInfo, Origins};

use crate::c_runtime::{START_UP_FUNCTIONS, is_runtime_library};
use crate::module_pattern::file_name;
use crate::pattern::Name;
use crate::source_folders::{Folders, is_toolchain_file, may_be_standard};
use crate::subject::Subject;

const SYSTEM_LIBRARIES: [&str; 4] = ["/lib/", "/lib64/", "/usr/lib/", "/usr/lib64/"];
const STANDARD_PATHS: [&str; 10] = [
    "std::",
    "core::",
    "alloc::",
    "hashbrown::",
    "panic_unwind::",
    "std_detect::",
    "compiler_builtins::",
    "__rust",
    "__gnu_cxx::",
    "__cxxabiv1::",
];
/// Further code that Rust's standard library brings, partly without debug info: the methods of
/// built-in types, and the crates that it makes backtraces with.
const BESIDE_RUST_STD: [&str; 9] = [
    "str::",
    "[_]>::",
    "addr2line::",
    "adler::",
    "adler2::",
    "gimli::",
    "miniz_oxide::",
    "object::",
    "rustc_demangle::",
];

/// Whether a function is not the user's, but has the user's code inlined into it, as the invoker of
/// a `std::function` has a lambda. `entry` is its address.
pub fn holds_own_code(subject: &Subject, entry: u64, info: &DebugInfo, folders: &Folders) -> bool {
    !is_in_foreign_module(subject)
        && !is_own(subject, folders)
        && info.holds_inlined(entry, folders)
}

impl Origins for Folders {
    fn may_be_in(&self, file: &str) -> bool {
        self.is_own(file)
    }

    fn include(&self, name: &str, file: &str) -> bool {
        !may_be_standard(file) || is_own_name(Name::new(name.into()).simple())
    }
}

fn is_in_foreign_module(subject: &Subject) -> bool {
    subject.is_library_call
        || starts(subject.module, &SYSTEM_LIBRARIES)
        || is_toolchain_library(subject.module)
}

/// Whether the user wrote the function or a part of it, as far as its source file or else its name tells.
pub(crate) fn is_own(subject: &Subject, folders: &Folders) -> bool {
    if is_in_foreign_module(subject) {
        return false;
    }
    match subject.file {
        _ if subject.holds_own_code => true,
        Some(file) if may_be_standard(file) && !is_own_name(subject.name.simple()) => false,
        Some(file) => folders.is_own(file),
        // A static C library has no debug info, and its names say nothing.
        None if folders.are_from_cargo && !subject.name.simple().contains("::") => {
            subject.name.simple() == "main"
        }
        None if subject.name.is_rust() && is_beside_rust_std(subject.name.simple()) => false,
        None => is_own_name(subject.name.simple()),
    }
}

/// Whether a function belongs to a language's standard library or runtime, and to no other dependency.
pub fn is_toolchain(subject: &Subject) -> bool {
    is_toolchain_library(subject.module)
        || (subject.file).map_or_else(|| !is_own_name(subject.name.simple()), is_toolchain_file)
}

/// Nix, conda and rustup keep these outside the system's folders.
fn is_toolchain_library(path: &str) -> bool {
    let file_name = file_name(path);
    is_runtime_library(path) || file_name.starts_with("libstd-")
}

fn is_beside_rust_std(simple: &str) -> bool {
    let name = simple.trim_start_matches(['<', '&']);
    let (owner, of_trait) = name.split_once(" as ").unwrap_or((name, name));
    let is_foreign = |path| starts(path, &BESIDE_RUST_STD) || starts(path, &STANDARD_PATHS);
    is_foreign(of_trait) && (is_foreign(owner) || !owner.contains("::"))
}

/// Whether a function may be the user's, as far as its simply demangled name tells.
pub fn is_own_name(simple: &str) -> bool {
    // `<T as Trait>::f` is the standard library's only if the type and the trait both are.
    let name = simple.trim_start_matches('<');
    let (owner, of_trait) = name.split_once(" as ").unwrap_or((name, name));
    let owner = owner.trim_start_matches(['&', '*']);
    let owner = (owner.trim_start_matches("mut ")).trim_start_matches("const ");
    let is_standard_type = starts(owner, &STANDARD_PATHS) || !owner.contains("::");
    !(START_UP_FUNCTIONS.contains(&simple)
        || (is_standard_type && starts(of_trait, &STANDARD_PATHS)))
}

fn starts(text: &str, starts: &[&str]) -> bool {
    starts.iter().any(|start| text.starts_with(start))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::subject::tests::subject;

    #[test]
    fn own_code_is_told_by_its_file_or_else_by_its_name() {
        let registry = "/home/me/.cargo/registry/src/index/memchr-2.7.4/src/lib.rs";
        let standard = "/rustc/59807616e/library/core/src/convert.rs";
        for (name, file, expected) in [
            ("app::run", Some("/home/me/app/src/main.rs"), true),
            ("memchr::find", Some(registry), false),
            ("app::T::from", Some(standard), false),
            ("sort", Some("/usr/include/c++/12/bits/stl_algo.h"), false),
            ("core::mem::drop", Some("/w/library/core/src/mem.rs"), false),
            ("books::lend", Some("/w/library/core/src/lib.rs"), true),
            ("parse", None, true),
            ("_ZN5gimli4read3new17h2ddcdac9be9a8a58E", None, false),
            ("_RNvCs1_14rustc_demangle8demangle", None, false),
            ("_ZN6object4readEv", None, true),
            ("frame_dummy", None, false),
            ("std::rt::lang_start", None, false),
            ("<app::T as core::fmt::Debug>::fmt", None, true),
            ("<alloc::string::String as app::Shout>::shout", None, true),
            ("<&mut T as core::fmt::Debug>::fmt", None, false),
            ("<alloc::vec::Vec>::push", None, false),
        ] {
            assert_eq!(
                is_own(&subject(name, file), &Folders::default()),
                expected,
                "{name}"
            );
        }
    }
}
