//! Reads the trace in the background: first for the tree, and then for the index.

use std::sync::Arc;

use fntrace_format::{Nanos, Trace};
use fntrace_replay::{CallTree, Index, Options, Searcher, SiblingOrder, TimeRange, View};

use super::{App, Job};
use crate::jobs::Slot;
use crate::state::filters::{self, Filter};
use crate::state::{Calls, Limits, Loaded, Outline, Progress, Row, Tab, Timeline};

/// The job that reads the tree.
struct Load<'t> {
    trace: &'t Trace,
    options: Options,
    filters: Vec<Filter>,
    limits: Limits,
    /// The view that the command line asked for, if it is to be used as it is.
    first: Option<Arc<View<'t>>>,
}

impl<'t> Load<'t> {
    fn run(mut self, job: &Job<'_, 't>) {
        if let Some(view) = &self.first {
            self.preview(view, job);
        }
        let mut forced_min_time = None;
        while !job.is_cancelled() {
            let filtered =
                || filters::view(self.trace, &self.options, &self.filters, forced_min_time);
            let view = self.first.take().unwrap_or_else(|| Arc::new(filtered()));
            let progress = Some(Progress::of(&view));
            job.update(|app| app.progress = progress);
            let Some(tree) = self.read_tree(&view, job) else {
                let least = view.options().rules.min_duration.0;
                forced_min_time = Some(Nanos(least.saturating_mul(10).max(1000)));
                continue;
            };
            let loaded = Loaded {
                filters: self.filters,
                forced_min_time,
                is_preview: false,
                ..Loaded::preview(view, tree)
            };
            return publish(loaded, job);
        }
    }

    fn read_tree(&self, view: &View, job: &Job) -> Option<CallTree> {
        // Frames that never close are shown however short they are, so the limit may be out of reach.
        let has_limit = view.options().rules.min_duration < Nanos(u64::MAX);
        let may_go_on = |paths| !job.is_cancelled() && (paths <= self.limits.paths || !has_limit);
        CallTree::bounded(view, SiblingOrder::Heaviest, &may_go_on)
    }

    fn preview(&self, whole: &Arc<View<'t>>, job: &Job<'_, 't>) {
        let parts = whole.bytes_total() / self.limits.preview_bytes;
        if parts < 8 {
            return;
        }
        let TimeRange { start, end } = whole.span();
        let end = Nanos(start.0 + (end.0 - start.0) / parts);
        let view = View::new(self.trace, self.options.clone()).within(TimeRange { start, end });
        if let Some(tree) = self.read_tree(&view, job) {
            publish(Loaded::preview(Arc::clone(whole), tree), job);
        }
    }
}

/// The outline is built here, on the job's thread: that takes too long for the event loop.
fn publish<'t>(loaded: Loaded<'t>, job: &Job<'_, 't>) {
    let outline = loaded.outline();
    job.update(|app| app.receive_tree(loaded, outline));
}

impl<'t> App<'t> {
    /// Whether another tree is on its way to replace this one.
    pub(super) fn is_provisional(&self) -> bool {
        self.loaded.is_preview || self.is_changing()
    }

    /// Whether the user has asked for other filters or another measure than those of the tree.
    pub(super) fn is_changing(&self) -> bool {
        self.filters != self.loaded.filters
            || self.options.weight != self.loaded.view.options().weight
    }

    /// Starts whichever pass is due.
    pub(super) fn load(&mut self) {
        if self.jobs.has(Slot::Tree) {
            return;
        }
        if self.is_provisional() {
            self.jobs.cancel(Slot::Index);
            self.progress = None;
            let is_first = self.loaded.is_preview && !self.is_changing();
            let load = Load {
                trace: self.trace,
                options: self.options.clone(),
                filters: self.filters.clone(),
                limits: self.limits,
                first: is_first.then(|| Arc::clone(&self.loaded.view)),
            };
            self.jobs.add(Slot::Tree, |job| load.run(job));
        } else if self.loaded.index.is_none() && !self.jobs.has(Slot::Index) {
            let view = Arc::clone(&self.loaded.view);
            self.progress = Some(Progress::of(&view));
            self.jobs.add(Slot::Index, move |job| {
                if let Some(index) = Index::new(&view, &|| job.is_cancelled()) {
                    job.update(|app| app.adopt_index(index));
                }
            });
        }
    }

