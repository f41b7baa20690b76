//! Finding single calls in a trace without reading all of it.
//!
//! One pass over a view builds an [`Index`], whose size goes by the number of functions and slices,
//! not of calls. A [`Searcher`] then reads again only the slices that can hold what it is asked for.

mod build;
mod find;
mod item;
mod position;
mod reader;
mod searcher;
mod siblings;
mod strips;
mod summaries;

pub use find::{CallPath, CallStack};
pub use item::{CallDetails, Item, ItemKind};
pub use position::{Direction, Position, ThreadPosition};
pub use searcher::Searcher;
pub use siblings::{SiblingPage, SiblingRange};
pub use strips::{Bar, Grid, Strip};
pub use summaries::{Index, ThreadIndex};
