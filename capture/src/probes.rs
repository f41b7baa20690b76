//! Plans the capture of probes' arguments, whose places and types the probes themselves declare.

use fntrace_values::{Language, Limits, Type};

use crate::compile::{Compiled, PlanCompiler};
use crate::passing::Part;
use crate::placed::PlacedValue;
use crate::plans::Plans;
use crate::spec::{Spec, Subject};
use crate::types::TypeArena;
use crate::wanted::{Chosen, formatted};

/// One argument of a probe.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ProbeArgument {
    /// What it is shown as.
    pub name: String,
    /// Its type, which must refer to no other type.
    pub of: Type,
    /// In bytes, up to 8.
    pub size: u8,
    /// Where it is when the hook is called.
    pub source: ProbeSource,
}

/// Where an argument of a probe is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ProbeSource {
    /// Nowhere that is known.
    Unknown,
    /// It is always this.
    Constant(u64),
    /// At this [`spot`](fntrace_libmcount::plan::spot).
    At(u32),
    /// In the memory that the word at this spot points to.
    Behind(u32),
}

impl Spec {
    /// The index of the probe's argument that it names, if it can name one.
    pub fn probe_argument(&self) -> Option<usize> {
        match (self.subject, self.spot) {
            (Subject::Argument(number) | Subject::Float(number), None) => {
                (number as usize).checked_sub(1)
            }
            _ => None,
        }
    }
}

impl Plans {
    /// Adds to `functions` for each probe: all its arguments, or those that its specs name.
    pub fn add_probes<'p>(
        &mut self,
        probes: impl Iterator<Item = (&'p [ProbeArgument], &'p [Spec])>,
        limits: Limits,
    ) {
        let (mut compiler, mut plans) = (PlanCompiler::new(limits), Plans::default());
        for (arguments, specs) in probes {
            let arena = &mut compiler.arena;
            let chosen: Vec<_> = if specs.is_empty() {
                let unformatted = |argument| choose(argument, None, arena);
                arguments.iter().map(unformatted).collect()
            } else {
                let named = |spec: &'p Spec| Some((arguments.get(spec.probe_argument()?)?, spec));
                let named = specs.iter().filter_map(named);
                (named.map(|(argument, spec)| choose(argument, Some(spec), arena))).collect()
            };
            let has_values = !chosen.is_empty();
            let entry = compiler.event(chosen, &[], false);
            let planned = compiler.function_plan(Language::default(), entry, Compiled::default());
            plans.functions.push(has_values.then_some(planned));
        }
        self.append(compiler.finish(plans));
    }
}

fn choose(argument: &ProbeArgument, spec: Option<&Spec>, arena: &mut TypeArena) -> Chosen {
    let size = argument.size.min(8);
    let of = match spec.filter(|spec| spec.format.is_some()) {
        Some(spec) => formatted(spec, Some(size), arena).0,
        None => arena.add(argument.of.clone()),
    };
    let mut value = PlacedValue::new(&argument.name, of, Vec::new());
    match argument.source {
        ProbeSource::Unknown => {}
        ProbeSource::Constant(number) => {
            value.constant = Some(number.to_le_bytes()[..size.into()].to_vec());
        }
        ProbeSource::At(spot) => value.parts.push(Part::new(0, size.into(), spot)),
        ProbeSource::Behind(spot) => {
            value.of = arena.add(Type::Reference(of, 0));
            value.parts.push(Part::new(0, 8, spot));
        }
    }
    Chosen::shown(value, None)
}
