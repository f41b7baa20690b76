//! Tests on made-up traces, with no terminal and no threads of their own.

mod driver;
mod honesty;
mod keys;
mod monkey;
mod screens;
mod seeking;
mod story;
mod type_ahead;
