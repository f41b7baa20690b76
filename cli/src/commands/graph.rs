//! `graph`: who calls whom, with the calls of each path merged.

use clap::Args;
use fntrace_replay::{CallTree, GraphField, GraphLayout, ThreadGraph, View};

use crate::message::{Failure, say};
use crate::options::Common;
use crate::options::table::LAYOUT;
use crate::options::weight::WeightArgs;
use crate::output::{self, progress};
use crate::view::function::find;
use crate::view::open::{require_measure, with_trace};
use crate::view::options::weighted_options;
use crate::view::warnings::{say_empty, warn_of_estimates_in, warn_of_missing_weights};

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
    #[arg(long, conflicts_with_all = ["function", "weight", "min_share"], add = LAYOUT.in_short_help())]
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
            Some(name) => find(&view, name, "graph")?.into_iter().map(Some).collect(),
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
