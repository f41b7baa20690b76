//! The memory that tracing adds to a program.
