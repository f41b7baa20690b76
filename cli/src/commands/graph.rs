//! `graph`: who calls whom, with the calls of each path merged.

use std::collections::BTreeSet;
use std::iter::successors;

use clap::Args;
use fntrace_replay::{CallTree, GraphField, GraphLayout, ThreadGraph, View};
use fntrace_symbols::redirected_from;

use crate::message::{Failure, say};
use crate::options::Common;
use crate::options::table::LAYOUT;
use crate::options::weight::WeightArgs;
use crate::output::{self, progress};
use crate::view::open::{require_measure, with_trace};
use crate::view::options::weighted_options;
use crate::view::warnings::{say_empty, warn_of_estimates_in, warn_of_missing_weights};

/// How many names to offer in place of one that is not found.
const MAX_OFFERED: usize = 5;

#[derive(Args)]
pub(crate) struct GraphArgs {
    /// Show the paths that lead to this function, and what it calls
    #[arg(value_name = "FUNC")]
    function: Option<String>,
    /// Columns: total, self, addr; with --task total, self, tid; all; none. A leading + adds to the
    /// default, which is total, or with --task all
    #[arg(short = 'f', long, value_name = "FIELDS", add = LAYOUT.in_short_help())]
    output_fields: Option<String>,
    /// Show which process made which threads and processes
    #[arg(long, conflicts_with = "function", conflicts_with = "weight", add = LAYOUT.in_short_help())]
    task: bool,
    #[command(flatten)]
    pub(crate) weight: WeightArgs,
}

impl GraphArgs {
    pub(crate) fn fields(&self) -> Result<Vec<GraphField>, Failure> {
        let fields = match self.task {
            true => GraphField::of_threads(self.output_fields.as_deref()),
            false => GraphField::of_functions(self.output_fields.as_deref()),
        };
        fields.map_err(Failure::usage)
    }
}

pub(crate) fn command(common: &Common, args: &GraphArgs) -> Result<(), Failure> {
    let fields = args.fields()?;
    with_trace(common, |trace| {
        let mut options = weighted_options(common, args.weight.weight);
        // As in uftrace, depth counts from the function, however deep that is called.
        let max_depth = options.rules.max_depth.take_if(|_| args.function.is_some());
        let view = View::new(trace, options);
        require_measure(&view, args.weight.weight)?;
        if args.task {
            let graph = progress::reading(&view, "reading", || ThreadGraph::new(&view));
            return output::print(common, |out| graph.write(&fields, out));
        }
        let functions = match &args.function {
            Some(name) => find(&view, name)?.into_iter().map(Some).collect(),
            None => vec![None],
        };
        let trees = progress::reading(&view, "reading", || CallTree::per_program(&view));
        output::print(common, |out| {
            functions.iter().try_for_each(|&function| {
                let layout = GraphLayout {
                    fields: &fields,
                    function,
                    max_depth,
                };
                fntrace_replay::graph(&view, &trees, layout, out)
            })
        })?;
        let is_shown =
            |&name: &usize| (trees.iter()).any(|tree| tree.outermost_nodes(name).next().is_some());
        if let Some(name) = &args.function
            && !functions.iter().flatten().any(is_shown)
        {
            let cause = "none of its calls is shown\n  loosen the filters, such as -t and -F";
            say(format!("nothing to graph for '{name}': {cause}"));
        } else if trees.is_empty() {
            say_empty(args.weight.weight);
        } else {
            warn_of_missing_weights(&view, args.weight.weight);
        }
        warn_of_estimates_in(&view, &trees);
        Ok(())
    })
}

/// Takes a name as it is shown, its symbol, or the end of its path if that fits one name only.
/// With `--srcline` a name may have several indices.
fn find(view: &View, wanted: &str) -> Result<Vec<usize>, Failure> {
    let indices_of = |text: &str| {
        let named = view.names().enumerate().filter(|&(_, name)| name == text);
        Vec::from_iter(named.map(|(index, _)| index))
    };
    let mut found = indices_of(wanted);
    if found.is_empty() {
        let is_meant = |symbol: &String| {
            successors(Some(&**symbol), |name| redirected_from(name)).any(|name| name == wanted)
        };
        let has_it = |&&site: &&_| {
            view.function(site).is_some_and(|function| {
                is_meant(&function.name) || function.aliases.iter().any(is_meant)
            })
        };
        let site = view.metadata().sites.keys().find(has_it);
        found.extend(site.map(|&site| view.name_index(site)));
    }
    if !found.is_empty() {
        return Ok(found);
    }
    let (ending, mut seen) = (format!("::{wanted}"), BTreeSet::new());
    let ends_so = |name: &&str| name.ends_with(&ending);
    let mut offered = Vec::from_iter(view.names().filter(ends_so));
    offered.retain(|&name| seen.insert(name));
    let cause = match offered[..] {
        [name] => return Ok(indices_of(name)),
        [] => "no function of that name was called",
        _ => "several functions have that name",
    };
    if offered.is_empty() {
        offered = fntrace_filter::similar_names(wanted, view.names());
    }
    offered.truncate(MAX_OFFERED);
    let remedy = match offered.is_empty() {
        true => "fntrace report lists the names".into(),
        false => format!("did you mean {}?", offered.join(", ")),
    };
    let message = format!("cannot graph '{wanted}': {cause}\n  {remedy}");
    Err(Failure::new(message))
}
