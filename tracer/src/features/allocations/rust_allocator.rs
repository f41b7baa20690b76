//! Finds out whether every call of Rust's global allocator can be seen.

use super::allocators::Allocator;
use fntrace_format::HeapApi;
use fntrace_symbols::Elf;

/// What the optimiser has done to the functions that lead to Rust's global allocator.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) enum RustLayer {
    /// There are none, or every call passes through them, or they only pass on `malloc`'s blocks.
    #[default]
    Reliable,
    /// The allocator is the program's own, and some calls may have been inlined. A block that one
    /// of them gave could be freed unseen, so only the layer below counts.
    Inlined,
    /// Likewise, but link-time optimisation has left no sign of whose allocator it is.
    Merged,
}

impl RustLayer {
    pub(super) fn of(elf: &Elf) -> Self {
        let (mut has_entries, mut is_marked) = (false, false);
        for (_, name) in elf.names_at(|_| true) {
            // The entries make a `Layout` with a function that any optimisation inlines.
            let is_unoptimised = name.contains("6Layout")
                && name.contains("from_size_align")
                && !name.contains("precondition_check");
            if is_unoptimised || name.contains("__rdl_alloc") && !name.contains("error_handler") {
                return Self::Reliable;
            }
            has_entries |=
                Allocator::named(name.as_bytes()).is_some_and(|found| found.api == HeapApi::Rust);
            is_marked |= name.contains("no_alloc_shim");
        }
        match (has_entries, is_marked) {
            (false, _) => Self::Reliable,
            (true, true) => Self::Inlined,
            (true, false) => Self::Merged,
        }
    }
}
