//! Turns the planner's choices into stubs and edits.

use std::collections::BTreeMap;

use iced_x86::Mnemonic;

use super::imports::Import;
use super::placing::{Detour, HopUser, Sites};
use super::relocate::{StubWriter, Target, load_to_lea};
use super::window::Window;
use super::{Goal, Goals};
use crate::arch::{JUMP_LEN, SHORT_JUMP_LEN, SYSCALL, decoder, ends_flow, is_call, is_filler};
use crate::marks::{Mark, Place};
use crate::plan::{AFTER_SYSCALL_WORD, BEFORE_SYSCALL_WORD, Draft, Edit, Plan};
use crate::request::{Outcome, Technique};
use crate::survey::{Access, Form, Reference, SlotUse};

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
    layout
        .import_sites
        .sort_unstable_by_key(|(site, _)| site.address);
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
        let table = layout.writer.callback(request);
        outcomes[request as usize] = Ok(Technique::Callback { table });
    }
    layout.redirect_branches();
    if goals.page_size.is_some() {
        // A thread at an inner window's start takes the jump, and may be on its way out of a `syscall`.
        let copies = layout.copies.iter().copied();
        let copies = copies.filter(|(address, _)| !sites.inner.contains_key(address));
        layout.writer.plan.copies = copies.collect();
    }
    layout.bypass_stubs();
    layout.resolve_links();
    layout.edit_module();
    let mut plan = layout.writer.plan;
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
    mark: Mark,
}

