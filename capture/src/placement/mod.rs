//! Decides where a function's values are, by checking its calling convention against the evidence.
//!
//! The evidence is DWARF's location of each parameter, traced back to the entry. A value is placed
//! only if every model that fits the evidence agrees on it, and the caller is known to supply it.

mod locations;

use fntrace_libmcount::plan::spot;
use fntrace_values::Language;

use crate::arch::abi::model::{Allocator, Model, RESULT_POINTER};
use crate::arch::abi::{self, detection};
use crate::arch::usage::{Returns, is_read_first};
use crate::body::Body;
use crate::dwarf::{Compiler, Convention, Location, Parameter, Subprogram, TypeNodes};
use crate::evidence::Evidence;
use crate::passing::{Part, Passing};
use locations::LocationTracer;

/// Where the values are. Bytes that are in no part are unknown.
#[derive(Debug, Default)]
pub(crate) struct Placement {
    /// One for each parameter.
    pub(crate) arguments: Vec<Passing>,
    pub(crate) result: Passing,
    /// Where further arguments would go, if that is known.
    pub(crate) rest: Option<Allocator>,
}

pub(crate) fn place<'a>(
    function: &Subprogram<'a>,
    body: Body,
    nodes: &mut TypeNodes<'a>,
) -> Placement {
    let mut tracer = LocationTracer::new(function, body, Convention::Usual);
    let mut evidence = tracer.gather(nodes);
    let mut models = abi::models(function, nodes);
    let mut alternate = LocationTracer::new(function, body, Convention::Alternate);
    let gather = |nodes: &mut _| alternate.gather(nodes);
    match detection::detect(function, body, &evidence, gather, &models, nodes) {
        Some(Convention::Usual) => {}
        Some(Convention::Foreign) => return where_confirmed(&models, &evidence),
        Some(Convention::Alternate) => {
            tracer = alternate;
            evidence = tracer.gather(nodes);
            models = detection::alternate_models(function, body, nodes);
        }
        None => {
            models.push(abi::alternate_model(function, nodes));
            let mut placement = where_confirmed(&models, &evidence);
            placement.result = agreed_result(&models).unwrap_or_default();
            return placement;
        }
    }
    if function.is_rewritten || body.is_clone {
        return from_evidence_alone(&models, &evidence, function.compiler, body);
    }
    let all = models.clone();
    models.retain(|model| model.fits(&evidence));
    // LLVM drops the location of a parameter that it removes or takes apart.
    let is_gone = |parameter: &Parameter<'a>| {
        parameter.locations.is_empty() && nodes.get(parameter.of).size != Some(0)
    };
    let first_gone = match function.compiler {
        Compiler::Gcc => None,
        _ => function.parameters.iter().position(is_gone),
    };
    if models.is_empty() && first_gone.is_some() {
        return from_evidence_alone(&all, &evidence, function.compiler, body);
    }
    if models.is_empty() {
        return where_confirmed(&all, &evidence);
    }
    // rustc may leave a parameter out of DWARF altogether when it optimises. That would move all
    // those after it, so a later one must be confirmed, or the register after the last be unused.
    let in_slot = |parameter: &Parameter| parameter.locations.iter().all(Location::is_fixed_slot);
    let is_listed_whole =
        function.language == Language::C || function.parameters.iter().all(in_slot);
    let model = &models[0];
    let is_anchored = |index: usize, part: &Part| {
        let next = (model.rest).map_or(spot::STACK, |mut rest| rest.next(part.is_vector(), 8));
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
        let whole = &model.arguments[index];
        let is_agreed = (models.iter()).all(|model| model.arguments.get(index) == Some(whole));
        passing.parts.retain(|part| {
            let is_in_place = first_gone.is_none_or(|gone| index < gone)
                && (is_listed_whole || is_anchored(index, part));
            let mut is_supplied = || function.compiler == Compiler::Gcc || tracer.is_used(part);
            is_agreed && (evidence.confirms(whole, part) || is_in_place && is_supplied())
        });
        Some(passing)
    };
    let arguments = evidence.iter().enumerate();
    let arguments = arguments.map(|pair| argument(pair).unwrap_or_default());
    let is_whole = models.len() == 1 && model.arguments.len() == evidence.len();
    Placement {
        arguments: arguments.collect(),
        rest: model.rest.filter(|_| is_whole),
        result: place_result(function, models, body).unwrap_or_default(),
    }
}

