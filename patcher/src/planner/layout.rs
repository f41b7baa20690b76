//! Turns the planner's choices into stubs and edits.

use std::collections::BTreeMap;

use super::goals::{Goal, Goals};
use super::imports::Import;
use super::moved_range::MovedRange;
use super::sites::{Detour, HopUser, Sites};
use crate::arch::{
    SYSCALL, add_to_displacement, decoder, edits, ends_flow, is_call, is_filler, is_trap,
};
use crate::edit::Draft;
use crate::place::RelativePlace;
use crate::plan::Plan;
use crate::reference::{Form, Reference, SlotUse};
use crate::request::{Outcome, Technique};
use crate::stub_area::{AFTER_SYSCALL_WORD, BEFORE_SYSCALL_WORD, StubWriter, Target};

pub(super) fn lay_out(
    goals: &Goals,
    sites: &Sites,
    imports: &[Import],
    mut outcomes: Vec<Outcome>,
    has_switches: bool,
) -> Plan {
    let mut layout = Layout {
        goals,
        sites,
        writer: StubWriter::new(has_switches),
        plan: Plan::default(),
        import_sites: Vec::new(),
        stubs: vec![0; sites.detours.len()],
        inner_stubs: BTreeMap::new(),
        copies: Vec::new(),
        syscall_hooks: BTreeMap::new(),
        redirects: BTreeMap::new(),
    };
    for import in imports {
        layout.import(import);
    }
    (layout.import_sites).sort_unstable_by_key(|(site, _)| site.address);

    for (index, detour) in sites.detours.iter().enumerate() {
        if let Some(detour) = detour {
            layout.stubs[index] = layout.stub(index, detour);
        }
    }
    for &index in &sites.flagged {
        layout.flag_stub(index);
    }
    layout.inner_stubs();
    for &request in &goals.callbacks {
        let table = layout.callback(request);
        outcomes[request as usize] = Ok(Technique::Callback { table });
    }
    layout.redirect_branches();
    if goals.page_size.is_some() {
        // A thread at an inner range's start takes the jump, and may be on its way out of a
        // `syscall`.
        let copies = layout.copies.iter().copied();
        let copies = copies.filter(|(address, _)| !sites.inner.contains_key(address));
        layout.plan.copies = copies.collect();
    }
    layout.bypass_stubs();
    layout.resolve_links();
    layout.edit_module();
    let mut plan = layout.plan;
    plan.stubs = layout.writer.area;
    plan.drafts.sort_by_key(|draft| draft.edit.address);
    plan.outcomes = outcomes;
    plan
}

/// Where one of the program's own branches leads from now on.
#[derive(Clone, Copy)]
struct Redirect {
    branch: Reference,
    offset: u32,
    /// Where a thread is that has taken the branch.
    place: RelativePlace,
}

struct Layout<'p, 's, 'a> {
    goals: &'p Goals<'s, 'a>,
    sites: &'p Sites,
    writer: StubWriter,
    /// Without its stubs, until the end.
    plan: Plan,
    /// With the offset of the import's stub, sorted by address.
    import_sites: Vec<(SlotUse, u32)>,
    /// For each extent with a detour, the offset that its jump leads to.
    stubs: Vec<u32>,
    /// For each inner range, by its start, the offset that its jump leads to.
    inner_stubs: BTreeMap<u64, u32>,
    /// The address of each moved instruction with the offset of its copy. Those of detours come
    /// first, sorted.
    copies: Vec<(u64, u32)>,
    /// The offset of the hook before each `syscall`, by its address.
    syscall_hooks: BTreeMap<u64, u32>,
    /// By the address of the branch.
    redirects: BTreeMap<u64, Redirect>,
}

