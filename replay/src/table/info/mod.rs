//! `info`: the machine, the program, and how much of the program the trace covers.

mod facts;
mod lists;
mod table;
mod text;

use std::io::{self, Write};

use fntrace_format::Metadata;

use crate::table::Format;
use crate::text::Output;

pub use lists::{symbol_list, thread_list, unpatched_list};

/// Writes what the records say of the recording: in JSON as one object, and in CSV as one row. What
/// a damaged trace has lost is left out of the text, and has no value in the other two.
pub fn info(metadata: &Metadata, format: Format, out: &mut dyn Write) -> io::Result<()> {
    let out = &mut Output::new(out, false);
    match format {
        Format::Text => text::write(metadata, out),
        Format::Csv | Format::Json => table::summary().write_one(metadata, format, out),
    }
}
