//! Answers a stack's questions from the program's code and from the records that are still unread.

use crate::code::Code;
use crate::definitions::Definitions;
use crate::ring::Ring;
use crate::stack::{Call, CallerFrame, Evidence, Jump, Upcoming, UpcomingKind};
use fntrace_format::SiteId;
use fntrace_libmcount::layout::kind;

/// How many events to look ahead at most.
const LOOKAHEAD: usize = 4096;

pub(super) struct StreamEvidence<'a> {
    pub(super) code: &'a mut Code,
    /// By thunk.
    pub(super) calls: &'a [Option<Call>],
    pub(super) ring: &'a Ring,
    /// Where the event in question is in the ring.
    pub(super) position: u64,
    pub(super) definitions: &'a mut Definitions,
}

impl Evidence for StreamEvidence<'_> {
    fn caller_frame(&mut self, call: &Call) -> CallerFrame {
        self.code.caller_frame(call)
    }

    fn jump(&self, thunk: u32) -> Option<Jump> {
        self.code.jump(thunk)
    }

    fn has_called_setjmp(&self, entry: u64) -> bool {
        self.code.has_called_setjmp(entry)
    }

    fn look_ahead(&self, visit: &mut dyn FnMut(Upcoming) -> bool) {
        let head = self.ring.head().min(self.position + self.ring.size());
        let records = self.ring.records().events(self.position..head);
        for record in records.skip(1).take(LOOKAHEAD) {
            let call = self.calls.get(record.number() as usize).copied().flatten();
            let kind = match record.kind() {
                kind::ENTER if call.is_some_and(|call| !call.timed) => continue,
                kind::ENTER => UpcomingKind::Call {
                    caller: call.map_or(0, |call| call.caller),
                },
                kind::TAIL => UpcomingKind::TailCall,
                kind::EXIT => UpcomingKind::Return,
                _ => continue,
            };
            let (thunk, stack) = (record.number(), record.address());
            if !visit(Upcoming { kind, thunk, stack }) {
                return;
            }
        }
    }

    fn splits_stack(&mut self, entry: u64) -> bool {
        self.code.splits_stack(entry)
    }

    fn site_without_caller(&mut self, function: u32) -> Option<SiteId> {
        let (definitions, code) = (&mut self.definitions, self.code.loaded());
        Some(definitions.define(0, function, None, code)?.site)
    }

    fn unknown_callers(&mut self) -> SiteId {
        self.definitions.unknown_callers()
    }
}
