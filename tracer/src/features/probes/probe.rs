//! One probe, and which of a module's probes the rules ask for.

use super::rule::{self, ProbeRule};
use super::{lttng, sdt};
use fntrace_capture::{ProbeArgument, Spec};
use fntrace_format::text;
use fntrace_patcher::{self as patcher, Request};
use fntrace_plan::{Function, FunctionKind};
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

pub(crate) fn full_name(provider: &[u8], name: &[u8]) -> String {
    format!("{}:{}", text(provider), text(name))
}

/// The probes of a module that the rules ask for: those of SDT first.
pub(crate) fn wanted(elf: &Elf, rules: &[ProbeRule]) -> Vec<Probe> {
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
    pub(super) fn lacking_argument(&self) -> Option<String> {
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

    /// What its hook records.
    pub(super) fn function(&self) -> Function {
        let (kind, address) = match self.kind {
            // An address inside the NOP stands for the return address. The NOP's own may be a function's too.
            Kind::Sdt { .. } => (FunctionKind::Probe, self.address + 1),
            Kind::Tracepoint => (FunctionKind::Tracepoint, self.address),
        };
        Function {
            name: self.name.clone(),
            aliases: Vec::new(),
            address,
            size: 0,
            kind,
        }
    }
}
