//! Programs under seccomp filters.
