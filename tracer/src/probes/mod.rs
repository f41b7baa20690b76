//! SDT probes and LTTng-UST tracepoints: which of a module's are wanted, and how each is hooked.
//!
//! To the runtime a hit is the entry of a function whose return is not watched, so it has no code
//! of its own for probes. An SDT probe's stub makes that call, and a tracepoint calls a stub as it
//! would call LTTng.

mod lttng;
mod rule;
mod sdt;

pub(crate) use lttng::{declaration, is_update_signal};
pub use rule::{ProbeRule, ProbeRuleError};

use fntrace_capture::{ProbeArgument, Spec};
use fntrace_format::text;
use fntrace_patcher::{self as patcher, Outcome, Request, Technique};
use fntrace_symbols::Elf;

/// One site of an SDT probe, or one tracepoint.
#[derive(Clone, Debug)]
pub(crate) struct Probe {
    /// `PROVIDER:NAME`.
    pub(crate) name: String,
    /// The file address of the NOP, or of the tracepoint's struct.
    pub(crate) address: u64,
    pub(crate) kind: Kind,
    pub(crate) arguments: Vec<ProbeArgument>,
    /// Which arguments to record and how. Empty for all of them as they are.
    pub(crate) specs: Vec<Spec>,
}

#[derive(Clone, Debug)]
pub(crate) enum Kind {
    Sdt {
        semaphore: Option<u64>,
        operands: Vec<patcher::Operand>,
    },
    Tracepoint,
}

/// What has become of the probes that are wanted in a module.
#[derive(Debug, Default)]
pub(crate) struct Probes {
    /// The index of the first one's hook. The others' follow.
    first_hook: usize,
    pub(crate) hooked: Vec<(Probe, Technique)>,
    /// For the user, a line for each that could not be hooked, or lacks an argument.
    pub(crate) notices: Vec<String>,
}

pub(crate) fn full_name(provider: &[u8], name: &[u8]) -> String {
    format!("{}:{}", text(provider), text(name))
}

/// The probes of a module that the rules ask for: those of SDT first.
pub(crate) fn wanted(elf: &Elf, rules: &[ProbeRule]) -> Vec<Probe> {
    if rules.is_empty() {
        return Vec::new();
    }
    let choose = |provider, name| {
        let name = full_name(provider, name);
        Some((rule::specs_for(rules, &name)?, name))
    };
    let notes = elf.sdt_notes().into_iter().filter_map(|note| {
        let (specs, name) = choose(note.provider, note.name)?;
        let symbol = |name: &str| elf.unique_symbol(name);
        let (arguments, operands) = sdt::arguments(&text(note.arguments), &symbol);
        let semaphore = note.semaphore;
        Some(Probe {
            name,
            address: note.address,
            kind: Kind::Sdt {
                semaphore,
                operands,
            },
            arguments,
            specs,
        })
    });
    let mut probes: Vec<_> = notes.collect();
    for tracepoint in elf.tracepoints() {
        // LTTng can be built to put an SDT probe before each use, which sees the same hits.
        if let Some((specs, name)) = choose(tracepoint.provider, tracepoint.name)
            && probes.iter().all(|other| other.name != name)
        {
            probes.push(Probe {
                name,
                address: tracepoint.address,
                kind: Kind::Tracepoint,
                arguments: lttng::arguments(&text(tracepoint.signature)),
                specs,
            });
        }
    }
    probes
}

impl Probe {
    /// What the patcher must know of it beforehand.
    pub(crate) fn for_survey(&self) -> Option<patcher::Probe> {
        let Kind::Sdt { operands, .. } = &self.kind else {
            return None;
        };
        Some(patcher::Probe {
            address: self.address,
            operands: operands.clone(),
        })
    }

    /// What to tell the user, if a spec names an argument that it does not have.
    fn lacking_argument(&self) -> Option<String> {
        let count = self.arguments.len();
        let mut indices = self.specs.iter().filter_map(Spec::probe_argument);
        let number = indices.find(|&index| index >= count)? + 1;
        let last = match count {
            0 => "it has no arguments".into(),
            _ => format!("its last is arg{count}"),
        };
        Some(format!(
            "arg{number} of {} is not recorded: {last}\n  --list-event shows each probe's arguments",
            self.name.escape_debug()
        ))
    }

    /// `index` is its place among those that are [`wanted`].
    pub(crate) fn request(&self, index: usize) -> Request {
        match self.kind {
            Kind::Sdt { .. } => Request::Probe { probe: index },
            Kind::Tracepoint => Request::Callback,
        }
    }

    /// The file address that stands for the return address of a hit, if it has no real one.
    pub(crate) fn place(&self) -> Option<u64> {
        matches!(self.kind, Kind::Sdt { .. }).then_some(self.address + 1)
    }
}

impl Probes {
    /// Takes the patcher's answer for a probe that gets the hook with this index if it is a yes.
    pub(crate) fn add(&mut self, probe: &Probe, outcome: Outcome, hook: usize, module: &str) {
        match outcome {
            Ok(technique) => {
                self.notices.extend(probe.lacking_argument());
                self.first_hook = hook - self.hooked.len();
                self.hooked.push((probe.clone(), technique));
            }
            Err(refusal) => self.notices.push(format!(
                "hits of {} at {:#x} in {module} are missing: {refusal}",
                probe.name.escape_debug(),
                probe.address
            )),
        }
    }

    /// The probe that has the hook with this index, if any.
    pub(crate) fn of(&self, hook: usize) -> Option<&Probe> {
        Some(&self.hooked.get(hook.checked_sub(self.first_hook)?)?.0)
    }

    /// Each with the index of its hook.
    pub(crate) fn all(&self) -> impl Iterator<Item = (usize, &Probe)> {
        (self.first_hook..).zip(self.hooked.iter().map(|it| &it.0))
    }
}
