//! `-E` and `--list-event`.

use clap::Args;
use fntrace_filter::Syntax;
use fntrace_replay::escape;
use fntrace_tracer::{FAILURE_STATUS, ListedProbe, ProbeRule, Target, check_proc};

use crate::message::{Failure, say};
use crate::options::Common;
use crate::options::table::WHAT_TO_TRACE;
use crate::output;

#[derive(Args)]
pub(super) struct ProbeArgs {
    /// Record the hits of these SDT probes and LTTng tracepoints, with all their arguments or with
    /// those given as argN[/FORMAT]
    #[arg(short = 'E', long, value_name = "PROVIDER:NAME[@SPEC,...]")]
    #[arg(alias = "Event", value_delimiter = ';', add = WHAT_TO_TRACE)]
    event: Vec<String>,
    /// List the probes of the program and its libraries, and don't run it
    #[arg(long, add = WHAT_TO_TRACE)]
    pub(super) list_event: bool,
}

impl ProbeArgs {
    pub(super) fn parse(&self, syntax: Syntax) -> Result<Vec<ProbeRule>, Failure> {
        let rules =
            (self.event.iter()).filter_map(|text| ProbeRule::parse(text, syntax).transpose());
        rules.collect::<Result<_, _>>().map_err(Failure::usage)
    }
}

pub(super) fn list(common: &Common, target: &Target) -> Result<(), Failure> {
    if let Target::Process(pid) = target {
        let refusal = |cause| format!("cannot list the probes of process {pid}: {cause}");
        check_proc().map_err(|cause| Failure::with_status(refusal(cause), FAILURE_STATUS))?;
    }
    let probes = target.probes().map_err(Failure::new)?;
    if probes.is_empty() {
        say(
            "the program and its libraries have no probes\n  for a library that it loads later, name that file, or use -p",
        );
        return Ok(());
    }
    let row = |probe: &ListedProbe| {
        let kind = probe.sites.map_or("lttng", |_| "sdt");
        let sites = probe.sites.map_or("-".into(), |sites| sites.to_string());
        [&probe.name, kind, &sites, &probe.module, &probe.arguments]
            .map(|cell| escape(cell).into_owned())
    };
    let titles = ["Probe", "Kind", "Sites", "Module", "Arguments"].map(String::from);
    let rows = Vec::from_iter(std::iter::once(titles).chain(probes.iter().map(row)));
    let width = |column: usize| rows.iter().map(|row| row[column].chars().count()).max();
    let [names, modules] = [0, 3].map(|column| width(column).unwrap_or(0));
    output::print(common, |out| {
        for [name, kind, sites, module, arguments] in &rows {
            let line =
                format!("{name:names$}  {kind:5}  {sites:>5}  {module:modules$}  {arguments}");
            writeln!(out, "{}", line.trim_end())?;
        }
        Ok(())
    })
}
