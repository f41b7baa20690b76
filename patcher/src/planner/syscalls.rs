//! Finds the windows beside `syscall` instructions, once functions and probes have theirs.
//!
//! The instruction itself stays: threads block in it, and the kernel steps back to it. Whichever
//! window ends at it runs the hook before it last, and whichever starts behind it runs the other first.

use std::ops::Range;

use iced_x86::Instruction;

use super::placing::{Detour, Sites};
use super::window::Window;
use super::{Goal, Goals};
use crate::arch::{JUMP_LEN, SHORT_JUMP_LEN, SYSCALL, decoder, ends_flow, is_call, is_filler};
use crate::request::{Outcome, Refusal, Request, Technique};
use crate::survey::{Form, Reference};

/// How far from its `syscall` a window may reach.
const REACH: u64 = 40;

/// The bytes of a `syscall`, and the index of its piece.
struct Site {
    bytes: Range<u64>,
    index: usize,
}

impl Sites {
    pub(super) fn choose_for_syscalls(
        &mut self,
        goals: &Goals,
        requests: &[Request],
        outcomes: &mut [Outcome],
    ) {
        for (request, outcome) in requests.iter().zip(&mut *outcomes) {
            if let Request::BeforeSyscall { address } = *request {
                *outcome = self.hook_before(goals, address);
            }
        }
        for (request, outcome) in requests.iter().zip(outcomes) {
            if let Request::AfterSyscall { address } = *request {
                *outcome = self.hook_after(goals, address);
            }
        }
    }

    fn hook_before(&mut self, goals: &Goals, address: u64) -> Outcome {
        let (site, leading) = goals.syscall_at(address)?;
        if self.before_syscalls.contains_key(&address) {
            return Err(Refusal::Conflict);
        }
        let branches = goals.survey.references_to(site.bytes.clone());
        let can_be_led_away = |branch: &Reference| {
            branch.target == address
                && branch.form != Form::Fixed
                && goals.is_in_one_page(branch.source..branch.source_end())
        };
        // A call returns to its original address, past the hook.
        if !branches.iter().all(can_be_led_away) || leading.last().is_some_and(is_call) {
            return Err(Refusal::Crowded);
        }
        let serve = |sites: &mut Self| {
            let mut short = branches.iter().filter(|branch| branch.form == Form::Short);
            short.try_for_each(|branch| sites.serve(goals, branch))
        };

        let last = self.window_before(goals, &site).map(Window::range);
        let is_placed = if last.as_ref().is_some_and(|last| last.end == address) {
            self.attempt(serve)
        } else {
            let mut starts = window_starts(goals, &leading);
            starts.retain(|&start| last.as_ref().is_none_or(|last| last.end <= start));
            starts.extend(last.as_ref().map(|last| last.start));
            let mut windows = self.windows_up_to(goals, &site, starts);
            let is_new = |window: &Window| last.as_ref().is_none_or(|it| it.start != window.start);
            windows.sort_by_key(cost);
            windows.into_iter().any(|window| match is_new(&window) {
                true => self.place_inner_and(goals, site.index, window, serve),
                false => self.widen_and(goals, site.index, window, serve),
            })
        };
        if !is_placed {
            return Err(Refusal::Crowded);
        }
        self.before_syscalls.insert(address, branches.to_vec());
        Ok(Technique::Syscall)
    }

    /// The last window of the site's piece that comes before the site.
    fn window_before(&self, goals: &Goals, site: &Site) -> Option<&Window> {
        let piece = &goals.survey.pieces[site.index];
        let inner = self.inner_in(piece.start..site.bytes.start).next();
        let head = self.detours[site.index].as_ref();
        let last = inner.or(head.filter(|head| head.window.start < site.bytes.start));
        last.map(|detour| &detour.window)
    }

    fn windows_up_to(&self, goals: &Goals, site: &Site, mut starts: Vec<u64>) -> Vec<Window> {
        let (index, end) = (site.index, site.bytes.start);
        let head = self.detours[index].as_ref().map(|head| head.window.start);
        let window = |start: u64| match head == Some(start) {
            true => goals.window(index, start, end - start).ok(),
            false => goals.inner_window(index, start, end - start).ok(),
        };
        starts.retain(|&start| start + SHORT_JUMP_LEN <= end);
        let windows = starts.into_iter().filter_map(window);
        windows
            .filter(|window| goals.is_safe(index, window))
            .collect()
    }

