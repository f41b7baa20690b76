//! Finding single calls in a trace without reading all of it.
//!
//! One pass over a view builds an [`Index`], whose size goes by the number of functions and slices,
//! not of calls. A [`Searcher`] then reads again only the slices that can hold what it is asked for.
//!
//! In a view that is weighed by running time, the duration of each call is without its waits.

mod build;
mod find;
mod item;
mod position;
mod reader;
mod searcher;
mod siblings;
mod strips;
mod summaries;
mod wait_clock;

pub use find::{CallPath, CallStack};
pub use item::{CallDetails, Item, ItemKind};
pub use position::{Direction, Position, ThreadPosition};
pub use searcher::Searcher;
pub use siblings::{SiblingPage, SiblingRange};
pub use strips::{Bar, Grid, Strip};
pub use summaries::{Index, ThreadIndex};
