//! The merged call tree, which `graph`, the exports and the browser share, and what is derived from it.

mod builder;
mod child_lists;
mod function_tree;
mod nodes;
mod programs;
mod pruning;
mod read;
mod totals;

pub use function_tree::FunctionTree;
pub use nodes::{CallTree, Node, NodeId, SiblingOrder, Towards};
pub use totals::{Edge, FunctionTotals};
