//! The points and payloads that tell of the scheduler.

use crate::point::PointKind;
use crate::record::Wait;
use crate::varint;

impl PointKind {
    /// The thread wakes another. The payload is a [`KernelPlace`].
    pub const WAKING: Self = Self(8);
    /// Some of the context switches that follow are missing.
    pub const WAITS_LOST: Self = Self(9);
}

impl Wait {
    /// The name of the function that stands for it, which is uftrace's.
    pub fn name(self) -> &'static str {
        match self {
            Self::Blocked => "linux:schedule",
            Self::Preempted => "linux:schedule (pre-empted)",
        }
    }
}

/// Where in the kernel a thread blocks or is woken. For a wait it takes the place of arguments.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct KernelPlace {
    /// The thread that blocks or is woken, as the outermost PID namespace numbers it.
    pub thread: u32,
    /// The id of a kernel stack.
    pub stack: u32,
}

impl KernelPlace {
    /// Its payload.
    pub fn to_bytes(self) -> Vec<u8> {
        let mut bytes = Vec::new();
        varint::put(&mut bytes, self.thread.into());
        varint::put(&mut bytes, self.stack.into());
        bytes
    }

    /// `None` if the payload is empty or malformed.
    pub fn from_bytes(mut bytes: &[u8]) -> Option<Self> {
        let mut take = || varint::take(&mut bytes)?.try_into().ok();
        let (thread, stack) = (take()?, take()?);
        Some(Self { thread, stack })
    }
}
