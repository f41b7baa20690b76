//! The unwind rules of thunks and detours.
//!
//! libgcc tells frames apart by their frame address, and a thunk takes no stack of its own. Its
//! frame address is therefore the stack pointer plus 4, which no real frame has. There is no
//! personality routine: LLVM's libunwind aborts on one here.

use super::thunks::{DETOUR_RETURN_ADDRESS, DETOUR_SIZE, DETOUR_STACK_BYTES};
use crate::layout::{POOL_SIZE, THUNK_SIZE};

const DEF_CFA_EXPRESSION: u8 = 0x0f;
const EXPRESSION: u8 = 0x10;
const VAL_EXPRESSION: u8 = 0x16;

const RSP: u8 = 7;
pub(crate) const RIP: u8 = 16;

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

fn rule(head: &[u8], expression: &[&[u8]]) -> Vec<u8> {
    let expression = expression.concat();
    [head, &[expression.len() as u8], &expression].concat()
}

/// `add_depth` adds to the frame address what is on the stack, and `return_slot` computes where the
/// return address is kept.
fn rules(add_depth: &[&[u8]], return_slot: &[&[u8]]) -> Vec<u8> {
    let frame_address = [&[BREG + RSP, 4], &add_depth.concat()[..]];
    let cfa = rule(&[DEF_CFA_EXPRESSION], &frame_address);
    let rsp = rule(&[VAL_EXPRESSION, RSP], &[&[LIT + 4, MINUS]]);
    [cfa, rsp, rule(&[EXPRESSION, RIP], return_slot)].concat()
}

/// The start of the thunk or detour that the instruction pointer is in.
fn start_of(size: usize) -> [u8; 5] {
    [BREG + RIP, 0, CONST1S, (size as u8).wrapping_neg(), AND]
}

pub(crate) fn thunk_rules() -> Vec<u8> {
    let last = THUNK_SIZE as u8 - 1;
    // At the final `ret` the real return address is on the stack, and counts for 8 more.
    let eight_at_ret = [BREG + RIP, 0, LIT + last, AND, LIT + last, EQ, LIT + 3, SHL];
    let to_slot = (POOL_SIZE as u32).to_le_bytes();
    rules(
        &[&eight_at_ret, &[PLUS]],
        &[&start_of(THUNK_SIZE), &[CONST4U], &to_slot, &[PLUS]],
    )
}

pub(crate) fn detour_rules() -> Vec<u8> {
    let start = start_of(DETOUR_SIZE);
    let add_stack_bytes = [PLUS_UCONST, DETOUR_STACK_BYTES, DEREF, PLUS];
    let to_return_address = [PLUS_UCONST, DETOUR_RETURN_ADDRESS];
    rules(&[&start, &add_stack_bytes], &[&start, &to_return_address])
}
