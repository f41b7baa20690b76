//! System calls that an ignored signal wakes.
