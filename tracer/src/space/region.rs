//! The runtime's private memory in one address space. `fntrace_libmcount::layout` describes it.

use super::auxv::Auxv;
use super::tables::Tables;
use crate::arena::Window;
use crate::catalog::Loaded;
use crate::process::{Maps, Memory, Remote};
use fntrace_libmcount::layout::{self, CodeRange, State, Thread};
use fntrace_libmcount::{DIRECTORY, IMAGE, thunks};
use std::io;
use std::mem::offset_of;
use std::ops::Range;

/// Enough for most programs, and quick to write.
const FIRST_THUNKS: usize = 4096;

#[derive(Clone, Copy)]
pub(crate) struct Region {
    pub(super) base: u64,
    /// Whether unwinders know of it. If not, no call may return through a thunk.
    pub(super) is_unwindable: bool,
}

impl Region {
    /// Maps the runtime in a process that has yet to run its first instruction.
    pub(super) fn create(
        remote: &mut Remote,
        memory: &Memory,
        maps: &Maps,
        auxv: &Auxv,
        executable: &Loaded,
    ) -> io::Result<Self> {
        let tables = Tables::new(&executable.module.file.elf);
        let (range, size) = (executable.range(), tables.region_size());
        let place = maps
            .places_near(&range, size)
            .pop()
            .filter(|&place| place >= range.end);
        let base = remote.map(place.unwrap_or(0), size, libc::PROT_READ | libc::PROT_EXEC)?;
        let region = Self {
            base,
            is_unwindable: place.is_some(),
        };
        let data = [
            region.at(layout::SLOTS),
            (layout::TABLES - layout::SLOTS) as u64,
        ];
        remote.syscall(
            libc::SYS_mprotect,
            &[
                data[0],
                data[1],
                (libc::PROT_READ | libc::PROT_WRITE) as u64,
            ],
        )?;

        memory.write(base, IMAGE)?;
        region.set(
            memory,
            offset_of!(State, pool_used),
            &[layout::THUNK_SIZE as u64],
        )?;
        region.grow_pool(memory)?;
        let ringless = offset_of!(State, ringless);
        region.set(memory, ringless + offset_of!(Thread, limit), &[u64::MAX])?;
        region.set(memory, ringless + offset_of!(Thread, muted), &[1])?;
        if region.is_unwindable {
            let bytes = tables.to_bytes(base.wrapping_sub(executable.bias));
            memory.write(region.at(layout::TABLES), &bytes)?;
            auxv.set(memory, libc::AT_PHDR, base + tables.headers())?;
            auxv.set(memory, libc::AT_PHNUM, tables.header_count() as u64)?;
        }
        Ok(region)
    }

    pub(super) fn at(self, offset: usize) -> u64 {
        self.base + offset as u64
    }

    fn get(self, memory: &Memory, field: usize) -> io::Result<u64> {
        memory.read_word(self.at(layout::STATE + field))
    }

    fn set(self, memory: &Memory, field: usize, words: &[u64]) -> io::Result<()> {
        memory.write_words(self.at(layout::STATE + field), words)
    }

    pub(super) fn hook(self) -> u64 {
        self.at(DIRECTORY.on_entry as usize)
    }

    pub(super) fn hook_with_values(self) -> u64 {
        self.at(DIRECTORY.on_entry_with_values as usize)
    }

    /// Says where the capture plans are, or with 0 that there are none. No thread may be running.
    pub(super) fn set_captures(self, memory: &Memory, start: u64) -> io::Result<()> {
        self.set(memory, offset_of!(State, captures), &[start])?;
        if start == 0 {
            return Ok(());
        }
        // Thunks that have been handed out stay as they are, and the rest are written again.
        let used = self.get(memory, offset_of!(State, pool_used))?;
        let used = used.next_multiple_of(2 * layout::THUNK_SIZE as u64);
        self.set(memory, offset_of!(State, pool_used), &[used])?;
        let ready = self.get(memory, offset_of!(State, pool_ready))?.min(used);
        self.set(memory, offset_of!(State, pool_ready), &[ready])?;
        self.set(memory, offset_of!(State, pairs_thunks), &[1])?;
        self.grow_pool(memory).map(drop)
    }

    /// The GS base for a thread that records nothing.
    pub(crate) fn ringless(self) -> u64 {
        self.at(layout::STATE + offset_of!(State, ringless))
    }

    pub(super) fn connect(
        self,
        memory: &Memory,
        window: Window,
        clock_gettime: u64,
    ) -> io::Result<()> {
        self.set(memory, offset_of!(State, lifeline), &[window.start])?;
        self.set(memory, offset_of!(State, clock_gettime), &[clock_gettime])?;
        self.set_window(memory, window)
    }

    /// Kept in the process, since only there does a fork copy it at the same moment as the window.
    pub(super) fn window(self, memory: &Memory) -> io::Result<Window> {
        // The size is written last, so it is never too large for the start.
        let size = self.get(memory, offset_of!(State, window_size))?;
        Ok(Window {
            start: self.get(memory, offset_of!(State, window))?,
            size,
        })
    }

    pub(super) fn set_window(self, memory: &Memory, window: Window) -> io::Result<()> {
        self.set(memory, offset_of!(State, window), &[window.start])?;
        self.set(memory, offset_of!(State, window_size), &[window.size])
    }

    /// Writes thunks well beyond those that have been handed out. Gives false once the pool has
    /// reached its full size.
    pub(super) fn grow_pool(self, memory: &Memory) -> io::Result<bool> {
        let size =
            |field| Ok::<_, io::Error>((self.get(memory, field)? as usize).min(layout::POOL_SIZE));
        let (used, ready) = (
            size(offset_of!(State, pool_used))?,
            size(offset_of!(State, pool_ready))?,
        );
        let wanted = (2 * used).clamp(FIRST_THUNKS * layout::THUNK_SIZE, layout::POOL_SIZE);
        if wanted > ready {
            let in_pairs = self.get(memory, offset_of!(State, pairs_thunks))? != 0;
            memory.write(
                self.at(layout::POOL + ready),
                &thunks(ready..wanted, in_pairs),
            )?;
            self.set(memory, offset_of!(State, pool_ready), &[wanted as u64])?;
        }
        Ok(wanted < layout::POOL_SIZE)
    }

    /// Tells the runtime of a module or its stubs. An empty range takes the entry back.
    pub(super) fn set_code(
        self,
        memory: &Memory,
        index: usize,
        range: Range<u64>,
        get_ip: u64,
    ) -> io::Result<()> {
        if index >= layout::MAX_CODE_RANGES || !self.is_unwindable {
            return Ok(());
        }
        let entry = offset_of!(State, code) + index * size_of::<CodeRange>();
        // Other threads read it meanwhile, and must never find more than the old or the new range.
        self.set(memory, entry + offset_of!(CodeRange, end), &[0])?;
        self.set(memory, entry + offset_of!(CodeRange, start), &[range.start])?;
        self.set(memory, entry + offset_of!(CodeRange, get_ip), &[get_ip])?;
        self.set(memory, entry + offset_of!(CodeRange, end), &[range.end])?;
        let count = self.get(memory, offset_of!(State, code_count))?;
        self.set(
            memory,
            offset_of!(State, code_count),
            &[count.max(index as u64 + 1)],
        )
    }
}
