//! Restartable sequences. The kernel forgets one that is under way if the thread makes a call for us.

use crate::memory::Memory;
use crate::tid::Tid;
use std::io;

/// Where a `struct rseq` points to the current sequence's `struct rseq_cs`.
const SEQUENCE_FIELD: u64 = 8;

impl Tid {
    /// Whether the stopped thread may be in a restartable sequence.
    pub fn may_be_in_rseq(self, memory: &Memory) -> io::Result<bool> {
        let area = self.rseq_area();
        Ok(area != 0 && memory.read_word(area + SEQUENCE_FIELD)? != 0)
    }

    /// Takes the stopped thread out of its sequence, as the kernel would when it runs again.
    pub(crate) fn abort_rseq(self) -> io::Result<()> {
        let (area @ 1.., mut registers) = (self.rseq_area(), self.registers()?) else {
            return Ok(());
        };
        let memory = Memory::open(self)?;
        let sequence @ 1.. = memory.read_word(area + SEQUENCE_FIELD)? else {
            return Ok(());
        };
        let [_, start, length, abort] = memory.read_words(sequence)?;
        if registers.pc().wrapping_sub(start) < length {
            registers.set_pc(abort);
        }
        self.set_registers(&registers)
    }
}
