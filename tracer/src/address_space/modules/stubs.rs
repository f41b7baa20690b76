//! Maps a module's stub area near it, and writes the stubs.

use super::installer::Installer;
use super::{BEING_PATCHED, Installed};
use crate::address_space::{Region, Space};
use crate::arch::BRANCH_REACH;
use crate::features::auto_unpatch::Stubs;
use fntrace_filter::Effect;
use fntrace_libmcount::DIRECTORY;
use fntrace_libmcount::layout::{FUNCTION_BITS, Mode, StubArea};
use fntrace_patcher::{Patches, SWITCH_ON};
use fntrace_plan::{Hook, Loaded};
use fntrace_process::{Maps, Remote, page_size};
use std::io;
use std::ops::Range;

/// Another thread may map a free place between our reading the maps and our `mmap`.
const MAP_ATTEMPTS: usize = 4;
/// The bytes at the start of a stub area that say which hooks its stubs call.
const HOOKS: usize = 8 * fntrace_patcher::HOOK_WORDS;

impl Space {
    pub(super) fn write_stubs(
        &mut self,
        index: usize,
        installed: &mut Installed,
        remote: &mut Remote,
    ) -> io::Result<()> {
        let (loaded, region) = (&installed.loaded, &self.region);
        if loaded.module.plan.stub_size() == 0 {
            return Ok(());
        }
        let module = loaded.range().start;
        // A thread may still run an earlier recording's stubs, so only identical ones are reused.
        let mut earlier = self.stub_areas.iter().enumerate();
        let reused = earlier.find_map(|(entry, area)| {
            let has_room = area.end - area.start >= loaded.module.plan.stub_size() as u64;
            let is_free = area.module == module && area.is_patched == 0 && has_room;
            let patches = is_free.then(|| emit_patches(region, loaded, area.start).ok())??;
            let mut present = self.memory.read(area.start, patches.stubs.len()).ok()?;
            for (offset, _) in loaded.module.plan.switches() {
                present[offset as usize] = SWITCH_ON;
            }
            let is_same = present[HOOKS..] == patches.stubs[HOOKS..];
            is_same.then_some((entry, area.start..area.end, patches))
        });
        let (entry, stubs, patches) = match reused {
            Some(reused) => reused,
            None => {
                let stubs = map_stubs(remote, loaded, index == 0)?;
                self.limit_share.charge(stubs.end - stubs.start);
                let vacant = self.stub_areas.iter().position(|area| area.start == 0);
                let patches = emit_patches(region, loaded, stubs.start)?;
                (vacant.unwrap_or(self.stub_areas.len()), stubs, patches)
            }
        };
        let area = StubArea {
            start: stubs.start,
            end: stubs.end,
            module,
            is_patched: BEING_PATCHED,
        };
        // The original bytes come first, since a later tracer that finds the area may need them.
        let originals = &loaded.module.plan.originals;
        (self.memory).write(stubs.end - originals.len() as u64, originals)?;
        region.list_stubs(&mut self.stub_areas, entry, area)?;
        self.memory.write(stubs.start, &patches.stubs)?;
        (installed.stubs, installed.edits) = (stubs, patches.edits.into());
        Ok(())
    }

    /// The stubs of each module that is hooked.
    pub(crate) fn stubs(&self) -> impl Iterator<Item = Stubs<'_>> {
        self.installed()
            .filter_map(|installed| self.stubs_of(installed))
    }

    fn stubs_of<'a>(&'a self, Installed { loaded, stubs, .. }: &'a Installed) -> Option<Stubs<'a>> {
        let are_live = !stubs.is_empty() && self.region.has_live_stubs_at(stubs.start);
        are_live.then_some(Stubs {
            memory: &self.memory,
            module: &loaded.module,
            start: stubs.start,
        })
    }

    /// Switches off the module's functions that `--auto-unpatch` has chosen so far.
    pub(crate) fn unpatch_chosen(&self, installed: &Installed, installer: &Installer) {
        if let Some(unpatcher) = installer.unpatcher
            && let Some(stubs) = self.stubs_of(installed)
        {
            unpatcher.catch_up(&stubs);
        }
    }

    pub(crate) fn is_in_any_stubs(&self, address: u64) -> bool {
        let mut areas = self.stub_areas.iter();
        areas.any(|area| (area.start..area.end).contains(&address))
    }
}

/// Maps the module's stub area. With `above`, the module stays the first entry in the maps.
fn map_stubs(remote: &mut Remote, loaded: &Loaded, above: bool) -> io::Result<Range<u64>> {
    let size = (loaded.module.plan.stub_size() as u64).next_multiple_of(page_size());
    let module = loaded.range();
    let mut error = io::Error::other("there is no free memory within 2 GiB of it");
    for _ in 0..MAP_ATTEMPTS {
        let maps = Maps::read(remote.tid())?;
        let mut places = maps.places_near(&module, size, BRANCH_REACH).into_iter();
        let place = match above {
            true => places.next_back(),
            false => places.min_by_key(|place| place.abs_diff(module.start)),
        };
        let Some(place) = place else { break };
        match remote.map(place, size, libc::PROT_READ | libc::PROT_EXEC) {
            Ok(start) => return Ok(start..start + size),
            Err(taken) if taken.kind() == io::ErrorKind::AlreadyExists => error = taken,
            Err(other) => return Err(other),
        }
    }
    Err(error)
}

/// The stubs and edits for a stub area at the live address `stubs`.
fn emit_patches(region: &Region, loaded: &Loaded, stubs: u64) -> io::Result<Patches> {
    let Loaded { module, bias } = loaded;
    let plan = &module.plan;
    let cookie = |index: usize| {
        let number = module.first_function + index as u32;
        cookie(&plan.hooks[index], module.effects.of(index), number)
    };
    let patches = plan.emit(stubs.wrapping_sub(*bias), *bias, region.hook(), cookie);
    let mut patches = patches.map_err(io::Error::other)?;
    patches.set_syscall_hooks(
        region.at(DIRECTORY.before_syscall.start as usize),
        region.at(DIRECTORY.after_syscall.start as usize),
    );
    let has_plan = |index| {
        let planned = module.values.of(index);
        planned.is_some_and(|planned| planned.entry.is_some()) && cookie(index) != 0
    };
    plan.divert(&mut patches, (1, region.hook_with_values()), has_plan);
    Ok(patches)
}

fn cookie(hook: &Hook, effect: Effect, number: u32) -> u32 {
    let mode = match (hook.mode, effect) {
        (Mode::Timed, Effect::Hidden) => return 0,
        (Mode::Timed, Effect::Opens) => Mode::Opens,
        (Mode::Timed, Effect::Seals) => Mode::Seals,
        (mode, _) => mode,
    };
    (mode as u32) << FUNCTION_BITS | if hook.function.is_some() { number } else { 0 }
}
