//! Arguments and results as a trace holds them, and their text.
//!
//! A function's [`Signature`] says which bytes of an event make up which value, and [`Types`] say
//! how to read them. An event's bytes are some words from registers and the stack, followed by
//! [`Block`]s: copies of the memory that those words lead to. Pointers are followed by address, as
//! in a core dump, so nothing here depends on how the recorder chose what to copy.
//!
//! The caller owes this crate nothing: any bytes and any types give text, in bounded time and free
//! of control characters. What was unreadable or is unknown shows as `?`, and what a limit cut off
//! as `...`. Finding where values live is left to the recorder. This crate is internal to fntrace.

#![forbid(unsafe_code)]

mod block;
mod captured;
mod event_text;
mod float;
mod futures;
mod integer_argument;
mod quote;
mod render;
mod signature;
mod types;

pub use block::{Block, BlockKind};
pub use futures::{Await, FutureType, Mark, Role};
pub use integer_argument::{Argument, Integer, NoInteger};
pub use signature::{Capture, Language, Limits, Piece, Place, Signature, Value};
pub use types::{Constant, Field, Notation, Span, Tag, Type, TypeId, Types, Variant};
