//! `dump`: a trace for other tools.

use std::io::{self, Write};
use std::num::NonZeroU64;
use std::path::Path;

use clap::Args;
use fntrace_format::Trace;
use fntrace_replay::{Export, ExportFormat, ExportSize, Measure, Unit, View};

use crate::message::{Failure, say};
use crate::options::Common;
use crate::options::inlining::Unasked;
use crate::options::table::EXPORT;
use crate::options::weight::measure_parser;
use crate::output::format::{DumpFormat, extension};
use crate::output::{self, Output, progress};
use crate::view::open::{require_measure, with_trace};
use crate::view::options::weighted_options;
use crate::view::warnings::{say_empty, warn_of_estimates_in, warn_of_missing_weights};

#[derive(Args)]
pub(crate) struct DumpArgs {
    /// What to write. The default goes by the extension of -o's file, and without -o is raw
    #[arg(long, group = "kind", add = EXPORT.in_short_help())]
    format: Option<DumpFormat>,
    /// The same as --format chrome
    #[arg(long, group = "kind", add = EXPORT)]
    chrome: bool,
    /// The same as --format folded, or with -o FILE.svg as --format svg
    #[arg(long, group = "kind", add = EXPORT)]
    flame_graph: bool,
    /// The same as --format graphviz
    #[arg(long, group = "kind", add = EXPORT)]
    graphviz: bool,
    /// The same as --format mermaid
    #[arg(long, group = "kind", add = EXPORT)]
    mermaid: bool,
    /// Weigh each stack by this in place of its time
    #[arg(long, value_name = "MEASURE", value_parser = measure_parser(), add = EXPORT)]
    pub(crate) weight: Option<&'static Measure>,
    /// The time that a count of 1 stands for in folded stacks. The default is the least of 1us, 10us
    /// and so on that makes at most a million
    #[arg(long, value_name = "TIME", value_parser = parse_sample_time, add = EXPORT)]
    sample_time: Option<NonZeroU64>,
    /// A `--sample-time` from a file of options is skipped, not refused, where it would do nothing.
    #[arg(skip)]
    pub(crate) is_sample_time_typed: bool,
}

impl DumpArgs {
    pub(crate) fn check(&self, common: &Common) -> Result<(), Failure> {
        // To open and close a pipe would tell its reader that the output has ended.
        if self.format(common)? == ExportFormat::Perfetto
            && !output::is_pipe(common.output_file())
            && Output::open(common)?.is_terminal()
        {
            return Err(Failure::usage(
                "cannot write Perfetto's format to a terminal: it is binary\n  add -o trace.pftrace",
            ));
        }
        Ok(())
    }

    pub(crate) fn unasked_inlining(&self, common: &Common) -> Unasked {
        match self.format(common) {
            Ok(ExportFormat::Svg) => Unasked::Always,
            Ok(ExportFormat::Chrome | ExportFormat::Perfetto) => Unasked::Never,
            _ => Unasked::WithSamples,
        }
    }

