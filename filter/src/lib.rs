//! Filters and triggers. The recorder and every view use this one engine, so that a filter means
//! the same wherever it is given. `docs/reference/filters.md` says what each one does.
//!
//! [`Rules`] hold what the user typed, and give a [`Summary`] of what they do with one function. A
//! [`Policy`] holds the summary of each site, and is shared by one [`Filter`] for each thread, which
//! stands between the thread's events and a `Sink`.
//!
//! The caller owes the policy each site's summary before that site's first event. Reading counters
//! is left to it too. This crate is internal to fntrace.

#![forbid(unsafe_code)]

mod actions;
mod c_runtime;
mod condition;
mod duration;
mod engine;
mod hints;
mod location;
mod module_pattern;
mod own_code;
mod pattern;
mod pending;
mod policy;
mod rule;
mod rules;
mod runtime_filters;
mod similar_names;
mod source_folders;
mod subject;
mod summary;
mod switches;

pub use actions::{Actions, Color, Scope, Switch};
pub use c_runtime::{START_UP_FUNCTIONS, is_runtime_library};
pub use duration::{DurationError, duration_text, parse_duration};
pub use engine::{Filter, Sampler};
pub use hints::{inlined_places, modules_with_function};
pub use location::Location;
pub use module_pattern::ModulePattern;
pub use own_code::{holds_own_code, is_own_name, is_toolchain};
pub use pattern::{Name, Pattern, PatternError, Syntax};
pub use policy::Policy;
pub use rule::{Kind, Rule, RuleError};
pub use rules::Rules;
pub use runtime_filters::{Effect, Levels};
pub use similar_names::similar_names;
pub use source_folders::{Folders, is_main};
pub use subject::Subject;
pub use summary::Summary;
pub use switches::Switches;
