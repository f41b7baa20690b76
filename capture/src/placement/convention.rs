//! Tells a function's calling convention from its code, since gcc and rustc record none.

use fntrace_libmcount::plan::spot;
use fntrace_values::Language;

use super::Body;
use super::evidence::{Evidence, Witness, allows};
use crate::abi::{self, Model, Passing, win64};
use crate::code::{Preserved, Returns, is_read_first};
use crate::dwarf::{Compiler, Convention, Nodes, Subprogram};

/// Gives nothing if it may be the usual one as well as Microsoft's. `evidence` and `usual` are for
/// the usual one.
pub(super) fn detect<'a>(
    function: &Subprogram<'a>,
    body: Body,
    evidence: &[Evidence],
    usual: &[Model],
    nodes: &mut Nodes<'a>,
) -> Option<Convention> {
    let is_named = |spot| evidence.iter().any(|parameter| parameter.names(spot));
    let mut unusual = (evidence
        .iter()
        .filter_map(|parameter| parameter.unusual_register))
    .peekable();
    let is_plainly_usual =
        unusual.peek().is_none() && spot::ARGUMENTS[..2].iter().copied().any(is_named);
    if function.convention != Convention::Usual || is_plainly_usual {
        return Some(function.convention);
    }
    let preserved = Preserved::of(body.code, function.is_profiled);
    if preserved.is_interrupt_handler || unusual.any(|register| !preserved.pushes(register)) {
        return Some(Convention::Foreign);
    }
    let may_be_unstated = match function.language {
        Language::C => function.compiler == Compiler::Gcc,
        Language::Rust => abi::may_be_extern(function, nodes),
    };
    let is_rewritten = function.is_rewritten || body.is_clone;
    if !may_be_unstated || is_rewritten || preserved.rules_out_win64() {
        return Some(Convention::Usual);
    }

    let model = win64::model(function, nodes);
    let own_evidence = Witness::new(function, body, Convention::Win64).gather(nodes);
    let usual: Vec<_> = usual.iter().filter(|it| allows(evidence, it)).collect();
    let is_alike =
        |other: &&Model| (&other.arguments, &other.result) == (&model.arguments, &model.result);
    if !allows(&own_evidence, &model) || usual.iter().all(is_alike) && !usual.is_empty() {
        return Some(Convention::Usual);
    }
    let is_confirmed = |(evidence, passing): (&Evidence, &Passing)| {
        (passing.parts.iter()).any(|part| evidence.confirms(passing, part))
    };
    let mut pairs = own_evidence.iter().zip(&model.arguments);
    if preserved.saves_vectors || usual.is_empty() && pairs.any(is_confirmed) {
        return Some(Convention::Win64);
    }
    by_registers_in_use(&model, &usual, &preserved)
}

/// The ways in which a function in Microsoft's convention may be called.
pub(super) fn win64_models<'a>(
    function: &Subprogram<'a>,
    body: Body,
    nodes: &mut Nodes<'a>,
) -> Vec<Model> {
    let mut models = vec![win64::model(function, nodes)];
    if function.language == Language::Rust {
        let other = win64::efiapi_model(function, nodes);
        // Then rcx can only point to the result.
        let takes_pointer =
            function.parameters.is_empty() && is_read_first(body.code, win64::REGISTERS[0]);
        models.extend((!takes_pointer && other != models[0]).then_some(other));
    }
    models
}

/// For a function whose parameters' locations, if there are any, fit both conventions.
fn by_registers_in_use(
    model: &Model,
    usual: &[&Model],
    preserved: &Preserved,
) -> Option<Convention> {
    let code = preserved.body;
    let returns = Returns::of(code);
    let result_spots = |model: &Model| -> Vec<u32> {
        let parts = model.result.iter().flat_map(|result| &result.parts);
        let spots = parts.map(|part| {
            if part.spot == spot::KEPT {
                spot::RAX
            } else {
                part.spot
            }
        });
        spots.filter(|&spot| spot < spot::X87).collect()
    };
    let is_argument = |model: &Model, spot| {
        let mut parts = model.arguments.iter().flat_map(|passing| &passing.parts);
        parts.any(|part| part.spot == spot)
    };
    let is_usual_argument = |spot| usual.iter().any(|model| is_argument(model, spot));
    let takes_own_register = (win64::REGISTERS.iter())
        .any(|&register| !is_usual_argument(register) && is_read_first(code, register));
    let lacks_result = |model: &&Model| {
        let is_missing = |&spot: &u32| !returns.may_set(spot) && !is_argument(model, spot);
        // Rust leaves the rest of an enum unset.
        let spots = result_spots(model);
        !spots.is_empty() && spots.iter().all(is_missing)
    };
    let is_in_memory = model
        .result
        .as_ref()
        .is_some_and(|result| result.is_indirect);
    let fits = returns.allow(&result_spots(model), |spot| is_argument(model, spot))
        && (!is_in_memory || preserved.makes_calls || is_read_first(code, win64::REGISTERS[0]));
    let fits_usual = |model: &&Model| {
        returns.allow(&result_spots(model), |spot| is_argument(model, spot))
            // Nothing reads rdi, or the function would not have come this far.
            && (preserved.makes_calls || model.result != Some(Passing::behind(spot::KEPT)))
    };
    let has_other_result = usual.iter().any(|other| other.result != model.result);
    // `asm` can leave a stray value in a register, and then neither fits.
    let lacks_part = |model: &&Model| {
        result_spots(model)
            .iter()
            .any(|&spot| !returns.may_set(spot))
    };
    let may_fit = fits || !is_in_memory && !lacks_part(&model) && usual.iter().all(lacks_part);
    if !may_fit && !takes_own_register || usual.is_empty() {
        Some(Convention::Usual)
    } else if fits
        && !usual.iter().any(fits_usual)
        && (takes_own_register || usual.iter().all(lacks_result))
    {
        Some(Convention::Win64)
    } else if takes_own_register || has_other_result && !returns.is_by_tail_call() {
        None
    } else {
        Some(Convention::Usual)
    }
}
