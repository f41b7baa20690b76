//! What `children`, `find` and `sample` search with.

use fntrace_replay::View;

use super::survey::Survey;

/// What it takes to find single calls quickly. Its methods give `None` once they are cancelled.
#[derive(Clone, Copy)]
pub(crate) struct Seeker<'a> {
    pub(crate) view: &'a View<'a>,
    pub(crate) survey: &'a Survey,
    pub(crate) is_cancelled: &'a (dyn Fn() -> bool + Sync),
}

impl Seeker<'_> {
    /// Under some filters every reading starts at the task's first event, and one beats many.
    pub(super) fn can_jump(&self) -> bool {
        !self.view.needs_history()
    }
}
