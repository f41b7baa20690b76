//! `--format` of the commands that write a table: `report` and `info`.

use clap::ValueEnum;
use fntrace_replay::Format;

use crate::message::Failure;
use crate::options::Common;
use crate::output;

#[derive(Clone, Copy, ValueEnum)]
pub(crate) enum TableFormat {
    Text,
    Csv,
    Json,
}

/// Without `--format`, the extension of `-o`'s file decides.
pub(crate) fn choose(given: Option<TableFormat>, common: &Common) -> Result<Format, Failure> {
    match (given, &*output::extension(common)) {
        (Some(TableFormat::Text), _) => Ok(Format::Text),
        (Some(TableFormat::Csv), _) | (None, "csv") => Ok(Format::Csv),
        (Some(TableFormat::Json), _) | (None, "json") => Ok(Format::Json),
        (None, _) => output::check_text(common).map(|()| Format::Text),
    }
}
