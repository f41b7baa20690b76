//! Drops the function symbols that control-flow integrity checks give to what is no function.

use super::Routine;
use crate::Elf;
use crate::bytes::u32_at;

const NOP: u8 = 0x90;
const ENDBR64: [u8; 4] = [0xf3, 0x0f, 0x1e, 0xfa];

impl Elf {
    /// Whether it was built with `-fsanitize=kcfi`, which puts a type id before each entry.
    pub fn has_type_ids(&self) -> bool {
        self.section(".kcfi_traps").is_some()
    }
}

pub(super) fn drop_stand_ins(elf: &Elf, routines: &mut Vec<Routine<'_>>) {
    let is_stand_in = |routine: &&Routine| {
        !routine.has_unwind_info
            && (is_type_id(elf, routine) || is_jump_table_entry(elf, routine, routines))
    };
    let found: Vec<u64> = (routines.iter().filter(is_stand_in))
        .map(|routine| routine.address)
        .collect();
    if !found.is_empty() {
        routines.retain(|routine| found.binary_search(&routine.address).is_err());
    }
}

/// `-fsanitize=kcfi` has `__cfi_NAME` before NAME: `mov eax, ID` among NOPs, which callers read.
fn is_type_id(elf: &Elf, routine: &Routine<'_>) -> bool {
    let holds_only_an_id = |code: &[u8]| {
        let nops = code.iter().take_while(|&&byte| byte == NOP).count();
        matches!(&code[nops..], [0xb8..=0xbf, _, _, _, _, sled @ ..] if sled.iter().all(|&byte| byte == NOP))
    };
    routine
        .symbol
        .is_some_and(|name| name.starts_with(b"__cfi_"))
        && (elf.bytes_at(routine.address, routine.size as usize)).is_some_and(holds_only_an_id)
}

/// `-fsanitize=cfi` makes a jump in a table the address of a function. Either the jump is
/// `NAME.cfi_jt`, or it takes the name and the function becomes `NAME.cfi`, which is read as NAME.
fn is_jump_table_entry(elf: &Elf, routine: &Routine<'_>, routines: &[Routine<'_>]) -> bool {
    let leads_to_namesake = || {
        let code = elf.bytes_from(routine.address)?;
        let jump = code.strip_prefix(&ENDBR64).unwrap_or(code);
        let [0xe9, _, _, _, _, 0xcc, ..] = jump else {
            return None;
        };
        let end = routine.address + (code.len() - jump.len()) as u64 + 5;
        let target = end.wrapping_add(u32_at(jump, 1)? as i32 as u64);
        let at = routines.binary_search_by_key(&target, |other| other.address);
        let function = &routines[at.ok()?];
        let mut names = function.symbol.iter().chain(&function.aliases);
        Some(target != routine.address && names.any(|&name| Some(name) == routine.symbol))
    };
    routine
        .symbol
        .is_some_and(|name| name.ends_with(b".cfi_jt"))
        || leads_to_namesake() == Some(true)
}
