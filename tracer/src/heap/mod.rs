//! Turns calls of allocators into points, between a thread's stack and its filter.

mod calls;
mod treatment;

pub(crate) use calls::HeapCalls;
pub(crate) use treatment::{Treatment, Treatments, is_unasked};
