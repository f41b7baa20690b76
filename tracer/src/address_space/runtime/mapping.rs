//! Maps the runtime into a process, or finds the one that an earlier recording left.

use super::Region;
use super::thunk_pool::SMALLEST_POOL;
use super::unwind_tables::ElfTables;
use crate::arch;
use fntrace_libmcount::IMAGE;
use fntrace_libmcount::layout::{self, State, Thread, visibility};
use fntrace_plan::Loaded;
use fntrace_process::{Maps, Memory, READ_WRITE, Remote};
use std::io;
use std::mem::offset_of;

impl Region {
    /// Maps the runtime, in reach of the executable if there is room.
    pub(crate) fn create(
        remote: &mut Remote,
        executable: &Loaded,
        pool_size: u64,
    ) -> io::Result<Self> {
        let (memory, maps) = (remote.memory().clone(), Maps::read(remote.tid())?);
        let tables = ElfTables::new(&executable.module.file.elf);
        let (range, size) = (executable.range(), tables.region_size());
        let highest = maps.places_near(&range, size, arch::BRANCH_REACH).pop();
        let place = highest.filter(|&place| place >= range.end);
        let is_isolated = place.is_some_and(|place| is_isolated(place, &maps));
        let pool_size = match is_isolated {
            true => pool_size,
            false => layout::POOL_SIZE as u64,
        };
        let base = map(remote, place.unwrap_or(0), size, pool_size)?;
        let region = Self {
            memory,
            base,
            visibility: visibility::UNKNOWN,
            pool_size,
        };
        region.set(offset_of!(State, pool_size), pool_size)?;
        region.set(offset_of!(State, pool_used), layout::THUNK_SIZE as u64)?;
        region.grow_pool()?;
        let ringless = offset_of!(State, ringless);
        for (field, value) in [
            (offset_of!(Thread, limit), u64::MAX),
            (offset_of!(Thread, claimed), u64::MAX),
            (offset_of!(Thread, muted), 1),
            (offset_of!(Thread, slab), size_of::<Thread>() as u64),
        ] {
            region.set(ringless + field, value)?;
        }
        let bytes = tables.to_bytes(base.wrapping_sub(executable.bias), pool_size);
        region.memory.write(region.at(layout::TABLES), &bytes)?;
        // The image is written last, since a later tracer recognises a finished region by it.
        region.memory.write(base, IMAGE)?;
        Ok(region)
    }

    /// The region that an earlier recording has left.
    pub(crate) fn find(memory: &Memory, maps: &Maps) -> Option<Self> {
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
        let has_image = |base| memory.read(base, IMAGE.len()).ok().as_deref() == Some(IMAGE);
        let (base, pool_size) = pools.find(|&(base, _)| has_image(base))?;
        let field = layout::STATE + offset_of!(State, visibility);
        Some(Self {
            memory: memory.clone(),
            base,
            visibility: memory.read_word(base + field as u64).ok()?,
            pool_size,
        })
    }
}

/// Whether the kernel will put no mapping near this place unasked, so that the region can have holes.
fn is_isolated(place: u64, maps: &Maps) -> bool {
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
