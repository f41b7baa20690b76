//! The fntrace trace on disk. Internal to fntrace.
