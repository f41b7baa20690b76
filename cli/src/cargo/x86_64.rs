//! Cargo's targets whose programs can be traced on x86-64.

use crate::message::Failure;

/// These replace a runner that the project configures, whereas `--config` would be merged with it.
pub(super) const RUNNER_VARIABLES: [&str; 2] = [
    "CARGO_TARGET_X86_64_UNKNOWN_LINUX_GNU_RUNNER",
    "CARGO_TARGET_X86_64_UNKNOWN_LINUX_MUSL_RUNNER",
];

/// A `.json` target passes: only the built program shows which machine it is for.
pub(super) fn check_target(target: &str) -> Result<(), Failure> {
    let is_linux = target.starts_with("x86_64-") && target.contains("-linux");
    if target == "host-tuple" || target.ends_with(".json") || (is_linux && !target.ends_with("x32"))
    {
        return Ok(());
    }
    Err(Failure::usage(format!(
        "cannot trace a program for {target}: fntrace traces only x86-64 Linux\n  \
         leave --target out, or name x86_64-unknown-linux-gnu or x86_64-unknown-linux-musl"
    )))
}
