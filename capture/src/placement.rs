//! Decides where a function's values are, by holding its calling convention against the evidence.
//!
//! The evidence is DWARF's location of each parameter, traced back to the entry. A value is placed
//! only if every model that fits the evidence agrees on it, and the caller is known to supply it.

use fntrace_libmcount::plan::spot;
use fntrace_values::Language;

use crate::abi::{self, Allocator, Model, Part, Passing};
use crate::code::{Prologue, Returns, is_read_first};
use crate::dwarf::{Compiler, Fragment, Location, Nodes, Parameter, Subprogram};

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
    /// Whether the value is given in pieces, as it is once LLVM has taken it apart.
    is_in_pieces: bool,
}

impl Evidence {
    fn contradicts(&self, passing: &Passing) -> bool {
        if passing.is_indirect {
            let is_about_pointer = self.bytes.is_empty() || self.lacks_deref(&passing.parts[0]);
            return !is_about_pointer || self.pointer.is_some_and(|it| it != passing.parts[0].spot);
        }
        // Padding is copied about with whatever lies next to it.
        let differs = |&(offset, spot): &(u64, u32)| {
            let mut expected = passing.parts.iter().filter_map(|part| part.spot_of(offset));
            expected.next().is_some_and(|expected| expected != spot)
        };
        self.pointer.is_some() || self.bytes.iter().any(differs)
    }

    /// Where a pointer to the value is passed on the stack, LLVM may say that the value is there.
    fn lacks_deref(&self, pointer: &Part) -> bool {
        self.stack_spot() == Some(pointer.spot)
    }

    fn stack_spot(&self) -> Option<u32> {
        let &(offset, spot) = self.bytes.first()?;
        (offset == 0 && spot >= spot::STACK && !self.is_in_pieces).then_some(spot)
    }

