//! Sorts the requests by the places that they concern.

use std::collections::BTreeMap;
use std::ops::Range;

use crate::arch::{is_call, is_nop, without_marker};
use crate::module::BodyKind;
use crate::request::{Outcome, Refusal, Request, Technique};
use crate::survey::Survey;

/// What is asked of one extent.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Goal {
    None,
    /// With the index of the request.
    Hook(u32),
    /// A return is written into it, so none of it may be moved.
    Return,
}

/// The requests, sorted out by the places they concern.
pub(super) struct Goals<'s, 'a> {
    pub(super) survey: &'s Survey<'a>,
    /// One for each extent.
    pub(super) of_extent: Vec<Goal>,
    /// The calls to turn into NOPs, with their lengths.
    pub(super) silenced: BTreeMap<u64, u8>,
    /// Where to write a return.
    pub(super) returns: Vec<u64>,
    /// By address, the index of each probe's request and its own.
    pub(super) probes: BTreeMap<u64, (u32, usize)>,
    /// The indices of the requests for callbacks.
    pub(super) callbacks: Vec<u32>,
    /// Set if no edit may depend on one in another page.
    pub(super) page_size: Option<u64>,
}

impl<'s, 'a> Goals<'s, 'a> {
    pub(super) fn new(
        survey: &'s Survey<'a>,
        requests: &[Request],
        page_size: Option<u64>,
        outcomes: &mut [Outcome],
    ) -> Self {
        let mut goals = Self {
            survey,
            of_extent: vec![Goal::None; survey.extents.len()],
            silenced: BTreeMap::new(),
            returns: Vec::new(),
            probes: BTreeMap::new(),
            callbacks: Vec::new(),
            page_size,
        };
        for (request, outcome) in requests.iter().zip(&mut *outcomes) {
            if let Request::ReturnAtOnce { entry } = *request {
                *outcome = goals.return_at_once(entry);
            }
        }
        goals.returns.sort_unstable();
        goals.returns.dedup();
        for (number, (request, outcome)) in requests.iter().zip(outcomes).enumerate() {
            match *request {
                Request::Silence { call } => *outcome = goals.silence(call),
                Request::Function { entry } => match survey.extents.body_at(entry) {
                    Some(index) if goals.of_extent[index] == Goal::None => {
                        goals.of_extent[index] = Goal::Hook(number as u32);
                    }
                    Some(_) => *outcome = Err(Refusal::Conflict),
                    None => *outcome = Err(Refusal::UnknownCode),
                },
                Request::Probe { probe } => *outcome = goals.add_probe(number as u32, probe),
                Request::Callback => goals.callbacks.push(number as u32),
                Request::Import { .. }
                | Request::BeforeSyscall { .. }
                | Request::AfterSyscall { .. }
                | Request::ReturnAtOnce { .. } => {}
            }
        }
        goals
    }

    fn return_at_once(&mut self, entry: u64) -> Outcome {
        let extents = &self.survey.extents;
        let index = extents.body_at(entry).ok_or(Refusal::UnknownCode)?;
        self.of_extent[index] = Goal::Return;
        self.returns.push(self.after_marker(index));
        Ok(Technique::ReturnsAtOnce)
    }

    fn silence(&mut self, call: u64) -> Outcome {
        let index = self.survey.extents.body_around(call);
        let index = index.filter(|&index| !self.survey.facts[index].has_data);
        let extent = &self.survey.extents[index.ok_or(Refusal::NotACall)?];
        let instruction = extent.instruction_at(call).filter(is_call);
        let len = instruction.ok_or(Refusal::NotACall)?.len();
        self.silenced.insert(call, len as u8);
        Ok(Technique::Silenced)
    }

    /// Takes note of a request for one of the module's probes. It is refused until it has a moved
    /// range.
    fn add_probe(&mut self, request: u32, probe: usize) -> Outcome {
        let survey = self.survey;
        let address = (survey.probes.get(probe).ok_or(Refusal::UnknownCode)?).address;
        let index = (survey.extents.body_around(address)).ok_or(Refusal::UnknownCode)?;
        let nop = survey.extents[index].instruction_at(address).filter(is_nop);
        nop.ok_or(Refusal::NotANop)?;
        if self.of_extent[index] == Goal::Return || self.probes.contains_key(&address) {
            return Err(Refusal::Conflict);
        }
        self.probes.insert(address, (request, probe));
        Err(Refusal::Crowded)
    }

    /// Whether every landing place in the extent's head is surely known, so that more of it may be
    /// moved than its own hook needs.
    pub(super) fn may_grow(&self, index: usize) -> bool {
        let facts = &self.survey.facts[index];
        !facts.has_data && !facts.computes_jumps && !facts.is_out_of_focus
    }

    /// The bytes that can be changed together with the one at `address`.
    pub(super) fn page_of(&self, address: u64) -> Range<u64> {
        self.page_size.map_or(0..u64::MAX, |size| {
            let start = address - address % size;
            start..start.saturating_add(size)
        })
    }

    pub(super) fn is_in_one_page(&self, bytes: Range<u64>) -> bool {
        bytes.end <= self.page_of(bytes.start).end
    }

    pub(super) fn is_silenced(&self, address: u64) -> bool {
        self.silenced.contains_key(&address)
    }

    pub(super) fn is_hooked(&self, index: usize) -> bool {
        matches!(self.of_extent[index], Goal::Hook(_))
    }

    /// The body's first instruction behind any data, or the one after a leading branch target marker.
    pub(super) fn after_marker(&self, index: usize) -> u64 {
        let extent = &self.survey.extents[index];
        match without_marker(extent.code()) {
            [] => extent.code_start,
            rest => extent.end - rest.len() as u64,
        }
    }

    fn is_part(&self, index: usize) -> bool {
        let extent = &self.survey.extents[index];
        match extent.kind {
            _ if self.is_hooked(index) => false,
            BodyKind::Function => false,
            BodyKind::Part => true,
            BodyKind::Unknown | BodyKind::Label => {
                let entered = self.survey.entered(extent.start);
                !entered.by_call && !entered.address_taken
            }
        }
    }

    /// Whether an extent that is not hooked is surely a function.
    pub(super) fn is_function(&self, index: usize) -> bool {
        let extent = &self.survey.extents[index];
        match extent.kind {
            BodyKind::Label => self.survey.entered(extent.start).by_call,
            _ => !self.is_part(index),
        }
    }

    /// Whether a jump from `source` to the entry of extent `function` comes from that function: from
    /// its body, or from a part that it jumps into, perhaps by way of other parts.
    pub(super) fn is_loop(&self, function: usize, source: u64) -> bool {
        let extents = &self.survey.extents;
        let Some(from) = extents.body_around(source) else {
            return false;
        };
        if from == function || !self.is_part(from) {
            return from == function;
        }
        let mut parts = vec![from];
        let mut next = 0;
        while let Some(part) = parts.get(next).map(|&index| extents[index]) {
            let jumps = self.survey.references_to(part.start..part.end).iter();
            let jumps = jumps.filter(|reference| reference.is_jump());
            for owner in jumps.filter_map(|jump| extents.body_around(jump.source)) {
                if owner == function {
                    return true;
                }
                if !parts.contains(&owner) && self.is_part(owner) {
                    parts.push(owner);
                }
            }
            next += 1;
        }
        false
    }
}