impl Layout<'_, '_, '_> {
    fn import(&mut self, import: &Import) {
        let stub = self.writer.align();
        let jump = import.plt_jump();
        let before = jump.map_or(RelativePlace::BeforeStub(stub), RelativePlace::before_hook);
        let after = jump.map_or(RelativePlace::InStub, |jump| RelativePlace::moved(jump, 0));
        self.writer.entry_hook(import.request, before);
        self.writer.set_place(after);
        self.writer.jump_through_slot(import.slot);
        self.import_sites
            .extend(import.sites.iter().map(|&site| (site, stub)));
    }

    fn stub(&mut self, index: usize, detour: &Detour) -> u32 {
        let stub = self.writer.align();
        if let Goal::Hook(request) = self.goals.of_extent[index] {
            self.writer.entry_hook(request, self.arrival(index, detour));
        }
        self.copy(index, &detour.moved);
        stub
    }

    fn inner_stubs(&mut self) {
        for (&start, detour) in &self.sites.inner {
            if let Some(index) = self.goals.survey.extents.body_around(start) {
                self.inner_stubs.insert(start, self.writer.align());
                if self.sites.after_syscalls.contains(&start) {
                    self.writer.set_moved_place(start, 0);
                    self.writer.syscall_hook(AFTER_SYSCALL_WORD, start);
                }
                self.copy(index, &detour.moved);
            }
        }
        if !self.inner_stubs.is_empty() {
            self.copies.sort_unstable();
        }
    }

    /// Writes the moved range's instructions, and the jump back.
    fn copy(&mut self, index: usize, moved: &MovedRange) {
        let extent = &self.goals.survey.extents[index];
        let end = moved.end.min(extent.end);
        let first = self.writer.offset();
        let mut runs_on = true;
        for instruction in decoder(extent.slice(moved.start, end), moved.start) {
            let address = instruction.ip();
            self.copies.push((address, self.writer.offset()));
            if let Some(&(request, probe)) = self.goals.probes.get(&address) {
                self.writer.probe(request, &self.goals.survey.probes[probe]);
            }
            if is_filler(&instruction) || self.goals.is_silenced(address) {
                // A branch may land on a NOP after the end of flow.
                runs_on |= !is_trap(&instruction);
                continue;
            }
            let sites = &self.import_sites;
            let site = sites.binary_search_by_key(&address, |(site, _)| site.address);
            let import = site.ok().map(|found| sites[found].1);
            let bytes = extent.slice(address, instruction.next_ip());
            self.writer.relocate(&instruction, bytes, import);
            runs_on = !ends_flow(&instruction) && !is_call(&instruction);
        }
        if self.sites.before_syscalls.contains_key(&end) {
            let hook = self.writer.offset();
            self.plan.lead_ins.push(first..hook);
            self.syscall_hooks.insert(end, hook);
            self.writer.set_moved_place(end, 0);
            (self.writer).syscall_hook(BEFORE_SYSCALL_WORD, end + SYSCALL.len() as u64);
            self.writer.jump(Target::Module(end));
        } else if runs_on {
            self.writer.set_moved_place(end, 0);
            self.writer.jump(Target::Module(end));
        }
    }

    /// Where a thread is that has taken the jump at the start of a moved range.
    fn arrival(&self, index: usize, detour: &Detour) -> RelativePlace {
        let start = detour.moved.start;
        if self.goals.is_hooked(index) {
            RelativePlace::before_hook(start)
        } else {
            RelativePlace::moved(start, 0)
        }
    }

    /// Puts the test of the direction flag in front of the next function's stub.
    fn flag_stub(&mut self, index: usize) {
        let next = index + 1;
        let (Goal::Hook(request), Some(detour)) =
            (self.goals.of_extent[index], &self.sites.detours[next])
        else {
            return;
        };
        let entry = self.goals.survey.extents[index].code_start;
        let test = self.writer.align();
        self.writer.flag_test(detour.moved.start, self.stubs[next]);
        self.stubs[next] = test;
        self.writer
            .entry_hook(request, RelativePlace::before_hook(entry));
        self.writer.set_moved_place(entry, 0);
        self.writer.ret();
        self.edit(edits::set_flag(entry));
    }

    /// Writes a function that only calls the hook, and gives the offset of its table.
    fn callback(&mut self, request: u32) -> u32 {
        let stub = self.writer.align();
        self.writer
            .hook_call(request, RelativePlace::BeforeStub(stub));
        self.writer.set_place(RelativePlace::InStub);
        self.writer.ret();
        let table = self.writer.align();
        self.writer.area.own_words.push(table);
        self.writer.bytes(&u64::from(stub).to_le_bytes());
        self.writer.bytes(&[0; 24]);
        table
    }

    fn redirect(&mut self, branch: Reference, offset: u32, place: RelativePlace) {
        let redirect = Redirect {
            branch,
            offset,
            place,
        };
        self.redirects.insert(branch.source, redirect);
    }

    fn redirect_branches(&mut self) {
        let at_entries = self.sites.detours.iter().flatten();
        for Detour { moved, .. } in at_entries.chain(self.sites.inner.values()) {
            for &branch in moved.incoming.iter().chain(&moved.internal) {
                // A loop to a branch target marker that stays in place skips it.
                let original = branch.target.max(moved.start);
                let offset = self.copies[self.copies.partition_point(|copy| copy.0 < original)].1;
                let place = RelativePlace::moved(original, 0);
                self.redirect(branch, offset, place);
            }
        }
        for (syscall, hook) in std::mem::take(&mut self.syscall_hooks) {
            for &branch in &self.sites.before_syscalls[&syscall] {
                self.redirect(branch, hook, RelativePlace::moved(syscall, 0));
            }
        }
    }

    fn bypass_stubs(&mut self) {
        for (&index, bypass) in &self.sites.bypasses {
            let Goal::Hook(request) = self.goals.of_extent[index] else {
                continue;
            };
            let entry = self.goals.survey.extents[index].start;
            let offset = self.writer.align();
            let place = RelativePlace::BeforeStub(offset);
            self.writer.entry_hook(request, place);
            if let Some(moved) = &bypass.copy {
                self.copy(index, moved);
            } else {
                self.writer.set_moved_place(entry, 0);
                self.writer.jump(Target::Module(entry));
            }
            for &branch in &bypass.incoming {
                self.redirect(branch, offset, place);
            }
        }
    }

    fn resolve_links(&mut self) {
        for link in std::mem::take(&mut self.writer.links) {
            let to = match link.target {
                Target::Stub(offset) => offset,
                Target::Module(address) => self.writer.link_to_module(link, address),
                Target::Branch { source, target } => match self.redirects.get(&source) {
                    Some(redirect) => redirect.offset,
                    None => self.writer.link_to_module(link, target),
                },
            };
            let distance = to.wrapping_sub(link.from);
            add_to_displacement(&mut self.writer.area.bytes, link.at, distance);
        }
    }

    fn edit_module(&mut self) {
        let (goals, sites) = (self.goals, self.sites);
        for (index, detour) in sites.detours.iter().enumerate() {
            if let Some(detour) = detour {
                self.lead_to_stub(detour, self.stubs[index]);
            }
        }
        for (start, detour) in &sites.inner {
            self.lead_to_stub(detour, self.inner_stubs[start]);
        }
        for (&hop, user) in &sites.hops {
            self.hop(hop, user);
        }
        for Redirect { branch, offset, .. } in std::mem::take(&mut self.redirects).into_values() {
            if branch.form == Form::Near && self.stays(branch.source) {
                self.edit(edits::retarget_near(&branch, offset));
            }
        }
        for (site, stub) in std::mem::take(&mut self.import_sites) {
            if self.stays(site.address) {
                let code = goals.survey.bytes_from(site.address);
                self.edit(edits::retarget_import(&site, code, stub));
            }
        }
        for (&call, &len) in &goals.silenced {
            if !sites.is_moved(goals, call) && !self.returns_at(call) {
                self.edit(edits::nop(call, len));
            }
        }
        for &address in &goals.returns {
            self.edit(edits::ret(address));
        }
    }

    fn lead_to_stub(&mut self, detour: &Detour, stub: u32) {
        let start = detour.moved.start;
        match detour.hop {
            Some(hop) => self.edit(edits::short_jump(start, hop)),
            None => self.edit(edits::jump(start, stub)),
        }
    }

    /// Whether the instruction at `address` still runs where it is.
    fn stays(&self, address: u64) -> bool {
        !self.sites.is_moved(self.goals, address)
            && !self.goals.is_silenced(address)
            && !self.returns_at(address)
    }

    fn returns_at(&self, address: u64) -> bool {
        self.goals.returns.binary_search(&address).is_ok()
    }

    fn hop(&mut self, hop: u64, user: &HopUser) {
        let (offset, place) = match *user {
            HopUser::Detour(index) => {
                let Some(detour) = &self.sites.detours[index] else {
                    return;
                };
                (self.stubs[index], self.arrival(index, detour))
            }
            HopUser::Inner(start) => (self.inner_stubs[&start], RelativePlace::moved(start, 0)),
            HopUser::Branch(branch) => {
                // The branch may have been moved since it was given the hop.
                let redirect = self.redirects.get(&branch.source);
                let redirect = redirect.filter(|_| self.stays(branch.source));
                let Some(&Redirect { offset, place, .. }) = redirect else {
                    return;
                };
                self.edit(edits::retarget_short(&branch, hop));
                (offset, place)
            }
        };
        self.edit(edits::jump(hop, offset));
        self.plan.hops.push((hop, place));
    }

    fn edit(&mut self, draft: Draft) {
        if draft.to_stubs.is_some() {
            let edit = draft.edit;
            (self.writer).must_reach(edit.address + edit.bytes().len() as u64);
        }
        self.plan.drafts.push(draft);
    }
}
