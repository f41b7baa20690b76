//! The `live` command: records into a temporary folder, and replays that.

use clap::Args;

use crate::message::Failure;
use crate::options::{Common, ReplayArgs};
use crate::record::{self, RecordArgs};
use crate::show;

#[derive(Args)]
pub(crate) struct LiveArgs {
    #[command(flatten)]
    replay: ReplayArgs,
    #[command(flatten)]
    record: RecordArgs,
}

/// Returns the program's exit status.
pub(crate) fn command(mut common: Common, args: LiveArgs) -> Result<u8, Failure> {
    // A typing mistake should not cost a whole run.
    show::replay_fields(&args.replay)?;
    let folder = tempfile::TempDir::with_prefix("fntrace-").map_err(|error| {
        let message = format!(
            "cannot make a folder for the trace: {error}\n  \
             set TMPDIR to a folder that you can write to"
        );
        Failure::new(message, 1)
    })?;
    common.data = folder.path().join("trace");
    let recorded = record::run(&common, args.record)?;
    // These were applied while recording, when calls that have since been dropped still counted.
    (common.time_filter, common.depth) = (None, None);
    show::replay(&common, &args.replay)?;
    Ok(recorded.exit_code)
}
