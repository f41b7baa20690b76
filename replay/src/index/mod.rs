//! Finding calls in a trace without reading all of it.
