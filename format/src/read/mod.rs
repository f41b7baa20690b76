//! Opens a trace, however damaged, and gives each thread's events.

pub(crate) mod builder;
pub(crate) mod damage;
pub(crate) mod thread_events;
pub(crate) mod trace;
pub(crate) mod unknown_records;
pub(crate) mod unknown_variant;
