//! Tells a function's calling convention from its code, since gcc and rustc record none.

use fntrace_libmcount::plan::spot;
use fntrace_values::Language;

use super::model::Model;
use super::{rust, win64};
use crate::arch::preserved::Preserved;
use crate::arch::usage::{Returns, is_read_first};
use crate::body::Body;
use crate::dwarf::{Compiler, Convention, Subprogram, TypeNodes};
use crate::evidence::Evidence;
use crate::passing::Passing;

/// Gives nothing if the convention may be the usual one as well as Microsoft's. `evidence` and
/// `usual` were worked out for the usual one, and `gather_alternate` gives the evidence for the other.
pub(crate) fn detect<'a>(
    function: &Subprogram<'a>,
    body: Body,
    evidence: &[Evidence],
    gather_alternate: impl FnOnce(&mut TypeNodes<'a>) -> Vec<Evidence>,
    usual: &[Model],
    nodes: &mut TypeNodes<'a>,
) -> Option<Convention> {
    let is_named = |spot| evidence.iter().any(|parameter| parameter.names(spot));
    let unusual = (evidence.iter()).filter_map(|parameter| parameter.unusual_register);
    let mut unusual = unusual.peekable();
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
        Language::Rust => rust::may_be_extern(function, nodes),
    };
    let is_rewritten = function.is_rewritten || body.is_clone;
    if !may_be_unstated || is_rewritten || preserved.rules_out_win64() {
        return Some(Convention::Usual);
    }

    let model = win64::model(function, nodes);
    let own_evidence = gather_alternate(nodes);
    let usual: Vec<_> = usual.iter().filter(|model| model.fits(evidence)).collect();
    let is_alike =
        |other: &&Model| (&other.arguments, &other.result) == (&model.arguments, &model.result);
    if !model.fits(&own_evidence) || usual.iter().all(is_alike) && !usual.is_empty() {
        return Some(Convention::Usual);
    }
    let is_confirmed = |(evidence, passing): (&Evidence, &Passing)| {
        (passing.parts.iter()).any(|part| evidence.confirms(passing, part))
    };
    let mut pairs = own_evidence.iter().zip(&model.arguments);
    if preserved.saves_vectors || usual.is_empty() && pairs.any(is_confirmed) {
        return Some(Convention::Alternate);
    }
    by_registers_in_use(&model, &usual, &preserved)
}

/// The ways in which a function in Microsoft's convention may be called.
pub(crate) fn alternate_models<'a>(
    function: &Subprogram<'a>,
    body: Body,
    nodes: &mut TypeNodes<'a>,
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

/// Decides where the parameters' locations, if there are any, fit both conventions.
fn by_registers_in_use(
    model: &Model,
    usual: &[&Model],
    preserved: &Preserved,
) -> Option<Convention> {
    let code = preserved.body;
    let returns = Returns::of(code);
    let result_spots = |model: &Model| -> Vec<u32> {
        let in_rax = |spot| if spot == spot::KEPT { spot::RAX } else { spot };
        let spots = model.result_spots().map(in_rax);
        spots.filter(|&spot| spot < spot::X87).collect()
    };

    let is_usual_argument = |spot| usual.iter().any(|model| model.has_argument_at(spot));
    let takes_own_register = (win64::REGISTERS.iter())
        .any(|&register| !is_usual_argument(register) && is_read_first(code, register));
    let lacks_result = |model: &&Model| {
        let is_missing = |&spot: &u32| !returns.may_set(spot) && !model.has_argument_at(spot);
        // Rust leaves the rest of an enum unset.
        let spots = result_spots(model);
        !spots.is_empty() && spots.iter().all(is_missing)
    };
    let is_in_memory = matches!(&model.result, Some(result) if result.is_indirect);
    let fits = returns.allow(&result_spots(model), |spot| model.has_argument_at(spot))
        && (!is_in_memory || preserved.makes_calls || is_read_first(code, win64::REGISTERS[0]));
    let fits_usual = |model: &&Model| {
        returns.allow(&result_spots(model), |spot| model.has_argument_at(spot))
            // Nothing reads rdi, or the function would not have come this far.
            && (preserved.makes_calls || model.result != Some(Passing::behind(spot::KEPT)))
    };
    let has_other_result = usual.iter().any(|other| other.result != model.result);
    // `asm` can leave a stray value in a register, and then neither fits.
    let is_unset = |spot| !returns.may_set(spot);
    let lacks_part = |model: &&Model| result_spots(model).into_iter().any(is_unset);
    let may_fit = fits || !is_in_memory && !lacks_part(&model) && usual.iter().all(lacks_part);
    if !may_fit && !takes_own_register || usual.is_empty() {
        Some(Convention::Usual)
    } else if fits
        && !usual.iter().any(fits_usual)
        && (takes_own_register || usual.iter().all(lacks_result))
    {
        Some(Convention::Alternate)
    } else if takes_own_register || has_other_result && !returns.is_by_tail_call() {
        None
    } else {
        Some(Convention::Usual)
    }
}
