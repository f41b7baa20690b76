//! Decides how to meet each request.

mod imports;
mod layout;
mod placing;
mod probe_stubs;
mod probes;
mod relocate;
mod room;
mod syscalls;
mod window;

use std::collections::BTreeMap;
use std::ops::Range;

use crate::arch::{ENDBR64, is_call};
use crate::module::BodyKind;
use crate::plan::Plan;
use crate::request::{Outcome, Refusal, Request, Technique};
use crate::survey::Survey;
use placing::Sites;

/// What a plan must allow for. The default is for code that has yet to run, and stays hooked.
#[derive(Clone, Copy, Debug, Default)]
pub struct Manner {
    /// For code that is running. The edits of each page of this many bytes can be made or undone
    /// by themselves, so whoever makes them may die between any two pages.
    ///
    /// A thread may be inside a call that is to be silenced, so there must be no such request.
    pub page_size: Option<u64>,
    /// Whether the stubs of functions and imports have [switches](Plan::switches).
    pub has_switches: bool,
}

impl Survey<'_> {
    /// Decides how to meet each request.
    pub fn plan(&self, requests: &[Request]) -> Plan {
        self.plan_in(Manner::default(), requests)
    }

    /// Like [`plan`](Self::plan), in another manner.
    pub fn plan_in(&self, manner: Manner, requests: &[Request]) -> Plan {
        let mut outcomes = vec![Err(Refusal::Conflict); requests.len()];
        let goals = Goals::new(self, requests, manner.page_size, &mut outcomes);
        let mut sites = Sites::choose(&goals, &mut outcomes);
        sites.choose_for_probes(&goals, &mut outcomes);
        sites.choose_for_syscalls(&goals, requests, &mut outcomes);
        let imports = imports::choose(&goals, requests, &mut outcomes);
        layout::lay_out(&goals, &sites, &imports, outcomes, manner.has_switches)
    }
}

/// What is asked of one piece.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Goal {
    None,
    /// With the index of the request.
    Hook(u32),
    /// A `ret` is written into it, so none of it may be moved.
    Return,
}

/// The requests, sorted out by the places they concern.
struct Goals<'s, 'a> {
    survey: &'s Survey<'a>,
    /// One for each piece.
    of_piece: Vec<Goal>,
    /// The calls to turn into NOPs, with their lengths.
    silenced: BTreeMap<u64, u8>,
    /// Where to write a `ret`.
    returns: Vec<u64>,
    /// By address, the index of each probe's request and its own.
    probes: BTreeMap<u64, (u32, usize)>,
    /// The indices of the requests for callbacks.
    callbacks: Vec<u32>,
    /// Set if no edit may depend on one in another page.
    page_size: Option<u64>,
}

impl<'s, 'a> Goals<'s, 'a> {
    fn new(
        survey: &'s Survey<'a>,
        requests: &[Request],
        page_size: Option<u64>,
        outcomes: &mut [Outcome],
    ) -> Self {
        let mut goals = Self {
            survey,
            of_piece: vec![Goal::None; survey.pieces.len()],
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
                Request::Function { entry } => match survey.pieces.body_at(entry) {
                    Some(index) if goals.of_piece[index] == Goal::None => {
                        goals.of_piece[index] = Goal::Hook(number as u32);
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
        let index = self
            .survey
            .pieces
            .body_at(entry)
            .ok_or(Refusal::UnknownCode)?;
        self.of_piece[index] = Goal::Return;
        self.returns.push(self.after_endbr(index));
        Ok(Technique::ReturnsAtOnce)
    }

    fn silence(&mut self, call: u64) -> Outcome {
        let index = self.survey.pieces.body_around(call);
        let index = index.filter(|&index| !self.survey.facts[index].has_data);
        let piece = &self.survey.pieces[index.ok_or(Refusal::NotACall)?];
        // Only from the body's start can a call be told from the inside of another instruction.
        let mut code = piece.instructions().into_iter();
        let instruction = code
            .find(|instruction| instruction.ip() >= call)
            .filter(|instruction| instruction.ip() == call && is_call(instruction))
            .ok_or(Refusal::NotACall)?;
        self.silenced.insert(call, instruction.len() as u8);
        Ok(Technique::Silenced)
    }

    /// The bytes that can be changed together with the one at `address`.
    fn page_of(&self, address: u64) -> Range<u64> {
        self.page_size.map_or(0..u64::MAX, |size| {
            let start = address - address % size;
            start..start.saturating_add(size)
        })
    }

    fn is_in_one_page(&self, bytes: Range<u64>) -> bool {
        bytes.end <= self.page_of(bytes.start).end
    }

    fn is_silenced(&self, address: u64) -> bool {
        self.silenced.contains_key(&address)
    }

    fn is_hooked(&self, index: usize) -> bool {
        matches!(self.of_piece[index], Goal::Hook(_))
    }

    /// The body's first instruction behind any data, or the one after a leading `endbr64`.
    fn after_endbr(&self, index: usize) -> u64 {
        let piece = &self.survey.pieces[index];
        let rest = piece
            .code()
            .strip_prefix(&ENDBR64)
            .filter(|rest| !rest.is_empty());
        rest.map_or(piece.code_start, |rest| piece.end - rest.len() as u64)
    }

    fn is_part(&self, index: usize) -> bool {
        let piece = &self.survey.pieces[index];
        match piece.kind {
            _ if self.is_hooked(index) => false,
            BodyKind::Function => false,
            BodyKind::Part => true,
            BodyKind::Unknown | BodyKind::Label => {
                let entered = self.survey.entered(piece.start);
                !entered.by_call && !entered.address_taken
            }
        }
    }

    /// Whether a piece that is not hooked is surely a function.
    fn is_function(&self, index: usize) -> bool {
        let piece = &self.survey.pieces[index];
        match piece.kind {
            BodyKind::Label => self.survey.entered(piece.start).by_call,
            _ => !self.is_part(index),
        }
    }

    /// Whether a jump from `source` to the entry of piece `function` comes from that function: from
    /// its body, or from a part that it jumps into, perhaps by way of other parts.
    fn is_loop(&self, function: usize, source: u64) -> bool {
        let pieces = &self.survey.pieces;
        let Some(from) = pieces.body_around(source) else {
            return false;
        };
        if from == function || !self.is_part(from) {
            return from == function;
        }
        let mut parts = vec![from];
        let mut next = 0;
        while let Some(part) = parts.get(next).map(|&index| pieces[index]) {
            let jumps = self
                .survey
                .references_to(part.start..part.end)
                .iter()
                .filter(|r| r.is_jump());
            for owner in jumps.filter_map(|jump| pieces.body_around(jump.source)) {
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
