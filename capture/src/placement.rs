//! Decides where a function's values are, by holding its calling convention against the evidence.
//!
//! The evidence is DWARF's location of each parameter, traced back to the entry. A value is placed
//! only if every model that fits the evidence agrees on it, and the caller is known to supply it.

use fntrace_libmcount::plan::spot;

use crate::abi::{self, Allocator, Model, Part, Passing};
use crate::code::{Prologue, Returns, is_read_first};
use crate::dwarf::{Compiler, Fragment, Nodes, Parameter, Subprogram};

/// Only this many bytes of a value are traced.
const TRACED_BYTES: u64 = 32;

/// A function's machine code.
#[derive(Clone, Copy)]
pub(crate) struct Body<'a> {
    pub(crate) code: &'a [u8],
    pub(crate) entry: u64,
    /// Whether its name says that the optimiser made it from another function.
    pub(crate) is_clone: bool,
}

/// Where the values are. Bytes that are in no part are unknown.
#[derive(Debug, Default)]
pub(crate) struct Placement {
    /// One for each parameter.
    pub(crate) arguments: Vec<Passing>,
    pub(crate) result: Passing,
    /// Where further arguments would go, if that is known.
    pub(crate) rest: Option<Allocator>,
}

/// What DWARF shows of one parameter at the entry.
#[derive(Clone, Debug, Default)]
struct Evidence {
    /// Offsets in the value, each with its spot.
    bytes: Vec<(u64, u32)>,
    /// The spot of a pointer to the value.
    pointer: Option<u32>,
}

impl Evidence {
    fn contradicts(&self, passing: &Passing) -> bool {
        if passing.is_indirect {
            return !self.bytes.is_empty()
                || self.pointer.is_some_and(|it| it != passing.parts[0].spot);
        }
        // Padding is copied about with whatever lies next to it.
        let differs = |&(offset, spot): &(u64, u32)| {
            let mut expected = passing.parts.iter().filter_map(|part| part.spot_of(offset));
            expected.next().is_some_and(|expected| expected != spot)
        };
        self.pointer.is_some() || self.bytes.iter().any(differs)
    }

    fn confirms(&self, passing: &Passing, part: &Part) -> bool {
        let agrees = |&(offset, spot): &(u64, u32)| part.spot_of(offset) == Some(spot);
        match passing.is_indirect {
            true => self.pointer == Some(part.spot),
            false => self.bytes.iter().any(agrees),
        }
    }

    /// What it says by itself.
    fn to_passing(&self) -> Passing {
        if let Some(pointer) = self.pointer {
            return Passing::behind(pointer);
        }
        let runs = self.bytes.chunk_by(|a, b| (a.0 + 1, a.1 + 1) == *b);
        let part = |run: &[(u64, u32)]| Part::new(run[0].0 as u32, run.len() as u32, run[0].1);
        Passing::direct(runs.map(part).collect())
    }
}

pub(crate) fn place<'a>(function: &Subprogram<'a>, body: Body, nodes: &mut Nodes<'a>) -> Placement {
    let mut witness = Witness::new(function, body);
    let mut gather = |at_entry: bool, nodes: &mut Nodes<'a>| -> Vec<Evidence> {
        let each = |it: &Parameter<'a>| witness.evidence(it, nodes.get(it.of).size, at_entry);
        function.parameters.iter().map(each).collect()
    };
    if function.is_unconventional || body.is_clone {
        return from_evidence_alone(&gather(true, nodes));
    }
    let evidence = gather(false, nodes);
    let mut models = abi::models(function, nodes);
    let likeliest = models.first().cloned();
    models.retain(|model| {
        let mut pairs = evidence.iter().zip(&model.arguments);
        !pairs.any(|(evidence, passing)| evidence.contradicts(passing))
    });
    // LLVM drops the location of a parameter that it removes or takes apart.
    let is_gone = |it: &Parameter<'a>| it.locations.is_empty() && nodes.get(it.of).size != Some(0);
    let first_gone = match function.compiler {
        Compiler::Gcc => None,
        _ => function.parameters.iter().position(is_gone),
    };
    if models.is_empty() && first_gone.is_some() {
        return from_evidence_alone(&gather(true, nodes));
    }
    if models.is_empty() {
        return where_confirmed(likeliest, &evidence);
    }
    if models.iter().any(|model| model.result != models[0].result) {
        narrow_by_result(&mut models, body.code);
    }

    let model = &models[0];
    let mut argument = |(index, evidence): (usize, &Evidence)| {
        let mut passing = model.arguments.get(index)?.clone();
        let is_agreed = models
            .iter()
            .all(|it| it.arguments.get(index) == Some(&passing));
        let is_in_place = first_gone.is_none_or(|gone| index < gone);
        let whole = passing.clone();
        passing.parts.retain(|part| {
            let mut is_supplied = || function.compiler == Compiler::Gcc || witness.is_used(part);
            is_agreed && (evidence.confirms(&whole, part) || is_in_place && is_supplied())
        });
        Some(passing)
    };
    let may_be_dropped = function.compiler == Compiler::OldLlvm && function.is_optimisers_own;
    let is_sure = !may_be_dropped && models.iter().all(|it| it.result == model.result);
    let is_whole = models.len() == 1 && model.arguments.len() == evidence.len();
    Placement {
        arguments: (evidence.iter().enumerate())
            .map(|pair| argument(pair).unwrap_or_default())
            .collect(),
        result: model.result.clone().filter(|_| is_sure).unwrap_or_default(),
        rest: is_whole.then_some(model.rest),
    }
}

