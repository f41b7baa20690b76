//! `replay`: every call in order of time. `merge_threads` orders the steps, and `tree` or `flat` prints them.

mod columns;
mod fields;
mod flat;
mod fold;
mod follow;
mod merge_threads;
mod open_stacks;
mod step;
mod tree;

pub use fields::ReplayField;
pub use follow::Follower;
pub use open_stacks::open_stack;
pub use tree::{Layout, replay};
