//! The formats of `dump`, and the file names that stand for them.

use clap::ValueEnum;

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub(crate) enum Format {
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

impl Format {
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
