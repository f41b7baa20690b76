//! Whether a view shows inlined functions.

use clap::Args;

use super::table::{VIEWS, WHAT_TO_SHOW};

#[derive(Args)]
pub(crate) struct Inlining {
    /// Show the functions that are inlined between a caller and its callee. profile, tui and SVG
    /// flame graphs do so unasked, as does every sum of a trace with samples
    #[arg(long, overrides_with = "no_inlined", add = WHAT_TO_SHOW.only_for(VIEWS))]
    inlined: bool,
    /// Don't show inlined functions: their time counts for the functions that they are in
    #[arg(long, add = WHAT_TO_SHOW.only_for(VIEWS))]
    no_inlined: bool,
    #[arg(skip)]
    pub(crate) unasked: Unasked,
}

/// When a view shows inlined and sampled frames without `--inlined`.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) enum Unasked {
    #[default]
    Never,
    WithSamples,
    Always,
}

impl Inlining {
    /// Whether `--inlined` was given, so that debug files are worth looking for.
    pub(crate) fn is_asked_for(&self) -> bool {
        self.inlined
    }

    /// Whether the view has frames that no hook has seen.
    pub(crate) fn adds_frames(&self, has_samples: bool) -> bool {
        match self.unasked {
            Unasked::Never => self.inlined,
            Unasked::WithSamples => self.inlined || has_samples,
            Unasked::Always => !self.no_inlined || has_samples,
        }
    }

    /// Whether inlined functions are among those frames.
    pub(crate) fn allows_inlined(&self) -> bool {
        !self.no_inlined
    }
}
