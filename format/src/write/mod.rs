//! Writes a trace: its folder, its files, and a flight recording's buffer.

pub(crate) mod draft;
pub(crate) mod events_files;
pub(crate) mod flight_buffer;
pub(crate) mod writer;
