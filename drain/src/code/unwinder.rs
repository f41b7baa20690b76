//! Steps from a frame to its caller's by the modules' unwind tables.

use crate::arch::{UnwindCache, UnwindRegisters, Unwinder};
use fntrace_plan::{File, Loaded};
use fntrace_process::vdso;
use fntrace_symbols::Elf;
use fntrace_symbols::program_header::PT_GNU_EH_FRAME;
use framehop::{ExplicitModuleSectionInfo, FrameAddress, Module, Unwinder as _};
use std::ops::{Deref, Range};
use std::sync::{Arc, LazyLock};

/// Reads a word of the stack.
pub type Words<'a> = &'a dyn Fn(u64) -> Option<u64>;

/// What holds some unwind tables.
#[derive(Clone)]
enum Image {
    File(Arc<File>),
    Vdso(&'static Elf),
}

impl Image {
    fn elf(&self) -> &Elf {
        match self {
            Self::File(file) => &file.elf,
            Self::Vdso(elf) => elf,
        }
    }
}

/// An image's bytes from an address on.
#[derive(Default)]
struct Section(Option<Image>, u64);

impl Deref for Section {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        let bytes = self
            .0
            .as_ref()
            .and_then(|image| image.elf().bytes_from(self.1));
        bytes.unwrap_or_default()
    }
}

/// An image in an address space.
struct Placed {
    image: Image,
    range: Range<u64>,
    bias: u64,
    /// What `Elf::unwind_index` gives. It is read on first use.
    index: Option<Vec<(u64, u64)>>,
}

/// The unwind tables of the modules in an address space.
pub struct UnwindTables {
    tables: Unwinder<Section>,
    cache: UnwindCache,
    images: Vec<Placed>,
}

impl UnwindTables {
    /// Finds each module's tables.
    pub fn new<'a>(modules: impl Iterator<Item = &'a Loaded>) -> Self {
        let mut all = Self {
            tables: Unwinder::new(),
            cache: UnwindCache::new(),
            images: Vec::new(),
        };
        for loaded in modules {
            let image = Image::File(Arc::clone(&loaded.module.file));
            all.add(image, loaded.range(), loaded.bias);
        }
        all
    }

    /// Adds the tables of the vDSO, which is mapped at these addresses.
    pub(super) fn with_vdso(mut self, range: Range<u64>) -> Self {
        static VDSO: LazyLock<Option<Elf>> = LazyLock::new(|| Elf::open(&vdso::as_file()?).ok());
        if let Some(elf) = VDSO.as_ref().filter(|_| !range.is_empty()) {
            self.add(Image::Vdso(elf), range.clone(), range.start);
        }
        self
    }

    fn add(&mut self, image: Image, range: Range<u64>, bias: u64) {
        let index = image.elf().segment(PT_GNU_EH_FRAME);
        let index = index.map(|segment| segment.p_vaddr);
        let records = image.elf().eh_frame_address();
        let sections = ExplicitModuleSectionInfo {
            eh_frame_hdr_svma: index.map(|start| start..start),
            eh_frame_hdr: index.map(|start| Section(Some(image.clone()), start)),
            eh_frame_svma: records.map(|start| start..start),
            eh_frame: records.map(|start| Section(Some(image.clone()), start)),
            ..Default::default()
        };
        let module = Module::new(String::new(), range.clone(), bias, sections);
        self.tables.add_module(module);
        self.images.push(Placed {
            image,
            range,
            bias,
            index: None,
        });
    }

    /// Unwinds one frame, and gives its return address.
    pub fn step(
        &mut self,
        address: FrameAddress,
        registers: &mut UnwindRegisters,
        word: Words,
    ) -> Option<u64> {
        self.try_step(address, registers, word).ok()?
    }

    /// Like [`step`](Self::step), but tells a failure from the end of the stack.
    pub(super) fn try_step(
        &mut self,
        address: FrameAddress,
        registers: &mut UnwindRegisters,
        word: Words,
    ) -> Result<Option<u64>, framehop::Error> {
        let mut read = |address| word(address).ok_or(());
        (self.tables).unwind_frame(address, &mut registers.0, &mut self.cache, &mut read)
    }

    /// The start of the function at a live address, if it has an unwind table.
    pub fn described(&mut self, address: u64) -> Option<u64> {
        let mut images = self.images.iter_mut();
        let placed = images.find(|placed| placed.range.contains(&address))?;
        let (elf, bias) = (placed.image.elf(), placed.bias);
        let index = placed.index.get_or_insert_with(|| elf.unwind_index());
        let start = elf.described_code(index, address.wrapping_sub(bias))?;
        Some(start.wrapping_add(bias))
    }
}
