//! Keeps an address space's patches in step with what its loader maps and unmaps.

use super::Installer;
use super::loader_list::LoaderList;
use super::{Space, discover, install};
use crate::features::{auto_unpatch::Stubs, probes};
use fntrace_drain::Drain;
use fntrace_drain::monotonic;
use fntrace_format::{Mapping, Record};
use fntrace_libmcount::layout::StubArea;
use fntrace_patcher::{Edit, SWITCH_ON};
use fntrace_plan::Loaded;
use fntrace_process::{Area, Maps, Remote, Tid, is_gone};
use std::collections::HashSet;
use std::io;
use std::ops::Range;
use std::rc::Rc;
use std::sync::Arc;

/// The bytes at the start of a stub area that say which hooks its stubs call.
const HOOKS: usize = 8 * fntrace_patcher::HOOK_WORDS;

/// What a stub area is listed with until its module's edits are over. Then it gets the module's mark.
pub(super) const BEING_PATCHED: u64 = 1;

#[derive(Clone)]
pub(super) struct Installed {
    pub(super) loaded: Loaded,
    /// Empty if nothing is hooked.
    pub(super) stubs: Range<u64>,
    pub(super) edits: Rc<[Edit]>,
    /// Tells this loading from every other, even of the same file at the same address.
    pub(super) mark: u64,
    /// Whether the runtime has yet to be told of it, and its edits to be made.
    is_new: bool,
    /// A mapping of its code, as that was found.
    witness: Area,
}

impl Installed {
    /// Any one segment will do: the program may have moved the code to huge pages, patches and all.
    pub(super) fn is_in(&self, maps: &Maps) -> bool {
        let (elf, bias) = self.loaded.placed();
        discover::loads(elf).any(|load| discover::is_in_place(load, bias, self.witness.inode, maps))
    }
}

impl Space {
    /// The thread is stopped in the loader, which keeps other threads out of new modules.
    pub(crate) fn update_modules(
        &mut self,
        tid: Tid,
        pid: Tid,
        installer: &mut Installer,
    ) -> io::Result<()> {
        let maps = Maps::read(tid)?;
        let memory = Rc::clone(&self.memory);
        let mut remote = self.region.remote(tid, &memory)?;
        self.forget(|installed| !installed.is_in(&maps), &mut remote)?;
        self.install_new(tid, pid, &maps, &mut remote, installer);
        self.apply_edits(installer.drain);
        Ok(())
    }

    pub(super) fn forget(
        &mut self,
        is_unloaded: impl Fn(&Installed) -> bool,
        remote: &mut Remote,
    ) -> io::Result<()> {
        // The executable is never unloaded.
        for (index, slot) in self.modules.iter_mut().enumerate().skip(1) {
            let Some(Installed { stubs, .. }) = slot.take_if(|installed| is_unloaded(installed))
            else {
                continue;
            };
            self.region.set_code(&self.memory, 2 * index, 0..0, 0)?;
            self.region.set_code(&self.memory, 2 * index + 1, 0..0, 0)?;
            if let Some(entry) = self
                .stub_areas
                .iter()
                .position(|it| it.start == stubs.start)
            {
                let areas = &mut self.stub_areas;
                self.region
                    .list_stubs(&self.memory, areas, entry, StubArea::default())?;
            }
            if !stubs.is_empty() && self.region.has_live_stubs_at(&self.memory, stubs.start) {
                // Where a seccomp filter forbids this, the stubs only take up room.
                let size = stubs.end - stubs.start;
                if (remote.syscall(libc::SYS_munmap, &[stubs.start, size])).is_ok() {
                    self.account.refund(size);
                }
            }
        }
        Ok(())
    }

    /// Whether a mapping of code has been looked at before.
    pub(super) fn knows(&self, area: &Area) -> bool {
        let holds_it = |installed: &Installed| {
            let range = installed.loaded.range();
            range.contains(&(area.range.end - 1)) || range.contains(&area.range.start)
        };
        self.modules.iter().flatten().any(holds_it) || self.passed_over.contains(area)
    }