    /// The name of the pass that is under way, and its progress in percent.
    pub(crate) fn progress(&self) -> Option<(&'static str, u64)> {
        let passes = [(Slot::Tree, "reading"), (Slot::Index, "indexing")];
        let (_, pass) = passes.into_iter().find(|&(slot, _)| self.jobs.has(slot))?;
        let done = self.progress.as_ref().map_or(0, Progress::percent);
        Some((pass, done.min(99)))
    }

    fn receive_tree(&mut self, loaded: Loaded<'t>, mut outline: Outline) {
        let old = &self.loaded;
        let has_same_calls = !old.is_preview
            && (&old.filters, old.forced_min_time) == (&loaded.filters, loaded.forced_min_time);
        if has_same_calls {
            return self.adopt_measure(loaded, outline);
        }
        let whole = self.outer.first().unwrap_or(&self.outline);
        if whole.is_touched {
            outline.follow(whole);
        }
        self.timeline_to_restore = None;
        self.adopt(loaded, outline);
    }

    pub(super) fn adopt(&mut self, loaded: Loaded<'t>, outline: Outline) {
        // `pending_lookup` stays: names keep their numbers under any filters.
        self.jobs.cancel(Slot::Lookup);
        self.jobs.cancel(Slot::Holes);
        self.jobs.cancel(Slot::Strips);
        self.jobs.cancel(Slot::LineShares);
        let position = self.calls.selected().map(Row::position);
        self.position_to_restore = position.or(self.position_to_restore);
        (self.loaded, self.outline, self.ranking) = (loaded, outline, None);
        (self.calls, self.timeline) = Default::default();
        self.outer.clear();
        self.has_tree = true;
        self.renew_search();
    }

    fn adopt_index(&mut self, index: Index) {
        self.calls = Calls::new(index.threads.keys().copied());
        // After a change of filters the old place may be gone, and is looked for only if it is in sight.
        let keeps_place = self.timeline_to_restore.is_some() && !self.jobs.has(Slot::Lookup);
        self.timeline = (self.timeline_to_restore.take()).unwrap_or_else(|| Timeline::new(&index));
        self.timeline.requested = Default::default();
        self.loaded.index = Some(Arc::new(index));
        self.renew_search();
        // Only now is all the damage known.
        self.info.text = None;
        if !std::mem::replace(&mut self.has_indexed, true) {
            if !self.trace.damage().is_empty() {
                self.show_error("the trace is not whole: I tells more");
            } else if let Some(doubt) = self.loaded.view.caveats(self.options.weight).first() {
                self.show_error(doubt);
            }
        }
        let place = self.position_to_restore.take();
        if let Some(lookup) = self.pending_lookup.take() {
            self.start_lookup(Slot::Lookup, lookup);
        } else if let Some(place) = place.filter(|_| keeps_place || self.tab == Tab::Calls) {
            self.start_lookup(Slot::Lookup, move |searcher, job| {
                if let Some(found) = searcher.stack_at(place) {
                    job.update(move |app| app.calls.reveal(&found));
                }
            });
        }
    }

    /// Starts a job that searches the index. Does nothing until the index is there.
    pub(super) fn start_lookup(
        &mut self,
        slot: Slot,
        work: impl FnOnce(Searcher, &Job<'_, 't>) + Send + 't,
    ) {
        let view = Arc::clone(&self.loaded.view);
        let Some(index) = self.loaded.index.clone() else {
            return;
        };
        self.jobs.add(slot, move |job| {
            let searcher = Searcher {
                view: &view,
                index: &index,
                is_cancelled: &|| job.is_cancelled(),
            };
            work(searcher, job);
        });
    }
}
