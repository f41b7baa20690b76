//! Calling conventions: from a function's types to the registers and stack that hold its values.
//!
//! DWARF leaves some things unsaid, such as `extern "C"` and `#[repr(C)]`. So a function may have
//! several possible [`Model`]s, and its code has to decide among them.

pub(crate) mod detection;
pub(crate) mod model;
mod rust;
mod system_v;
mod win64;

use fntrace_values::Language;

use crate::dwarf::{Subprogram, TypeNodes};
use model::Model;
pub(crate) use win64::model as alternate_model;

/// The models that fit a function's types, the likeliest first.
pub(crate) fn models<'a>(function: &Subprogram<'a>, nodes: &mut TypeNodes<'a>) -> Vec<Model> {
    let all = match function.language {
        Language::C => system_v::models(function, nodes),
        Language::Rust => rust::models(function, nodes),
    };
    let mut distinct = Vec::new();
    for model in all {
        if !distinct.contains(&model) {
            distinct.push(model);
        }
    }
    distinct
}
