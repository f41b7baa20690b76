//! The runtime's private memory in one address space. `fntrace_libmcount::layout` describes it.

use super::auxv::Auxv;
use super::tables::Tables;
use crate::arena::Window;
use crate::catalog::Loaded;
use crate::prepare::Unmapping;
use crate::process::{Maps, Memory, REACH, Remote};
use fntrace_libmcount::layout::{self, CodeRange, Span, State, Thread, standing};
use fntrace_libmcount::{DETOUR_COUNT, DETOUR_SIZE, DIRECTORY, IMAGE, thunks};
use std::io;
use std::mem::offset_of;
use std::ops::Range;

/// Enough for most programs, and quick to write.
const FIRST_THUNKS: usize = 4096;

#[derive(Clone, Copy)]
pub(crate) struct Region {
    pub(super) base: u64,
    /// As in `layout::standing`.
    pub(super) standing: u64,
}

impl Region {
    /// Maps the runtime, in reach of the executable if there is room.
    pub(super) fn create(
        remote: &mut Remote,
        memory: &Memory,
        maps: &Maps,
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
            standing: standing::UNKNOWN,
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

        region.set(
            memory,
            offset_of!(State, pool_used),
            &[layout::THUNK_SIZE as u64],
        )?;
        region.grow_pool(memory)?;
        let ringless = offset_of!(State, ringless);
        region.set(memory, ringless + offset_of!(Thread, limit), &[u64::MAX])?;
        region.set(memory, ringless + offset_of!(Thread, muted), &[1])?;
        let bytes = tables.to_bytes(base.wrapping_sub(executable.bias));
        memory.write(region.at(layout::TABLES), &bytes)?;
        // A later tracer knows a finished region by this.
        memory.write(base, IMAGE)?;
        Ok(region)
    }

    /// The region that an earlier recording has left.
    pub(super) fn find(memory: &Memory, maps: &Maps) -> Option<Self> {
        let code = maps.areas().iter();
        let code = code.filter(|area| area.is_executable && area.inode == 0);
        // Its first mapping may have merged with stubs that lie below it.
        let mut bases = code.filter_map(|area| {
            let base = area.range.end.checked_sub(layout::SLOTS as u64)?;
            area.range.contains(&base).then_some(base)
        });
        let base =
            bases.find(|&base| memory.read(base, IMAGE.len()).is_ok_and(|it| it == IMAGE))?;
        let field = layout::STATE + offset_of!(State, standing);
        let standing = memory.read_word(base + field as u64).ok()?;
        Some(Self { base, standing })
    }

    /// Whether 32-bit offsets in an unwind table can cover both, with the region last.
    pub(super) fn is_in_reach_of(self, executable: &Loaded) -> bool {
        let range = executable.range();
        (range.end..range.start + REACH).contains(&self.base)
    }

    /// Makes the region a part of an executable that has yet to run its first instruction.
    pub(super) fn announce_at_start(
        &mut self,
        memory: &Memory,
        auxv: &Auxv,
        executable: &Loaded,
    ) -> io::Result<()> {
        let tables = Tables::new(&executable.module.file.elf);
        auxv.set(memory, libc::AT_PHDR, self.base + tables.headers())?;
        auxv.set(memory, libc::AT_PHNUM, tables.header_count() as u64)?;
        self.set_standing(memory, standing::IN_EXECUTABLE)
    }

    pub(super) fn set_standing(&mut self, memory: &Memory, standing: u64) -> io::Result<()> {
        self.standing = standing;
        self.set(memory, offset_of!(State, standing), &[standing])
    }

    /// See `State::gate`.
    pub(super) fn set_gate(self, memory: &Memory, room: u64) -> io::Result<()> {
        self.set(memory, offset_of!(State, gate), &[room])
    }

    pub(super) fn is_in_image(self, address: u64) -> bool {
        address.wrapping_sub(self.base) < IMAGE.len() as u64
    }

    /// The start of the record that a thread at `address` is writing, or else that address.
    pub(super) fn rewound(self, address: u64) -> u64 {
        let offset = address.wrapping_sub(self.base);
        let holds = |span: &&Span| (span.start.into()..span.end.into()).contains(&offset);
        let span = DIRECTORY.restartable.iter().find(holds);
        span.map_or(address, |span| self.at(span.start as usize))
    }

    /// The detours that earlier recordings have written. A signal frame may still lead to one.
    pub(super) fn detours(self, memory: &Memory) -> io::Result<Vec<u8>> {
        let count = self.get(memory, offset_of!(State, detour_count))? as usize;
        memory.read(
            self.at(layout::DETOURS),
            count.min(DETOUR_COUNT) * DETOUR_SIZE,
        )
    }

    /// Has the runtime make its thunks afresh, unless those in `slots` were made under this mark.
    pub(super) fn keep_thunks_if(
        self,
        memory: &Memory,
        slots: &[(u64, u32)],
        mark: u64,
    ) -> io::Result<()> {
        if self.get(memory, offset_of!(State, thunk_mark))? != mark {
            for &(return_address, cookie) in slots {
                let bucket = layout::BUCKETS + 4 * layout::bucket(return_address, cookie);
                memory.write(self.at(bucket), &[0; 4])?;
            }
        }
        self.set(memory, offset_of!(State, thunk_mark), &[mark])
    }

    /// Each thunk's return address and cookie, by its number.
    pub(super) fn slots(self, memory: &Memory) -> io::Result<Vec<(u64, u32)>> {
        let used = self.get(memory, offset_of!(State, pool_used))? as usize;
        let bytes = memory.read(self.at(layout::SLOTS), used.min(layout::POOL_SIZE))?;
        let slots = bytes
            .as_chunks()
            .0
            .iter()
            .map(|&slot| u128::from_le_bytes(slot));
        Ok(slots
            .map(|slot| (slot as u64, (slot >> 64) as u32))
            .collect())
    }

    pub(super) fn at(self, offset: usize) -> u64 {
        self.base + offset as u64
    }

    pub(super) fn get(self, memory: &Memory, field: usize) -> io::Result<u64> {
        memory.read_word(self.at(layout::STATE + field))
    }

    pub(super) fn set(self, memory: &Memory, field: usize, words: &[u64]) -> io::Result<()> {
        memory.write_words(self.at(layout::STATE + field), words)
    }

    pub(super) fn hook(self) -> u64 {
        self.at(DIRECTORY.on_entry as usize)
    }

    pub(super) fn hook_with_values(self) -> u64 {
        self.at(DIRECTORY.on_entry_with_values as usize)
    }

    pub(super) fn hook_for(self, unmapping: Unmapping) -> u64 {
        self.at(match unmapping {
            Unmapping::Range => DIRECTORY.on_unmapping,
            Unmapping::Rest => DIRECTORY.on_unmapping_rest,
        } as usize)
    }

    /// Has the hooks with values wait for the instructions before them, so that threads' times compare.
    pub(super) fn set_thread_order(self, memory: &Memory, is_wanted: bool) -> io::Result<()> {
        self.set(
            memory,
            offset_of!(State, orders_threads),
            &[is_wanted.into()],
        )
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
        self.set(memory, offset_of!(State, code_count), &[0])?;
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
        if index >= layout::MAX_CODE_RANGES || self.standing == standing::UNKNOWN {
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
