//! Chooses the `syscall` instructions that get hooks. They get them in every module, selected or not.

use fntrace_libmcount::syscalls::{concerns_plans, is_announced, may_wait};
use fntrace_patcher::{Plan, Request, Survey, Syscall, ends_sigreturn};

use super::symbol_scan::Scan;
use crate::selection::Selection;

/// Unwinders know the code that makes this call by its bytes.
const RT_SIGRETURN: u32 = libc::SYS_rt_sigreturn as u32;

/// Whether the call with this number needs the hook before it.
pub(super) fn is_wanted(number: u32, selection: &Selection) -> bool {
    may_wait(number) || is_announced(number) || (selection.needs_plans() && concerns_plans(number))
}

/// They need no cookie, so they come after all other requests.
pub(super) fn requests(scan: &Scan<'_>, survey: &Survey<'_>) -> Vec<Request> {
    let mut requests = Vec::new();
    for Syscall { address, numbers } in survey.syscalls() {
        // The FDE of glibc's signal restorer starts a byte early, so its instructions are decoded out of step.
        let is_in_restorer = || ends_sigreturn(address, |start, len| scan.elf.bytes_at(start, len));
        let mut known = numbers.iter().flatten();
        if known.any(|&number| number == RT_SIGRETURN) || is_in_restorer() {
            continue;
        }
        let may_be = |test: &dyn Fn(u32) -> bool| {
            (numbers.as_ref()).is_none_or(|numbers| numbers.iter().copied().any(test))
        };
        if may_be(&|number| is_wanted(number, scan.selection)) {
            requests.push(Request::BeforeSyscall { address });
        }
        // Without the hook behind it, the range of a call stays with the tracer until the next plan.
        let has_range = |number| {
            concerns_plans(number)
                && ![libc::SYS_ioctl, libc::SYS_rt_sigaction].contains(&number.into())
        };
        if may_be(&may_wait) || (scan.selection.needs_plans() && may_be(&has_range)) {
            requests.push(Request::AfterSyscall { address });
        }
    }
    requests
}

/// The plan for a module in which nothing else is hooked, unless there is nothing to write.
pub(super) fn plan(scan: &Scan<'_>, survey: &Survey<'_>) -> Option<Plan> {
    if scan.elf.has_text_relocations() {
        return None;
    }
    let plan = survey.plan_with(scan.plan_options(), &requests(scan, survey));
    plan.outcomes().iter().any(Result::is_ok).then_some(plan)
}
