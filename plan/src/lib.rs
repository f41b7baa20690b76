//! Decides what to hook in each ELF file, and plans the patches and the capture of values.
//!
//! A [`Catalog`] takes a [`Selection`] and open files, and gives a [`Module`] for each. Plans for
//! large modules are cached on disk. A [`Feature`] can ask for more hooks and values than the user
//! has selected. All addresses are file addresses, unless they are called live.
//!
//! The caller finds the files and installs the patches: nothing here touches a process. Machine code
//! is left to `fntrace-patcher`, and debug info to `fntrace-capture`. This crate is internal to fntrace.

#![forbid(unsafe_code)]

mod aliases;
mod catalog;
mod feature;
mod file;
mod hook;
mod module;
mod module_plan;
mod original_bytes;
mod pattern_hints;
mod planner;
mod runtime_filters;
mod selection;
mod values;
mod x86_64;

use x86_64 as arch;

pub use catalog::Catalog;
pub use feature::{Feature, ModuleFeature};
pub use file::{File, Role};
pub use fntrace_libmcount::layout::Mode;
pub use hook::{Function, FunctionKind, Hook};
pub use module::{Loaded, Module};
pub use module_plan::ModulePlan;
pub use original_bytes::OriginalBytes;
pub use planner::is_c_library;
pub use runtime_filters::depth_left_for;
pub use selection::{Libcalls, PatternError, Rule, Selection};
pub use values::{CapturePlans, Side, ValueRule, ValueRuleError, Values, is_unasked};