    /// Puts `window` in the place of the shorter one with the same start.
    fn widen_and(
        &mut self,
        goals: &Goals,
        index: usize,
        window: Window,
        then: impl FnOnce(&mut Self) -> Option<()>,
    ) -> bool {
        let start = window.start;
        let inner = self.inner.get(&start).cloned();
        let Some(old) = inner.clone().or_else(|| self.detours[index].clone()) else {
            return false;
        };
        let mut branches: Vec<_> = window.short_branches().copied().collect();
        branches.retain(|new| (old.window.incoming.iter()).all(|old| old.source != new.source));
        let detour = Detour { window, ..old };
        let is_placed = self.attempt(|sites| {
            match inner {
                Some(_) => drop(sites.inner.insert(start, detour)),
                None => sites.set_detour(index, detour),
            }
            (branches.iter()).try_for_each(|branch| sites.serve(goals, branch))?;
            then(sites)
        });
        self.inner
            .extend(inner.filter(|_| !is_placed).map(|old| (start, old)));
        is_placed
    }

    fn hook_after(&mut self, goals: &Goals, address: u64) -> Outcome {
        let (Site { bytes, index }, _) = goals.syscall_at(address)?;
        let start = bytes.end;
        // Whatever else lands there may have values in rcx and r11.
        let is_landing =
            !goals.may_grow(index) || !goals.survey.references_to(start..start + 1).is_empty();
        if !self.before_syscalls.contains_key(&address)
            || is_landing
            || !goals.survey.pieces[index].holds(start)
        {
            return Err(Refusal::Crowded);
        }
        let mut windows = Vec::new();
        let mut len = SHORT_JUMP_LEN;
        while let Ok(window) = goals.inner_window(index, start, len)
            && len <= REACH
        {
            len = window.end + 1 - start;
            let is_best = cost(&window).0 == 0;
            windows.extend(goals.is_safe(index, &window).then_some(window));
            if is_best {
                break;
            }
        }
        windows.sort_by_key(cost);
        let is_placed = self.inner.contains_key(&start)
            || (windows.into_iter()).any(|window| self.place_inner(goals, index, window));
        if !is_placed {
            return Err(Refusal::Crowded);
        }
        self.after_syscalls.insert(start);
        Ok(Technique::Syscall)
    }
}

/// The hops that a window needs, the branches that it has retargeted, and its size.
fn cost(window: &Window) -> (usize, usize, u64) {
    let size = window.end - window.start;
    let hops = window.short_branches().count() + usize::from(size < JUMP_LEN);
    (hops, window.incoming.len(), size)
}

/// The addresses at which a window may start: not in what may be data after the end of flow.
fn window_starts(goals: &Goals, leading: &[Instruction]) -> Vec<u64> {
    let mut starts = Vec::new();
    let mut is_live = true;
    for instruction in leading {
        let address = instruction.ip();
        let references = goals.survey.references_to(address..address + 1);
        is_live |= !references.is_empty();
        starts.extend((is_live || is_filler(instruction)).then_some(address));
        is_live &= !ends_flow(instruction);
    }
    starts
}

impl Goals<'_, '_> {
    /// The site at `address`, with the instructions within reach before it.
    fn syscall_at(&self, address: u64) -> Result<(Site, Vec<Instruction>), Refusal> {
        let index = (self.survey.pieces.body_around(address)).ok_or(Refusal::UnknownCode)?;
        let piece = &self.survey.pieces[index];
        if self.of_piece[index] == Goal::Return {
            return Err(Refusal::Conflict);
        }
        if self.survey.facts[index].has_data {
            return Err(Refusal::UnknownLandings);
        }
        let first = self.after_endbr(index).min(address);
        let code = decoder(piece.slice(first, piece.end), first).into_iter();
        let leading: Vec<_> = (code.take_while(|before| before.ip() < address))
            .filter(|before| before.ip() + REACH >= address)
            .collect();
        let is_in_step = leading.last().map_or(first, Instruction::next_ip) == address;
        if !is_in_step || !piece.slice(address, piece.end).starts_with(&SYSCALL) {
            return Err(Refusal::NotASyscall);
        }
        let bytes = address..address + SYSCALL.len() as u64;
        Ok((Site { bytes, index }, leading))
    }

    /// Where jumps are computed, any instruction may be a landing place, so only one is moved.
    fn is_safe(&self, index: usize, window: &Window) -> bool {
        let first = self.survey.instruction_at(window.start);
        self.may_grow(index) || first.is_some_and(|first| first.next_ip() == window.end)
    }
}
