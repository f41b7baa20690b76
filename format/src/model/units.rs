//! Numbers whose types say what they count.

use serde::{Deserialize, Serialize};

macro_rules! newtypes {
    ($($(#[$doc:meta])* $name:ident($inner:ty);)*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[derive(Serialize, Deserialize)]
        pub struct $name(pub $inner);
    )*};
}

newtypes! {
    /// A thread. Unlike a tid, it is never reused. Dense from 0.
    ThreadId(u32);
    /// An executable or library file. Dense from 0.
    ModuleId(u32);
    /// A function that was called. Dense from 0.
    FunctionId(u32);
    /// A function together with one place that calls it. Dense from 0.
    SiteId(u32);
    /// An instruction that a sample has in its stack. Dense from 0.
    AddressId(u32);
    /// A reading of the recorder's clock, whose rate each chunk states.
    Ticks(u64);
    /// Nanoseconds: a duration, or a reading of `CLOCK_MONOTONIC`.
    Nanos(u64);
    /// An address as the ELF file gives it, before the load bias is added.
    FileAddress(u64);
}

/// A clock reading: [`Ticks`] while recording, [`Nanos`] while reading.
pub trait Time: Copy {
    /// The reading as a bare number.
    fn count(self) -> u64;
    /// The reverse of [`count`](Self::count).
    fn from_count(count: u64) -> Self;
}

impl Time for Ticks {
    fn from_count(count: u64) -> Self {
        Self(count)
    }

    #[inline]
    fn count(self) -> u64 {
        self.0
    }
}

impl Time for Nanos {
    fn from_count(count: u64) -> Self {
        Self(count)
    }

    #[inline]
    fn count(self) -> u64 {
        self.0
    }
}
