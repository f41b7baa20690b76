//! Finds the jumps through import slots in a PLT.

use super::instruction::{decoder, ends_flow, is_filler, jump_slot};
use crate::module::Section;
use crate::reference::{Access, SlotUse};

/// Linkers differ in what an entry does before its jump (`endbr64`, mold's `mov r11d, index`), so
/// an entry is taken to start after the jump or filler before it.
pub(crate) fn entries(plt: &Section, import_slots: &[u64]) -> Vec<SlotUse> {
    let mut uses = Vec::new();
    let mut entry = plt.address;
    for instruction in decoder(plt.bytes, plt.address) {
        if let Some(slot) = jump_slot(&instruction)
            && import_slots.binary_search(&slot).is_ok()
        {
            let lead = u8::try_from(instruction.ip() - entry).unwrap_or(0);
            uses.push(SlotUse {
                slot,
                address: instruction.ip(),
                len: instruction.len() as u8,
                access: Access::Plt(lead),
            });
        }
        if ends_flow(&instruction) || is_filler(&instruction) {
            entry = instruction.next_ip();
        }
    }
    uses
}
