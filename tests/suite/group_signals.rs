//! Signals that are sent to fntrace, or to its whole process group.
