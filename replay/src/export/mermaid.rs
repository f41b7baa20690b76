//! A Mermaid flowchart: a node for each path, and an edge with a count from its caller.

use std::io::{self, Write};

use crate::analysis::{CallTree, View};

pub(super) fn write(view: &View, trees: &[CallTree], out: &mut dyn Write) -> io::Result<()> {
    writeln!(out, "flowchart TB")?;
    let mut earlier = 0;
    for tree in trees {
        let node_text = |id: usize| {
            let (depth, label) = (tree[id].depth, label(tree.name(view, id)));
            format!("{depth}_{}[\"{label}\"]", earlier + id)
        };
        for (id, node) in tree.nodes().iter().enumerate() {
            if let Some(parent) = node.parent {
                let (caller, callee) = (node_text(parent), node_text(id));
                let count = match view.count_text(node) {
                    count if count != "-" => format!("|{count}|"),
                    _ if node.is_sampled => "|sampled|".into(),
                    _ => String::new(),
                };
                writeln!(out, "  {caller} -->{count} {callee};")?;
            }
        }
        earlier += tree.nodes().len();
    }
    Ok(())
}

/// A label is read as Mermaid, then as Markdown, then as HTML. Entities get through all three.
fn label(name: &str) -> String {
    let mut label = String::new();
    for (at, c) in name.char_indices() {
        let is_inert = match c {
            // Emphasis ends with underscores that no letter follows.
            '_' => (name[at..].trim_start_matches('_')).starts_with(char::is_alphanumeric),
            ':' => name[..at].ends_with(':') || name[at..].starts_with("::"),
            // Mermaid drops a `;` from a line with either word, even in a label.
            _ if name[at..].starts_with("style") || name[at..].starts_with("classDef") => false,
            _ => c.is_ascii_alphanumeric(),
        };
        match is_inert {
            true => label.push(c),
            false => label += &format!("#{};", u32::from(c)),
        }
    }
    // Mermaid takes no empty label.
    if label.is_empty() {
        label += "#32;";
    }
    label
}
