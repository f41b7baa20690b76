//! Views and exports of a trace: [`replay`], [`Report`], [`Profile`], [`graph()`], [`info()`] and [`Export`].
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
mod profile;
mod table;
mod text;
mod waits;
mod weights;

pub use analysis::{
    Bar, Call, CallDetails, CallPath, CallStack, CallTree, CoarseHistogram, Definition, Direction,
    Edge, Frame, FunctionTotals, FunctionTree, Grid, Histogram, Index, Item, ItemKind, NameId,
    Node, NodeId, Options, Part, Position, RangeSpec, Searcher, SiblingOrder, SiblingPage,
    SiblingRange, Strip, ThreadIndex, ThreadPosition, TimeRange, Towards, View, Visitor, Walk,
    add_lines, add_located_frames, add_locations, add_names, ending_mark, escape, file_name,
    sampled_mark,
};
pub use async_tasks::{AsyncReport, AsyncTable, AsyncTasks, as_threads};
pub use export::{Export, ExportFormat, ExportSize};
pub use heap::Heap;
pub use profile::Profile;
pub use table::Format;
pub use table::info::{info, symbol_list, thread_list, unpatched_list};
pub use table::report::{
    DiffPolicy, LineReport, Report, ReportField, Side, SortKey, ThreadField, WaitReport, diff,
    thread_report,
};
pub use text::{
    FieldError, Follower, GraphField, GraphLayout, Layout, ReplayField, ThreadGraph, graph,
    open_stack, replay, unmatched,
};
pub use weights::{ByStack, LineTime, Measure, Unit};
