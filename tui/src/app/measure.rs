//! Switches between wall time and running time, and keeps the user's place in every view.

use fntrace_format::Wait;
use fntrace_replay::Measure;

use super::App;
use crate::jobs::Slot;
use crate::state::{Loaded, Outline, Tab};

impl<'t> App<'t> {
    /// Why running time can't be shown, if it can't.
    fn why_no_running_time(&self) -> Option<String> {
        let view = &self.loaded.view;
        view.missing_waits().filter(|_| !view.shows(Wait::Blocked))
    }

    /// Whether there is any other measure than wall time.
    pub(crate) fn has_measures(&self) -> bool {
        self.given_weight.is_some() || self.loaded.view.shows(Wait::Blocked)
    }

    /// From wall time to running time, then to what `--weight` gave, and back.
    pub(super) fn switch_measure(&mut self) {
        let (running, refusal) = (Some(Measure::RUNNING), self.why_no_running_time());
        self.options.weight = match (self.options.weight, refusal) {
            (None, None) => running,
            (None, Some(_)) if self.given_weight.is_some() => self.given_weight,
            (None, Some(why)) => return self.show_error(&format!("no running time\n{why}")),
            (now, _) if now == running && self.given_weight != running => self.given_weight,
            (Some(_), _) => None,
        };
        self.ranking = None;
        self.jobs.cancel(Slot::Tree);
    }

    /// What the figures of the tab in sight are. `None` is wall time.
    pub(crate) fn measure_in_sight(&self) -> Option<&'static Measure> {
        let weight = self.loaded.view.options().weight;
        match self.tab {
            Tab::Timeline => None,
            Tab::Calls => weight.filter(|_| self.loaded.is_by_running_time()),
            _ => weight,
        }
    }

    /// Like [`adopt`](Self::adopt), for the same calls by another measure.
    pub(super) fn adopt_measure(&mut self, mut loaded: Loaded<'t>, mut outline: Outline) {
        let function = self.report.rows.get(self.report.list.cursor).copied();
        let shown = self.outline.clone();
        outline.follow_with_zoom(self.outer.first().unwrap_or(&shown));
        loaded.line_shares = self.loaded.line_shares.take();
        if self.loaded.index.is_some() {
            self.timeline_to_restore = Some(std::mem::take(&mut self.timeline));
        }
        self.adopt(loaded, outline);
        if let Some(function) = function {
            self.report.select(function);
        }
        self.reopen_tree_of_function(shown);
        if !self.loaded.is_by_running_time() {
            return;
        }
        if let Some(doubt) = self.loaded.view.missing_waits() {
            self.show_error(&doubt);
        } else if self.loaded.view.has_sampled_waits() {
            self.show_message(
                "waits are known from samples, so running times are estimates".into(),
            );
        }
    }
}
