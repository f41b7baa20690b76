//! `graph [FUNC]`, in uftrace's layout.

use std::io::{self, Write};

use super::fields::{GraphField, Row, write_header, write_row};
use crate::analysis::{
    Addresses, CallTree, FunctionTree, NameId, Node, NodeId, View, sampled_mark,
};
use crate::text::{Output, SourceText};

/// What [`graph`] prints of the trees.
#[derive(Clone, Copy, Debug)]
pub struct GraphLayout<'a> {
    /// The columns.
    pub fields: &'a [GraphField],
    /// Only this function's backtraces and callees.
    pub function: Option<NameId>,
    /// How many levels to show from each call of that function on, the call included.
    pub max_depth: Option<u32>,
}

/// Prints each tree, or each that has the layout's function.
pub fn graph(
    view: &View,
    trees: &[CallTree],
    layout: GraphLayout,
    out: &mut dyn Write,
) -> io::Result<()> {
    let mut printer = Printer {
        view,
        layout,
        addresses: Addresses::new(view),
        sources: SourceText::new(),
        out: Output::new(out, view.options.color),
    };
    printer.out.text(&view.preface());
    let least = view.options.least_of(CallTree::total_of(trees));
    for tree in trees {
        let Some(function) = layout.function else {
            if tree[CallTree::ROOT].total >= least {
                printer.write_title(tree)?;
                printer.write_tree(tree, least)?;
            }
            continue;
        };
        let wanted = FunctionTree {
            max_depth: layout.max_depth,
            ..FunctionTree::of_callees(function)
        };
        if let Some(callees) = tree.rooted_at(wanted) {
            printer.write_title(&callees)?;
            let least = view.options.least_of(callees[CallTree::ROOT].total);
            let ends = (tree.outermost_nodes(function)).filter(|&id| tree[id].total >= least);
            printer.write_backtraces(tree, ends.collect())?;
            printer.write_tree(&callees, least)?;
        }
    }
    printer.out.flush()
}

struct Printer<'a, 'w> {
    view: &'a View<'a>,
    layout: GraphLayout<'a>,
    addresses: Addresses<'a>,
    sources: SourceText,
    out: Output<'w>,
}

impl Printer<'_, '_> {
    fn write_title(&mut self, tree: &CallTree) -> io::Result<()> {
        let name = tree.name(self.view, CallTree::ROOT);
        // The moment at which a recording began tells it from any other.
        let session = self.view.metadata().session.as_ref();
        let id = session.map_or(0, |session| session.started.0);
        let title = format!("# Function Call Graph for '{name}' (session: {id:016x})");
        self.out.line(&title)
    }

    /// The path whose first call is the latest comes first, as in uftrace.
    fn write_backtraces(&mut self, tree: &CallTree, mut ends: Vec<NodeId>) -> io::Result<()> {
        self.out.line("=============== BACKTRACE ===============")?;
        ends.sort_by_key(|&id| tree[id].first_time);
        for (number, &end) in ends.iter().rev().enumerate() {
            let hits = self.view.count_text(&tree[end]);
            (self.out).text(&format!(" backtrace #{number}: hit {hits}, "));
            if let Some(measure) = self.view.options.weight {
                let amount = measure.unit.text(tree[end].total);
                self.out.text(&format!("{} {amount}", measure.name));
            } else {
                self.out.text("time ");
                self.out.duration(tree[end].total);
            }
            self.out.end_line()?;
            let path: Vec<_> = tree.ancestry(end).collect();
            for (depth, &id) in path.iter().rev().skip(1).enumerate() {
                let name = tree.name(self.view, id);
                let address = self.address(&tree[id]);
                let address = address.map_or("?".into(), |address| format!("{address:#x}"));
                self.out.line(&format!("   [{depth}] {name} ({address})"))?;
            }
            self.out.end_line()?;
        }
        Ok(())
    }

    /// An only child stands right below its parent, so a long chain of calls needs no indent.
    fn write_tree(&mut self, tree: &CallTree, least: u64) -> io::Result<()> {
        let pruned = (least > 0).then(|| tree.pruned(least));
        let tree = pruned.as_ref().unwrap_or(tree);
        self.out.line("========== FUNCTION CALL GRAPH ==========")?;
        let last = match self.view.options().srcline {
            true => "FUNCTION [SOURCE]",
            false => "FUNCTION",
        };
        let (fields, weight) = (self.layout.fields, self.view.options.weight);
        write_header(fields, weight, last, &mut self.out)?;
        let mut indent = String::new();
        // How much of `indent` the children of each open node have.
        let mut widths = vec![0];
        for (id, node) in tree.nodes().iter().enumerate() {
            widths.truncate(node.depth + 1);
            indent.truncate(widths[node.depth]);
            let is_first = node.parent.is_none_or(|parent| id == parent + 1);
            let is_last = tree.next_sibling(id).is_none();
            if !is_first {
                write_row(fields, &Row::default(), &mut self.out);
                self.out.text(&indent);
                self.out.line(" | ")?;
            }
            self.write_columns(node);
            self.out.text(&indent);
            if !(is_first && is_last) {
                self.out.text(" +-");
                indent += if is_last { "   " } else { " | " };
            }
            widths.push(indent.len());
            self.write_name(tree, id)?;
        }
        self.out.end_line()
    }

    fn write_columns(&mut self, node: &Node) {
        let wants_address = self.layout.fields.contains(&GraphField::Address);
        let address = (wants_address && node.site.is_some()).then(|| self.address(node));
        let id = address.map(|address| address.map_or("?".into(), |known| format!("{known:x}")));
        let row = Row {
            total: node.total,
            self_time: node.self_time,
            id: id.as_deref().unwrap_or(""),
            unit: self.view.unit(),
        };
        write_row(self.layout.fields, &row, &mut self.out);
    }

    fn write_name(&mut self, tree: &CallTree, id: NodeId) -> io::Result<()> {
        self.out.text("(");
        self.out.text(&self.view.count_text(&tree[id]));
        self.out.text(") ");
        self.out.text(tree.name(self.view, id));
        self.out.text(sampled_mark(tree[id].is_sampled));
        if self.view.options().srcline
            && let Some(source) = tree[id].site.and_then(|site| self.view.source(site))
        {
            (self.out).text(&format!(" [{}]", self.sources.of(source)));
        }
        self.out.end_line()
    }

    fn address(&self, node: &Node) -> Option<u64> {
        self.addresses
            .of(node.site?, node.first_thread, node.first_time)
    }
}
