//! The options that commands share, and how a command line is read.

pub(crate) mod cargo;
pub(crate) mod command_line;
mod common;
mod debug_files;
mod filters;
mod opt_file;
pub(crate) mod scope;
pub(crate) mod size;
mod uftrace;
pub(crate) mod weight;

pub(crate) use common::{Color, Common};
pub(crate) use filters::Filters;
