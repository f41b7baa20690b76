//! Knows allocators by their names.
//!
//! Their definitions are hooked, and not the calls to them, so that a call counts from wherever it
//! comes: from inside the C library, or from a library that is not traced.

use fntrace_format::HeapApi;
use fntrace_plan::{Role, is_c_library};
use fntrace_symbols::Elf;

/// What a function does to the heap, and which arguments say so. They count from 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Allocator {
    pub(crate) api: HeapApi,
    /// Whether the first argument is a block that it takes back.
    pub(crate) takes_block: bool,
    /// The arguments whose product is the size of the block that it gives. Empty if it gives none.
    pub(crate) size: &'static [usize],
    /// Whether it stores the block through its first argument, and returns an error number.
    pub(crate) stores_block: bool,
}

impl Allocator {
    pub(super) fn named(name: &[u8]) -> Option<Self> {
        let (api, name) = match rust_name(name) {
            Some(name) => (HeapApi::Rust, name),
            None if name.starts_with(b"_Z") => (HeapApi::New, operator_name(name)?),
            // Rust's jemalloc crate gives its functions that prefix.
            None => (
                HeapApi::Malloc,
                name.strip_prefix(b"_rjem_").unwrap_or(name),
            ),
        };
        let (takes_block, size): (_, &[_]) = match (api, name) {
            (HeapApi::Rust, b"alloc" | b"alloc_zeroed") => (false, &[0]),
            (HeapApi::Rust, b"realloc") => (true, &[3]),
            (HeapApi::Rust, b"dealloc") | (HeapApi::New, b"dl" | b"da") => (true, &[]),
            (HeapApi::New, _) => (false, &[0]),
            (HeapApi::Rust, _) => return None,
            (_, b"malloc" | b"valloc" | b"pvalloc" | b"mallocx") => (false, &[0]),
            (_, b"calloc") => (false, &[0, 1]),
            (_, b"memalign" | b"aligned_alloc") => (false, &[1]),
            (_, b"posix_memalign") => (false, &[2]),
            (_, b"realloc" | b"rallocx") => (true, &[1]),
            (_, b"reallocarray") => (true, &[1, 2]),
            (_, b"free" | b"cfree" | b"free_sized" | b"free_aligned_sized") => (true, &[]),
            (_, b"dallocx" | b"sdallocx" | b"mi_free") => (true, &[]),
            (_, b"mi_malloc" | b"mi_malloc_aligned") => (false, &[0]),
            (_, b"mi_zalloc" | b"mi_zalloc_aligned") => (false, &[0]),
            (_, b"mi_calloc") => (false, &[0, 1]),
            (_, b"mi_realloc" | b"mi_realloc_aligned") => (true, &[1]),
            _ => return None,
        };
        Some(Self {
            api,
            takes_block,
            size,
            stores_block: name == b"posix_memalign",
        })
    }

    /// How many of its first arguments are needed.
    pub(crate) fn arguments(self) -> usize {
        self.size.last().map_or(1, |last| last + 1)
    }
}

/// What follows `__rust_`. Since Rust 1.88 the name is mangled, as an item of a crate `__rustc`.
fn rust_name(name: &[u8]) -> Option<&[u8]> {
    const CRATE: &[u8] = b"7___rustc";
    let Some(path) = name.strip_prefix(b"_RNvC") else {
        return name.strip_prefix(b"__rust_");
    };
    let item = &path[memchr::memmem::find(path, CRATE)? + CRATE.len()..];
    let digits = item.iter().take_while(|byte| byte.is_ascii_digit()).count();
    // Link-time optimisation renames what it shares between units.
    let end = memchr::memmem::find(item, b".llvm.").unwrap_or(item.len());
    item.get(digits..end)?.strip_prefix(b"___rust_")
}

/// `nw`, `na`, `dl` or `da`, for the global operators that a program may replace. Placement forms
/// have other parameters, and allocate nothing.
fn operator_name(name: &[u8]) -> Option<&[u8]> {
    let (operator, parameters) = name.strip_prefix(b"_Z")?.split_at_checked(2)?;
    let mut rest = match operator {
        b"nw" | b"na" => parameters.strip_prefix(b"m")?,
        b"dl" | b"da" => parameters.strip_prefix(b"Pv")?,
        _ => return None,
    };
    let size = if operator[0] == b'd' { "m" } else { "" };
    for optional in [size, "St11align_val_t", "RKSt9nothrow_t", "12__hot_cold_t"] {
        rest = rest.strip_prefix(optional.as_bytes()).unwrap_or(rest);
    }
    rest.is_empty().then_some(operator)
}

/// Whether the module defines an allocator of the program's.
pub(super) fn are_in(elf: &Elf, role: Role) -> bool {
    // glibc's loader has a small allocator for its own start. musl's is the whole C library.
    if role == Role::Loader && !is_c_library(elf) {
        return false;
    }
    let is_one = |name: &[u8]| Allocator::named(name).is_some();
    let has_symbol = || (elf.names_at(|_| true)).any(|(_, name)| is_one(name.as_bytes()));
    elf.exports().any(|export| is_one(export.name)) || has_symbol()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_tell_allocators_from_their_look_alikes() {
        let shape = |name: &str| {
            Allocator::named(name.as_bytes()).map(|found| (found.takes_block, found.size))
        };
        for (name, takes_block, size) in [
            ("_Znwm", false, &[0][..]),
            ("_ZnamSt11align_val_tRKSt9nothrow_t", false, &[0]),
            ("_ZdaPvmSt11align_val_t", true, &[]),
            ("_rjem_rallocx", true, &[1]),
            ("__rust_alloc_zeroed", false, &[0]),
            ("_RNvCsfLfy6EI15iL_7___rustc14___rust_realloc", true, &[3]),
            ("_RNvCs1_7___rustc14___rust_dealloc.llvm.123", true, &[]),
        ] {
            assert_eq!(shape(name), Some((takes_block, size)), "{name}");
        }
        for name in [
            "_ZnwmPv",
            "_ZdlPvS_",
            "_Znwmm",
            "_ZN4PoolnwEm",
            "_Z",
            "malloc.cold",
            "alloc",
            "_RNvCs1_7___rustc26___rust_alloc_error_handler",
            "_RNvCs1_7___rustc11___rdl_alloc",
        ] {
            assert_eq!(shape(name), None, "{name}");
        }
    }
}
