//! The ways in which a trace can be damaged or incomplete, and the warning for each.

use std::fmt;

/// Something that the user should know before believing a trace.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Damage {
    /// Its writer is still at work.
    StillRecording,
    /// It stops before its end.
    Cut,
    /// Some of its records can't be read.
    RecordsLost,
    /// At least this many chunks are corrupt or missing.
    ChunksLost(u64),
    /// It holds something that a later release added. This is the version that recorded it.
    Later(Option<String>),
}

impl fmt::Display for Damage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::StillRecording => {
                f.write_str("is still being recorded: showing what has been written so far")
            }
            Self::Cut => f.write_str(
                "was cut short (by a full disk, a killed fntrace or a partial copy): \
                 showing what is whole",
            ),
            Self::RecordsLost => f.write_str("has a damaged meta file: lost names show as ?"),
            Self::Later(version) => write!(
                f,
                "was recorded by fntrace {}, and some of it is not shown: upgrade fntrace",
                version.as_deref().unwrap_or("?").escape_debug()
            ),
            Self::ChunksLost(1) => {
                f.write_str("has a corrupt or missing chunk of events, which leaves a gap")
            }
            Self::ChunksLost(count) => write!(
                f,
                "has {count} corrupt or missing chunks of events, which leave gaps"
            ),
        }
    }
}
