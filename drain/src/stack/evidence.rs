//! What a stack may ask about an event, where its address alone leaves a doubt.

use super::Call;
use fntrace_format::SiteId;

/// Where the frame of a call's traced caller lies.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct CallerFrame {
    /// How far its return address is above the call's, if the code fixes that.
    pub(crate) depth: Option<u32>,
    /// Whether the caller was built with `-fsplit-stack`, and may have gone on in a new segment.
    pub(crate) splits_stack: bool,
    /// Whether it loads the stack pointer for this call.
    pub(crate) switches_stack: bool,
}

/// A way to leave frames without returning from them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Jump {
    Throw,
    Long,
}

/// An event that is still in the ring.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Upcoming {
    pub(crate) kind: UpcomingKind,
    pub(crate) thunk: u32,
    pub(crate) stack: u64,
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum UpcomingKind {
    /// `caller` is as in [`Call`].
    Call {
        caller: u64,
    },
    TailCall,
    Return,
}

/// The defaults know nothing.
pub(crate) trait Evidence {
    fn caller_frame(&mut self, _call: &Call) -> CallerFrame {
        CallerFrame::default()
    }

    /// How the function behind a thunk ends, if it never returns.
    fn jump(&self, _thunk: u32) -> Option<Jump> {
        None
    }

    /// Whether the function at this live address has called `setjmp`. 0 stands for untraced code.
    fn has_called_setjmp(&self, _entry: u64) -> bool {
        false
    }

    /// Shows `visit` the thread's next events, for as long as it gives true.
    fn look_ahead(&self, _visit: &mut dyn FnMut(Upcoming) -> bool) {}

    /// Whether the function at this live address was built with `-fsplit-stack`.
    fn splits_stack(&mut self, _entry: u64) -> bool {
        false
    }

    /// A site of the function with the runtime's number `function`, whose caller is not known.
    fn site_without_caller(&mut self, _function: u32) -> Option<SiteId> {
        None
    }

    /// The site of the frame that stands for unknown callers.
    fn unknown_callers(&mut self) -> SiteId {
        SiteId(0)
    }
}

/// For changes that only close frames.
pub(crate) struct NoEvidence;

impl Evidence for NoEvidence {}
