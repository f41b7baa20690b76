//! Views and exports of a trace: [`replay`], [`Report`], [`graph()`], [`info()`] and [`Export`].
//!
//! Every view reads a thread's events through the same filter and the same stack rebuilder, so views
//! can't disagree, and holds one chunk per live thread in memory, however long the trace is. Text from
//! the trace is escaped before it is shown.
//!
//! `analysis` reads events and adds them up. `text`, `table` and `export` write the results, and each
//! other folder is one feature. A further view implements [`Visitor`], and has [`View::walk`] call it
//! for each of [`View::threads`].
//!
//! The caller opens the trace, makes a [`View`] of it, and supplies the output, which need not be
//! buffered. It also owes the user `Trace::damage`, once the view has been written. The terminal,
//! the pager and the command line are left to it. This crate is internal to fntrace.

mod analysis;
mod async_tasks;
mod export;
mod heap;
mod table;
mod text;
mod waits;
mod weights;

pub use analysis::call_tree::{
    CallTree, Edge, FunctionTotals, FunctionTree, Node, NodeId, SiblingOrder, Towards,
};
pub use analysis::debug_files::{add_lines, add_names};
pub use analysis::histogram::{CoarseHistogram, Histogram};
pub use analysis::index::{
    Bar, CallDetails, CallPath, CallStack, Direction, Grid, Index, Item, ItemKind, Position,
    Searcher, SiblingPage, SiblingRange, Strip, ThreadIndex, ThreadPosition,
};
pub use analysis::names::{Definition, NameId, file_name};
pub use analysis::options::Options;
pub use analysis::parts::Part;
pub use analysis::time_range::{RangeSpec, TimeRange};
pub use analysis::view::View;
pub use analysis::visitor::{Call, Frame, Visitor};
pub use analysis::walk::Walk;
pub use async_tasks::{AsyncReport, AsyncTable, AsyncTasks, as_threads};
pub use export::{Export, ExportFormat, ExportSize};
pub use heap::Heap;
pub use table::Format;
pub use table::info::{info, symbol_list, thread_list, unpatched_list};
pub use table::report::{
    DiffPolicy, Report, ReportField, Side, SortKey, ThreadField, WaitReport, diff, thread_report,
};
pub use text::escape::escape;
pub use text::field_list::FieldError;
pub use text::graph::{GraphField, GraphLayout, ThreadGraph, graph};
pub use text::labels::{GAP_TEXT, ending_mark, reopened_mark, stall_text};
pub use text::replay::{Follower, Layout, ReplayField, open_stack, replay};
pub use text::unmatched_options::unmatched;
pub use weights::ByStack;
pub use weights::measure::Measure;
pub use weights::unit::Unit;
