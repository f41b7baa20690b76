//! The values of `--format`, and the extensions of `-o`'s file that stand for them.

use std::path::Path;

use clap::ValueEnum;
use fntrace_replay::Format;

use crate::message::Failure;
use crate::options::Common;

/// Extensions that promise something other than text, besides those of the formats of `dump`.
const NOT_TEXT: [&str; 3] = ["csv", "png", "html"];

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub(crate) enum DumpFormat {
    /// Each event on a line (.txt)
    Raw,
    /// A timeline for ui.perfetto.dev and chrome://tracing (.json)
    #[value(alias = "json")]
    Chrome,
    /// A smaller timeline for ui.perfetto.dev (.pftrace)
    Perfetto,
    /// Folded stacks for flamegraph.pl, inferno and speedscope (.folded)
    Folded,
    /// A flame graph to zoom and search in a browser (.svg)
    Svg,
    /// A call graph for dot (.dot)
    #[value(alias = "dot")]
    Graphviz,
    /// A call tree for Markdown pages (.mmd)
    Mermaid,
}

impl DumpFormat {
    /// `extension` is in lower case.
    pub(crate) fn of_extension(extension: &str) -> Option<Self> {
        Some(match extension {
            "" | "txt" => Self::Raw,
            "json" => Self::Chrome,
            "pftrace" | "perfetto-trace" | "perfetto" => Self::Perfetto,
            "folded" => Self::Folded,
            "svg" => Self::Svg,
            "dot" | "gv" => Self::Graphviz,
            "mmd" | "mermaid" => Self::Mermaid,
            _ => return None,
        })
    }
}

#[derive(Clone, Copy, ValueEnum)]
pub(crate) enum TableFormat {
    Text,
    Csv,
    Json,
}

/// For `report` and `info`. Without `--format`, the extension of `-o`'s file decides.
pub(crate) fn of_table(given: Option<TableFormat>, common: &Common) -> Result<Format, Failure> {
    match (given, &*extension(common)) {
        (Some(TableFormat::Text), _) => Ok(Format::Text),
        (Some(TableFormat::Csv), _) | (None, "csv") => Ok(Format::Csv),
        (Some(TableFormat::Json), _) | (None, "json") => Ok(Format::Json),
        (None, _) => check_text(common).map(|()| Format::Text),
    }
}

/// The extension of `-o`'s file, in lower case. It is empty if there is none.
pub(crate) fn extension(common: &Common) -> String {
    let extension = common.output_file().and_then(Path::extension);
    extension.map_or(String::new(), |text| text.to_string_lossy().to_lowercase())
}

/// For a view that is about to write text: refuses a file whose name promises another format.
pub(crate) fn check_text(common: &Common) -> Result<(), Failure> {
    let extension = extension(common);
    let is_export =
        DumpFormat::of_extension(&extension).is_some_and(|format| format != DumpFormat::Raw);
    match common.output_file() {
        Some(path) if is_export || NOT_TEXT.contains(&&*extension) => Err(Failure::usage(format!(
            "cannot write {}: this view is plain text\n  \
             name a .txt file; report and info write .csv and .json, and dump draws and exports",
            path.display()
        ))),
        _ => Ok(()),
    }
}
