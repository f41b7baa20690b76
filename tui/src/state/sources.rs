//! The lines of source that go with the cursor.

use std::sync::Arc;

use fntrace_format::Source;

use super::jobs::Slot;
use super::{App, Request, Tab};
use crate::data::SourceText;

const KEPT_FILES: usize = 8;

#[derive(Default)]
pub(crate) struct Sources {
    pub(crate) is_shown: bool,
    /// The latest last. An error is its cause.
    files: Vec<(Arc<str>, Result<SourceText, String>)>,
}

impl Sources {
    /// `None` until it has been read.
    pub(crate) fn file(&self, path: &str) -> Option<&Result<SourceText, String>> {
        let file = self.files.iter().find(|file| *file.0 == *path);
        file.map(|(_, text)| text)
    }

    /// An editor may have changed them.
    pub(crate) fn forget(&mut self) {
        self.files.clear();
    }
}

impl<'t> App<'t> {
    /// Where the function is defined, and where it was called if one place can be named or there
    /// is nothing else. Each comes with those words.
    pub(crate) fn places(&self) -> Vec<(&'static str, &'t Source)> {
        let Some((_, site)) = self.subject() else {
            return Vec::new();
        };
        let view = &self.loaded.view;
        let words = match self.has_several_definitions() {
            true => "one of several functions of this name is defined at",
            false => "defined at",
        };
        let defined = view.source(site).map(|source| (words, source));
        let is_one_call = matches!(self.tab, Tab::Calls | Tab::Timeline);
        let words = if is_one_call {
            "called at"
        } else {
            "for example, called at"
        };
        let called = (view.call_source(site)).map(|source| (words, source));
        let called = called.filter(|_| is_one_call || defined.is_none());
        defined.into_iter().chain(called).collect()
    }

    pub(super) fn read_sources(&mut self) {
        if !self.sources.is_shown || self.jobs.has(Slot::Source) {
            return;
        }
        let mut paths = self.places().into_iter().map(|(_, source)| &source.file);
        if let Some(path) = paths.find(|path| self.sources.file(path).is_none()) {
            self.jobs.add(Slot::Source, move |link| {
                let text = SourceText::read(path).map_err(|error| error.to_string());
                link.update(move |app| {
                    let files = &mut app.sources.files;
                    files.drain(..files.len().saturating_sub(KEPT_FILES));
                    files.push((Arc::clone(path), text));
                });
            });
        }
    }

    pub(super) fn edit(&mut self) {
        if self.need_subject().is_some() {
            match self.places().first() {
                Some(&(_, source)) => self.request = Some(Request::Edit(source.clone())),
                None => self.complain(NO_LINES),
            }
        }
    }
}

pub(crate) const NO_LINES: &str = "no source line is known: build with debug info (-g)";
