//! The merged call tree, and `graph`, which prints it.

mod call_tree;
mod growth;
mod merge;
mod programs;

pub use call_tree::{CallTree, Node, NodeId};
