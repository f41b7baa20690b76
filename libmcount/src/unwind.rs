//! DWARF call frame information for the region, so that any unwinder walks through it.

use crate::arch::{PC, detour_rules, thunk_rules};
use crate::layout::{DETOURS, POOL, POOL_SIZE, TABLES};
use crate::{DIRECTORY, IMAGE};

/// The region's unwind information. All numbers are offsets in the region.
pub struct UnwindInfo {
    /// `.eh_frame` records, which belong at [`TABLES`].
    pub records: Vec<u8>,
    /// The start of each piece of code and the place of its FDE, sorted.
    pub index: Vec<(u64, u64)>,
}

/// Describes the image, the detours and the thunks.
pub fn unwind_info() -> UnwindInfo {
    let mut info = UnwindInfo {
        records: Vec::new(),
        index: image_index(),
    };
    // Version 1, "zR", code and data alignment 1 and -8, addresses as 4 bytes from their place.
    info.push_record(&[0, 0, 0, 0, 1, b'z', b'R', 0, 1, 0x78, PC, 1, 0x1b]);
    info.push_fde(DETOURS, POOL - DETOURS, &detour_rules());
    info.push_fde(POOL, POOL_SIZE, &thunk_rules());
    info.records.extend([0; 8]);
    info
}

impl UnwindInfo {
    fn push_record(&mut self, body: &[u8]) {
        let size = (4 + body.len()).next_multiple_of(8);
        let end = self.records.len() + size;
        self.records.extend((size as u32 - 4).to_le_bytes());
        self.records.extend(body);
        self.records.resize(end, 0);
    }

    fn push_fde(&mut self, code: usize, size: usize, rules: &[u8]) {
        let place = self.records.len();
        self.index.push((code as u64, (TABLES + place) as u64));
        let to_cie = place as i32 + 4;
        let to_code = code as i32 - (TABLES + place + 8) as i32;
        let header = [to_cie, to_code, size as i32].map(i32::to_le_bytes);
        self.push_record(&[header.as_flattened(), &[0], rules].concat());
    }
}

/// Reads the table that the linker made: 12 bytes of header, then pairs of offsets from its start.
fn image_index() -> Vec<(u64, u64)> {
    let table = DIRECTORY.unwind_table;
    let (words, _) = IMAGE[table as usize..].as_chunks::<4>();
    let count = u32::from_le_bytes(words[2]) as usize;
    let offset = |word| u64::from(table.wrapping_add(u32::from_le_bytes(word)));
    let pairs = words[3..].chunks_exact(2).take(count);
    pairs
        .map(|pair| (offset(pair[0]), offset(pair[1])))
        .collect()
}
