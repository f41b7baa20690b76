//! All that we put into a process's memory, and take out again: the runtime, patches and rings.
//!
//! The supervisor calls in when the right threads are stopped.

mod fork;
mod inject;
mod memory_limits;
mod modules;
mod overwritten_patches;
mod restore;
mod rings;
mod runtime;
mod signals;
mod values;

pub(crate) use inject::main_stack;
pub(crate) use memory_limits::Footprint;
pub(crate) use modules::Installer;
pub(crate) use overwritten_patches::{EVERYWHERE, Overwritten};
pub(crate) use restore::{has_leftovers, restore_leftovers};
pub(crate) use runtime::Region;
pub(crate) use signals::{MovedInstruction, write_finish_syscall};

use fntrace_drain::{Drain, SpaceId, worst_estimate_error};
use fntrace_libmcount::DETOUR_SIZE;
use fntrace_libmcount::layout::{StubArea, THUNK_SIZE};
use fntrace_plan::Loaded;
use fntrace_process::{Area, Maps, Memory, Tid};
use memory_limits::LimitShare;
use modules::Installed;
use overwritten_patches::CodeWrites;
use rings::Arena;
use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::io;
use std::ops::Range;
use std::rc::Rc;
use values::Plans;

pub(crate) struct Space {
    pub(crate) id: SpaceId,
    pub(crate) region: Region,
    pub(crate) limit_share: LimitShare,
    /// The same as the region's.
    pub(crate) memory: Memory,
    executable: Loaded,
    arena: Rc<RefCell<Arena>>,
    /// The executable first. A module keeps its index, which also numbers its code ranges.
    modules: Vec<Option<Installed>>,
    /// `AT_BASE`.
    loader: u64,
    /// A copy of the region's list.
    stub_areas: Vec<StubArea>,
    /// Executable mappings that are not modules.
    ignored_code: Vec<Area>,
    /// The number of each detour, by its code.
    detours: HashMap<[u8; DETOUR_SIZE], usize>,
    detours_used: usize,
    /// `None` unless values are recorded.
    plans: Option<Plans>,
    /// How many threads it has had.
    threads: Cell<u64>,
    code_writes: CodeWrites,
}

/// Keeps a stopped thread of an unknown address space from writing into its inherited ring.
pub(crate) fn mute_orphan(tid: Tid) -> io::Result<()> {
    let Some(region) = Region::find(&Memory::open(tid)?, &Maps::read(tid)?) else {
        return Ok(());
    };
    tid.set_reserved_register(region.ringless())
}

/// What is left of `ranges` outside another range.
fn subtract(ranges: &[Range<u64>], &Range { start, end }: &Range<u64>) -> Vec<Range<u64>> {
    let outside = |old: &Range<u64>| [old.start..old.end.min(start), old.start.max(end)..old.end];
    let parts = ranges.iter().flat_map(outside);
    parts.filter(|part| !part.is_empty()).collect()
}

impl Space {
    /// Has the runtime do without the vDSO's exact clock from now on.
    pub(crate) fn estimate_time(&self, cause: &str, drain: &Drain) -> io::Result<()> {
        drain.notice(format!(
            "times are estimated from the TSC and the kernel's ticks, since {cause}\n  \
             where the TSC is off, so are they, by up to {} ms",
            worst_estimate_error().as_millis()
        ));
        self.region.set_estimates_time(true)
    }

    /// Writes more thunks. Once the pool is full, returns how many it holds.
    pub(crate) fn add_thunks(&self) -> io::Result<Option<u64>> {
        let is_full = !self.region.grow_pool()?;
        Ok(is_full.then_some(self.region.pool_size / THUNK_SIZE as u64))
    }
}
