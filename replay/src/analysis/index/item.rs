//! What a search finds: a call, or a remark between calls.

use fntrace_format::{Ending, Reopened, SiteId};
use fntrace_values::Signature;

use super::position::Position;
use crate::analysis::View;

/// A call, or a remark between calls.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Item {
    /// A call's entry.
    pub start: Position,
    /// A call's exit. For a remark it is `start`.
    pub end: Position,
    /// How many frames are open around it.
    pub depth: usize,
    /// In nanoseconds. The duration of a call is without stalls, and without `waited`.
    pub duration: Option<u64>,
    /// How many nanoseconds a call has waited. It is 0 unless the view is weighed by running time.
    pub waited: u64,
    /// What it is.
    pub kind: ItemKind,
}

/// What an [`Item`] is.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum ItemKind {
    /// A frame, from its opening to its closing.
    Call(CallDetails),
    /// A stall, a gap or a point, in words.
    Remark(String),
}

/// What a call has that a remark lacks.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct CallDetails {
    /// The function, and the place that called it.
    pub site: SiteId,
    /// Set if no call opened the frame.
    pub reopened: Option<Reopened>,
    /// Whether the frame was open before the view's range.
    pub began_earlier: bool,
    /// `None` if it was still open when its thread, the trace or the range ended.
    pub ending: Option<Ending>,
    /// The bytes that [`signature`](Self::signature) reads.
    pub arguments: Box<[u8]>,
    pub(super) result: Box<[u8]>,
    /// How many events lie between its entry and its exit.
    pub(super) events_inside: u64,
    /// The last of those events, or else its entry.
    pub(super) last_inside: Position,
}

impl CallDetails {
    /// How to read its arguments, if it has any to show.
    pub fn signature<'t>(&self, view: &View<'t>) -> Option<&'t Signature> {
        view.arguments_of(self.site, self.reopened)
            .filter(|_| !self.began_earlier || !self.arguments.is_empty())
    }

    /// Its result in words, if it has one to show.
    pub fn result(&self, view: &View) -> Option<String> {
        view.result_text(self.site, self.ending, &self.result)
    }
}

impl Item {
    /// `None` for a remark.
    pub fn call(&self) -> Option<&CallDetails> {
        match &self.kind {
            ItemKind::Call(call) => Some(call),
            ItemKind::Remark(_) => None,
        }
    }

    /// The last event between a call's entry and its exit, if there is any.
    pub fn last_inside(&self) -> Option<Position> {
        let call = self.call()?;
        (call.events_inside > 0).then_some(call.last_inside)
    }

    pub(super) fn contains(&self, position: Position) -> bool {
        self.start <= position && position < self.end
    }
}
