//! What a row of the unwind tables says of the stack.

use gimli::{CfaRule, RegisterRule, UnwindTableRow, X86_64};

pub(crate) fn has_no_caller(row: &UnwindTableRow<usize>) -> bool {
    let rule = row.register(X86_64::RA);
    matches!(rule, None | Some(RegisterRule::Undefined))
}

/// Whether the return address is on top of the stack, and no register is saved.
pub(crate) fn is_after_call(row: &UnwindTableRow<usize>) -> bool {
    let after_call = CfaRule::RegisterAndOffset {
        register: X86_64::RSP,
        offset: 8,
    };
    let is_untouched = |(register, rule): &(_, RegisterRule<usize>)| match *register {
        X86_64::RA => *rule == RegisterRule::Offset(-8),
        _ => matches!(rule, RegisterRule::SameValue | RegisterRule::Undefined),
    };
    *row.cfa() == after_call && row.registers().all(is_untouched)
}
