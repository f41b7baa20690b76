//! Tests on made-up traces, with no terminal and no threads of their own.

mod driver;
mod keys;
mod located;
mod omissions;
mod random_input;
mod running_time;
mod screens;
mod script;
mod type_ahead;
