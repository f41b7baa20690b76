//! The merged call tree, and `graph`, which prints it.

mod bounded;
mod call_tree;
mod fields;
mod functions;
mod growth;
mod merge;
mod programs;
mod tasks;

pub use call_tree::{CallTree, Node, NodeId};
pub use fields::GraphField;
pub use functions::{GraphLayout, graph};
pub use tasks::TaskGraph;