    /// The mappings that may be the code of new libraries, if there are any, with the loader's list.
    pub(super) fn new_code<'a>(&self, maps: &'a Maps) -> Option<(Vec<&'a Area>, LoaderList)> {
        // With hundreds of libraries, asking `knows` about each would be most of a `dlopen`.
        let witnesses = self
            .modules
            .iter()
            .flatten()
            .map(|it| it.witness.range.start);
        let witnesses = HashSet::<u64>::from_iter(witnesses);
        let is_new = |area: &&Area| !witnesses.contains(&area.range.start) && !self.knows(area);
        let mut areas = Vec::from_iter(maps.code_areas().filter(is_new));
        let executable = self
            .modules
            .first()?
            .as_ref()
            .filter(|_| !areas.is_empty())?;
        let list = LoaderList::read(&self.memory, maps, executable.loaded.placed(), self.loader);
        areas.retain(|area| list.has_file(area));
        (!areas.is_empty()).then_some((areas, list))
    }

    pub(super) fn install_new(
        &mut self,
        tid: Tid,
        pid: Tid,
        maps: &Maps,
        remote: &mut Remote,
        installer: &mut Installer,
    ) {
        let Some(Some(executable)) = self.modules.first() else {
            return;
        };
        let executable = Arc::clone(&executable.loaded.module);
        self.passed_over
            .retain(|area| maps.at(area.range.start) == Some(area));
        if let Some((areas, list)) = self.new_code(maps) {
            for area in areas {
                if self.knows(area) {
                    continue;
                }
                let role = discover::role(maps, area, self.loader);
                match discover::identify(
                    tid,
                    maps,
                    &self.memory,
                    area,
                    role,
                    &executable,
                    installer,
                ) {
                    Some(loaded) if list.has(area, loaded.bias) => {
                        self.install(tid, pid, loaded, area, remote, installer);
                    }
                    // It may yet be listed: an attach can stop the loader just before.
                    Some(_) => {}
                    None => self.passed_over.push(area.clone()),
                }
            }
        }
        // It fails only for a thread that has been killed.
        let _ = self.vouch_for_modules(tid);
        let code = self
            .modules
            .iter()
            .flatten()
            .map(|installed| installed.loaded.clone());
        installer.drain.set_code(self.id, pid, code.collect());
    }

    pub(super) fn install(
        &mut self,
        tid: Tid,
        pid: Tid,
        loaded: Loaded,
        witness: &Area,
        remote: &mut Remote,
        installer: &mut Installer,
    ) {
        let index = self
            .modules
            .iter()
            .position(Option::is_none)
            .unwrap_or(self.modules.len());
        self.modules.resize(self.modules.len().max(index + 1), None);
        let mut installed = Installed {
            loaded,
            stubs: 0..0,
            edits: Rc::default(),
            mark: monotonic().0,
            is_new: true,
            witness: witness.clone(),
        };
        self.install_plans(index, &installed.loaded.module, remote, installer);
        let outcome = self.write_stubs(tid, index, &mut installed, remote);
        let Loaded { module, bias } = &installed.loaded;
        if let Some(notice) = &module.plan.notice {
            installer.drain.notice(notice.clone());
        }
        note_failure(&installed.loaded, outcome, installer.drain);
        let mapping = Mapping {
            pid: pid.0 as u32,
            module: module.file.id,
            bias: *bias,
            time: monotonic(),
        };
        installer.drain.describe(&Record::Mapping(mapping));
        self.unpatch_chosen(&installed, installer);
        self.modules[index] = Some(installed);
    }

    fn write_stubs(
        &mut self,
        tid: Tid,
        index: usize,
        installed: &mut Installed,
        remote: &mut Remote,
    ) -> io::Result<()> {
        let (loaded, region) = (&installed.loaded, self.region);
        if loaded.module.plan.stub_size() == 0 {
            return Ok(());
        }
        let module = loaded.range().start;
        // A thread may yet run what an earlier recording left, so only the very same is reused.
        let mut earlier = self.stub_areas.iter().enumerate();
        let reused = earlier.find_map(|(entry, area)| {
            let has_room = area.end - area.start >= loaded.module.plan.stub_size() as u64;
            let is_free = area.module == module && area.is_patched == 0 && has_room;
            let patches = is_free.then(|| install::emit(region, loaded, area.start).ok())??;
            let mut present = self.memory.read(area.start, patches.stubs.len()).ok()?;
            for (offset, _) in loaded.module.plan.switches() {
                present[offset as usize] = SWITCH_ON;
            }
            (present[HOOKS..] == patches.stubs[HOOKS..]).then_some((
                entry,
                area.start..area.end,
                patches,
            ))
        });
        let (entry, stubs, patches) = match reused {
            Some(reused) => reused,
            None => {
                let stubs = install::map_stubs(tid, remote, loaded, index == 0)?;
                self.account.charge(stubs.end - stubs.start);
                let vacant = self.stub_areas.iter().position(|area| area.start == 0);
                let patches = install::emit(region, loaded, stubs.start)?;
                (vacant.unwrap_or(self.stub_areas.len()), stubs, patches)
            }
        };
        let area = StubArea {
            start: stubs.start,
            end: stubs.end,
            module,
            is_patched: BEING_PATCHED,
        };
        // Whoever finds the area listed may need these.
        let originals = &loaded.module.plan.originals;
        (self.memory).write(stubs.end - originals.len() as u64, originals)?;
        region.list_stubs(&self.memory, &mut self.stub_areas, entry, area)?;
        self.memory.write(stubs.start, &patches.stubs)?;
        (installed.stubs, installed.edits) = (stubs, patches.edits.into());
        Ok(())
    }

    /// Patches the modules that are new. No thread may stand in their code's changed bytes.
    pub(crate) fn apply_edits(&mut self, drain: &Drain) {
        for (index, installed) in self.modules.iter_mut().enumerate() {
            let Some(installed) = installed.as_mut().filter(|it| it.is_new) else {
                continue;
            };
            installed.is_new = false;
            let (loaded, memory, region) = (&installed.loaded, &*self.memory, self.region);
            let apply = || {
                region.set_code(memory, 2 * index, loaded.range(), 0)?;
                if !loaded
                    .module
                    .effects
                    .can_be_followed(&loaded.module.plan.hooks)
                {
                    region.set_gate(memory, 0)?;
                }
                if let Some(get_ip) = loaded.module.plan.get_ip {
                    let get_ip = loaded.bias.wrapping_add(get_ip);
                    region.set_code(memory, 2 * index + 1, installed.stubs.clone(), get_ip)?;
                }
                install::patch(memory, loaded, &installed.edits)
            };
            note_failure(loaded, apply(), drain);
            let (areas, start) = (&mut self.stub_areas, installed.stubs.start);
            let is_its = |it: &StubArea| (it.start, it.is_patched) == (start, BEING_PATCHED);
            if let Some(entry) = areas.iter().position(is_its) {
                let marked = StubArea {
                    is_patched: installed.mark,
                    ..areas[entry]
                };
                note_failure(
                    loaded,
                    region.list_stubs(memory, areas, entry, marked),
                    drain,
                );
            }
        }
        for Installed { loaded, stubs, .. } in self.modules.iter().flatten() {
            match probes::switch_on(&self.memory, loaded, stubs.start) {
                Ok(notices) => notices.into_iter().for_each(|it| drain.notice(it)),
                Err(error) => note_failure(loaded, Err(error), drain),
            }
        }
    }

    /// Whether a module has an instruction that replaces the GS base, which no hook can foresee.
    pub(crate) fn takes_reserved_register(&self) -> bool {
        (self.modules.iter().flatten()).any(|it| it.loaded.module.plan.takes_reserved_register)
    }

    /// The stubs of each module that is hooked.
    pub(crate) fn stubs(&self) -> impl Iterator<Item = Stubs<'_>> {
        self.modules
            .iter()
            .flatten()
            .filter_map(|installed| self.stubs_of(installed))
    }

    fn stubs_of<'a>(&'a self, Installed { loaded, stubs, .. }: &'a Installed) -> Option<Stubs<'a>> {
        let are_live =
            !stubs.is_empty() && self.region.has_live_stubs_at(&self.memory, stubs.start);
        are_live.then_some(Stubs {
            memory: &self.memory,
            module: &loaded.module,
            start: stubs.start,
        })
    }

    /// Switches off the module's functions that `--auto-unpatch` has chosen so far.
    pub(super) fn unpatch_chosen(&self, installed: &Installed, installer: &Installer) {
        if let Some(unpatcher) = installer.unpatcher
            && let Some(stubs) = self.stubs_of(installed)
        {
            unpatcher.catch_up(&stubs);
        }
    }

    pub(super) fn is_in_any_stubs(&self, address: u64) -> bool {
        let mut areas = self.stub_areas.iter();
        areas.any(|area| (area.start..area.end).contains(&address))
    }
}

fn note_failure(loaded: &Loaded, outcome: io::Result<()>, drain: &Drain) {
    if let Err(error) = outcome
        && !is_gone(&error)
    {
        let name = loaded.module.file.name();
        drain.notice(format!(
            "calls in {name} are missing: cannot patch it: {error}"
        ));
    }
}
