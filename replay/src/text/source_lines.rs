//! The text of source lines, and of the frames of a stack in a report.

use std::path::{Path, PathBuf};

use fntrace_format::Source;

use crate::analysis::escape;

/// Spells source lines, with paths below the working directory relative to it.
pub(crate) struct SourceText(PathBuf);

impl SourceText {
    pub(crate) fn new() -> Self {
        Self(std::env::current_dir().unwrap_or_default())
    }

    pub(crate) fn of(&self, source: &Source) -> String {
        let below = Path::new(&*source.file).strip_prefix(&self.0).ok();
        let file = below.and_then(Path::to_str).unwrap_or(&source.file);
        format!("{}:{}", escape(file), source.line)
    }
}

/// A frame of a stack in a report. Both parts are escaped.
pub(crate) struct StackLine {
    pub(crate) name: String,
    pub(crate) source: Option<String>,
    pub(crate) is_inlined: bool,
}

impl StackLine {
    /// For people.
    pub(crate) fn text(&self) -> String {
        let mark = if self.is_inlined { " (inlined)" } else { "" };
        match &self.source {
            Some(source) => format!("{}{mark} [{source}]", self.name),
            None => format!("{}{mark}", self.name),
        }
    }
}
