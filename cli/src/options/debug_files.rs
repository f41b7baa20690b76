//! Where names and source lines come from when a program is stripped.

use std::fs;
use std::path::PathBuf;
use std::sync::{Arc, OnceLock};

use clap::Args;
use fntrace_format::Trace;
use fntrace_symbols::Search;

use super::table::NAMES;
use crate::message::say;

#[derive(Args)]
pub(crate) struct DebugFiles {
    /// Look here for the debug files or unstripped copies of stripped programs and libraries
    #[arg(long, value_name = "DIR", value_parser = existing, add = NAMES)]
    with_syms: Vec<PathBuf>,
    /// `live` records and views with the same search, so that nothing is tried or said twice.
    #[arg(skip)]
    search: OnceLock<Arc<Search>>,
}

impl DebugFiles {
    pub(crate) fn search(&self) -> Arc<Search> {
        let make = || Arc::new(Search::new(self.with_syms.clone(), say));
        Arc::clone(self.search.get_or_init(make))
    }

    /// Whether the user has said where debug files are.
    pub(crate) fn has_folders(&self) -> bool {
        !self.with_syms.is_empty()
    }

    /// Adds what the recorder could not find. Gives what to tell the user after the view.
    pub(crate) fn complete(&self, trace: &mut Trace, wants_lines: bool) -> Vec<String> {
        let (metadata, search) = (trace.metadata_mut(), self.search());
        let mut lacking = fntrace_replay::add_names(metadata, &search);
        // Addresses are what a stripped program is expected to show, unless more was asked for.
        if !self.has_folders() {
            lacking.clear();
        }
        if wants_lines {
            lacking.extend(fntrace_replay::add_lines(metadata, &search));
        }
        let mut messages = search.take_warnings();
        messages.extend(lacking);
        messages
    }
}

fn existing(path: &str) -> Result<PathBuf, String> {
    let found = fs::metadata(path).map(|_| path.into());
    found.map_err(|error| {
        format!("{error}\n  name a folder that holds debug files, or one such file")
    })
}
