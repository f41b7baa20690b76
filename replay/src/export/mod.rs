//! `dump`: a view in the formats of other tools.
//!
//! A timeline is written while it is read, one thread after another. The other formats are drawn from
//! the merged call tree. Either way, memory does not grow with the number of calls.

mod chrome;
mod dot;
mod flows;
mod folded;
mod heavy_paths;
mod mermaid;
mod perfetto;
mod protobuf;
mod raw;
mod svg;
mod timeline;
mod viewer_limits;

use std::io::{self, BufWriter, Write};
use std::num::NonZeroU64;

pub use viewer_limits::ExportSize;

use crate::analysis::{CallTree, View};
use chrome::Chrome;
use perfetto::Perfetto;
use raw::Raw;

/// The size of a pipe's buffer.
const BLOCK: usize = 1 << 16;

/// What an [`Export`] writes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ExportFormat {
    /// Each event on a line.
    Raw,
    /// Trace Event JSON.
    Chrome,
    /// Perfetto's protobuf.
    Perfetto,
    /// Folded stacks, with the nanoseconds that one sample stands for, unless that is left to us.
    Folded(Option<NonZeroU64>),
    /// A flame graph.
    Svg,
    /// Graphviz's DOT.
    Graphviz,
    /// A Mermaid flowchart.
    Mermaid,
}

/// A view, ready to be written in one format.
pub struct Export<'a> {
    view: &'a View<'a>,
    format: ExportFormat,
    trees: Option<Vec<CallTree>>,
}

impl<'a> Export<'a> {
    /// Reads the view now if the format is drawn from the call tree.
    pub fn new(view: &'a View<'a>, format: ExportFormat) -> Self {
        use ExportFormat::{Chrome, Perfetto, Raw};
        let is_timeline = matches!(format, Raw | Chrome | Perfetto);
        let trees = || CallTree::without_light_paths(CallTree::per_program(view), view);
        Self {
            view,
            format,
            trees: (!is_timeline).then(trees),
        }
    }

    /// The call trees. `None` for a timeline, which reads the view each time it is written.
    pub fn trees(&self) -> Option<&[CallTree]> {
        self.trees.as_deref()
    }

    /// Writes it, and tells how much that was.
    pub fn write(&self, out: &mut dyn Write) -> io::Result<ExportSize> {
        let (view, trees) = (self.view, self.trees().unwrap_or_default());
        let mut out = BufWriter::with_capacity(BLOCK, Counted { out, bytes: 0 });
        let mut size = ExportSize::of_trees(trees);
        match self.format {
            ExportFormat::Raw => size = timeline::write(view, Raw::new(view), &mut out)?,
            ExportFormat::Chrome => size = timeline::write(view, Chrome::new(view), &mut out)?,
            ExportFormat::Perfetto => size = timeline::write(view, Perfetto::new(view), &mut out)?,
            ExportFormat::Folded(sample) => {
                size.unreached_sample = folded::write(view, trees, sample, &mut out)?;
            }
            ExportFormat::Svg => svg::write(view, trees, &mut out)?,
            ExportFormat::Graphviz => size.edges = dot::write(view, trees, &mut out)?,
            ExportFormat::Mermaid => mermaid::write(view, trees, &mut out)?,
        }
        out.flush()?;
        size.bytes = out.get_ref().bytes;
        Ok(size)
    }
}

struct Counted<'w> {
    out: &'w mut dyn Write,
    bytes: u64,
}

impl Write for Counted<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let written = self.out.write(bytes)?;
        self.bytes += written as u64;
        Ok(written)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.out.flush()
    }
}
