//! What every part of a recording needs at hand.

use crate::catalog::Catalog;
use crate::clock::Clock;
use crate::drain::{Drain, SpaceId};
use fntrace_format::Record;

pub(crate) struct Session<'a> {
    pub(crate) drain: Drain,
    pub(crate) catalog: Catalog<'a>,
    pub(crate) ring_size: u64,
    pub(crate) clock: Clock,
    /// For the user, once the program has given the terminal back.
    pub(crate) notices: Vec<String>,
    spaces: u64,
}

impl<'a> Session<'a> {
    pub(crate) fn new(drain: Drain, catalog: Catalog<'a>, ring_size: u64, clock: Clock) -> Self {
        Self {
            drain,
            catalog,
            ring_size,
            clock,
            notices: Vec::new(),
            spaces: 0,
        }
    }

    /// Says something once, to the user and in the trace.
    pub(crate) fn notice(&mut self, notice: String) {
        if !self.notices.contains(&notice) {
            self.drain
                .recorder()
                .describe(&Record::Notice(notice.clone()));
            self.notices.push(notice);
        }
    }

    pub(crate) fn new_space(&mut self) -> SpaceId {
        self.spaces += 1;
        SpaceId(self.spaces)
    }
}
