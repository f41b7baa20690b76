//! `--async`: records the states of Rust's futures where they are polled and dropped.

mod hooks;
mod notices;
mod types;

pub(super) use hooks::{AsyncTasks, explain_if_absent};
pub(super) use types::FutureTypes;
