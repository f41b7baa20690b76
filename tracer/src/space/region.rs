//! The runtime's private memory in one address space. `fntrace_libmcount::layout` describes it.

use super::footprint::SMALLEST_POOL;
use super::tables::Tables;
use fntrace_libmcount::layout::{self, CodeRange, Span, State, Thread, standing};
use fntrace_libmcount::{DETOUR_COUNT, DETOUR_SIZE, DIRECTORY, IMAGE, thunks};
use fntrace_plan::Loaded;
use fntrace_process::Auxv;
use fntrace_process::READ_WRITE;
use fntrace_process::{Maps, Memory, Remote, Tid};
use std::io;
use std::mem::offset_of;
use std::ops::Range;

/// How far a 32-bit displacement reaches, less what keeps a program at a low address clear of the
/// sanitizers' shadow memory.
pub(super) const REACH: u64 = (2 << 30) - (16 << 20);
/// Enough for most programs, and quick to write.
const FIRST_THUNKS: usize = 4096;

#[derive(Clone, Copy)]
pub(crate) struct Region {
    pub(super) base: u64,
    /// As in `layout::standing`.
    pub(super) standing: u64,
    /// As in `layout::State`.
    pub(super) pool_size: u64,
}

impl Region {
    /// Maps the runtime, in reach of the executable if there is room.
    pub(super) fn create(
        remote: &mut Remote,
        memory: &Memory,
        maps: &Maps,
        executable: &Loaded,
        pool_size: u64,
    ) -> io::Result<Self> {
        let tables = Tables::new(&executable.module.file.elf);
        let (range, size) = (executable.range(), tables.region_size());
        let place = maps
            .places_near(&range, size, REACH)
            .pop()
            .filter(|&place| place >= range.end);
        let is_secluded = place.is_some_and(|place| is_secluded(place, maps));
        let pool_size = if is_secluded {
            pool_size
        } else {
            layout::POOL_SIZE as u64
        };
        let region = Self {
            base: map(remote, place.unwrap_or(0), size, pool_size)?,
            standing: standing::UNKNOWN,
            pool_size,
        };
        let base = region.base;
        region.set(memory, offset_of!(State, pool_size), &[pool_size])?;
        region.set(
            memory,
            offset_of!(State, pool_used),
            &[layout::THUNK_SIZE as u64],
        )?;
        region.grow_pool(memory)?;
        let ringless = offset_of!(State, ringless);
        for (field, value) in [
            (offset_of!(Thread, limit), u64::MAX),
            (offset_of!(Thread, claimed), u64::MAX),
            (offset_of!(Thread, muted), 1),
            (offset_of!(Thread, slab), size_of::<Thread>() as u64),
        ] {
            region.set(memory, ringless + field, &[value])?;
        }
        let bytes = tables.to_bytes(base.wrapping_sub(executable.bias), pool_size);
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
        let mut pools = code.flat_map(|area| {
            let sizes = (SMALLEST_POOL.ilog2()..=layout::POOL_SIZE.ilog2()).map(|bits| 1 << bits);
            sizes.rev().filter_map(|pool_size| {
                let base = (area.range.end).checked_sub(layout::POOL as u64 + pool_size)?;
                area.range.contains(&base).then_some((base, pool_size))
            })
        });
        let (base, pool_size) =
            pools.find(|&(base, _)| memory.read(base, IMAGE.len()).is_ok_and(|it| it == IMAGE))?;
        let field = layout::STATE + offset_of!(State, standing);
        Some(Self {
            base,
            standing: memory.read_word(base + field as u64).ok()?,
            pool_size,
        })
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
        let set = |key, value| memory.write_words(auxv.address_of(key)?, &[value]);
        set(libc::AT_PHDR, self.base + tables.headers())?;
        set(libc::AT_PHNUM, tables.header_count() as u64)?;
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

    /// Whether the address lies in that part of the runtime's code.
    pub(super) fn is_in(self, span: Span, address: u64) -> bool {
        (span.start.into()..span.end.into()).contains(&address.wrapping_sub(self.base))
    }

    /// The start of the record that a thread at `address` is writing, or else that address.
    pub(super) fn rewound(self, address: u64) -> u64 {
        let holds = |span: &&Span| self.is_in(**span, address);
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
        let bytes = memory.read(self.at(layout::SLOTS), used.min(self.pool_size as usize))?;
        let slots = bytes
            .as_chunks()
            .0
            .iter()
            .map(|&slot| u128::from_le_bytes(slot));
        Ok(slots
            .map(|slot| (slot as u64, (slot >> 64) as u32))
            .collect())
    }

    /// Where a function really returns to whose return address is this one, if that is a thunk's.
    pub(super) fn return_address_behind(self, memory: &Memory, address: u64) -> Option<u64> {
        let offset = address.wrapping_sub(self.at(layout::POOL)) as usize;
        let is_thunks = offset < layout::POOL_SIZE
            && offset % layout::THUNK_SIZE == layout::THUNK_RETURN as usize;
        let slot =
            layout::SLOTS + offset % layout::POOL_SIZE / layout::THUNK_SIZE * layout::THUNK_SIZE;
        let real = is_thunks.then(|| memory.read_word(self.at(slot)).ok())?;
        real.filter(|&real| real != 0)
    }

    /// Where the code for remote calls is.
    pub(crate) fn trampoline(self) -> u64 {
        self.at(DIRECTORY.remote_call.start as usize)
    }

    pub(super) fn remote(self, tid: Tid, memory: &Memory) -> io::Result<Remote<'_>> {
        Remote::new(tid, memory, self.trampoline())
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

    /// The code by which a thread naps, up to the end of its system call.
    pub(crate) fn nap(self) -> Range<u64> {
        self.at(DIRECTORY.nap.start as usize)..self.at(DIRECTORY.nap.end as usize)
    }

    /// `window` is the address of the first one.
    pub(super) fn connect(
        self,
        memory: &Memory,
        window: u64,
        clock_gettime: u64,
    ) -> io::Result<()> {
        self.set(memory, offset_of!(State, code_count), &[0])?;
        self.set(memory, offset_of!(State, lifeline), &[window])?;
        self.set(memory, offset_of!(State, clock_gettime), &[clock_gettime])?;
        self.set_estimates_time(memory, false)?;
        self.add_window(memory, 0, window)
    }

    pub(super) fn announce_names(self, memory: &Memory) -> io::Result<()> {
        self.set(memory, offset_of!(State, announces_names), &[1])
    }

    pub(super) fn set_estimates_time(self, memory: &Memory, estimates: bool) -> io::Result<()> {
        let field = offset_of!(State, estimates_time);
        self.set(memory, field, &[estimates.into()])
    }

    /// Has the runtime take us for dead, so that no thread waits for us.
    pub(super) fn disconnect(self, memory: &Memory) -> io::Result<()> {
        let zero = self.ringless() + offset_of!(Thread, tail) as u64;
        self.set(memory, offset_of!(State, lifeline), &[zero])
    }

    /// Kept in the process, since only there does a fork copy it at the same moment as the window.
    pub(super) fn window(self, memory: &Memory, number: usize) -> io::Result<Option<u64>> {
        let is_mapped = (number as u64) < self.get(memory, offset_of!(State, window_count))?;
        let read = || self.get(memory, offset_of!(State, windows) + 8 * number);
        is_mapped.then(read).transpose()
    }

    /// The addresses of all windows.
    pub(super) fn windows(self, memory: &Memory) -> io::Result<Vec<u64>> {
        let numbers = 0..layout::MAX_WINDOWS;
        (numbers.map_while(|number| self.window(memory, number).transpose())).collect()
    }

    /// Makes it the last of the windows.
    pub(super) fn add_window(self, memory: &Memory, number: usize, start: u64) -> io::Result<()> {
        self.set(memory, offset_of!(State, windows) + 8 * number, &[start])?;
        let count = number as u64 + 1;
        self.set(memory, offset_of!(State, window_count), &[count])
    }

    /// Writes thunks well beyond those that have been handed out. Gives false once the pool has
    /// reached its full size.
    pub(super) fn grow_pool(self, memory: &Memory) -> io::Result<bool> {
        let most = self.pool_size as usize;
        let size = |field| Ok::<_, io::Error>((self.get(memory, field)? as usize).min(most));
        let (used, ready) = (
            size(offset_of!(State, pool_used))?,
            size(offset_of!(State, pool_ready))?,
        );
        let wanted = (2 * used).clamp(FIRST_THUNKS * layout::THUNK_SIZE, most);
        if wanted > ready {
            let in_pairs = self.get(memory, offset_of!(State, pairs_thunks))? != 0;
            memory.write(
                self.at(layout::POOL + ready),
                &thunks(ready..wanted, in_pairs),
            )?;
            self.set(memory, offset_of!(State, pool_ready), &[wanted as u64])?;
        }
        Ok(wanted < most)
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

/// Whether the kernel will put no mapping near this place unasked, so that the region can have holes.
fn is_secluded(place: u64, maps: &Maps) -> bool {
    const FAR: u64 = 1 << 40;
    let start_of = |name| maps.named(name).map(|area| area.range.start);
    let (Some(first), Some(stack)) = (start_of("[vdso]"), start_of("[stack]")) else {
        return false;
    };
    // Mappings begin beside the vDSO. If that is near the stack, they go down from there.
    place.abs_diff(first) > FAR || place > first && stack.abs_diff(first) < 16 * FAR
}

/// Maps the region at `place`, or anywhere for 0. The pool and the slots end after `pool_size`.
fn map(remote: &mut Remote, place: u64, size: u64, pool_size: u64) -> io::Result<u64> {
    const CODE: i32 = libc::PROT_READ | libc::PROT_EXEC;
    let [pool, slots, buckets, tables] =
        [layout::POOL, layout::SLOTS, layout::BUCKETS, layout::TABLES].map(|offset| offset as u64);
    if pool + pool_size == slots {
        let base = remote.map(place, size, CODE)?;
        let data = [base + slots, tables - slots, READ_WRITE as u64];
        return remote.syscall(libc::SYS_mprotect, &data).and(Ok(base));
    }
    for (part, protection) in [
        (0..pool + pool_size, CODE),
        (slots..slots + pool_size, READ_WRITE),
        (buckets..tables, READ_WRITE),
        (tables..size, CODE),
    ] {
        remote.map(place + part.start, part.end - part.start, protection)?;
    }
    Ok(place)
}
