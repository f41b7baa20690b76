//! Programs at real-time priority.
