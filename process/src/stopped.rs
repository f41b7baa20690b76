//! A stopped thread, and every place where it may go on: its own, and those of its signal frames.

use crate::arch::{Registers, signal_context};
use crate::memory::maps::Maps;
use crate::memory::{Memory, words_of};
use crate::tid::Tid;
use std::io;

/// How much of a stack is searched for signal frames. A fiber's may lie in a huge heap.
const MOST_OF_A_STACK: u64 = 1 << 20;
const MOST_OF_THE_MAIN_STACK: u64 = 64 << 20;
/// Handlers change stacks once, unless they take the alternate stack away.
const MOST_STACKS: usize = 4;

/// A stopped thread's registers and stacks, as they were when it was read.
pub struct Stopped {
    tid: Tid,
    /// Its registers.
    pub registers: Registers,
    /// Copies of the stacks in use, each with its address.
    stacks: Vec<(u64, Vec<u8>)>,
    /// Where the signal contexts are. Some may be dead ones that were not overwritten.
    contexts: Vec<u64>,
}

impl Stopped {
    /// Reads the thread, and searches its stacks for signal frames.
    pub fn read(tid: Tid, memory: &Memory, maps: &Maps) -> io::Result<Self> {
        let mut this = Self {
            tid,
            registers: tid.registers()?,
            stacks: Vec::new(),
            contexts: Vec::new(),
        };
        let mut next = Some(this.registers.sp());
        while let Some(top) = next.take().filter(|_| this.stacks.len() < MOST_STACKS) {
            let (start, Some(area)) = (top & !15, maps.at(top)) else {
                break;
            };
            let most = match area.is_main_stack() {
                true => MOST_OF_THE_MAIN_STACK,
                false => MOST_OF_A_STACK,
            };
            let end = area.range.end.min(start + most);
            let Ok(bytes) = memory.read_range(&(start..end)) else {
                break;
            };
            this.stacks.push((start, bytes));
            // Searching finds them even below code that no unwinder gets through.
            for at in (start..end).step_by(16) {
                if signal_context::seems_to_be_at(at, |address| this.word(address)) {
                    this.contexts.push(at);
                    let outer = this.word(at + signal_context::SP);
                    next = next.or(outer.filter(|&outer| this.word(outer).is_none()));
                }
            }
        }
        Ok(this)
    }

    /// A word of the stack, as it was.
    pub fn word(&self, address: u64) -> Option<u64> {
        self.stacks.iter().find_map(|(start, bytes)| {
            let bytes = bytes.get(address.checked_sub(*start)? as usize..)?;
            Some(u64::from_le_bytes(*bytes.first_chunk()?))
        })
    }

    /// Each word of the stacks, with its address.
    pub fn words(&self) -> impl Iterator<Item = (u64, u64)> {
        (self.stacks.iter()).flat_map(|(start, bytes)| (*start..).step_by(8).zip(words_of(bytes)))
    }

    /// Whether a signal's context was found at this address.
    pub fn has_context_at(&self, address: u64) -> bool {
        self.contexts.contains(&address)
    }

    /// The instructions at which the thread will or may go on, other than by a return.
    pub fn places(&self) -> impl Iterator<Item = u64> {
        let saved = self.contexts.iter();
        let saved = saved.filter_map(|at| self.word(at + signal_context::PC));
        saved.chain([self.registers.pc()])
    }

    /// Moves each of the [`Self::places`] to an equivalent one, and sets the reserved register.
    pub fn relocate(
        self,
        memory: &Memory,
        reserved_register: u64,
        to: impl Fn(u64) -> u64,
    ) -> io::Result<()> {
        for at in self.contexts.iter().map(|at| at + signal_context::PC) {
            if let Some(place) = self.word(at).filter(|&place| to(place) != place) {
                memory.write_words(at, &[to(place)])?;
            }
        }
        let mut registers = self.registers;
        // The kernel restarts a system call by stepping back, and no patch holds one.
        if registers.syscall_number().is_none() {
            registers.set_pc(to(registers.pc()));
        }
        registers.set_reserved_register(reserved_register);
        self.tid.set_registers(&registers)
    }
}
