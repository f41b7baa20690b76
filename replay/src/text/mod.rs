//! The views that print lines, `replay` and `graph`, and the pieces of text that all views share.

pub(crate) mod escape;
pub(crate) mod field_list;
pub(crate) mod graph;
pub(crate) mod labels;
pub(crate) mod output;
pub(crate) mod points;
pub(crate) mod replay;
pub(crate) mod signals_and_times;
pub(crate) mod source_lines;
pub(crate) mod unmatched_options;
