//! Turns calls of allocators into points, between a thread's stack and its filter.

mod calls;
mod plans;
mod treatment;

pub(crate) use calls::HeapCalls;
pub(crate) use plans::add_plans;
pub(crate) use treatment::{Treatment, Treatments, is_unasked};
