//! Weights: amounts that attach to the exact stack that was open when they arose.
//!
//! A `Measure` says what is weighed. With one in `Options::weight`, every call tree holds weights in
//! place of times, and so do `graph`, the flame graphs and the TUI. [`ByStack`] lists the stacks.
//! Weights are filtered as time is: a hidden frame's count for the nearest shown frame around it.
//!
//! To add a measure, list it in `Measure::ALL` and give it a `Weigher` in `choose_weigher`:
//!
//! - `Measure::prepare` runs once for a view. It may read the whole trace first, as matching frees
//!   with allocations must, through `view.trace.events(thread)`.
//! - `Weigher::for_thread` gives a closure for one thread. It sees each of the thread's `Event`s,
//!   before any filter, and gives the `Weight` that the event adds, if any.
//! - A weight's `label` keeps apart what shares a stack, such as two wakers. `Weigher::label`
//!   gives its text for the report.
//!
//! A recorder whose points must outlive `record -t` and `-D` gives them to `Filter::mark`.

mod by_stack;
mod caveats;
mod choose_weigher;
mod idle;
mod insert;
mod lines;
mod measure;
mod stack_numbers;
mod unit;
mod weigher;

pub use by_stack::ByStack;
pub(crate) use idle::Idle;
pub(crate) use insert::WeightInserter;
pub use lines::LineTime;
pub(crate) use measure::Blocks;
pub use measure::Measure;
pub use unit::Unit;
pub(crate) use weigher::{Event, WeighFn, Weigher};
