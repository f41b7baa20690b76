//! Steps from a frame to its caller's by the modules' unwind tables.

use crate::arch::{UnwindCache, UnwindRegisters, Unwinder};
use fntrace_plan::{File, Loaded};
use fntrace_symbols::program_header::PT_GNU_EH_FRAME;
use framehop::{ExplicitModuleSectionInfo, FrameAddress, Module, Unwinder as _};
use std::ops::Deref;
use std::sync::Arc;

/// Reads a word of the stack.
pub type Words<'a> = &'a dyn Fn(u64) -> Option<u64>;

/// A file's bytes from an address on.
#[derive(Default)]
struct Section(Option<Arc<File>>, u64);

impl Deref for Section {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        let bytes = self.0.as_ref().and_then(|file| file.elf.bytes_from(self.1));
        bytes.unwrap_or_default()
    }
}

/// What `Elf::unwind_index` gives.
type Index = Vec<(u64, u64)>;

/// The unwind tables of the modules in an address space.
pub struct UnwindTables {
    tables: Unwinder<Section>,
    cache: UnwindCache,
    /// A module's index is read on first use.
    modules: Vec<(Loaded, Option<Index>)>,
}

impl UnwindTables {
    /// Finds each module's tables.
    pub fn new<'a>(modules: impl Iterator<Item = &'a Loaded>) -> Self {
        let modules = Vec::from_iter(modules.map(|loaded| (loaded.clone(), None)));
        let mut tables = Unwinder::new();
        for (loaded, _) in &modules {
            let file = &loaded.module.file;
            let index = file.elf.segment(PT_GNU_EH_FRAME);
            let index = index.map(|segment| segment.p_vaddr);
            let records = file.elf.eh_frame_address();
            let sections = ExplicitModuleSectionInfo {
                eh_frame_hdr_svma: index.map(|start| start..start),
                eh_frame_hdr: index.map(|start| Section(Some(Arc::clone(file)), start)),
                eh_frame_svma: records.map(|start| start..start),
                eh_frame: records.map(|start| Section(Some(Arc::clone(file)), start)),
                ..Default::default()
            };
            let module = Module::new(String::new(), loaded.range(), loaded.bias, sections);
            tables.add_module(module);
        }
        Self {
            tables,
            cache: UnwindCache::new(),
            modules,
        }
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
        let mut modules = self.modules.iter_mut();
        let (loaded, index) = modules.find(|(loaded, _)| loaded.range().contains(&address))?;
        let (elf, bias) = loaded.placed();
        let index = index.get_or_insert_with(|| elf.unwind_index());
        let start = elf.described_code(index, address.wrapping_sub(bias))?;
        Some(start.wrapping_add(bias))
    }
}
