//! Reads and writes the runtime's private memory in a process, its *region*.
//! `fntrace_libmcount::layout` describes it.

mod mapping;
mod stub_areas;
mod thunk_pool;
mod unwind_tables;

pub(super) use thunk_pool::SMALLEST_POOL;
pub(super) use unwind_tables::ElfTables;

use crate::arch;
use fntrace_libmcount::layout::{self, CodeRange, Span, State, Thread, visibility};
use fntrace_libmcount::{DETOUR_COUNT, DETOUR_SIZE, DIRECTORY, IMAGE};
use fntrace_plan::Loaded;
use fntrace_process::{Auxv, Memory, Remote, Tid};
use fntrace_symbols::Elf;
use std::io;
use std::mem::offset_of;
use std::ops::Range;

#[derive(Clone)]
pub(crate) struct Region {
    pub(super) memory: Memory,
    pub(super) base: u64,
    /// Whether unwinders and the loader know of the region. One of `layout::visibility`.
    pub(super) visibility: u64,
    /// How many bytes of the thunk pool are mapped.
    pub(super) pool_size: u64,
}

impl Region {
    /// Whether 32-bit offsets in an unwind table can cover both, with the region last.
    pub(super) fn is_in_reach_of(&self, executable: &Loaded) -> bool {
        let range = executable.range();
        (range.end..range.start + arch::BRANCH_REACH).contains(&self.base)
    }

    /// Makes the region a part of an executable that has yet to run its first instruction.
    pub(super) fn register_at_start(&mut self, auxv: &Auxv, executable: &Elf) -> io::Result<()> {
        let tables = ElfTables::new(executable);
        let set = |key, value| self.memory.write_words(auxv.address_of(key)?, &[value]);
        set(libc::AT_PHDR, self.base + tables.headers())?;
        set(libc::AT_PHNUM, tables.header_count() as u64)?;
        self.set_visibility(visibility::IN_EXECUTABLE)
    }

    pub(super) fn set_visibility(&mut self, visibility: u64) -> io::Result<()> {
        self.visibility = visibility;
        self.set(offset_of!(State, visibility), visibility)
    }

    /// See `State::filter_depth`.
    pub(super) fn set_filter_depth(&self, depth: u64) -> io::Result<()> {
        self.set(offset_of!(State, filter_depth), depth)
    }

    pub(super) fn is_in_image(&self, address: u64) -> bool {
        address.wrapping_sub(self.base) < IMAGE.len() as u64
    }

    /// Whether the address lies in that part of the runtime's code.
    pub(super) fn is_in(&self, span: Span, address: u64) -> bool {
        (span.start.into()..span.end.into()).contains(&address.wrapping_sub(self.base))
    }

    /// The start of the record that a thread at `address` is writing, or else that address.
    pub(super) fn rewound(&self, address: u64) -> u64 {
        let holds = |span: &&Span| self.is_in(**span, address);
        let span = DIRECTORY.restartable.iter().find(holds);
        span.map_or(address, |span| self.at(span.start as usize))
    }

    /// The detours that earlier recordings have written. A signal frame may still lead to one.
    pub(super) fn detours(&self) -> io::Result<Vec<u8>> {
        let count = self.get(offset_of!(State, detour_count))? as usize;
        let size = count.min(DETOUR_COUNT) * DETOUR_SIZE;
        self.memory.read(self.at(layout::DETOURS), size)
    }

    /// Where the code for remote calls is.
    pub(crate) fn trampoline(&self) -> u64 {
        self.at(DIRECTORY.remote_call.start as usize)
    }

    /// Where the code is that makes the rest of an interrupted system call.
    pub(crate) fn finish_syscall(&self) -> u64 {
        self.at(DIRECTORY.finish_syscall.start as usize)
    }

    pub(super) fn remote(&self, tid: Tid) -> io::Result<Remote> {
        Remote::new(tid, &self.memory, self.trampoline())
    }

    pub(super) fn at(&self, offset: usize) -> u64 {
        self.base + offset as u64
    }

    pub(super) fn get(&self, field: usize) -> io::Result<u64> {
        self.memory.read_word(self.at(layout::STATE + field))
    }

    pub(super) fn set(&self, field: usize, word: u64) -> io::Result<()> {
        self.memory
            .write_words(self.at(layout::STATE + field), &[word])
    }

    pub(super) fn hook(&self) -> u64 {
        self.at(DIRECTORY.on_entry as usize)
    }

