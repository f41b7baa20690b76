//! Writes the plans for capturing arguments and results into a process. `fntrace_libmcount::plan`
//! describes their mapping.

mod interrupted_plans;
mod pending_unmaps;
mod read_faults;
mod readable_memory;

use super::Space;
use super::modules::Installer;
use super::runtime::Region;
use fntrace_libmcount::layout::State;
use fntrace_libmcount::plan::{self, Captures, Op};
use fntrace_libmcount::readable::Access;
use fntrace_plan::{Module, Selection};
use fntrace_process::{READ_WRITE, Remote, is_gone};
use read_faults::note_actions;
use readable_memory::MemoryScan;
use std::cell::RefCell;
use std::collections::HashMap;
use std::hash::{DefaultHasher, Hasher};
use std::io;
use std::mem::offset_of;
use std::ops::Range;

#[derive(Clone)]
pub(super) struct Plans {
    pub(super) start: u64,
    /// Where each module's ops start, by its first function. They stay when it is unloaded.
    placed: HashMap<u32, u32>,
    /// Op 0 stands for no plan.
    ops_used: u32,
    pub(super) last_scan: RefCell<MemoryScan>,
}

impl Plans {
    /// The address of a field of the `Captures`.
    pub(super) fn field(&self, offset: usize) -> u64 {
        self.start + offset as u64
    }
}

impl Space {
    /// Runs before the module is patched. For the executable, no thread may be running.
    pub(super) fn install_plans(
        &mut self,
        index: usize,
        module: &Module,
        remote: &mut Remote,
        installer: &mut Installer,
    ) {
        let mapped = match index {
            0 => self.map_plans(installer.catalog.selection, remote),
            _ => Ok(()),
        };
        if let Err(error) = mapped.and_then(|()| self.write_plans(module))
            && !is_gone(&error)
        {
            let name = module.file.name();
            (installer.drain).notice(format!("values in {name} are missing: {error}"));
        }
        for notice in &module.values.notices {
            installer.drain.notice(notice.clone());
        }
    }

    fn map_plans(&mut self, selection: &Selection, remote: &mut Remote) -> io::Result<()> {
        let mut start = 0;
        if selection.needs_plans() {
            start = remote.map(0, plan::SIZE as u64, libc::PROT_READ)?;
            let writable = READ_WRITE as u64;
            remote.syscall(libc::SYS_mprotect, &[start, plan::INDEX as u64, writable])?;
            let access = start + offset_of!(Captures, access) as u64;
            let size = size_of::<Access>() as u64;
            let wiped = [access, size, libc::MADV_WIPEONFORK as u64];
            // Some sandboxes refuse this. A child there starts with its parent's readable memory.
            let _ = remote.syscall(libc::SYS_madvise, &wiped);
            // If this fails, a handler that a fault has reset stays reset, and the user is told.
            let _ = note_actions(start, remote);
            self.plans = Some(Plans {
                start,
                placed: HashMap::new(),
                ops_used: 1,
                last_scan: RefCell::default(),
            });
        }
        self.region
            .set_thread_order(selection.needs_total_order())?;
        self.region.set_captures(start)
    }

    fn write_plans(&mut self, module: &Module) -> io::Result<()> {
        let (values, first) = (&module.values, module.first_function as usize);
        let Some(plans) = self.plans.as_mut().filter(|_| !values.ops.is_empty()) else {
            return Ok(());
        };
        let placed = plans.placed.get(&module.first_function);
        let base = placed.copied().unwrap_or(plans.ops_used);
        let end = base as usize + values.ops.len();
        if end > plan::MAX_OPS || first + values.planned.len() > plan::MAX_FUNCTIONS {
            return Err(io::Error::other(
                "there is no room for so many functions' plans",
            ));
        }
        plans.placed.insert(module.first_function, base);
        plans.ops_used = plans.ops_used.max(end as u32);

        let ops: Vec<u64> = values.ops.iter().flat_map(|op| op.to_words()).collect();
        let offset = plan::OPS + base as usize * size_of::<Op>();
        self.memory.write_words(plans.start + offset as u64, &ops)?;
        let entries = values.planned.iter().map(|planned| {
            let plans = planned.as_ref();
            let plans = plans.map_or([None; 2], |planned| [planned.entry, planned.exit]);
            let [entry, exit] = plans.map(|plan| plan.map_or(0, |plan| plan.index_entry(base)));
            u64::from(entry) | u64::from(exit) << 32
        });
        let index = plans.start + (plan::INDEX + 8 * first) as u64;
        self.memory.write_words(index, &entries.collect::<Vec<_>>())
    }

    /// A hash of the functions whose results are recorded, since they need another kind of thunk.
    pub(super) fn mark_of_results(&self) -> u64 {
        let mut hasher = DefaultHasher::new();
        for module in self.loaded().map(|loaded| &loaded.module) {
            for (function, planned) in (module.first_function..).zip(&module.values.planned) {
                if planned.iter().any(|planned| planned.exit.is_some()) {
                    hasher.write_u32(function);
                }
            }
        }
        hasher.finish()
    }
}

impl Region {
    /// The mapping that holds the plans, if there is one.
    pub(super) fn plans(&self) -> io::Result<Option<Range<u64>>> {
        let start = self.get(offset_of!(State, captures))?;
        Ok((start != 0).then(|| start..start + plan::SIZE as u64))
    }
}
