//! Chooses the uses of each import that are led to its stub.

use std::collections::BTreeSet;

use rayon::prelude::*;

use super::goals::Goals;
use crate::reference::{Access, SlotUse};
use crate::request::{Outcome, Refusal, Request, Technique};

pub(super) struct Import {
    pub(super) request: u32,
    pub(super) slot: u64,
    pub(super) sites: Vec<SlotUse>,
}

impl Import {
    /// The jump of a PLT entry, which stands for the stub when a thread has to be placed.
    pub(super) fn plt_jump(&self) -> Option<u64> {
        let in_plt = |site: &&SlotUse| matches!(site.access, Access::Plt(_));
        self.sites.iter().find(in_plt).map(|site| site.address)
    }
}

pub(super) fn choose(goals: &Goals, requests: &[Request], outcomes: &mut [Outcome]) -> Vec<Import> {
    let survey = goals.survey;
    let mut imports = Vec::new();
    let mut seen = BTreeSet::new();
    for (number, (request, outcome)) in requests.iter().zip(outcomes).enumerate() {
        let Request::Import { slot } = *request else {
            continue;
        };
        if !seen.insert(slot) {
            *outcome = Err(Refusal::Conflict);
            continue;
        }
        let uses = survey.uses_of(slot);
        let is_safe = |used: &SlotUse| {
            goals.is_in_one_page(used.address..used.address + u64::from(used.len))
                && (used.access != Access::Load || survey.is_only_called(used.address))
        };
        let candidates = uses.par_iter().with_min_len(64).copied();
        let sites: Vec<SlotUse> = candidates.filter(is_safe).collect();
        *outcome = match (sites.len() as u32, (uses.len() - sites.len()) as u32) {
            (0, 0) => Err(Refusal::NeverCalled),
            (0, _) => Err(Refusal::AddressEscapes),
            (sites, missed) => Ok(Technique::Import { sites, missed }),
        };
        if outcome.is_ok() {
            imports.push(Import {
                request: number as u32,
                slot,
                sites,
            });
        }
    }
    imports
}