    pub(super) fn hook_with_values(&self) -> u64 {
        self.at(DIRECTORY.on_entry_with_values as usize)
    }

    /// Has the hooks with values wait for the instructions before them, so that threads' times compare.
    pub(super) fn set_thread_order(&self, is_wanted: bool) -> io::Result<()> {
        self.set(offset_of!(State, orders_threads), is_wanted.into())
    }

    /// Says where the capture plans are, or with 0 that there are none. No thread may be running.
    pub(super) fn set_captures(&self, start: u64) -> io::Result<()> {
        self.set(offset_of!(State, captures), start)?;
        if start == 0 {
            return Ok(());
        }
        // Thunks that have been handed out stay as they are, and the rest are written again.
        let used = self.get(offset_of!(State, pool_used))?;
        let used = used.next_multiple_of(2 * layout::THUNK_SIZE as u64);
        self.set(offset_of!(State, pool_used), used)?;
        let ready = self.get(offset_of!(State, pool_ready))?.min(used);
        self.set(offset_of!(State, pool_ready), ready)?;
        self.set(offset_of!(State, pairs_thunks), 1)?;
        self.grow_pool().map(drop)
    }

    /// The reserved register's value for a thread that records nothing.
    pub(crate) fn ringless(&self) -> u64 {
        self.at(layout::STATE + offset_of!(State, ringless))
    }

    /// The code by which a thread naps, up to the end of its system call.
    pub(crate) fn nap(&self) -> Range<u64> {
        self.at(DIRECTORY.nap.start as usize)..self.at(DIRECTORY.nap.end as usize)
    }

    /// Starts a recording in the runtime. `window` is the address of the first window.
    pub(super) fn connect(&self, window: u64, clock_gettime: u64) -> io::Result<()> {
        self.set(offset_of!(State, code_count), 0)?;
        self.set(offset_of!(State, lifeline), window)?;
        self.set(offset_of!(State, clock_gettime), clock_gettime)?;
        self.set_estimates_time(false)?;
        self.add_window(0, window)
    }

    /// Has each thread stop where it names itself.
    pub(crate) fn announce_names(&self) -> io::Result<()> {
        self.set(offset_of!(State, announces_names), 1)
    }

    pub(super) fn set_estimates_time(&self, estimates: bool) -> io::Result<()> {
        self.set(offset_of!(State, estimates_time), estimates.into())
    }

    /// Makes the runtime think that we have died, so that no thread waits for us.
    pub(super) fn disconnect(&self) -> io::Result<()> {
        let zero = self.ringless() + offset_of!(Thread, tail) as u64;
        self.set(offset_of!(State, lifeline), zero)
    }

    /// A window's address. The list is in the process, so a fork copies it with the windows.
    pub(super) fn window(&self, number: usize) -> io::Result<Option<u64>> {
        let is_mapped = (number as u64) < self.get(offset_of!(State, window_count))?;
        let read = || self.get(offset_of!(State, windows) + 8 * number);
        is_mapped.then(read).transpose()
    }

    /// The addresses of all windows.
    pub(super) fn windows(&self) -> io::Result<Vec<u64>> {
        let numbers = 0..layout::MAX_WINDOWS;
        (numbers.map_while(|number| self.window(number).transpose())).collect()
    }

    /// Lists a window, and drops any after it from the list.
    pub(super) fn add_window(&self, number: usize, start: u64) -> io::Result<()> {
        self.set(offset_of!(State, windows) + 8 * number, start)?;
        self.set(offset_of!(State, window_count), number as u64 + 1)
    }

    /// Tells the runtime of a module or its stubs. An empty range takes the entry back.
    pub(super) fn set_code(&self, index: usize, range: Range<u64>, get_ip: u64) -> io::Result<()> {
        if index >= layout::MAX_CODE_RANGES || self.visibility == visibility::UNKNOWN {
            return Ok(());
        }
        let entry = offset_of!(State, code) + index * size_of::<CodeRange>();
        // Other threads read it meanwhile, and must never find more than the old or the new range.
        self.set(entry + offset_of!(CodeRange, end), 0)?;
        self.set(entry + offset_of!(CodeRange, start), range.start)?;
        self.set(entry + offset_of!(CodeRange, get_ip), get_ip)?;
        self.set(entry + offset_of!(CodeRange, end), range.end)?;
        let field = offset_of!(State, code_count);
        let count = self.get(field)?;
        self.set(field, count.max(index as u64 + 1))
    }
}
