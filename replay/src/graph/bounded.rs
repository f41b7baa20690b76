//! A call tree that can be given up half way.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};

use super::call_tree::CallTree;
use super::merge::merge_while;
use super::programs::Programs;
use crate::view::View;

impl CallTree {
    /// Like [`new`](Self::new), but `None` once `may_go_on` has said no.
    ///
    /// It is asked every few thousand events, and told how many paths are in memory. One that several
    /// threads have found counts once for each.
    pub fn bounded(view: &View, may_go_on: &(dyn Fn(usize) -> bool + Sync)) -> Option<Self> {
        let programs = Programs::as_one(view.metadata());
        let (paths, is_given_up) = (AtomicUsize::new(0), AtomicBool::new(false));
        let growth = merge_while(view, &programs, &|more| {
            if !may_go_on(paths.fetch_add(more, Relaxed) + more) {
                is_given_up.store(true, Relaxed);
            }
            !is_given_up.load(Relaxed)
        });
        (!is_given_up.into_inner()).then(|| growth.finish(0, programs.name(0)))
    }
}
