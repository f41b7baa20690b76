//! The lines of source that go with the cursor.

use std::sync::Arc;

use fntrace_format::Source;

use super::{App, Request};
use crate::jobs::Slot;
use crate::state::{NO_LINES, SourceFile, Tab};

impl<'t> App<'t> {
    /// The function's definition and the call's line, each with its heading. A view that merges calls
    /// shows the line of one only if the definition is not known.
    pub(crate) fn source_lines(&self) -> Vec<(&'static str, &'t Source)> {
        let Some((_, site)) = self.selected_function() else {
            return Vec::new();
        };
        let view = &self.loaded.view;
        let words = match self.has_several_definitions() {
            true => "one of several functions of this name is defined at",
            false => "defined at",
        };
        let defined = view.source(site).map(|source| (words, source));
        let is_one_call = matches!(self.tab, Tab::Calls | Tab::Timeline);
        let words = match is_one_call {
            true => "called at",
            false => "for example, called at",
        };
        let called = (view.call_source(site)).map(|source| (words, source));
        let called = called.filter(|_| is_one_call || defined.is_none());
        defined.into_iter().chain(called).collect()
    }

    pub(super) fn read_sources(&mut self) {
        if !self.sources.is_shown || self.jobs.has(Slot::Source) {
            return;
        }
        let lines = self.source_lines();
        let mut paths = lines.into_iter().map(|(_, source)| &source.file);
        if let Some(path) = paths.find(|path| self.sources.file(path).is_none()) {
            self.jobs.add(Slot::Source, move |job| {
                let text = SourceFile::read(path).map_err(|error| error.to_string());
                job.update(move |app| app.sources.add(Arc::clone(path), text));
            });
        }
    }

    pub(super) fn edit(&mut self) {
        if self.need_function().is_some() {
            match self.source_lines().first() {
                Some(&(_, source)) => self.request = Some(Request::Edit(source.clone())),
                None => self.show_error(NO_LINES),
            }
        }
    }
}
