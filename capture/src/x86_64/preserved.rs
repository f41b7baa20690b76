//! Which registers a function keeps for its caller, which tells calling conventions apart.

use fntrace_libmcount::plan::spot;
use iced_x86::{Decoder, FlowControl, InstructionInfoFactory, Mnemonic, OpKind, Register};

use super::registers::{GENERAL, immediate, writes};
use super::usage::is_read_first;

/// What a pass over all of a function's instructions shows.
#[derive(Default)]
pub(super) struct Preserved<'a> {
    /// The code after the call of mcount, if there is one.
    pub(super) body: &'a [u8],
    pushed: Vec<Register>,
    written: Vec<Register>,
    /// Whether the function stores xmm15 before it has put anything there.
    pub(super) saves_vectors: bool,
    pub(super) makes_calls: bool,
    /// Whether the function has set aside as much stack as a call in Microsoft's convention needs.
    has_spare_stack: bool,
    pub(super) is_interrupt_handler: bool,
}

impl<'a> Preserved<'a> {
    pub(super) fn of(code: &'a [u8], mut is_profiled: bool) -> Self {
        let (mut found, mut info) = (Preserved::default(), InstructionInfoFactory::new());
        found.body = code;
        for instruction in Decoder::new(64, code, 0) {
            let target = instruction.op0_register();
            let amount = immediate(&instruction).unwrap_or(0);
            match instruction.mnemonic() {
                Mnemonic::Push => found.pushed.push(target),
                Mnemonic::Iretq | Mnemonic::Uiret => found.is_interrupt_handler = true,
                Mnemonic::Sub | Mnemonic::Add if target == Register::RSP => {
                    found.has_spare_stack |= amount.unsigned_abs() >= 32;
                }
                _ => {}
            }
            found.saves_vectors |= instruction.op0_kind() == OpKind::Memory
                && instruction.op1_register() == Register::XMM15
                && !found.written.contains(&Register::XMM15.full_register());
            if let FlowControl::Call | FlowControl::IndirectCall = instruction.flow_control() {
                match std::mem::take(&mut is_profiled) {
                    true => found.body = &code[instruction.next_ip() as usize..],
                    false => found.makes_calls = true,
                }
            }
            for used in info.info(&instruction).used_registers() {
                let register = used.register().full_register();
                if writes(used.access()) && !found.written.contains(&register) {
                    found.written.push(register);
                }
            }
        }
        found
    }

    /// Whether the function pushes the general register with this DWARF number.
    pub(super) fn pushes(&self, number: usize) -> bool {
        (GENERAL.get(number)).is_some_and(|register| self.pushed.contains(register))
    }

    /// In Microsoft's convention rdi and rsi belong to the caller, and a callee gets spare stack.
    pub(super) fn rules_out_win64(&self) -> bool {
        let is_taken = |(register, spot)| {
            !self.pushed.contains(&register)
                && (self.written.contains(&register) || is_read_first(self.body, spot))
        };
        let mut callers = [Register::RDI, Register::RSI]
            .into_iter()
            .zip(spot::ARGUMENTS);
        !self.saves_vectors && (self.makes_calls && !self.has_spare_stack || callers.any(is_taken))
    }
}