    fn confirms(&self, passing: &Passing, part: &Part) -> bool {
        let agrees = |&(offset, spot): &(u64, u32)| part.spot_of(offset) == Some(spot);
        match passing.is_indirect {
            true => self.pointer == Some(part.spot) || self.lacks_deref(part),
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
    let gather = |it: &Parameter<'a>| witness.evidence(it, nodes.get(it.of).size);
    let evidence: Vec<Evidence> = function.parameters.iter().map(gather).collect();
    let mut models = abi::models(function, nodes);
    if function.is_foreign {
        return where_confirmed(models.into_iter().next(), &evidence);
    }
    if function.is_rewritten || body.is_clone {
        return from_evidence_alone(&models, &evidence, function.compiler, body);
    }
    let all = models.clone();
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
        return from_evidence_alone(&all, &evidence, function.compiler, body);
    }
    if models.is_empty() {
        return where_confirmed(all.into_iter().next(), &evidence);
    }
    // rustc may leave a parameter out of DWARF altogether when it optimises. That would move all
    // those after it, so a later one must be confirmed, or the register after the last be unused.
    let in_slot = |it: &Parameter| it.locations.iter().all(Location::is_fixed_slot);
    let is_listed_whole =
        function.language == Language::C || function.parameters.iter().all(in_slot);
    let model = &models[0];
    let is_anchored = |index: usize, part: &Part| {
        let mut rest = model.rest;
        let next = if part.is_vector() {
            rest.float(8)
        } else {
            rest.integer()
        };
        let mut later = evidence.iter().zip(&model.arguments).skip(index);
        next < spot::STACK && !is_read_first(body.code, next)
            || later.any(|(evidence, passing)| {
                let is_alike = |other: &&Part| other.is_vector() == part.is_vector();
                let mut parts = passing.parts.iter().filter(is_alike);
                parts.any(|other| evidence.confirms(passing, other))
            })
    };
    let mut argument = |(index, evidence): (usize, &Evidence)| {
        let mut passing = model.arguments.get(index)?.clone();
        let is_agreed = models
            .iter()
            .all(|it| it.arguments.get(index) == Some(&passing));
        let whole = passing.clone();
        passing.parts.retain(|part| {
            let is_in_place = first_gone.is_none_or(|gone| index < gone)
                && (is_listed_whole || is_anchored(index, part));
            let mut is_supplied = || function.compiler == Compiler::Gcc || witness.is_used(part);
            is_agreed && (evidence.confirms(&whole, part) || is_in_place && is_supplied())
        });
        Some(passing)
    };
    let arguments = evidence.iter().enumerate();
    let arguments = arguments.map(|pair| argument(pair).unwrap_or_default());
    let is_whole = models.len() == 1 && model.arguments.len() == evidence.len();
    Placement {
        arguments: arguments.collect(),
        rest: is_whole.then_some(model.rest),
        result: place_result(function, models, body).unwrap_or_default(),
    }
}

fn place_result(function: &Subprogram, mut models: Vec<Model>, body: Body) -> Option<Passing> {
    let agree = |models: &[Model]| models.iter().all(|it| it.result == models[0].result);
    if !agree(&models) {
        narrow_by_result(&mut models, body.code);
    }
    let result = models[0].result.clone().filter(|_| agree(&models))?;
    // The pointer to a result is an argument that is used, so it stays the first.
    let may_be_dropped = function.compiler == Compiler::OldLlvm && function.is_optimisers_own;
    (result.is_indirect || !may_be_dropped).then_some(result)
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
fn from_evidence_alone(
    models: &[Model],
    evidence: &[Evidence],
    compiler: Compiler,
    body: Body,
) -> Placement {
    let argument = |(index, evidence): (usize, &Evidence)| {
        let passing = evidence.to_passing();
        let usual = models.iter().map(|model| model.arguments.get(index));
        let mut usual = usual.map(|passing| passing.map(|it| it.is_indirect));
        let first = usual.next()??;
        let is_indirect = usual.all(|other| other == Some(first)).then_some(first)?;
        // LLVM's locations can confuse a value with the pointer to it.
        match evidence.stack_spot() {
            _ if passing.is_indirect == is_indirect => Some(passing),
            Some(spot) if is_indirect && compiler != Compiler::Gcc => Some(Passing::behind(spot)),
            _ => None,
        }
    };
    let arguments = evidence.iter().enumerate().map(argument);
    let mut arguments: Vec<Passing> = arguments.map(Option::unwrap_or_default).collect();
    let claimed: Vec<u32> = arguments
        .iter()
        .flat_map(|it| &it.parts)
        .map(|it| it.spot)
        .collect();
    // One of two parameters in the same register has been assigned the other.
    let is_own = |part: &Part| claimed.iter().filter(|&&spot| spot == part.spot).count() == 1;
    arguments.iter_mut().for_each(|it| it.parts.retain(is_own));

    // LLVM may drop a result in registers. A pointer to one is used, so it stays the first argument.
    let first = spot::ARGUMENTS[0];
    let result = models
        .first()
        .and_then(|model| model.result.clone())
        .filter(|result| {
            result.is_indirect
                && models.iter().all(|it| it.result.as_ref() == Some(result))
                && compiler != Compiler::Gcc
                && !body.is_clone
                && !claimed.contains(&first)
                && is_read_first(body.code, first)
        });
    Placement {
        arguments,
        result: result.unwrap_or_default(),
        rest: None,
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
        let mut prologue = self.settled.take().unwrap_or_else(|| self.start());
        prologue.run_to(u64::MAX);
        self.settled.insert(prologue)
    }

    fn start(&self) -> Prologue<'f> {
        let may_call_mcount = self.function.compiler == Compiler::Gcc;
        Prologue::new(self.body.code, self.body.entry, may_call_mcount)
    }

    /// LLVM's callers leave out what the function does not use.
    fn is_used(&mut self, part: &Part) -> bool {
        if part.spot < spot::STACK {
            return is_read_first(self.body.code, part.spot);
        }
        self.settled()
            .has_loaded(part.spot..part.spot.saturating_add(part.size))
    }

    fn evidence(&mut self, parameter: &Parameter, size: Option<u64>) -> Evidence {
        let frame_base = self.function.frame_base;
        let mut evidence = Evidence::default();
        let mut running = self.start();
        // A byte's later locations may be those of a value that it was assigned.
        let mut placed = [false; TRACED_BYTES as usize];
        for location in &parameter.locations {
            let in_frame = |it: &Fragment| it.storage.is_in_frame();
            let state = match location.from {
                Some(from) if !running.run_to(from) => break,
                // A frame base is good only once the frame has been made.
                Some(_) if !location.fragments.iter().any(in_frame) => &running,
                None if !location.fragments.iter().any(|it| it.storage.is_in_stack()) => {
                    &self.start()
                }
                _ => self.settled(),
            };
            for fragment in &location.fragments {
                if fragment.at == 0 && !placed[0] {
                    evidence.pointer = state.pointer_origin(fragment.storage, frame_base);
                }
                evidence.is_in_pieces |= fragment.size.is_some() && !placed[0];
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
