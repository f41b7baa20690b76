//! Which functions are inlined at an address.

use std::sync::Arc;

use rayon::prelude::*;
use rustc_hash::FxHashMap;

use super::info::DebugInfo;
use super::lines::Line;
use super::unit::Entry;

/// A function that the compiler has inlined.
#[derive(Debug, PartialEq, Eq)]
pub struct InlinedFunction {
    /// Its symbol, or else its qualified name.
    pub name: String,
    /// Where it is defined.
    pub definition: Option<Line>,
}

/// A call that the compiler has replaced by the function's body.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct InlinedCall {
    /// The function.
    pub function: Arc<InlinedFunction>,
    /// The line of the call.
    pub line: Option<Line>,
}

/// The functions that have been read, by their abstract instances.
type Known<'a> = FxHashMap<Entry<'a>, Arc<InlinedFunction>>;

impl DebugInfo {
    /// For each of the sorted addresses, the inlined calls that hold it, outermost first.
    pub fn inlined_calls(&self, addresses: &[u64]) -> Vec<Vec<InlinedCall>> {
        let with_function = |&address: &u64| (address, self.function_around(address));
        let placed: Vec<_> = addresses.par_iter().map(with_function).collect();
        let by_function = placed.par_chunk_by(|one, next| one.1 == next.1);
        let calls = by_function.map_init(Known::default, |known, placed| {
            let addresses = Vec::from_iter(placed.iter().map(|&(address, _)| address));
            match placed[0].1 {
                Some(function) => function.inlined_calls(&addresses, known),
                None => vec![Vec::new(); addresses.len()],
            }
        });
        calls.flatten_iter().collect()
    }

    pub(super) fn function_around(&self, address: u64) -> Option<Entry<'_>> {
        (self.units_at(address)).find_map(|unit| unit.split_or_self().function_around(address))
    }
}

#[expect(clippy::mutable_key_type, reason = "an entry hashes by its place")]
impl<'a> Entry<'a> {
    /// One walk serves all the addresses: an optimised function may have thousands of inlined calls.
    fn inlined_calls(self, addresses: &[u64], known: &mut Known<'a>) -> Vec<Vec<InlinedCall>> {
        let mut chains = vec![Vec::new(); addresses.len()];
        // The depths of the inlined calls around the walk, and whether each holds any address.
        let mut around: Vec<(isize, bool)> = Vec::new();
        for below in self.descendants() {
            while around.pop_if(|outer| outer.0 >= below.depth).is_some() {}
            if below.tag() != gimli::DW_TAG_inlined_subroutine
                || around.last().is_some_and(|outer| !outer.1)
            {
                continue;
            }
            let mut call = None;
            for range in below.entry.code_ranges() {
                let first = addresses.partition_point(|&address| address < range.begin);
                let inside = addresses[first..].iter().take_while(|&&at| at < range.end);
                for (chain, _) in chains[first..].iter_mut().zip(inside) {
                    // Where the ranges of siblings overlap, the first one counts.
                    if chain.len() == around.len() {
                        let call = call.get_or_insert_with(|| below.entry.inlined_call(known));
                        chain.push(call.clone());
                    }
                }
            }
            around.push((below.depth, call.is_some()));
        }
        chains
    }

    fn inlined_call(self, known: &mut Known<'a>) -> InlinedCall {
        let origin = self.link(gimli::DW_AT_abstract_origin).unwrap_or(self);
        let function = known.entry(origin).or_insert_with(|| {
            Arc::new(InlinedFunction {
                name: origin.function_name(),
                definition: origin.defined_at(),
            })
        });
        InlinedCall {
            function: Arc::clone(function),
            line: self.called_at(),
        }
    }
}
