//! Writes a module's edits into its code, and undoes them.

use super::{BEING_PATCHED, Installed, report_patch_failure};
use crate::address_space::Space;
use crate::features::probes;
use fntrace_drain::Drain;
use fntrace_libmcount::layout::StubArea;
use fntrace_patcher::Edit;
use fntrace_plan::Loaded;
use fntrace_process::{Memory, page_size};
use std::io;

/// The most code to patch with one read and one write.
const LONGEST_RUN: u64 = 1 << 20;

impl Space {
    /// Patches the modules that are new. No thread may stand in their code's changed bytes.
    pub(crate) fn apply_edits(&mut self, drain: &Drain) {
        for (index, installed) in self.modules.iter_mut().enumerate() {
            let Some(installed) = installed.as_mut().filter(|installed| installed.is_new) else {
                continue;
            };
            installed.is_new = false;
            let (loaded, memory, region) = (&installed.loaded, &self.memory, &self.region);
            let apply = || {
                region.set_code(2 * index, loaded.range(), 0)?;
                let module = &loaded.module;
                if !module.effects.can_be_followed(&module.plan.hooks) {
                    region.set_filter_depth(0)?;
                }
                if let Some(get_ip) = loaded.module.plan.get_ip {
                    let get_ip = loaded.bias.wrapping_add(get_ip);
                    region.set_code(2 * index + 1, installed.stubs.clone(), get_ip)?;
                }
                write_edits(memory, loaded, &installed.edits)
            };
            report_patch_failure(loaded, apply(), drain);
            let (areas, start) = (&mut self.stub_areas, installed.stubs.start);
            let is_its = |area: &StubArea| (area.start, area.is_patched) == (start, BEING_PATCHED);
            if let Some(entry) = areas.iter().position(is_its) {
                let mut marked = areas[entry];
                marked.is_patched = installed.mark;
                report_patch_failure(loaded, region.list_stubs(areas, entry, marked), drain);
            }
        }
        for Installed { loaded, stubs, .. } in self.installed() {
            match probes::switch_on(&self.memory, loaded, stubs.start) {
                Ok(notices) => notices
                    .into_iter()
                    .for_each(|notice| drain.explain_missing_calls(notice)),
                Err(error) => report_patch_failure(loaded, Err(error), drain),
            }
        }
    }
}

fn write_edits(memory: &Memory, loaded: &Loaded, edits: &[Edit]) -> io::Result<()> {
    let Loaded { module, bias } = loaded;
    // Pages that hold no edit stay shared with other processes.
    let is_one_run = |a: &Edit, b: &Edit| {
        b.address / page_size() - a.address / page_size() <= 1
            && (a.address / LONGEST_RUN == b.address / LONGEST_RUN || b.address - a.address < 256)
    };
    for run in edits.chunk_by(is_one_run) {
        let (first, last) = (run[0], run[run.len() - 1]);
        let size = (last.address - first.address) as usize + last.bytes().len();
        let mut code = memory.read(bias.wrapping_add(first.address), size)?;
        let stored = module.file.elf.bytes_at(first.address, size);
        if stored.is_some_and(|stored| stored != code) {
            return Err(io::Error::other(
                "its code in memory is not that of its file",
            ));
        }
        for edit in run {
            let offset = (edit.address - first.address) as usize;
            code[offset..][..edit.bytes().len()].copy_from_slice(edit.bytes());
        }
        memory.write(bias.wrapping_add(first.address), &code)?;
    }
    Ok(())
}

/// Undoes the edits that have been made. Other changes are the program's, and stay.
pub(crate) fn undo_edits(memory: &Memory, loaded: &Loaded, edits: &[Edit]) -> io::Result<()> {
    let Loaded { module, bias } = loaded;
    for edit in edits {
        let (address, size) = (bias.wrapping_add(edit.address), edit.bytes().len());
        if let Some(stored) = module.file.elf.bytes_at(edit.address, size)
            && memory.read(address, size)? == edit.bytes()
        {
            memory.write(address, stored)?;
        }
    }
    Ok(())
}