struct Layout<'p, 's, 'a> {
    goals: &'p Goals<'s, 'a>,
    sites: &'p Sites,
    writer: StubWriter,
    /// With the offset of the import's stub, sorted by address.
    import_sites: Vec<(SlotUse, u32)>,
    /// For each piece with a detour, the offset that its jump leads to.
    stubs: Vec<u32>,
    /// The same for inner windows, by their start.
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
        let (before, after) = match import.plt_jump() {
            Some(jump) => (
                Mark::Known(Place::BeforeHook { entry: jump }),
                Mark::moved(jump, 0),
            ),
            None => (Mark::BeforeStub(stub), Mark::InStub),
        };
        self.writer.entry_hook(import.request, before);
        self.writer.mark(after);
        self.writer
            .linked(&[0xff, 0x25], Target::Module(import.slot));
        self.import_sites
            .extend(import.sites.iter().map(|&site| (site, stub)));
    }

    fn stub(&mut self, index: usize, detour: &Detour) -> u32 {
        let stub = self.writer.align();
        if let Goal::Hook(request) = self.goals.of_piece[index] {
            self.writer.entry_hook(request, self.arrival(index, detour));
        }
        self.copy(index, &detour.window);
        stub
    }

    fn inner_stubs(&mut self) {
        for (&start, detour) in &self.sites.inner {
            if let Some(index) = self.goals.survey.pieces.body_around(start) {
                self.inner_stubs.insert(start, self.writer.align());
                if self.sites.after_syscalls.contains(&start) {
                    self.writer.mark_moved(start, 0);
                    self.writer.syscall_hook(AFTER_SYSCALL_WORD, start);
                }
                self.copy(index, &detour.window);
            }
        }
        if !self.inner_stubs.is_empty() {
            self.copies.sort_unstable();
        }
    }

    /// Writes the window's instructions, and the jump back.
    fn copy(&mut self, index: usize, window: &Window) {
        let piece = &self.goals.survey.pieces[index];
        let end = window.end.min(piece.end);
        let mut decoder = decoder(piece.slice(window.start, end), window.start);
        let first = self.writer.offset();
        let mut runs_on = true;
        while decoder.can_decode() {
            let instruction = decoder.decode();
            let address = instruction.ip();
            self.copies.push((address, self.writer.offset()));
            if let Some(&(request, probe)) = self.goals.probes.get(&address) {
                self.writer.probe(request, &self.goals.survey.probes[probe]);
            }
            if is_filler(&instruction) || self.goals.is_silenced(address) {
                // A branch may land on a NOP after the end of flow.
                runs_on |= instruction.mnemonic() != Mnemonic::Int3;
                continue;
            }
            let site = self
                .import_sites
                .binary_search_by_key(&address, |(site, _)| site.address);
            let import = site.ok().map(|found| self.import_sites[found].1);
            let bytes = piece.slice(address, instruction.next_ip());
            self.writer.moved(
                &instruction,
                bytes,
                decoder.get_constant_offsets(&instruction),
                import,
            );
            runs_on = !ends_flow(&instruction) && !is_call(&instruction);
        }
        if self.sites.before_syscalls.contains_key(&end) {
            let hook = self.writer.offset();
            self.writer.plan.lead_ins.push(first..hook);
            self.syscall_hooks.insert(end, hook);
            self.writer.mark_moved(end, 0);
            (self.writer).syscall_hook(BEFORE_SYSCALL_WORD, end + SYSCALL.len() as u64);
            self.writer.jump(Target::Module(end));
        } else if runs_on {
            self.writer.mark_moved(end, 0);
            self.writer.jump(Target::Module(end));
        }
    }

    /// Where a thread is that has taken the jump at the start of a window.
    fn arrival(&self, index: usize, detour: &Detour) -> Mark {
        let start = detour.window.start;
        if self.goals.is_hooked(index) {
            Mark::Known(Place::BeforeHook { entry: start })
        } else {
            Mark::moved(start, 0)
        }
    }

    /// Puts the test of the direction flag in front of the next function's stub.
    fn flag_stub(&mut self, index: usize) {
        let next = index + 1;
        let (Goal::Hook(request), Some(detour)) =
            (self.goals.of_piece[index], &self.sites.detours[next])
        else {
            return;
        };
        let entry = self.goals.survey.pieces[index].code_start;
        let test = self.writer.align();
        self.writer.flag_test(detour.window.start, self.stubs[next]);
        self.stubs[next] = test;
        self.writer
            .entry_hook(request, Mark::Known(Place::BeforeHook { entry }));
        self.writer.mark_moved(entry, 0);
        self.writer.bytes(&[0xc3]);
        self.edit(entry, &[0xfd]);
    }

    fn redirect(&mut self, branch: Reference, offset: u32, mark: Mark) {
        let redirect = Redirect {
            branch,
            offset,
            mark,
        };
        self.redirects.insert(branch.source, redirect);
    }

    fn redirect_branches(&mut self) {
        for window in self
            .sites
            .detours
            .iter()
            .flatten()
            .chain(self.sites.inner.values())
            .map(|detour| &detour.window)
        {
            for &branch in window.incoming.iter().chain(&window.internal) {
                // A loop to an `endbr64` that stays in place skips it.
                let original = branch.target.max(window.start);
                let offset = self.copies[self.copies.partition_point(|copy| copy.0 < original)].1;
                let mark = Mark::moved(original, 0);
                self.redirect(branch, offset, mark);
            }
        }
        for (syscall, hook) in std::mem::take(&mut self.syscall_hooks) {
            for &branch in &self.sites.before_syscalls[&syscall] {
                self.redirect(branch, hook, Mark::moved(syscall, 0));
            }
        }
    }

    fn bypass_stubs(&mut self) {
        for (&index, bypass) in &self.sites.bypasses {
            let Goal::Hook(request) = self.goals.of_piece[index] else {
                continue;
            };
            let entry = self.goals.survey.pieces[index].start;
            let offset = self.writer.align();
            let mark = Mark::BeforeStub(offset);
            self.writer.entry_hook(request, mark);
            if let Some(window) = &bypass.copy {
                self.copy(index, window);
            } else {
                self.writer.mark_moved(entry, 0);
                self.writer.jump(Target::Module(entry));
            }
            for &branch in &bypass.incoming {
                self.redirect(branch, offset, mark);
            }
        }
    }

    fn resolve_links(&mut self) {
        for link in std::mem::take(&mut self.writer.links) {
            match link.target {
                Target::Stub(offset) => self.writer.resolve_within(link, offset),
                Target::Module(address) => self.writer.resolve_to_module(link, address),
                Target::Branch { source, target } => match self.redirects.get(&source) {
                    Some(redirect) => self.writer.resolve_within(link, redirect.offset),
                    None => self.writer.resolve_to_module(link, target),
                },
            }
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
                self.edit_to_stub(branch.source_end() - 4, &[], offset);
            }
        }
        for (site, stub) in std::mem::take(&mut self.import_sites) {
            if self.stays(site.address) {
                self.import_site(site, stub);
            }
        }
        for (&call, &len) in &goals.silenced {
            if !sites.is_moved(goals, call) && !self.returns_at(call) {
                self.edit(call, &nop(len)[..usize::from(len)]);
            }
        }
        for &address in &goals.returns {
            self.edit(address, &[0xc3]);
        }
    }

    fn lead_to_stub(&mut self, detour: &Detour, stub: u32) {
        let start = detour.window.start;
        match detour.hop {
            Some(hop) => self.edit(start, &[0xeb, rel8(start + SHORT_JUMP_LEN, hop)]),
            None => self.edit_to_stub(start, &[0xe9], stub),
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
        let (offset, mark) = match *user {
            HopUser::Detour(index) => {
                let Some(detour) = &self.sites.detours[index] else {
                    return;
                };
                (self.stubs[index], self.arrival(index, detour))
            }
            HopUser::Inner(original) => (self.inner_stubs[&original], Mark::moved(original, 0)),
            HopUser::Branch(branch) => {
                // The branch may have been moved since it was given the hop.
                let redirect = self
                    .redirects
                    .get(&branch.source)
                    .filter(|_| self.stays(branch.source));
                let Some(&Redirect { offset, mark, .. }) = redirect else {
                    return;
                };
                self.edit(branch.source_end() - 1, &[rel8(branch.source_end(), hop)]);
                (offset, mark)
            }
        };
        self.edit_to_stub(hop, &[0xe9], offset);
        self.writer.plan.hops.push((hop, mark));
    }

    fn import_site(&mut self, site: SlotUse, stub: u32) {
        let len = usize::from(site.len);
        match site.access {
            Access::Jump | Access::Plt(_) => self.edit_to_stub(site.address, &[0xe9], stub),
            Access::Call => {
                // Idle segment prefixes keep it one instruction, with the same return address.
                let mut opcode = [0x2e; 15];
                opcode[len - JUMP_LEN as usize] = 0xe8;
                self.edit_to_stub(site.address, &opcode[..len - 4], stub);
            }
            Access::Load => {
                let lea = load_to_lea(&self.goals.survey.bytes_from(site.address)[..len]);
                self.edit_to_stub(site.address, &lea[..len - 4], stub);
            }
        }
    }

    fn edit(&mut self, address: u64, bytes: &[u8]) {
        let edit = Edit::new(address, bytes);
        self.writer.plan.drafts.push(Draft {
            edit,
            to_stubs: None,
        });
    }

    /// Writes `opcode`, then a displacement to `offset` in the stub area.
    fn edit_to_stub(&mut self, address: u64, opcode: &[u8], offset: u32) {
        let (at, len) = (opcode.len(), opcode.len() + 4);
        let from = address + len as u64;
        let mut bytes = [0; 15];
        bytes[..at].copy_from_slice(opcode);
        bytes[at..len].copy_from_slice(&offset.wrapping_sub(from as u32).to_le_bytes());
        let edit = Edit::new(address, &bytes[..len]);
        self.writer.plan.drafts.push(Draft {
            edit,
            to_stubs: Some(at as u8),
        });
        self.writer.must_reach(from);
    }
}

fn rel8(from: u64, to: u64) -> u8 {
    to.wrapping_sub(from) as u8
}

/// One NOP instruction of `len` bytes, 2 or more.
fn nop(len: u8) -> [u8; 15] {
    let tail: &[u8] = match len {
        ..5 => &[0x90],
        5..8 => &[0x0f, 0x1f, 0x44, 0, 0],
        8.. => &[0x0f, 0x1f, 0x84, 0, 0, 0, 0, 0],
    };
    let mut nop = [0x66; 15];
    nop[usize::from(len) - tail.len()..][..tail.len()].copy_from_slice(tail);
    nop
}
