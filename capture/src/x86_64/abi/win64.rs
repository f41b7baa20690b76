//! Microsoft's convention for x86-64: `ms_abi` in C, and `extern "win64"` or `"efiapi"` in Rust.
//!
//! Each value takes one slot. The first four slots are registers, and the others follow 32 spare
//! bytes on the stack. A value that is not of 1, 2, 4 or 8 bytes travels by pointer.

use fntrace_libmcount::plan::spot;
use fntrace_symbols::Entry;
use fntrace_values::Language;

use super::model::Model;
use super::system_v;
use crate::dwarf::{Compiler, Kind, Subprogram, TypeNodes};
use crate::passing::Passing;

/// rcx, rdx, r8 and r9.
pub(super) const REGISTERS: [u32; 4] = [
    spot::ARGUMENTS[3],
    spot::ARGUMENTS[2],
    spot::ARGUMENTS[4],
    spot::ARGUMENTS[5],
];

enum Class {
    Integer(u32),
    Float(u32),
    /// An argument by pointer, but a result in xmm0.
    Wide,
    Memory,
}

/// The model ends before the first value that compilers pass in different ways.
pub(crate) fn model<'a>(function: &Subprogram<'a>, nodes: &mut TypeNodes<'a>) -> Model {
    let Some(of) = function.result.and_then(|of| nodes.definition(of)) else {
        return with_result(function, None, 0, nodes);
    };
    let (result, first_slot) = match class(of, function, nodes) {
        Some(Class::Integer(size)) => (Passing::whole(size, spot::RAX), 0),
        Some(Class::Float(size)) => (Passing::whole(size, spot::XMM), 0),
        Some(Class::Wide) => (Passing::whole(16, spot::XMM), 0),
        Some(Class::Memory) => (Passing::behind(spot::RAX), 1),
        None => {
            let result = Some(Passing::default());
            return Model {
                result,
                ..Model::default()
            };
        }
    };
    with_result(function, Some(result), first_slot, nodes)
}

fn with_result<'a>(
    function: &Subprogram<'a>,
    result: Option<Passing>,
    first_slot: u32,
    nodes: &mut TypeNodes<'a>,
) -> Model {
    let mut model = Model {
        result,
        ..Model::default()
    };
    let classes =
        (function.parameters.iter()).map_while(|parameter| class(parameter.of, function, nodes));
    for (slot, class) in (first_slot..).zip(classes) {
        let register = REGISTERS.get(slot as usize).copied();
        let place = register.unwrap_or(spot::STACK + 8 * slot);
        model.arguments.push(match class {
            Class::Float(size) if register.is_some() => Passing::whole(size, spot::XMM + 16 * slot),
            Class::Integer(size) | Class::Float(size) => Passing::whole(size, place),
            Class::Wide | Class::Memory => Passing::behind(place),
        });
    }
    model
}

/// For `extern "efiapi"` rustc may take a struct apart as System V does, and then pass the pieces in
/// Microsoft's slots. This model ends before the first such argument.
pub(super) fn efiapi_model<'a>(function: &Subprogram<'a>, nodes: &mut TypeNodes<'a>) -> Model {
    let usual = system_v::models(function, nodes).into_iter().next();
    let result = usual.and_then(|usual| usual.result.filter(|result| !result.is_indirect));
    let mut model = match result {
        Some(_) => with_result(function, result, 0, nodes),
        None => model(function, nodes),
    };
    let mut parameters = function.parameters.iter();
    let first = parameters.position(|parameter| nodes.get(parameter.of).record().is_some());
    model.arguments.truncate(first.unwrap_or(usize::MAX));
    model
}

fn class<'a>(of: Entry<'a>, function: &Subprogram<'a>, nodes: &mut TypeNodes<'a>) -> Option<Class> {
    let node = nodes.get(of);
    let is_by_gcc = function.compiler == Compiler::Gcc;
    Some(match (&node.kind, node.size?) {
        (Kind::Record(_), _) if system_v::is_non_trivial(of, nodes)? => Class::Memory,
        (Kind::Record(record), _) if record.members.is_empty() && record.variants.is_none() => {
            return None;
        }
        (Kind::Opaque | Kind::Function, _) | (_, 0) => return None,
        (Kind::Base(gimli::DW_ATE_float), size @ (4 | 8)) => Class::Float(size as u32),
        (Kind::Base(gimli::DW_ATE_float), 16) if is_by_gcc && !node.is_binary128 => Class::Memory,
        (Kind::Base(gimli::DW_ATE_float | gimli::DW_ATE_decimal_float), _) => return None,
        (Kind::Base(gimli::DW_ATE_signed | gimli::DW_ATE_unsigned) | Kind::Array(_), 16)
            if function.language == Language::C && !node.name.contains("_BitInt") =>
        {
            Class::Wide
        }
        (Kind::Array(_), _) => return None,
        (_, size @ (1 | 2 | 4 | 8)) => Class::Integer(size as u32),
        (Kind::Record(_) | Kind::Base(gimli::DW_ATE_complex_float), _) => Class::Memory,
        _ => return None,
    })
}
