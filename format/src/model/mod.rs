//! What a trace says: its events, its records and their types.

pub(crate) mod event;
pub(crate) mod function;
pub(crate) mod heap_event;
pub(crate) mod metadata;
pub(crate) mod overhead;
pub(crate) mod point;
pub(crate) mod record;
pub(crate) mod source_lines;
pub(crate) mod thread_names;
pub(crate) mod units;
