//! Drops the function symbols that control-flow integrity checks give to type ids and jump tables.

use super::routine::Routine;
use crate::Elf;
use crate::arch::patterns::{cfi_jump_target, is_kcfi_type_id};

impl Elf {
    /// Whether the module was built with `-fsanitize=kcfi`, which puts a type id before each entry.
    pub fn has_type_ids(&self) -> bool {
        self.section(".kcfi_traps").is_some()
    }
}

pub(super) fn drop_non_functions(elf: &Elf, routines: &mut Vec<Routine<'_>>) {
    let is_non_function = |routine: &&Routine| {
        !routine.has_unwind_info
            && (is_type_id(elf, routine) || is_jump_table_entry(elf, routine, routines))
    };
    let found: Vec<u64> = (routines.iter().filter(is_non_function))
        .map(|routine| routine.address)
        .collect();
    if !found.is_empty() {
        routines.retain(|routine| found.binary_search(&routine.address).is_err());
    }
}

/// `-fsanitize=kcfi` has `__cfi_NAME` before NAME: an id of its type, which callers read.
fn is_type_id(elf: &Elf, routine: &Routine<'_>) -> bool {
    routine.symbol.unwrap_or_default().starts_with(b"__cfi_")
        && (elf.bytes_at(routine.address, routine.size as usize)).is_some_and(is_kcfi_type_id)
}

/// `-fsanitize=cfi` makes a jump in a table the address of a function. Either the jump is
/// `NAME.cfi_jt`, or it takes the name and the function becomes `NAME.cfi`, which is read as NAME.
fn is_jump_table_entry(elf: &Elf, routine: &Routine<'_>, routines: &[Routine<'_>]) -> bool {
    let leads_to_same_name = || {
        let target = cfi_jump_target(elf.bytes_from(routine.address)?, routine.address)?;
        let at = routines.binary_search_by_key(&target, |other| other.address);
        let function = &routines[at.ok()?];
        let mut names = function.symbol.iter().chain(&function.aliases);
        Some(target != routine.address && names.any(|&name| Some(name) == routine.symbol))
    };
    routine.symbol.unwrap_or_default().ends_with(b".cfi_jt") || leads_to_same_name() == Some(true)
}
