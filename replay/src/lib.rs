//! Views and exports of a trace: [`replay`], [`Report`], [`graph()`], [`info()`] and [`Export`].
//!
//! Every view reads a thread's events through the same filter and the same stack rebuilder, so views
//! can't disagree, and holds one chunk per live thread in memory, however long the trace is. Text from
//! the trace is escaped before it is shown.
//!
//! A further view implements [`Visitor`], and has [`View::walk`] call it for each of [`View::tasks`].
//!
//! The caller opens the trace, makes a [`View`] of it, and supplies the output, which need not be
//! buffered. It also owes the user `Trace::damage`, once the view has been written. The terminal,
//! the pager and the command line are left to it. This crate is internal to fntrace.

mod addresses;
mod call_tree;
mod calls;
mod columns;
mod escape;
mod export;
mod fields;
mod flat;
mod fold;
mod follow;
mod graph;
mod heap;
mod histogram;
mod horizon;
mod index;
mod info;
mod late;
mod marks;
mod measure;
mod names;
mod narrow;
mod open_stacks;
mod output;
mod overhead;
mod parts;
mod points;
mod range;
mod report;
mod scale {
    pub(crate) use fntrace_format::Weight;
}
mod selection;
mod setup;
mod step;
mod system_text;
mod table;
mod tasks;
mod timeline;
mod tree;
mod view;
mod waits;
mod walk;
mod weigher;
mod weighing;
mod weights;
mod workers;

pub use call_tree::*;
pub use calls::{Call, Frame, GAP_TEXT, Visitor, ending_mark, reopened_mark, stall_text};
pub use escape::escape;
pub use export::{Export, ExportFormat, Load};
pub use fields::{FieldError, ReplayField, ReportField, SortKey, TaskField};
pub use follow::Follower;
pub use graph::*;
pub use heap::Heap;
pub use histogram::{CoarseHistogram, Histogram};
pub use index::*;
pub use info::{info, symbol_list, thread_list, unpatched_list};
pub use late::{add_lines, add_names};
pub use measure::{Measure, Unit};
pub use names::{Definition, NameId, file_name};
pub use open_stacks::open_stack;
pub use parts::Part;
pub use range::{RangeSpec, TimeRange};
pub use report::*;
pub use selection::unmatched;
pub use table::Format;
pub use tasks::{AsyncReport, AsyncTable, AsyncTasks, as_threads};
pub use tree::{Layout, replay};
pub use view::{Options, View};
pub use walk::Walk;
pub use weights::ByStack;
