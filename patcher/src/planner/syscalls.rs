//! Finds the moved ranges beside `syscall` instructions, once functions and probes have theirs.
//!
//! The instruction itself stays: threads block in it, and the kernel steps back to it. Whichever
//! moved range ends at it ends with the hook before it, and whichever starts behind it begins with
//! the other hook.

use std::ops::Range;

use super::goals::{Goal, Goals};
use super::moved_range::MovedRange;
use super::sites::Sites;
use crate::arch::{Instruction, SHORT_JUMP_LEN, SYSCALL, ends_flow, is_call, is_filler};
use crate::reference::{Form, Reference};
use crate::request::{Outcome, Refusal, Request, Technique};

/// How far from its `syscall` a moved range may reach.
const REACH: u64 = 40;

/// The bytes of a `syscall`, and the index of its extent.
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
        let give_hops = |sites: &mut Self| sites.give_hops(goals, branches);

        let last = self.range_before(goals, &site).map(MovedRange::range);
        let is_placed = if last.as_ref().is_some_and(|last| last.end == address) {
            self.attempt(give_hops)
        } else {
            let mut starts = range_starts(goals, &leading);
            starts.retain(|&start| last.as_ref().is_none_or(|last| last.end <= start));
            starts.extend(last.as_ref().map(|last| last.start));
            let mut ranges = self.ranges_up_to(goals, &site, starts);
            let is_new =
                |moved: &MovedRange| last.as_ref().is_none_or(|last| last.start != moved.start);
            ranges.sort_by_key(MovedRange::cost);
            ranges.into_iter().any(|moved| match is_new(&moved) {
                true => self.place_inner_and(goals, site.index, moved, give_hops),
                false => self.widen_and(goals, site.index, moved, give_hops),
            })
        };
        if !is_placed {
            return Err(Refusal::Crowded);
        }
        self.before_syscalls.insert(address, branches.to_vec());
        Ok(Technique::Syscall)
    }

    /// The last moved range of the site's extent that comes before the site.
    fn range_before(&self, goals: &Goals, site: &Site) -> Option<&MovedRange> {
        let extent = &goals.survey.extents[site.index];
        let inner = self.inner_in(extent.start..site.bytes.start).next();
        let head = self.detours[site.index].as_ref();
        let last = inner.or(head.filter(|head| head.moved.start < site.bytes.start));
        last.map(|detour| &detour.moved)
    }

    fn ranges_up_to(&self, goals: &Goals, site: &Site, mut starts: Vec<u64>) -> Vec<MovedRange> {
        let (index, end) = (site.index, site.bytes.start);
        let head = self.detours[index].as_ref().map(|head| head.moved.start);
        let moved = |start: u64| match head == Some(start) {
            true => goals.moved_range(index, start, end - start).ok(),
            false => goals.inner_range(index, start, end - start).ok(),
        };
        starts.retain(|&start| start + SHORT_JUMP_LEN <= end);
        let ranges = starts.into_iter().filter_map(moved);
        ranges.filter(|moved| goals.is_safe(index, moved)).collect()
    }

    fn hook_after(&mut self, goals: &Goals, address: u64) -> Outcome {
        let (Site { bytes, index }, _) = goals.syscall_at(address)?;
        let start = bytes.end;
        // Whatever else lands there may have values in the registers that the hook overwrites.
        let is_landing =
            !goals.may_grow(index) || !goals.survey.references_to(start..start + 1).is_empty();
        if !self.before_syscalls.contains_key(&address)
            || is_landing
            || !goals.survey.extents[index].holds(start)
        {
            return Err(Refusal::Crowded);
        }
        let mut ranges = Vec::new();
        let mut len = SHORT_JUMP_LEN;
        while let Ok(moved) = goals.inner_range(index, start, len)
            && len <= REACH
        {
            len = moved.end + 1 - start;
            let is_best = moved.cost().0 == 0;
            ranges.extend(goals.is_safe(index, &moved).then_some(moved));
            if is_best {
                break;
            }
        }
        ranges.sort_by_key(MovedRange::cost);
        let is_placed = self.inner.contains_key(&start)
            || (ranges.into_iter()).any(|moved| self.place_inner(goals, index, moved));
        if !is_placed {
            return Err(Refusal::Crowded);
        }
        self.after_syscalls.insert(start);
        Ok(Technique::Syscall)
    }
}

/// The addresses at which a moved range may start: not in what may be data after the end of flow.
fn range_starts(goals: &Goals, leading: &[Instruction]) -> Vec<u64> {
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
        let index = (self.survey.extents.body_around(address)).ok_or(Refusal::UnknownCode)?;
        let extent = &self.survey.extents[index];
        if self.of_extent[index] == Goal::Return {
            return Err(Refusal::Conflict);
        }
        if self.survey.facts[index].has_data {
            return Err(Refusal::UnknownLandings);
        }
        let first = self.after_marker(index).min(address);
        let code = extent.instructions_from(first).into_iter();
        let leading: Vec<_> = (code.take_while(|before| before.ip() < address))
            .filter(|before| before.ip() + REACH >= address)
            .collect();
        let is_in_step = leading.last().map_or(first, Instruction::next_ip) == address;
        if !is_in_step || !extent.slice(address, extent.end).starts_with(&SYSCALL) {
            return Err(Refusal::NotASyscall);
        }
        let bytes = address..address + SYSCALL.len() as u64;
        Ok((Site { bytes, index }, leading))
    }

    /// Where jumps are computed, any instruction may be a landing place, so only one is moved.
    fn is_safe(&self, index: usize, moved: &MovedRange) -> bool {
        let first = self.survey.instruction_at(moved.start);
        self.may_grow(index) || first.is_some_and(|first| first.next_ip() == moved.end)
    }
}
