//! The text that `graph` prints.

mod fields;
mod functions;
mod threads;

pub use fields::GraphField;
pub use functions::{GraphLayout, graph};
pub use threads::ThreadGraph;
