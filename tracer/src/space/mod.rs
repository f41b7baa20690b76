//! An address space that has the runtime in it: its modules, its patches and its rings.

mod account;
mod announce;
mod arena;
mod attach;
mod captures;
mod discover;
mod disguise;
mod footprint;
mod forks;
mod install;
mod installer;
mod interrupted;
mod loader_list;
mod locking;
mod modules;
mod open_calls;
mod overwritten;
mod parting;

mod region;
mod stub_areas;

mod syscall_hooks;
mod tables;
mod vouching;
mod windows;
mod withdraw;

pub(crate) use disguise::Disguise;
pub(crate) use footprint::Footprint;
pub(crate) use installer::Installer;
pub(crate) use overwritten::{EVERYWHERE, Overwritten};
pub(crate) use region::Region;
pub(crate) use syscall_hooks::lend_finish_syscall;
pub(crate) use withdraw::{has_leftovers, withdraw_leftovers};

use arena::Arena;
use fntrace_drain::Clock;
use fntrace_drain::SpaceId;
use fntrace_drain::{Drain, clock_enters_kernel, worst_estimate_error};
use fntrace_plan::room_for;
use fntrace_plan::{Loaded, Module};

use account::Account;
use fntrace_libmcount::DETOUR_SIZE;
use fntrace_libmcount::layout::{StubArea, THUNK_SIZE, standing};
use fntrace_libmcount::{DIRECTORY, IMAGE};
use fntrace_process::{Area, Maps, Memory, Remote, Tid, is_gone};
use fntrace_process::{Auxv, vdso};
use modules::Installed;
use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::io;
use std::ops::Range;
use std::rc::Rc;
use std::sync::Arc;

const NO_VDSO: &str = "the kernel gives it no vDSO to read the clock from; use --clock tsc";

/// The runtime's code for remote calls.
const TRAMPOLINE: &[u8] = {
    let span = DIRECTORY.remote_call;
    IMAGE
        .split_at(span.end as usize)
        .0
        .split_at(span.start as usize)
        .1
};
const _: () = assert!(Remote::is_trampoline(TRAMPOLINE));

pub(crate) struct Space {
    pub(crate) id: SpaceId,
    pub(crate) region: Region,
    pub(crate) account: Account,
    memory: Rc<Memory>,
    arena: Rc<RefCell<Arena>>,
    /// The executable first. A module keeps its index, which also numbers its code ranges.
    modules: Vec<Option<Installed>>,
    /// `AT_BASE`.
    loader: u64,
    /// A copy of the region's list.
    stub_areas: Vec<StubArea>,
    /// Executable mappings that are no modules.
    passed_over: Vec<Area>,
    /// The number of each, by its code.
    detours: HashMap<[u8; DETOUR_SIZE], usize>,
    detours_used: usize,
    /// `None` unless values are recorded.
    plans: Option<captures::Plans>,
    /// How many threads it has had.
    threads: Cell<u64>,
    exposure: overwritten::Exposure,
}

/// The addresses that belong to the main thread's stack, if it begins at `top`.
pub(crate) fn main_stack(top: u64) -> Range<u64> {
    /// The kernel keeps at least this much below it free of other mappings.
    const ROOM: u64 = 128 << 20;
    top.saturating_sub(ROOM)..top
}

/// Keeps a stopped thread of an unknown address space from writing into the ring that it inherited.
pub(crate) fn mute(tid: Tid) -> io::Result<()> {
    let Some(region) = Region::find(&Memory::open(tid)?, &Maps::read(tid)?) else {
        return Ok(());
    };
    let gs_base = region.ringless();
    tid.set_spare_thread_pointer(gs_base)
}

impl Space {
    /// Injects the runtime into a process that has just left exec, and patches what is mapped.
    /// Its thread is left recording nothing.
    pub(crate) fn inject(
        tid: Tid,
        module: Arc<Module>,
        footprint: Footprint,
        installer: &mut Installer,
    ) -> io::Result<Self> {
        let (memory, maps) = (Rc::new(Memory::open(tid)?), Maps::read(tid)?);
        let mut registers = tid.registers()?;
        let auxv = {
            let stack = registers.sp();
            let end = maps.at(stack).map_or(stack, |area| area.range.end);
            Auxv::on_stack(&memory.read_range(&(stack..end))?, stack)
        };
        let mut space = Self::create(
            (tid, tid),
            &memory,
            &maps,
            &auxv,
            module,
            footprint,
            installer,
        )?;
        registers.set_spare_thread_pointer(space.region.ringless());
        tid.set_registers(&registers)?;
        if let Some(Some(Installed { loaded, .. })) = space.modules.first()
            && space.region.is_in_reach_of(loaded)
            // It would put the real program's headers in the place of ours.
            && !loaded.module.file.elf.is_loader()
        {
            space.region.announce_at_start(&memory, &auxv, loaded)?;
        }
        space.explain_standing(installer.drain);
        space.apply_edits(installer.drain);
        Ok(space)
    }

