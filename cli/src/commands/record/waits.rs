//! Which waits `record` takes from the scheduler, and `--wakers`.

use clap::Args;
use fntrace_tracer::WaitOptions;

use crate::message::Failure;
use crate::options::Common;
use crate::options::table::WHAT_TO_TRACE;

#[derive(Args)]
pub(super) struct WaitArgs {
    /// Record which thread ends each wait, with the kernel's stacks; needs root
    #[arg(long, add = WHAT_TO_TRACE)]
    wakers: bool,
}

impl WaitArgs {
    pub(super) fn parse(&self, common: &Common) -> Result<WaitOptions, Failure> {
        let blocked = !(common.no_sched || common.no_event);
        if self.wakers && !blocked {
            return Err(Failure::usage(
                "cannot record wakers without waits\n  leave out --no-sched and --no-event",
            ));
        }
        Ok(WaitOptions {
            blocked,
            preempted: !common.no_sched_preempt,
            wakers: self.wakers,
        })
    }
}
