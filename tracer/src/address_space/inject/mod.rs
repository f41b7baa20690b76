//! Puts the runtime into a new program, at its exec.

mod attach;
mod open_calls;
mod register_unwind_tables;

use super::Space;
use super::memory_limits::{Footprint, LimitShare};
use super::modules::Installer;
use super::rings::Arena;
use super::runtime::Region;
use fntrace_drain::{Clock, Drain, clock_enters_kernel};
use fntrace_libmcount::layout::visibility;
use fntrace_libmcount::{DIRECTORY, IMAGE};
use fntrace_plan::{Loaded, Module, depth_left_for};
use fntrace_process::{Auxv, Maps, Memory, Remote, Tid, vdso};
use std::cell::{Cell, RefCell};
use std::io;
use std::ops::Range;
use std::rc::Rc;
use std::sync::Arc;

const NO_VDSO: &str = "the kernel gives it no vDSO to read the clock from; use --clock tsc";

/// The runtime's code for remote calls.
const TRAMPOLINE: &[u8] = {
    let span = DIRECTORY.remote_call;
    let (up_to_end, _) = IMAGE.split_at(span.end as usize);
    up_to_end.split_at(span.start as usize).1
};

const _: () = assert!(Remote::is_trampoline(TRAMPOLINE));

/// The addresses that belong to the main thread's stack, if it begins at `top`.
pub(crate) fn main_stack(top: u64) -> Range<u64> {
    /// The kernel keeps at least this much below the main stack free of other mappings.
    const ROOM: u64 = 128 << 20;
    top.saturating_sub(ROOM)..top
}

impl Space {
    /// Injects the runtime into a process that has just left exec, and patches the modules that are
    /// mapped. Its thread records nothing until it is given a ring.
    pub(crate) fn inject(
        tid: Tid,
        module: Arc<Module>,
        footprint: Footprint,
        installer: &mut Installer,
    ) -> io::Result<Self> {
        let (memory, maps) = (Memory::open(tid)?, Maps::read(tid)?);
        let mut registers = tid.registers()?;
        let stack = registers.sp();
        let end = maps.at(stack).map_or(stack, |area| area.range.end);
        let auxv = Auxv::on_stack(&memory.read_range(&(stack..end))?, stack);
        let ids = (tid, tid);
        let mut space = Self::create(ids, &memory, &maps, &auxv, module, footprint, installer)?;
        registers.set_reserved_register(space.region.ringless());
        tid.set_registers(&registers)?;
        let elf = &space.executable.module.file.elf;
        // A loader that is run as a program would replace our headers with the real program's.
        if space.region.is_in_reach_of(&space.executable) && !elf.is_loader() {
            space.region.register_at_start(&auxv, elf)?;
        }
        space.warn_if_not_unwindable(installer.drain);
        space.apply_edits(installer.drain);
        Ok(space)
    }

    /// Maps the rings, and the runtime and stubs unless they are there already. Patches nothing.
    fn create(
        (tid, pid): (Tid, Tid),
        memory: &Memory,
        maps: &Maps,
        auxv: &Auxv,
        module: Arc<Module>,
        footprint: Footprint,
        installer: &mut Installer,
    ) -> io::Result<Self> {
        let (entry, clock) = (auxv.get(libc::AT_ENTRY), installer.drain.clock());
        let bias = entry.wrapping_sub(module.file.elf.entry());
        let executable = Loaded { module, bias };
        let code_area = maps.at(entry);
        let code_area = code_area.ok_or(io::Error::other("its entry point is not mapped"))?;

        let spare_end = vdso::end(maps).unwrap_or(code_area.range.end);
        let mut remote = Remote::with_temporary_code(tid, memory, TRAMPOLINE, spare_end)?;
        let (arena, window) = Arena::create(&mut remote, footprint.geometry, clock)?;
        let region = match Region::find(memory, maps) {
            Some(earlier) => earlier,
            None => Region::create(&mut remote, &executable, footprint.pool_size)?,
        };
        let clock_gettime = match clock {
            Clock::Counter => 0,
            Clock::Monotonic => vdso::clock_gettime(maps).ok_or(io::Error::other(NO_VDSO))?,
        };
        region.connect(window, clock_gettime)?;
        let levels = installer.catalog.filters.levels();
        region.set_filter_depth(levels.map_or(0, |levels| depth_left_for(levels.afresh)))?;
        let detours = region.detours()?;
        let (detours, _) = detours.as_chunks();

        let mut space = Self {
            id: installer.drain.new_space(),
            limit_share: LimitShare::default(),
            memory: memory.clone(),
            executable: executable.clone(),
            loader: auxv.get(libc::AT_BASE),
            stub_areas: region.stub_areas()?,
            region,
            arena: Rc::new(RefCell::new(arena)),
            modules: Vec::new(),
            ignored_code: Vec::new(),
            detours: detours.iter().copied().zip(0..).collect(),
            detours_used: detours.len(),
            plans: None,
            code_writes: Default::default(),
            threads: Cell::new(0),
        };
        if clock == Clock::Monotonic && clock_enters_kernel() {
            let cause =
                "this machine's clock takes a system call, which a seccomp filter might forbid";
            space.estimate_time(cause, installer.drain)?;
        }
        space.install(pid, executable, code_area, &mut remote, installer);
        space.install_new(pid, maps, &mut remote, installer);
        Ok(space)
    }

    fn warn_if_not_unwindable(&self, drain: &Drain) {
        if self.region.visibility == visibility::UNKNOWN {
            let name = self.executable.module.file.name();
            drain.notice(format!(
                "returns in {name} are estimated: its unwinders cannot be told about fntrace's code"
            ));
        }
    }
}
