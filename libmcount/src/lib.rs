//! The runtime that fntrace injects. Internal to fntrace.
