//! The ways in which a trace can be damaged or incomplete, and the warning for each.

/// Something that the user should know before believing a trace.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Damage {
    /// Its writer is still at work.
    #[error("is still being recorded: showing what has been written so far")]
    StillRecording,
    /// It stops before its end.
    #[error(
        "was cut short (by a full disk, a killed fntrace or a partial copy): showing what is whole"
    )]
    Cut,
    /// Some of its records can't be read.
    #[error("has a damaged meta file: lost names show as ?")]
    RecordsLost,
    /// At least this many chunks are corrupt or missing.
    #[error("has {}", lost_chunks(*.0))]
    ChunksLost(u64),
    /// It holds something that a later release added. This is the version that recorded it.
    #[error(
        "was recorded by fntrace {}, and some of it is not shown: upgrade fntrace",
        .0.as_deref().unwrap_or("?").escape_debug()
    )]
    Later(Option<String>),
}

fn lost_chunks(count: u64) -> String {
    match count {
        1 => "a corrupt or missing chunk of events, which leaves a gap".into(),
        _ => format!("{count} corrupt or missing chunks of events, which leave gaps"),
    }
}
