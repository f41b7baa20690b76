//! `--allocs`: hooks the allocators, and turns their calls into events of the heap.

mod allocators;
mod heap_events;
mod hooks;
mod recorder;
mod rust_allocator;
mod sites;

pub(super) use hooks::Allocations;
pub(super) use recorder::HeapRecorder;
