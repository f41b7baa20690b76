//! Which loaded bytes are code, PLT stubs and data.

use std::ops::Range;

use goblin::elf::program_header::PT_LOAD;
use goblin::elf::section_header::{
    SHF_ALLOC, SHF_EXECINSTR, SHF_WRITE, SHT_FINI_ARRAY, SHT_INIT_ARRAY, SHT_PREINIT_ARRAY,
    SHT_PROGBITS, SectionHeader,
};

use crate::Elf;
use crate::arch::patterns::starts_like_plt;
use crate::elf::address_range;

const PLT_SECTIONS: [&str; 5] = [".plt", ".plt.got", ".plt.sec", ".plt.bnd", ".iplt"];

/// Tables of code addresses that no code ever jumps through.
pub(crate) const PATCH_TABLES: [&str; 2] = ["__patchable_function_entries", "__mcount_loc"];

/// The loaded parts of a file by what they hold. Each list is sorted and free of overlaps, and the
/// file has the bytes of every range.
///
/// Without section headers a segment can't be taken apart, so code and constants may overlap.
#[derive(Clone, Debug, Default)]
pub struct Layout {
    /// Instructions, apart from the PLT.
    pub code: Vec<Range<u64>>,
    /// PLT stubs.
    pub plt: Vec<Range<u64>>,
    /// Read-only data, apart from the unwinder's tables.
    pub constants: Vec<Range<u64>>,
    /// Initialised writable data.
    pub variables: Vec<Range<u64>>,
}

impl Layout {
    /// The range of `code` that holds `address`.
    pub(crate) fn code_around(&self, address: u64) -> Option<&Range<u64>> {
        let after = self.code.partition_point(|range| range.start <= address);
        self.code[..after].last().filter(|last| address < last.end)
    }

    /// Whether `address` is in `code`.
    pub fn is_code(&self, address: u64) -> bool {
        self.code_around(address).is_some()
    }

    /// Cuts `code` down to its parts within `kept`, which is sorted and free of overlaps.
    pub fn keep_code(&mut self, kept: &[Range<u64>]) {
        let parts = self.code.iter().flat_map(|code| {
            let shared = |range: &Range<u64>| range.start.max(code.start)..range.end.min(code.end);
            kept.iter().map(shared)
        });
        self.code = parts.filter(|part| !part.is_empty()).collect();
    }

    /// Takes `hole` out of `code`.
    pub fn remove_code(&mut self, hole: &Range<u64>) {
        self.keep_code(&[0..hole.start, hole.end..u64::MAX]);
    }
}

impl Elf {
    /// Sorts the loaded bytes by what they hold.
    pub fn layout(&self) -> Layout {
        let mut layout = self.layout_of_sections();
        if layout.code.is_empty() {
            layout = self.layout_of_segments();
        }
        for ranges in [
            &mut layout.code,
            &mut layout.plt,
            &mut layout.constants,
            &mut layout.variables,
        ] {
            ranges.sort_by_key(|range| range.start);
            let mut end = 0;
            ranges.retain_mut(|range| {
                range.start = range.start.max(end);
                let is_valid = !range.is_empty() && self.bytes_in(range).is_some();
                if is_valid {
                    end = range.end;
                }
                is_valid
            });
        }
        for stubs in layout.plt.clone() {
            layout.remove_code(&stubs);
        }
        layout
    }

    fn layout_of_sections(&self) -> Layout {
        let has = |section: &SectionHeader, flag: u32| section.sh_flags & u64::from(flag) != 0;
        let mut layout = Layout::default();
        for section in &self.sections {
            if !has(section, SHF_ALLOC) {
                continue;
            }
            let name = String::from_utf8_lossy(self.section_name(section).unwrap_or_default());
            let is_plain = matches!(
                section.sh_type,
                SHT_PROGBITS | SHT_INIT_ARRAY | SHT_FINI_ARRAY | SHT_PREINIT_ARRAY
            );
            let is_for_unwinding = name.contains(".eh_frame") || name.contains(".gcc_except_table");
            let ranges = if !is_plain || is_for_unwinding || PATCH_TABLES.contains(&&*name) {
                continue;
            } else if PLT_SECTIONS.contains(&&*name) {
                &mut layout.plt
            } else if has(section, SHF_EXECINSTR) {
                &mut layout.code
            } else if has(section, SHF_WRITE) {
                &mut layout.variables
            } else {
                &mut layout.constants
            };
            ranges.push(address_range(section));
        }
        layout
    }

    fn layout_of_segments(&self) -> Layout {
        let mut layout = Layout::default();
        for segment in self.segments(PT_LOAD) {
            let range = segment.p_vaddr..segment.p_vaddr + segment.p_filesz;
            if segment.is_executable() {
                layout.code.push(range.clone());
            }
            if segment.is_write() {
                layout.variables.push(range);
            } else {
                layout.constants.push(range);
            }
        }
        // GNU ld describes each PLT section with an FDE.
        let stubs = self.unwind_index().into_iter().filter_map(|(start, fde)| {
            let code = self.bytes_from(start);
            let code = code.filter(|code| starts_like_plt(code))?;
            let size = self.fde_at(fde)?.size().min(code.len() as u64);
            // A function that only jumps through the GOT has no padding inside its FDE.
            size.is_multiple_of(8).then_some(start..start + size)
        });
        layout.plt = stubs.take(PLT_SECTIONS.len()).collect();
        layout
    }
}
