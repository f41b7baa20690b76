//! What every view and the browser are built on. Nothing here writes output.
//!
//! A `walk` takes one thread's events through `compensation`, `located`, the filter, `clip` and `stack_builder`
//! to a `visitor`. `parts` cuts a thread so that several walks can share it. `call_tree`, `index` and
//! `histogram` hold what such walks add up.

mod addresses;
mod call_tree;
mod clip;
mod compensation;
mod debug_files;
mod dropped_events;
mod escape;
mod filter_policy;
mod histogram;
mod index;
mod labels;
mod located;
mod modules;
mod names;
mod options;
mod origins;
mod parallel;
mod parts;
mod stack_builder;
mod time_range;
mod view;
mod visitor;
mod walk;

pub(crate) use addresses::Addresses;
pub use call_tree::{
    CallTree, Edge, FunctionTotals, FunctionTree, Node, NodeId, SiblingOrder, Towards,
};
pub(crate) use debug_files::is_placeholder;
pub use debug_files::{add_lines, add_locations, add_names};
pub(crate) use dropped_events::complete_since;
pub use escape::escape;
pub(crate) use filter_policy::{subject, with_own_folders};
pub(crate) use histogram::FineHistogram;
pub use histogram::{CoarseHistogram, Histogram};
pub use index::{
    Bar, CallDetails, CallPath, CallStack, Direction, Grid, Index, Item, ItemKind, Position,
    Searcher, SiblingPage, SiblingRange, Strip, ThreadIndex, ThreadPosition,
};
pub(crate) use labels::{GAP_TEXT, stall_text};
pub use labels::{ending_mark, sampled_mark};
pub use located::add_located_frames;
pub(crate) use located::{Shares, UNKNOWN_CALLERS};
pub use names::{Definition, NameId, file_name};
pub(crate) use names::{Name, NameIndex, Names};
pub use options::Options;
pub(crate) use origins::{Origin, Origins};
pub(crate) use parallel::fold_on_each_core;
pub use parts::Part;
pub use time_range::{RangeSpec, TimeRange};
pub use view::View;
pub use visitor::{Call, Frame, Visitor};
pub use walk::Walk;
