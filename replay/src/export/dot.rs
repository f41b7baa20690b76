//! Graphviz's DOT: a node for each function, and an edge with a count for each caller and callee.

use std::borrow::Cow;
use std::collections::{BTreeSet, HashMap};
use std::io::{self, Write};

use crate::analysis::{CallTree, View, escape};
use crate::text::shortened;

/// Graphviz reads no token of more than 16 KiB, and lays out no node that is as wide.
const LONGEST: usize = 500;

/// Returns the number of edges.
pub(super) fn write(view: &View, trees: &[CallTree], out: &mut dyn Write) -> io::Result<u64> {
    if let Some(session) = &view.metadata().session {
        let comment = |text: &str| shortened(&escape(text), LONGEST).into_owned();
        writeln!(out, "# version \"fntrace {}\"", comment(&session.version))?;
        let command_line = comment(&session.command_line.join(" "));
        writeln!(out, "# command_line \"{command_line}\"\n")?;
    }
    let first = trees.first();
    let title = first.map_or("", |tree| tree.name(view, CallTree::ROOT));
    writeln!(out, "digraph {} {{ ", quoted(title))?;
    let programs: Vec<_> = trees.iter().map(|tree| program(view, tree)).collect();
    let mut edges = Vec::new();
    let mut places = HashMap::new();
    for (tree, program) in trees.iter().zip(&programs) {
        for (id, node) in tree.nodes().iter().enumerate() {
            let caller = match node.parent {
                None => continue,
                Some(CallTree::ROOT) => program,
                Some(parent) => tree.name(view, parent),
            };
            let ends = (caller, tree.name(view, id));
            let place = *places.entry(ends).or_insert_with(|| {
                let mut sum = *node;
                sum.calls = 0;
                edges.push((ends, sum));
                edges.len() - 1
            });
            edges[place].1.calls += node.calls;
        }
    }
    let mut long_names = BTreeSet::new();
    for &((caller, callee), sum) in &edges {
        let count = view.count_text(&sum);
        let ends = [caller, callee].into_iter();
        long_names.extend(ends.filter(|name| name.len() > LONGEST));
        let (caller, callee) = (quoted(caller), quoted(callee));
        writeln!(out, "    {caller} -> {callee} [xlabel = \"{count}\"]")?;
    }
    for name in long_names {
        let label = quoted(&shortened(name, LONGEST));
        writeln!(out, "    {} [label = {label}]", quoted(name))?;
    }
    writeln!(out, "}}")?;
    Ok(edges.len() as u64)
}

/// A program that is called like a function must not become one node with it.
fn program<'a>(view: &'a View, tree: &'a CallTree) -> Cow<'a, str> {
    let name = tree.name(view, CallTree::ROOT);
    match (1..tree.nodes().len()).any(|id| tree.name(view, id) == name) {
        true => format!("{name} (program)").into(),
        false => name.into(),
    }
}

fn quoted(text: &str) -> String {
    let mut quoted = String::from('"');
    for (index, c) in text.chars().enumerate() {
        if index > 0 && index % LONGEST == 0 {
            quoted += "\" + \"";
        }
        match c {
            '"' | '\\' => quoted.extend(['\\', c]),
            // Labels may hold entities, and names that begin with `%` are Graphviz's own.
            '&' | '%' => quoted += &format!("&#{};", u32::from(c)),
            '\u{fffe}' | '\u{ffff}' => quoted += &format!("\\{}", c.escape_unicode()),
            _ => quoted.push(c),
        }
    }
    quoted + "\""
}
