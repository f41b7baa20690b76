//! The views, on synthetic traces.

mod bytes;
mod call_tree;
mod exports;
mod fuzz;
mod index;
mod info;
mod layouts;
mod overhead;
mod replay;
mod report;
mod script;
mod walk;
mod weights;