    fn format(&self, common: &Common) -> Result<ExportFormat, Failure> {
        let flags = [
            (self.chrome, DumpFormat::Chrome),
            (self.flame_graph, DumpFormat::Folded),
            (self.graphviz, DumpFormat::Graphviz),
            (self.mermaid, DumpFormat::Mermaid),
        ];
        let flag = flags.into_iter().find(|&(is_set, _)| is_set);
        let given = self.format.or(flag.map(|(_, format)| format));
        let format = match (given, common.output_file()) {
            _ if self.flame_graph && extension(common) == "svg" => DumpFormat::Svg,
            (Some(format), _) => format,
            (None, Some(path)) => format_of(path, &extension(common))?,
            (None, None) => DumpFormat::Raw,
        };
        let is_timeline = matches!(
            format,
            DumpFormat::Raw | DumpFormat::Chrome | DumpFormat::Perfetto
        );
        if is_timeline && self.weight.is_some() {
            return Err(Failure::usage(
                "cannot weigh a timeline\n  leave out --weight, or add --format svg or folded",
            ));
        }
        if is_timeline && common.compensate {
            return Err(Failure::usage(
                "cannot compensate a timeline: it holds true timestamps\n  leave out --compensate, or add --format svg or folded",
            ));
        }
        if self.is_sample_time_typed && format != DumpFormat::Folded {
            return Err(Failure::usage(
                "cannot use --sample-time: only folded stacks count samples\n  leave it out, or add --format folded",
            ));
        }
        let unit = self.weight.map_or(Unit::Nanos, |measure| measure.unit);
        if self.is_sample_time_typed && unit != Unit::Nanos {
            return Err(Failure::usage(
                "cannot use --sample-time: this weight is no time\n  leave it out",
            ));
        }
        Ok(match format {
            DumpFormat::Raw => ExportFormat::Raw,
            DumpFormat::Chrome => ExportFormat::Chrome,
            DumpFormat::Perfetto => ExportFormat::Perfetto,
            DumpFormat::Folded => ExportFormat::Folded(self.sample_time),
            DumpFormat::Svg => ExportFormat::Svg,
            DumpFormat::Graphviz => ExportFormat::Graphviz,
            DumpFormat::Mermaid => ExportFormat::Mermaid,
        })
    }
}

fn format_of(path: &Path, extension: &str) -> Result<DumpFormat, Failure> {
    DumpFormat::of_extension(extension).ok_or_else(|| {
        Failure::usage(format!(
            "cannot tell the format of {} by its name\n  \
             add --format, or end it in .json, .pftrace, .svg, .folded, .dot, .mmd or .txt",
            path.display()
        ))
    })
}

fn parse_sample_time(text: &str) -> Result<NonZeroU64, String> {
    let time = fntrace_filter::parse_duration(text).map_err(|error| error.to_string())?;
    NonZeroU64::new(time.0).ok_or_else(|| "a sample must take some time\n  give 1ns or more".into())
}

pub(crate) fn command(common: &Common, args: &DumpArgs) -> Result<(), Failure> {
    let format = args.format(common)?;
    with_trace(common, |trace| {
        let mut options = weighted_options(common, args.weight);
        // The other trees show no sources, and would have the same name twice for no visible reason.
        options.srcline &= matches!(format, ExportFormat::Svg);
        let view = View::new(trace, options);
        require_measure(&view, args.weight)?;
        let output = Output::open(common)?;
        let is_terminal = output.is_terminal();
        let export = progress::reading(&view, "reading", || Export::new(&view, format));
        // A pipe may end in a pager, which has the terminal.
        let has_bar =
            export.trees().is_none() && !is_terminal && !output::is_pipe(common.output_file());
        let mut load = None;
        output.print(|out: &mut dyn Write| {
            load = Some(match has_bar {
                true => progress::reading(&view, "exporting", || export.write(out))?,
                false => export.write(out)?,
            });
            Ok(())
        })?;
        // Folded stacks have no comments, so the note on compensation goes to stderr.
        if matches!(format, ExportFormat::Folded(_)) {
            view.compensation().into_iter().for_each(say);
        }
        // Without a load, the pipe was closed early.
        let Some(load) = load else { return Ok(()) };
        if load.is_empty() {
            say_empty(args.weight);
        } else {
            export.empty_message(&load).into_iter().for_each(say);
            warn_of_missing_weights(&view, args.weight);
        }
        warn_of_estimates_in(&view, export.trees().unwrap_or_default());
        if !is_terminal {
            warn_if_too_large(trace, &export, format, &load);
        }
        Ok(())
    })
}

fn warn_if_too_large(trace: &Trace, export: &Export, format: ExportFormat, load: &ExportSize) {
    let measure = |options| {
        let view = View::new(trace, options);
        let job = || Export::new(&view, format).write(&mut io::sink());
        // Writing to nowhere can't fail.
        progress::reading(&view, "finding what would fit", job).unwrap_or_default()
    };
    if let Some(warning) = export.warning(load, measure) {
        say(format!("warning: {warning}"));
    }
}
