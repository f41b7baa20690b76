//! An address space that has the runtime in it: its modules, its patches and its rings.

mod auxv;
mod captures;
mod discover;
mod install;
mod interrupted;
mod modules;
mod region;
mod tables;
mod vdso;

use crate::arena::Arena;
use crate::catalog::{Loaded, Module};
use crate::clock::Clock;
use crate::drain::SpaceId;
use crate::prepare::Role;
use crate::process::{Area, Maps, Memory, Remote, Tid};
use crate::ring::Ring;
use crate::session::Session;
use auxv::Auxv;
use modules::Installed;
use region::Region;
use std::cell::RefCell;
use std::collections::HashMap;
use std::io;
use std::rc::Rc;
use std::sync::Arc;

pub(crate) struct Space {
    pub(crate) id: SpaceId,
    pub(crate) region: Region,
    memory: Rc<Memory>,
    arena: Rc<RefCell<Arena>>,
    /// The executable first. A module keeps its index, which also numbers its code ranges.
    modules: Vec<Option<Installed>>,
    /// Executable mappings that are no modules.
    passed_over: Vec<Area>,
    /// By where they resume and where they seem to stand.
    detours: HashMap<(u64, u64), u64>,
    detours_used: usize,
    /// `None` unless values are recorded.
    plans: Option<captures::Plans>,
}

/// Whether the error only says that the thread has been killed, which is reported anyway.
pub(crate) fn is_gone(error: &io::Error) -> bool {
    let kinds = [io::ErrorKind::UnexpectedEof, io::ErrorKind::WriteZero];
    error.raw_os_error() == Some(libc::ESRCH) || kinds.contains(&error.kind())
}

impl Space {
    /// Injects the runtime into a process that has just left exec, and patches what is mapped.
    /// Its thread is left recording nothing.
    pub(crate) fn inject(tid: Tid, module: Arc<Module>, session: &mut Session) -> io::Result<Self> {
        let (memory, maps) = (Rc::new(Memory::open(tid)?), Maps::read(tid)?);
        let mut registers = tid.registers()?;
        let auxv = Auxv::read(&memory, &maps, registers.rsp)?;
        let entry = auxv.get(libc::AT_ENTRY);
        let executable = Loaded {
            bias: entry.wrapping_sub(module.file.elf.entry()),
            module,
        };
        let witness = maps
            .at(entry)
            .ok_or(io::Error::other("its entry point is not mapped"))?;

        // The vDSO ends in padding or section headers, which nothing runs.
        let vdso = maps.named("[vdso]").map(|vdso| vdso.range.clone());
        let spare_end = vdso.as_ref().map_or(witness.range.end, |vdso| vdso.end);
        let mut remote = Remote::borrowing(tid, &memory, spare_end)?;
        let (arena, window) = Arena::create(tid, &mut remote, session.ring_size, session.clock)?;
        let region = Region::create(&mut remote, &memory, &Maps::read(tid)?, &auxv, &executable)?;
        drop(remote);
        let clock_gettime = match session.clock {
            Clock::Tsc => 0,
            Clock::Monotonic => vdso::clock_gettime(vdso)?,
        };
        region.connect(&memory, window, clock_gettime)?;
        registers.gs_base = region.ringless();
        tid.set_registers(&registers)?;
        if !region.is_unwindable {
            let name = executable.module.file.name();
            session.notice(format!(
                "returns in {name} are estimated: it leaves no room within 2 GiB"
            ));
        }

        let mut space = Self {
            id: session.new_space(),
            region,
            memory: Rc::clone(&memory),
            arena: Rc::new(RefCell::new(arena)),
            modules: Vec::new(),
            passed_over: Vec::new(),
            detours: HashMap::new(),
            detours_used: 0,
            plans: None,
        };
        let mut remote = Remote::with_runtime(tid, &memory, region.base)?;
        space.install(tid, tid, executable, witness, &mut remote, session);
        space.install_new(tid, tid, &maps, Role::Loader, &mut remote, session);
        Ok(space)
    }

    /// The copy that a fork has made for `child`.
    pub(crate) fn forked(&self, child: Tid, session: &mut Session) -> io::Result<Self> {
        let space = Self {
            memory: Rc::new(Memory::open(child)?),
            id: session.new_space(),
            region: self.region,
            arena: Rc::clone(&self.arena),
            modules: self.modules.clone(),
            passed_over: self.passed_over.clone(),
            // The newest may have been written after the copy was made.
            detours: HashMap::new(),
            detours_used: self.detours_used,
            plans: self.plans.clone(),
        };
        session.drain.recorder().fork_space(self.id, space.id);
        Ok(space)
    }

    /// Finds a ring for a stopped thread, and gives it with the GS base that leads to it.
    pub(crate) fn take_ring(&self, tid: Tid) -> io::Result<(Ring, u64)> {
        let mut arena = self.arena.borrow_mut();
        let ring = arena.take_ring()?;
        let window = self.region.window(&self.memory).and_then(|window| {
            if arena.end_of(&ring) <= window.size {
                return Ok(window);
            }
            if tid.has_own_seccomp_filter() {
                return Err(io::Error::other(
                    "its seccomp filter might forbid mapping more rings",
                ));
            }
            let mut remote = Remote::with_runtime(tid, &self.memory, self.region.base)?;
            let wider = window.widened(&mut remote, arena.window_for(&ring))?;
            self.region.set_window(&self.memory, wider)?;
            Ok(wider)
        });
        match window {
            Ok(window) => Ok((ring.clone(), window.start + ring.offset())),
            Err(error) => {
                arena.give_back(ring);
                Err(error)
            }
        }
    }

    pub(crate) fn give_back(&self, ring: Ring) {
        self.arena.borrow_mut().give_back(ring);
    }

    /// Gives false once there will be no more.
    pub(crate) fn add_thunks(&self) -> io::Result<bool> {
        self.region.grow_pool(&self.memory)
    }

    pub(crate) fn memory(&self) -> &Memory {
        &self.memory
    }
}
