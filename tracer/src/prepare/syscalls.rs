//! Chooses the `syscall` instructions that get hooks. They get them in every module, selected or not.

use fntrace_libmcount::syscalls::{is_announced, may_wait, unmaps};
use fntrace_patcher::{Plan, Request, Survey, Syscall};

use super::outline::Outline;
use crate::selection::Selection;

/// Unwinders know the code that makes this call by its bytes.
const RT_SIGRETURN: u32 = libc::SYS_rt_sigreturn as u32;

/// They need no cookie, so they come after all other requests.
pub(super) fn requests(survey: &Survey<'_>, selection: &Selection) -> Vec<Request> {
    let mut requests = Vec::new();
    for Syscall { address, numbers } in survey.syscalls() {
        if numbers
            .iter()
            .flatten()
            .any(|&number| number == RT_SIGRETURN)
        {
            continue;
        }
        let may_be = |test: fn(u32) -> bool| {
            (numbers.as_ref()).is_none_or(|numbers| numbers.iter().copied().any(test))
        };
        if may_be(may_wait) {
            requests.push(Request::BeforeSyscall { address });
            requests.push(Request::AfterSyscall { address });
        } else if may_be(is_announced) || (selection.needs_plans() && may_be(unmaps)) {
            requests.push(Request::BeforeSyscall { address });
        }
    }
    requests
}

/// The plan for a module in which nothing else is hooked, unless there is nothing to write.
pub(super) fn plan(outline: &Outline<'_>, survey: &Survey<'_>) -> Option<Plan> {
    if outline.elf.has_text_relocations() {
        return None;
    }
    let plan = survey.plan_in(outline.manner(), &requests(survey, outline.selection));
    plan.outcomes().iter().any(Result::is_ok).then_some(plan)
}
