//! What all commands that show a trace share: opening it, the options of its view, and the warnings.

pub(crate) mod async_tasks;
pub(crate) mod function;
pub(crate) mod open;
pub(crate) mod options;
pub(crate) mod warnings;
