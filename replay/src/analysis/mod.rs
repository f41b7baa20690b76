//! What every view and the browser are built on. Nothing here writes output.
//!
//! A `walk` takes one thread's events through `compensation`, the filter, `clip` and `stack_builder`
//! to a `visitor`. `parts` cuts a thread so that several walks can share it. `call_tree`, `index` and
//! `histogram` hold what such walks add up.

pub(crate) mod addresses;
pub(crate) mod call_tree;
pub(crate) mod clip;
pub(crate) mod compensation;
pub(crate) mod debug_files;
pub(crate) mod dropped_events;
pub(crate) mod filter_policy;
pub(crate) mod histogram;
pub(crate) mod index;
pub(crate) mod names;
pub(crate) mod options;
pub(crate) mod parallel;
pub(crate) mod parts;
pub(crate) mod stack_builder;
pub(crate) mod time_range;
pub(crate) mod view;
pub(crate) mod visitor;
pub(crate) mod walk;
