//! Decides how much of a module's code has to be decoded.

use std::ops::Range;

use fntrace_patcher::Section;
use fntrace_symbols::Elf;

use super::outline::Outline;
use super::surveyed::sections;

/// The only code that needs decoding, sorted, if that is not all of it.
pub(super) fn code_that_matters(outline: &Outline<'_>) -> Option<Vec<Range<u64>>> {
    let served = outline.served_code()?;
    let code = sections(outline.elf, &outline.layout.code);
    holders(outline.elf, &code).is_empty().then_some(served)
}

/// The stretches of code that hold a `syscall` or an instruction that sets the GS base, sorted.
fn holders(elf: &Elf, code: &[Section<'_>]) -> Vec<Range<u64>> {
    let opcodes: Vec<u64> = code.iter().flat_map(Section::system_opcodes).collect();
    if opcodes.is_empty() {
        return Vec::new();
    }
    let index = elf.unwind_index();
    let stretch = |opcode: u64| {
        let section = code.iter().rfind(|section| section.address <= opcode)?;
        let after = index.partition_point(|entry| entry.0 <= opcode);
        let start = index[..after].last().map_or(0, |entry| entry.0);
        let end = index.get(after).map_or(u64::MAX, |entry| entry.0);
        Some(start.max(section.address)..end.min(section.address + section.bytes.len() as u64))
    };
    let mut stretches: Vec<_> = opcodes.into_iter().filter_map(stretch).collect();
    stretches.dedup();
    stretches.retain(|stretch| {
        let code = sections(elf, std::slice::from_ref(stretch));
        code.iter().any(Section::has_system_instruction)
    });
    stretches
}
