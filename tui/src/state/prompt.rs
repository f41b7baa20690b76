//! The line that is typed into, for a search or a filter.

use fntrace_filter::Kind;

use super::calls::Calls;
use super::tree::Outline;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum PromptKind {
    Search,
    Pattern(Kind),
    Time,
    Depth,
    Thread,
}

impl PromptKind {
    pub(crate) fn text(self) -> &'static str {
        match self {
            Self::Search => "/",
            Self::Pattern(_) => "name or regex: ",
            Self::Time => "shortest call, such as 100us: ",
            Self::Depth => "depth: ",
            Self::Thread => "thread id or name: ",
        }
    }
}

pub(crate) struct Prompt {
    pub(crate) kind: PromptKind,
    pub(crate) text: String,
    /// Each key of a search starts from here, so that the matches on the way leave no folds open.
    pub(crate) origin: Option<Box<(Outline, Calls)>>,
}
