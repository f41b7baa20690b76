//! Arguments and results: which ones the user wants, and how the runtime is to copy them.

mod capture_plans;
mod rule;
mod wanted;

pub use capture_plans::{CapturePlans, is_unasked};
pub use rule::{Side, ValueRule, ValueRuleError};
pub use wanted::Values;
