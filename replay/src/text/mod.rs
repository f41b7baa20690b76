//! The views that print lines, `replay` and `graph`, and the pieces of text that all views share.

mod debug_hints;
mod field_list;
mod graph;
mod output;
mod points;
mod replay;
mod short_names;
mod signals_and_times;
mod source_lines;
mod unmatched_options;

pub use field_list::FieldError;
pub(crate) use field_list::{in_words, parse_fields, parse_words};
pub use graph::{GraphField, GraphLayout, ThreadGraph, graph};
pub(crate) use output::{DURATION_WIDTH, Output};
pub use replay::{Follower, Layout, ReplayField, open_stack, replay};
pub(crate) use short_names::{label, short_forms, shortened};
pub(crate) use signals_and_times::{date, seconds, signal_meaning, signal_name};
pub(crate) use source_lines::{SourceText, StackLine};
pub use unmatched_options::unmatched;
