//! Folded stacks, which `flamegraph.pl`, inferno and speedscope read: a path and a count on a line.

use std::io::{self, Write};
use std::num::NonZeroU64;

use crate::analysis::{CallTree, View};
use crate::weights::Unit;

/// As in uftrace, a sample is the least power of ten from 1 us to 1 s that makes no more than this.
const MOST_SAMPLES: u64 = 1_000_000;

/// Gives the time of a sample, if that was too long for any stack to be written.
pub(super) fn write(
    view: &View,
    trees: &[CallTree],
    sample: Option<NonZeroU64>,
    out: &mut dyn Write,
) -> io::Result<Option<u64>> {
    let total = CallTree::total_of(trees);
    let fitting = (3..9)
        .map(|power| 10u64.pow(power))
        .find(|sample| total / sample <= MOST_SAMPLES);
    let sample = match view.unit() {
        Unit::Nanos => sample.map_or(fitting.unwrap_or(1_000_000_000), NonZeroU64::get),
        Unit::Bytes | Unit::Count => 1,
    };
    // The programs are frames only if there are several to tell apart, or weights outside all calls.
    let first_depth = usize::from(trees.len() == 1 && trees[0][CallTree::ROOT].self_time == 0);
    let mut is_empty = true;
    for tree in trees {
        let mut path = String::new();
        let mut lengths = vec![0];
        for (id, node) in tree.nodes().iter().enumerate().skip(first_depth) {
            let depth = node.depth - first_depth;
            lengths.truncate(depth + 1);
            path.truncate(lengths[depth]);
            if depth > 0 {
                path.push(';');
            }
            push_frame(&mut path, tree.name(view, id));
            lengths.push(path.len());
            // What is too short to be a sample of a callee counts for its caller, and is not lost.
            let callees = tree.children(id);
            let of_callees: u64 = callees.map(|child| tree[child].total / sample).sum();
            let samples = (node.total / sample).saturating_sub(of_callees);
            if samples > 0 {
                writeln!(out, "{path} {samples}")?;
                is_empty = false;
            }
        }
    }
    Ok((is_empty && total > 0).then_some(sample))
}

/// The format has no escapes, so characters that look the same stand in for those with a meaning.
fn push_frame(path: &mut String, name: &str) {
    let name = name.replace(';', "\u{ff1b}");
    let is_number = |word: &str| {
        word.bytes()
            .all(|byte| byte.is_ascii_digit() || byte == b'.')
    };
    match name.rsplit_once(' ') {
        // Two numbers at the end of a line would be the counts of a differential graph.
        Some((rest, last)) if is_number(last) => path.extend([rest, "\u{a0}", last]),
        _ => path.push_str(&name),
    }
}
