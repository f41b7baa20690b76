//! The options that commands share, and how a command line is read.
//!
//! `command_line` splits the words, `arrange` hands each option to clap unless it is `misplaced`, and
//! clap parses the values. `table` shows how to add an option.

pub(crate) mod arrange;
pub(crate) mod cargo;
pub(crate) mod command_line;
mod common;
mod debug_files;
mod filters;
pub(crate) mod inlining;
pub(crate) mod misplaced;
mod opt_file;
pub(crate) mod size;
pub(crate) mod table;
mod uftrace;
pub(crate) mod weight;

pub(crate) use common::{Color, Common};
pub(crate) use filters::Filters;