    /// Maps the rings, and the runtime and the stubs unless they are there. It changes no code.
    fn create(
        (tid, pid): (Tid, Tid),
        memory: &Rc<Memory>,
        maps: &Maps,
        auxv: &Auxv,
        module: Arc<Module>,
        Footprint {
            geometry,
            pool_size,
        }: Footprint,
        installer: &mut Installer,
    ) -> io::Result<Self> {
        let entry = auxv.get(libc::AT_ENTRY);
        let executable = Loaded {
            bias: entry.wrapping_sub(module.file.elf.entry()),
            module,
        };
        let witness = maps
            .at(entry)
            .ok_or(io::Error::other("its entry point is not mapped"))?;

        let spare_end = vdso::end(maps).unwrap_or(witness.range.end);
        let mut remote = Remote::lending(tid, memory, TRAMPOLINE, spare_end)?;
        let (arena, window) = Arena::create(&mut remote, geometry, installer.drain.clock())?;
        let region = match Region::find(memory, maps) {
            Some(earlier) => earlier,
            None => Region::create(
                &mut remote,
                memory,
                &Maps::read(tid)?,
                &executable,
                pool_size,
            )?,
        };
        let clock_gettime = match installer.drain.clock() {
            Clock::Counter => 0,
            Clock::Monotonic => vdso::clock_gettime(maps).ok_or(io::Error::other(NO_VDSO))?,
        };
        region.connect(memory, window, clock_gettime)?;
        let levels = installer.catalog.filters.levels();
        region.set_gate(memory, levels.map_or(0, |levels| room_for(levels.afresh)))?;
        let detours = region.detours(memory)?;
        let (detours, _) = detours.as_chunks();

        let mut space = Self {
            id: installer.drain.new_space(),
            region,
            account: Account::default(),
            memory: Rc::clone(memory),
            loader: auxv.get(libc::AT_BASE),
            stub_areas: region.stub_areas(memory)?,
            arena: Rc::new(RefCell::new(arena)),
            modules: Vec::new(),
            passed_over: Vec::new(),
            detours: detours.iter().copied().zip(0..).collect(),
            detours_used: detours.len(),
            plans: None,
            exposure: Default::default(),
            threads: Cell::new(0),
        };
        if installer.drain.clock() == Clock::Monotonic && clock_enters_kernel() {
            let cause =
                "this machine's clock takes a system call, which a seccomp filter might forbid";
            space.estimate_time(cause, installer.drain)?;
        }
        space.install(tid, pid, executable, witness, &mut remote, installer);
        space.install_new(tid, pid, maps, &mut remote, installer);
        Ok(space)
    }

    fn explain_standing(&self, drain: &Drain) {
        if let Some(Some(Installed { loaded, .. })) = self.modules.first()
            && self.region.standing == standing::UNKNOWN
        {
            let name = loaded.module.file.name();
            drain.notice(format!(
                "returns in {name} are estimated: its unwinders cannot be told about fntrace's code"
            ));
        }
    }

    /// The copy that a fork has made for `child`.
    pub(crate) fn forked(&self, child: Tid, installer: &mut Installer) -> io::Result<Self> {
        let mut space = Self {
            memory: Rc::new(Memory::open(child)?),
            id: installer.drain.fork_space(self.id, child),
            region: self.region,
            account: Account::default(),
            arena: Rc::clone(&self.arena),
            modules: self.modules.clone(),
            loader: self.loader,
            stub_areas: self.stub_areas.clone(),
            passed_over: self.passed_over.clone(),
            // The newest may have been written after the copy was made.
            detours: HashMap::new(),
            detours_used: self.detours_used,
            plans: self.plans.clone(),
            exposure: self.exposure.forked(),
            threads: Cell::new(0),
        };

        if self.threads.get() > 1
            && let Err(error) = space.mend_copy(child, installer)
            && !is_gone(&error)
        {
            installer.drain.notice(format!(
                "calls in a library that was being loaded during a fork are missing in the child: {error}"
            ));
        }
        for installed in space.modules.iter().flatten() {
            space.unpatch_chosen(installed, installer);
        }
        Ok(space)
    }

    /// Has the runtime do without the vDSO's exact clock from now on.
    pub(crate) fn estimate_time(&self, cause: &str, drain: &Drain) -> io::Result<()> {
        drain.notice(format!(
            "times are estimated from the TSC and the kernel's ticks, since {cause}\n  \
             where the TSC is off, so are they, by up to {} ms",
            worst_estimate_error().as_millis()
        ));
        self.region.set_estimates_time(&self.memory, true)
    }

    /// Has each thread stop where it names itself.
    pub(crate) fn announce_names(&self) -> io::Result<()> {
        self.region.announce_names(&self.memory)
    }

    /// Once there will be no more, gives how many there are.
    pub(crate) fn add_thunks(&self) -> io::Result<Option<u64>> {
        let is_full = !self.region.grow_pool(&self.memory)?;
        Ok(is_full.then_some(self.region.pool_size / THUNK_SIZE as u64))
    }

    pub(crate) fn memory(&self) -> &Memory {
        &self.memory
    }

    pub(crate) fn shared_memory(&self) -> Rc<Memory> {
        Rc::clone(&self.memory)
    }
}