fn place_result(function: &Subprogram, mut models: Vec<Model>, body: Body) -> Option<Passing> {
    if models.iter().any(|model| model.result != models[0].result) {
        narrow_by_result(&mut models, body.code);
    }
    let result = agreed_result(&models)?;
    // Clang returns some small structs in memory, such as one with an `_Atomic` field.
    let has_hidden_pointer = function.language == Language::C
        && !result.is_indirect
        && !function.is_variadic
        && models[0].rest.is_some()
        && models[0].arguments.len() == function.parameters.len()
        && !models[0].has_argument_at(RESULT_POINTER)
        && is_read_first(body.code, RESULT_POINTER);
    // The pointer to a result is an argument that is used, so it stays the first.
    let may_be_dropped = function.compiler == Compiler::OldLlvm && function.is_optimised_and_local;
    (result.is_indirect || !may_be_dropped && !has_hidden_pointer).then_some(result)
}

/// Keeps the models whose result fits what the code returns, if any does.
fn narrow_by_result(models: &mut Vec<Model>, code: &[u8]) {
    let returns = Returns::of(code);
    let fits = |model: &Model| {
        let is_argument = |spot| model.has_argument_at(spot);
        match &model.result {
            Some(result) if result.is_indirect => returns.allow_indirect(),
            _ => {
                returns.allow(&Vec::from_iter(model.result_spots()), is_argument)
                    && (is_argument(RESULT_POINTER) || !is_read_first(code, RESULT_POINTER))
            }
        }
    };
    let fitting: Vec<Model> = models.iter().filter(|model| fits(model)).cloned().collect();
    if !fitting.is_empty() {
        *models = fitting;
    }
}

/// Places the values of a function whose signature was rewritten, so that no model holds for it.
fn from_evidence_alone(
    models: &[Model],
    evidence: &[Evidence],
    compiler: Compiler,
    body: Body,
) -> Placement {
    let argument = |(index, evidence): (usize, &Evidence)| {
        let passing = evidence.to_passing();
        let usual = models.iter().map(|model| model.arguments.get(index));
        let mut usual = usual.map(|passing| passing.map(|usual| usual.is_indirect));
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
    let parts = arguments.iter().flat_map(|passing| &passing.parts);
    let claimed: Vec<u32> = parts.map(|part| part.spot).collect();
    // One of two parameters in the same register has been assigned the other.
    let is_own = |part: &Part| claimed.iter().filter(|&&spot| spot == part.spot).count() == 1;
    for passing in &mut arguments {
        passing.parts.retain(is_own);
    }

    // LLVM may drop a result in registers. A pointer to one is used, so it stays the first argument.
    let result = agreed_result(models).filter(|result| {
        *result == Passing::in_callers_memory()
            && compiler != Compiler::Gcc
            && !body.is_clone
            && !claimed.contains(&RESULT_POINTER)
            && is_read_first(body.code, RESULT_POINTER)
    });
    Placement {
        arguments,
        result: result.unwrap_or_default(),
        rest: None,
    }
}

/// The result's place, if it is the same in every model.
fn agreed_result(models: &[Model]) -> Option<Passing> {
    let (first, others) = models.split_first()?;
    let is_agreed = others.iter().all(|other| other.result == first.result);
    first.result.clone().filter(|_| is_agreed)
}

/// Places only what the evidence confirms of the likeliest model, for a function that may not follow it.
fn where_confirmed(models: &[Model], evidence: &[Evidence]) -> Placement {
    let mut arguments = models.first().cloned().unwrap_or_default().arguments;
    arguments.resize(evidence.len(), Passing::default());
    for (passing, evidence) in arguments.iter_mut().zip(evidence) {
        let whole = passing.clone();
        let is_sound = !evidence.contradicts(&whole);
        (passing.parts).retain(|part| is_sound && evidence.confirms(&whole, part));
    }
    Placement {
        arguments,
        ..Placement::default()
    }
}
