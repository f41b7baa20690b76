//! Whose code a function is: the user's, a dependency's or the toolchain's.

use fntrace_filter::{Rules, Subject, is_toolchain};
use fntrace_format::{FrameKind, SiteId};
use rayon::prelude::*;

use super::filter_policy::{subject, with_own_folders};
use super::names::{Name, NameId};
use super::view::View;

/// Where a function comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Origin {
    /// `--own-code` would show it.
    Own,
    Dependency,
    /// The standard library, the C runtime, and what is no code at all.
    Toolchain,
}

/// The origin of each name of a view.
pub(crate) struct Origins<'a> {
    view: &'a View<'a>,
    by_name: Vec<Origin>,
}

impl<'a> Origins<'a> {
    pub(crate) fn new(view: &'a View<'a>) -> Self {
        let metadata = view.metadata();
        let own_code = Rules {
            own_code: true,
            ..Rules::default()
        };
        let rules = with_own_folders(metadata, own_code);
        let origin = |name: &Name| {
            let is_code = |kind: FrameKind| kind.module().is_some() && !kind.is_library_call();
            let function = name.function.filter(|function| is_code(function.kind));
            // The user's code that is inlined into another's has frames of its own here.
            let bare = |function| Subject {
                holds_own_code: false,
                ..subject(metadata, function)
            };
            match function.map(bare) {
                Some(subject) if is_toolchain(&subject) => Origin::Toolchain,
                Some(subject) if rules.hides_as_foreign(&subject) => Origin::Dependency,
                Some(_) => Origin::Own,
                None => Origin::Toolchain,
            }
        };
        let by_name = view.names.all().par_iter().map(origin).collect();
        Self { view, by_name }
    }

    pub(crate) fn of_name(&self, name: NameId) -> Origin {
        self.by_name[name]
    }

    pub(crate) fn of(&self, site: SiteId) -> Origin {
        self.of_name(self.view.name_index(site))
    }
}
