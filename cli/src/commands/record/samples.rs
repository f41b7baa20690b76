//! `--sample`.

use clap::Args;
use fntrace_tracer::SampleOptions;

use crate::options::table::WHAT_TO_TRACE;

#[derive(Args)]
pub(super) struct SampleArgs {
    /// Also sample each running thread, HZ times a second, to see inside calls: inlined and
    /// untraced functions, and source lines
    #[arg(long, value_name = "HZ", num_args = 0..=1, require_equals = true)]
    #[arg(value_parser = clap::value_parser!(u32).range(1..=100_000), add = WHAT_TO_TRACE.in_short_help())]
    pub(super) sample: Option<Option<u32>>,
}

impl SampleArgs {
    pub(super) fn parse(&self) -> Option<SampleOptions> {
        self.sample.map(|frequency| SampleOptions { frequency })
    }
}