/// Keeps the models whose result fits what the code returns, if any does.
fn narrow_by_result(models: &mut Vec<Model>, code: &[u8]) {
    let returns = Returns::of(code);
    let fits = |model: &Model| {
        let is_argument = |spot| {
            let mut parts = model.arguments.iter().flat_map(|it| &it.parts);
            parts.any(|part| part.spot == spot)
        };
        match &model.result {
            Some(result) if result.is_indirect => returns.allow(&[spot::RAX], |_| true),
            result => {
                let parts = result.iter().flat_map(|result| &result.parts);
                let spots: Vec<u32> = parts.map(|part| part.spot).collect();
                let first = spot::ARGUMENTS[0];
                returns.allow(&spots, is_argument)
                    && (is_argument(first) || !is_read_first(code, first))
            }
        }
    };
    let fitting: Vec<Model> = models.iter().filter(|model| fits(model)).cloned().collect();
    if !fitting.is_empty() {
        *models = fitting;
    }
}

/// For a function whose signature was rewritten, which only the compiler's own word can place.
fn from_evidence_alone(evidence: &[Evidence]) -> Placement {
    let mut arguments: Vec<Passing> = evidence.iter().map(Evidence::to_passing).collect();
    let claimed: Vec<u32> = arguments
        .iter()
        .flat_map(|it| &it.parts)
        .map(|it| it.spot)
        .collect();
    // One of two parameters in the same register has been assigned the other.
    let is_own = |part: &Part| claimed.iter().filter(|&&spot| spot == part.spot).count() == 1;
    arguments.iter_mut().for_each(|it| it.parts.retain(is_own));
    Placement {
        arguments,
        ..Placement::default()
    }
}

/// For a function that fits no model.
fn where_confirmed(model: Option<Model>, evidence: &[Evidence]) -> Placement {
    let mut arguments = model.map(|model| model.arguments).unwrap_or_default();
    arguments.resize(evidence.len(), Passing::default());
    for (passing, evidence) in arguments.iter_mut().zip(evidence) {
        let whole = passing.clone();
        let is_sound = !evidence.contradicts(&whole);
        passing
            .parts
            .retain(|part| is_sound && evidence.confirms(&whole, part));
    }
    Placement {
        arguments,
        ..Placement::default()
    }
}

/// Traces locations back to the entry.
struct Witness<'f, 'a> {
    function: &'f Subprogram<'a>,
    body: Body<'f>,
    /// The state after the whole prologue.
    settled: Option<Prologue<'f>>,
}

impl<'f, 'a> Witness<'f, 'a> {
    fn new(function: &'f Subprogram<'a>, body: Body<'f>) -> Self {
        Witness {
            function,
            body,
            settled: None,
        }
    }

    fn settled(&mut self) -> &Prologue<'f> {
        self.settled.get_or_insert_with(|| {
            let mut prologue = Prologue::new(self.body.code, self.body.entry);
            prologue.run_to(u64::MAX);
            prologue
        })
    }

    /// LLVM's callers leave out what the function does not use.
    fn is_used(&mut self, part: &Part) -> bool {
        if part.spot < spot::STACK {
            return is_read_first(self.body.code, part.spot);
        }
        self.settled()
            .has_loaded(part.spot..part.spot.saturating_add(part.size))
    }

    /// With `at_entry`, only locations that hold at the first instruction count.
    fn evidence(&mut self, parameter: &Parameter, size: Option<u64>, at_entry: bool) -> Evidence {
        let Body { code, entry, .. } = self.body;
        let frame_base = self.function.frame_base;
        let mut evidence = Evidence::default();
        let mut running = Prologue::new(code, entry);
        // A byte's later locations may be those of a value that it was assigned.
        let mut placed = [false; TRACED_BYTES as usize];
        for location in &parameter.locations {
            let in_frame = |it: &Fragment| it.storage.is_in_frame();
            let state = match location.from {
                Some(from) if at_entry && from != entry => break,
                Some(from) if !running.run_to(from) => break,
                // A frame base is good only once the frame has been made.
                Some(_) if !location.fragments.iter().any(in_frame) => &running,
                None if !location.fragments.iter().any(|it| it.storage.is_in_stack()) => {
                    &Prologue::new(code, entry)
                }
                _ => self.settled(),
            };
            for fragment in &location.fragments {
                if fragment.at == 0 && !placed[0] {
                    evidence.pointer = state.pointer_origin(fragment.storage, frame_base);
                }
                let length = fragment.size.or(size).unwrap_or(1);
                let end = fragment.at.saturating_add(length).min(TRACED_BYTES);
                for offset in fragment.at..end {
                    let origin = state.origin(fragment.storage, offset - fragment.at, frame_base);
                    if !std::mem::replace(&mut placed[offset as usize], true) {
                        evidence.bytes.extend(origin.map(|spot| (offset, spot)));
                    }
                }
            }
        }
        evidence.bytes.sort_unstable();
        evidence
    }
}
