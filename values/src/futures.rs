//! Rust's futures in a trace: their types, the functions that handle them, and their states.
//!
//! The bytes of such a function's event are one word, and then a [`Mark`] for each thing that was
//! found from it. The names of these types' variants and fields are the format.

use serde::{Deserialize, Serialize};

/// What a function does with futures, which says what its events hold.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Role {
    /// Polls one async fn or block. The word points to it or to a wrapper, at entry and at exit.
    Poll {
        /// Whether the waker at its entry is surely its own, and not what a register happened to hold.
        is_waker_sure: bool,
    },
    /// Polls the future that an executor's task holds. The word points to the task.
    Run {
        /// Whether it lets go of the task before it returns, so that another thread may have changed
        /// or freed the future by then.
        lets_go: bool,
    },
    /// Polls a wrapper, whose futures are polled by other functions.
    Relay,
    /// Drops the futures that are marked at its entry.
    Drop,
    /// Has a future's drop inlined. It has dropped the futures that are marked at its entry and not at its exit.
    Cancel,
    /// Frees any memory. Its entry has two words and no marks: an address and a size.
    Dealloc,
    /// Wakes the task whose waker has the word at its entry for its data.
    Wake,
    /// Frees the task that the word at its entry points to.
    Free {
        /// In bytes, with its future.
        size: u64,
    },
    /// Hands a future to an executor. The word at its exit may be the new task's waker data.
    Spawn {
        /// The future's type.
        future: u32,
    },
}

/// The type of an async fn's or an async block's future.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct FutureType {
    /// Its path, without generic arguments.
    pub name: String,
    /// The file and the line where it begins.
    pub source: Option<(String, u32)>,
    /// The places where it can be suspended.
    pub awaits: Vec<Await>,
    /// Whether its drop is inlined somewhere that no event tells of.
    pub may_be_dropped_unseen: bool,
}

/// One `.await`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Await {
    /// The state of a future that is suspended there.
    pub state: u32,
    /// Its file and line.
    pub source: Option<(String, u32)>,
    /// The path of the awaited type, behind any pins, boxes and references.
    pub awaited: String,
    /// Whether the awaited type is an async fn, an async block or a trait object, which its own mark names.
    pub is_direct: bool,
}

impl Await {
    /// What [`awaited`](Self::awaited) is for a trait object.
    pub const ERASED: &str = "dyn Future";
    /// What `awaited` is for a type that DWARF does not give.
    pub const UNKNOWN: &str = "?";

    /// Whether it is known to await an async fn or block.
    pub fn is_of_async_body(&self) -> bool {
        self.is_direct && self.awaited != Self::ERASED && self.awaited != Self::UNKNOWN
    }
}

/// A future, a trait object or a waker that was found in the program's memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Mark {
    /// Where it is.
    pub address: u64,
    /// How many futures it was found through. It belongs to the last mark of the level before.
    pub level: u8,
    /// The id of a [`FutureType`], or [`ERASED`](Self::ERASED) or [`WAKER`](Self::WAKER).
    pub id: u32,
    /// A future's state.
    pub state: u32,
}

impl Mark {
    /// The id of a trait object.
    pub const ERASED: u32 = u32::MAX;
    /// The id of a waker's data.
    pub const WAKER: u32 = u32::MAX - 1;

    /// How many marks fit in one event. Any more are left out.
    pub const MOST: usize = 127;

    /// The state of a future that has not been polled.
    pub const UNRESUMED: u32 = 0;
    /// The state of a future that has returned.
    pub const RETURNED: u32 = 1;
    /// The state of a future that has panicked.
    pub const PANICKED: u32 = 2;

    /// Takes an event's bytes apart. The word is 0 if it was lost.
    pub fn all(bytes: &[u8]) -> (u64, impl Iterator<Item = Mark>) {
        let (word, rest) = bytes.split_first_chunk().unwrap_or((&[0; 8], &[]));
        let marks = rest.as_chunks().0.iter().map(|&bytes| {
            let both = u128::from_le_bytes(bytes);
            Mark {
                address: both as u64 % (1 << 56),
                level: (both >> 56) as u8,
                id: (both >> 64) as u32,
                state: (both >> 96) as u32,
            }
        });
        (u64::from_le_bytes(*word), marks)
    }

    /// Whether it is a future that waits at an `.await`.
    pub fn is_suspended(&self) -> bool {
        self.id < Self::WAKER && self.state > Self::PANICKED
    }
}
