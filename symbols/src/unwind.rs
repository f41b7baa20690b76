//! The unwind tables, which describe nearly all compiled code, with or without symbols.

use gimli::{
    BaseAddresses, CieOrFde, EhFrame, EhFrameHdr, EhFrameOffset, EndianSlice, LittleEndian,
    ParsedEhFrameHdr, UnwindContext, UnwindSection,
};
use goblin::elf::program_header::PT_GNU_EH_FRAME;

use crate::Elf;
use crate::arch::unwind::{has_no_caller, is_after_call};

type Bytes<'a> = EndianSlice<'a, LittleEndian>;

/// What the unwind tables say of the stack at one instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Stack {
    /// Nothing has been saved or set aside since the call.
    AfterCall,
    /// A frame has been built.
    InFrame,
    /// There is no caller, or the kernel's signal frame stands in its place.
    NoCaller,
}

/// A frame description entry: the unwind rules for one piece of code.
pub(crate) struct Fde<'a> {
    entry: gimli::FrameDescriptionEntry<Bytes<'a>>,
    section: EhFrame<Bytes<'a>>,
    bases: BaseAddresses,
}

impl Fde<'_> {
    pub(crate) fn size(&self) -> u64 {
        self.entry.len()
    }

    /// The address of the exception table.
    pub(crate) fn lsda(&self) -> Option<u64> {
        self.entry.lsda()?.direct().ok()
    }

    pub(crate) fn stack_at(
        &self,
        address: u64,
        context: &mut UnwindContext<usize>,
    ) -> Option<Stack> {
        if self.entry.is_signal_trampoline() {
            return Some(Stack::NoCaller);
        }
        let (section, bases) = (&self.section, &self.bases);
        let row = (self.entry).unwind_info_for_address(section, bases, context, address);
        Some(match row.ok()? {
            row if has_no_caller(row) => Stack::NoCaller,
            row if is_after_call(row) => Stack::AfterCall,
            _ => Stack::InFrame,
        })
    }
}

fn eh_frame(address: u64, bytes: &[u8]) -> (EhFrame<Bytes<'_>>, BaseAddresses) {
    let mut section = EhFrame::new(bytes, LittleEndian);
    section.set_address_size(8);
    (section, BaseAddresses::default().set_eh_frame(address))
}

impl Elf {
    /// The first address of each described piece of code, with the address of its FDE, sorted.
    pub fn unwind_index(&self) -> Vec<(u64, u64)> {
        let index = self.header_index().or_else(|| self.scanned_index());
        let mut index = index.unwrap_or_default();
        index.sort_by_key(|&(start, _)| start);
        index
    }

    /// The start of the described piece of code that holds `address`, given [`Elf::unwind_index`].
    pub fn described_code(&self, index: &[(u64, u64)], address: u64) -> Option<u64> {
        Some(self.fde_around(index, address)?.0)
    }

    /// The same, with the size of that piece.
    pub(crate) fn fde_around(&self, index: &[(u64, u64)], address: u64) -> Option<(u64, u64)> {
        let after = index.partition_point(|&(start, _)| start <= address);
        let &(start, fde) = index[..after].last()?;
        let size = self.fde_at(fde)?.size();
        (address - start < size).then_some((start, size))
    }

    /// Where `.eh_frame` is loaded.
    pub fn eh_frame_address(&self) -> Option<u64> {
        self.eh_frame_header()
            .and_then(|(header, _)| header.eh_frame_ptr().direct().ok())
            .or_else(|| Some(self.section_range(".eh_frame")?.start))
    }

    pub(crate) fn fde_at(&self, fde_address: u64) -> Option<Fde<'_>> {
        // BOLT's index can point into two copies of `.eh_frame`, so the whole segment stands in
        // for the section.
        let (start, bytes) = self.segment_around(fde_address)?;
        let (section, bases) = eh_frame(start, bytes);
        let offset = EhFrameOffset((fde_address - start) as usize);
        let entry = section.fde_from_offset(&bases, offset, EhFrame::cie_from_offset);
        Some(Fde {
            entry: entry.ok()?,
            section,
            bases,
        })
    }

    fn eh_frame_header(&self) -> Option<(ParsedEhFrameHdr<Bytes<'_>>, BaseAddresses)> {
        let address = self.segment(PT_GNU_EH_FRAME)?.p_vaddr;
        let bases = BaseAddresses::default().set_eh_frame_hdr(address);
        let header = EhFrameHdr::new(self.bytes_from(address)?, LittleEndian);
        Some((header.parse(&bases, 8).ok()?, bases))
    }

    fn header_index(&self) -> Option<Vec<(u64, u64)>> {
        let (header, bases) = self.eh_frame_header()?;
        let table = header.table()?;
        let mut entries = table.iter(&bases);
        let mut index = Vec::new();
        while let Some((code, fde)) = entries.next().ok()? {
            index.push((code.direct().ok()?, fde.direct().ok()?));
        }
        Some(index)
    }

    fn scanned_index(&self) -> Option<Vec<(u64, u64)>> {
        let address = self.eh_frame_address()?;
        let bytes = match self.section_range(".eh_frame") {
            Some(range) if range.start == address => self.bytes_in(&range),
            _ => self.bytes_from(address),
        };
        let (section, bases) = eh_frame(address, bytes?);
        let mut entries = section.entries(&bases);
        let mut index = Vec::new();
        while let Ok(Some(entry)) = entries.next() {
            if let CieOrFde::Fde(partial) = entry
                && let Ok(fde) = partial.parse(EhFrame::cie_from_offset)
                && fde.len() > 0
            {
                index.push((fde.initial_address(), address + fde.offset() as u64));
            }
        }
        Some(index)
    }
}
