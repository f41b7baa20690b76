//! A parallel fold for work in which each core needs large tables of its own.

use rayon::prelude::*;

/// Folds the items into one state for each core that got any, and joins those in any order.
///
/// A core takes the next item when it is free, so a slow one holds nothing up. Which items a state
/// has seen differs from run to run, but it has seen them in order.
pub(crate) fn fold_on_each_core<T: Send, S: Send>(
    items: impl Iterator<Item = T> + Send,
    start: impl Fn() -> S + Sync,
    add: impl Fn(S, T) -> S + Sync,
    join: impl Fn(S, S) -> S + Sync + Send,
) -> S {
    let add = |state: Option<S>, item| Some(add(state.unwrap_or_else(&start), item));
    let states = items.par_bridge().fold(|| None, add).flatten();
    states.reduce_with(join).unwrap_or_else(&start)
}
