//! Rust's async tasks: the polls of each outermost future, joined across threads.
//!
//! `thread_steps` reads what each thread did with futures, and `join_polls` makes tasks of those steps.
//! `report` prints the tasks. For every other view, `as_threads` makes a trace in which each is a thread.

mod as_threads;
mod await_stacks;
mod freed_futures;
mod join_polls;
mod report;
mod task;
mod task_frames;
mod thread_steps;

pub use as_threads::as_threads;
pub use report::{AsyncReport, AsyncTable};
pub use task::AsyncTasks;
pub(crate) use task::no_such_task;
