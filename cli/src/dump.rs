//! `dump`: a trace for other tools.

use clap::Args;
use fntrace_replay::View;

use crate::message::Failure;
use crate::options::Common;
use crate::show::{view_options, with_trace};
use crate::terminal;

#[derive(Args)]
pub(crate) struct DumpArgs {
    /// Write Trace Event JSON, for ui.perfetto.dev and chrome://tracing
    #[arg(long)]
    pub(crate) chrome: bool,
}

pub(crate) fn command(common: &Common, args: &DumpArgs) -> Result<(), Failure> {
    if !args.chrome {
        return Err(Failure::usage(
            "cannot dump: no format is chosen\n  add --chrome",
        ));
    }
    with_trace(common, |trace| {
        let view = View::new(trace, view_options(common));
        terminal::print(!common.no_pager, |out| fntrace_replay::chrome(&view, out))
    })
}
