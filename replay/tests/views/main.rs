//! The views, on synthetic traces.

mod bytes;
mod call_tree;
mod exports;
mod fuzz;
mod info;
mod replay;
mod report;
mod script;
mod walk;
mod weights;
