//! What the caller tells us about a module.

use std::ops::Range;

use crate::probe::Probe;

/// A run of a module's bytes.
#[derive(Clone, Copy, Debug)]
pub struct Section<'a> {
    /// The file address of the first byte.
    pub address: u64,
    /// The bytes, as the file has them.
    pub bytes: &'a [u8],
}

impl Section<'_> {
    pub(crate) fn end(&self) -> u64 {
        self.address.saturating_add(self.bytes.len() as u64)
    }
}

/// What a body is, as far as the caller knows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BodyKind {
    /// A function. A jump from it to another function's entry is a tail call.
    Function,
    /// A cold or warm part. A jump from it to the entry of the function that owns it is a loop.
    Part,
    /// Either. It counts as a part unless it is called, has its address taken or is hooked.
    Unknown,
    /// Like `Unknown`, but it may be data too: a label that has neither a type nor an FDE.
    Label,
}

/// One contiguous run of code: a symbol or an FDE.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Body {
    /// The file address of the first byte.
    pub start: u64,
    /// The size in bytes, without the padding that follows. Zero means "up to the next body".
    pub size: u64,
    /// Whether it is a function or a part of one.
    pub kind: BodyKind,
}

impl Body {
    pub(crate) fn end(&self) -> u64 {
        self.start.saturating_add(self.size)
    }
}

/// Everything the survey reads. No list needs to be sorted or free of duplicates.
#[derive(Clone, Debug, Default)]
pub struct Module<'a> {
    /// The executable sections, apart from the PLT.
    pub code: Vec<Section<'a>>,
    /// `.plt`, `.plt.sec`, `.plt.got` and `.iplt`.
    pub plt: Vec<Section<'a>>,
    /// The sections that may hold jump tables (`.rodata*`, wherever they are mapped). For a
    /// position-dependent module also those that may hold code pointers (`.data*`, `.init_array`,
    /// `.got`).
    pub data: Vec<Section<'a>>,
    /// All known code, whether or not it is to be hooked. A body outside `code` is dropped, and one
    /// that runs into the next is cut there.
    pub bodies: Vec<Body>,
    /// Places control can reach in ways that the code does not show: landing pads, symbols inside
    /// bodies, the ELF entry point, and code addresses in relocations and `.dynsym`. One at the
    /// start of a body says that its address is taken.
    pub landings: Vec<u64>,
    /// The first bytes of the sleds that the program may rewrite. No patch covers one.
    pub sleds: Vec<u64>,
    /// If `code` is only a part of the module's: the sorted ranges, free of overlaps, into whose
    /// middle nothing else leads. Only the bodies in them have instructions moved.
    pub focus: Option<Vec<Range<u64>>>,
    /// Whether a type id stands before each entry, for KCFI's checks.
    pub has_type_ids: bool,
    /// The GOT slots of imported functions.
    pub import_slots: Vec<u64>,
    /// Whether code pointers appear in data and immediates without a relocation (`ET_EXEC`).
    pub position_dependent: bool,
    /// The probes that may be requested. The survey keeps all landing places in their bodies.
    pub probes: Vec<Probe>,
}

/// The bytes from `address` to the end of its section. `sections` is sorted.
pub(crate) fn bytes_from<'a>(sections: &[Section<'a>], address: u64) -> &'a [u8] {
    let after = sections.partition_point(|section| section.address <= address);
    let Some(section) = sections[..after].last() else {
        return &[];
    };
    let offset = (address - section.address) as usize;
    section.bytes.get(offset..).unwrap_or(&[])
}
