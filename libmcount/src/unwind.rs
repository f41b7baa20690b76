//! DWARF call frame information for the region, so that any unwinder walks through it.
//!
//! libgcc tells frames apart by their frame address, and a thunk takes no stack of its own. Its
//! frame address is therefore the stack pointer plus 4, which no real frame has. There is no
//! personality routine: LLVM's libunwind aborts on one here.

use crate::generated::{DETOUR_RETURN_ADDRESS, DETOUR_SIZE, DETOUR_STACK_BYTES};
use crate::layout::{DETOURS, POOL, POOL_SIZE, TABLES, THUNK_SIZE};
use crate::{DIRECTORY, IMAGE};

const DEF_CFA_EXPRESSION: u8 = 0x0f;
const EXPRESSION: u8 = 0x10;
const VAL_EXPRESSION: u8 = 0x16;

const RSP: u8 = 7;
const RIP: u8 = 16;

const DEREF: u8 = 0x06;
const CONST1S: u8 = 0x09;
const CONST4U: u8 = 0x0c;
const AND: u8 = 0x1a;
const MINUS: u8 = 0x1c;
const PLUS: u8 = 0x22;
const PLUS_UCONST: u8 = 0x23;
const SHL: u8 = 0x24;
const EQ: u8 = 0x29;
const LIT: u8 = 0x30;
const BREG: u8 = 0x70;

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
    info.push_record(&[0, 0, 0, 0, 1, b'z', b'R', 0, 1, 0x78, RIP, 1, 0x1b]);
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

fn rule(head: &[u8], expression: &[&[u8]]) -> Vec<u8> {
    let expression = expression.concat();
    [head, &[expression.len() as u8], &expression].concat()
}

/// The start of the thunk or detour that the instruction pointer is in.
fn start_of(size: usize) -> [u8; 5] {
    [BREG + RIP, 0, CONST1S, (size as u8).wrapping_neg(), AND]
}

fn thunk_rules() -> Vec<u8> {
    let last = THUNK_SIZE as u8 - 1;
    // At the final `ret` the real return address is on the stack, and counts for 8 more.
    let eight_at_ret = [BREG + RIP, 0, LIT + last, AND, LIT + last, EQ, LIT + 3, SHL];
    let to_slot = (POOL_SIZE as u32).to_le_bytes();
    [
        rule(
            &[DEF_CFA_EXPRESSION],
            &[&[BREG + RSP, 4], &eight_at_ret, &[PLUS]],
        ),
        rule(&[VAL_EXPRESSION, RSP], &[&[LIT + 4, MINUS]]),
        rule(
            &[EXPRESSION, RIP],
            &[&start_of(THUNK_SIZE), &[CONST4U], &to_slot, &[PLUS]],
        ),
    ]
    .concat()
}

fn detour_rules() -> Vec<u8> {
    let start = start_of(DETOUR_SIZE);
    let add_stack_bytes = [PLUS_UCONST, DETOUR_STACK_BYTES, DEREF, PLUS];
    [
        rule(
            &[DEF_CFA_EXPRESSION],
            &[&[BREG + RSP, 4], &start, &add_stack_bytes],
        ),
        rule(&[VAL_EXPRESSION, RSP], &[&[LIT + 4, MINUS]]),
        rule(
            &[EXPRESSION, RIP],
            &[&start, &[PLUS_UCONST, DETOUR_RETURN_ADDRESS]],
        ),
    ]
    .concat()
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
