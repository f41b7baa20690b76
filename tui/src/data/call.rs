//! One line of the replay, and the place that it has in its task.

use fntrace_format::{Ending, Reopened, SiteId};
use fntrace_replay::View;
use fntrace_values::Signature;

/// The place of an event in its task. It is the same wherever a reading begins.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Moment {
    pub(crate) time: u64,
    /// Tells apart the events of one nanosecond, from 1.
    nth: u32,
}

impl Moment {
    pub(crate) const FIRST: Self = Self::before(0);
    pub(crate) const LAST: Self = Self::after(u64::MAX);

    /// Before every event at `time`.
    pub(crate) const fn before(time: u64) -> Self {
        Self { time, nth: 0 }
    }

    /// After every event at `time`.
    pub(crate) const fn after(time: u64) -> Self {
        Self {
            time,
            nth: u32::MAX,
        }
    }

    /// No event can lie between the two.
    pub(crate) fn successor(self) -> Self {
        self.next(self.time)
    }

    /// The place of the next event, which happens at `time`.
    #[inline(always)]
    pub(super) fn next(self, time: u64) -> Self {
        let nth = if time == self.time { self.nth } else { 0 };
        Self {
            time,
            nth: nth.saturating_add(1),
        }
    }
}

/// A call, or a remark between calls.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Item {
    pub(crate) start: Moment,
    pub(crate) end: Moment,
    pub(crate) depth: usize,
    /// In nanoseconds. That of a call is without stalls.
    pub(crate) duration: Option<u64>,
    pub(crate) what: What,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum What {
    Call(Called),
    /// A stall, a gap or a point, in words.
    Remark(String),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Called {
    pub(crate) site: SiteId,
    pub(crate) reopened: Option<Reopened>,
    pub(crate) began_earlier: bool,
    pub(crate) ending: Option<Ending>,
    /// How many events lie between its entry and its exit.
    pub(crate) events_inside: u64,
    /// The last of those, or else its entry.
    pub(crate) last_inside: Moment,
    pub(crate) arguments: Box<[u8]>,
    pub(crate) result: Box<[u8]>,
}

impl Called {
    /// How to read its arguments, if it has any to show.
    pub(crate) fn signature<'t>(&self, view: &View<'t>) -> Option<&'t Signature> {
        view.arguments_of(self.site, self.reopened)
            .filter(|_| !self.began_earlier || !self.arguments.is_empty())
    }

    /// In words, if it has one to show.
    pub(crate) fn result(&self, view: &View) -> Option<String> {
        view.result_text(self.site, self.ending, &self.result)
    }
}

impl Item {
    pub(crate) fn call(&self) -> Option<&Called> {
        match &self.what {
            What::Call(called) => Some(called),
            What::Remark(_) => None,
        }
    }

    pub(crate) fn has_inside(&self) -> bool {
        self.call().is_some_and(|call| call.events_inside > 0)
    }

    pub(crate) fn contains(&self, moment: Moment) -> bool {
        self.start <= moment && moment < self.end
    }
}
