//! The lines of source that go with the cursor.

use std::sync::Arc;

use fntrace_format::{FrameKind, Source};

use super::{App, Request};
use crate::jobs::Slot;
use crate::state::{LineShares, SourceFile, Tab};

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

    /// Why the function under the cursor has no [`source_lines`](Self::source_lines).
    pub(crate) fn why_no_source(&self) -> &'static str {
        let kind = (self.selected_function()).map(|(_, site)| self.loaded.view.kind(site));
        match kind.map(FrameKind::module) {
            None => "",
            Some(None) => "it stands for no function of a file, so it has no source",
            Some(Some(_)) => "no source line is known: build with debug info (-g)",
        }
    }

    /// The line of a file at which the function under the cursor has spent most, if samples tell.
    pub(crate) fn hottest_line(&self, file: &str) -> Option<u32> {
        let (function, _) = self.selected_function()?;
        self.loaded.line_shares.as_ref()?.hottest(file, function)
    }

    /// Comes after the other passes, whose progress goes by what the view has read.
    fn read_line_shares(&mut self) {
        let loaded = &self.loaded;
        let is_due = loaded.index.is_some() && loaded.line_shares.is_none();
        if is_due && loaded.view.is_sampled() && !self.jobs.has(Slot::LineShares) {
            let view = Arc::clone(&loaded.view);
            self.jobs.add(Slot::LineShares, move |job| {
                let shares = LineShares::of(&view, &|| job.is_cancelled());
                job.update(|app| app.loaded.line_shares = Some(shares));
            });
        }
    }

    pub(super) fn read_sources(&mut self) {
        if !self.sources.is_shown || self.jobs.has(Slot::Source) {
            return;
        }
        self.read_line_shares();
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
        if self.need_function().is_none() {
            return;
        }
        let Some(&(_, source)) = self.source_lines().first() else {
            return self.show_error(self.why_no_source());
        };
        let hottest = (self.hottest_line(&source.file)).filter(|_| self.sources.is_shown);
        self.request = Some(Request::Edit(Source {
            line: hottest.unwrap_or(source.line),
            ..source.clone()
        }));
    }
}
