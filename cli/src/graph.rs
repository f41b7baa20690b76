//! `graph`: who calls whom, with the calls of each path merged.

use std::collections::BTreeSet;

use clap::Args;
use fntrace_replay::{CallTree, GraphField, GraphLayout, TaskGraph, View};

use crate::message::{Failure, say};
use crate::options::Common;
use crate::show::{view_options, warn_of_estimates, with_trace};
use crate::{progress, terminal};

/// How many names to offer in place of one that is not found.
const MAX_OFFERED: usize = 5;

#[derive(Args)]
pub(crate) struct GraphArgs {
    /// Show the paths that lead to this function, and what it calls
    #[arg(value_name = "FUNC")]
    function: Option<String>,
    /// Columns: total, self, addr; with --task total, self, tid; all; none. A leading + adds to the
    /// default, which is total, or with --task all
    #[arg(short = 'f', long, value_name = "FIELDS")]
    output_fields: Option<String>,
    /// Show which process made which threads and processes
    #[arg(long, conflicts_with = "function")]
    task: bool,
}

pub(crate) fn command(common: &Common, args: &GraphArgs) -> Result<(), Failure> {
    let fields = match args.task {
        true => GraphField::of_tasks(args.output_fields.as_deref()),
        false => GraphField::of_functions(args.output_fields.as_deref()),
    };
    let fields = fields.map_err(Failure::usage)?;
    with_trace(common, |trace| {
        let view = View::new(trace, view_options(common));
        if args.task {
            let graph = progress::reading(&view, "reading", || TaskGraph::new(&view));
            return terminal::print(!common.no_pager, |out| graph.write(&fields, out));
        }
        let function = args.function.as_deref().map(|name| find(&view, name));
        let layout = GraphLayout {
            fields: &fields,
            function: function.transpose()?,
            source_lines: common.srcline,
        };
        let trees = progress::reading(&view, "reading", || CallTree::per_program(&view));
        if let Some((name, index)) = args.function.as_ref().zip(layout.function)
            && (trees.iter()).all(|tree| tree.outermost(&view, index).is_empty())
        {
            let cause = "none of its calls is shown\n  loosen the filters, such as -t and -D";
            return Err(Failure::new(format!("cannot graph '{name}': {cause}"), 1));
        }
        terminal::print(!common.no_pager, |out| {
            fntrace_replay::graph(&view, &trees, layout, out)
        })?;
        remark_on(&view, &trees);
        Ok(())
    })
}

/// Tells what a picture of the trees can't: that it is empty, or that some times are guesses.
pub(crate) fn remark_on(view: &View, trees: &[CallTree]) {
    if trees.is_empty() {
        say("no calls to show\n  loosen the filters, or see what was recorded with fntrace info");
    }
    let nodes = trees.iter().flat_map(CallTree::nodes);
    let guessed = nodes.filter_map(|node| node.site.filter(|_| node.is_estimated));
    let names: BTreeSet<_> = guessed.map(|site| view.name(site)).collect();
    warn_of_estimates(&Vec::from_iter(names));
}

/// Takes a name as it is shown, its symbol, or the end of its path if that fits one function only.
fn find(view: &View, wanted: &str) -> Result<usize, Failure> {
    let symbol = || {
        let has_it = |&&site: &&_| view.function(site).is_some_and(|it| it.name == wanted);
        let site = view.metadata().sites.keys().find(has_it)?;
        Some(view.name_index(*site))
    };
    if let Some(index) = view.names().position(|name| name == wanted).or_else(symbol) {
        return Ok(index);
    }
    let ending = format!("::{wanted}");
    let (indices, mut offered): (Vec<_>, Vec<_>) = (view.names().enumerate())
        .filter(|(_, name)| name.ends_with(&ending))
        .unzip();
    let cause = match indices[..] {
        [index] => return Ok(index),
        [] => "no function of that name was called",
        _ => "several functions have that name",
    };
    if offered.is_empty() {
        let wanted = wanted.to_lowercase();
        offered.extend((view.names()).filter(|name| name.to_lowercase().contains(&wanted)));
    }
    offered.sort_by_key(|name| (name.len(), *name));
    offered.truncate(MAX_OFFERED);
    let remedy = match offered.is_empty() {
        true => "fntrace report lists the names".into(),
        false => format!("did you mean {}?", offered.join(", ")),
    };
    let message = format!("cannot graph '{wanted}': {cause}\n  {remedy}");
    Err(Failure::new(message, 1))
}
