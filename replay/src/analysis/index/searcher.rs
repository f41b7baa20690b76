//! The entry to all searches, which are in `find`, `siblings` and `strips`.

use super::summaries::Index;
use crate::analysis::View;

/// Finds single calls quickly. Its methods give `None` once they are cancelled.
#[derive(Clone, Copy)]
pub struct Searcher<'a> {
    /// What is searched.
    pub view: &'a View<'a>,
    /// The index of that view.
    pub index: &'a Index,
    /// Asked every few thousand events.
    pub is_cancelled: &'a (dyn Fn() -> bool + Sync),
}

impl Searcher<'_> {
    /// Under some filters every reading starts at the thread's first event. One long reading is then
    /// faster than many short ones.
    pub(super) fn can_jump(&self) -> bool {
        !self.view.needs_history()
    }
}
