//! Reads the trace in the background: first for the tree, and then for the survey.

use std::sync::Arc;

use fntrace_format::{Nanos, Trace};
use fntrace_replay::{CallTree, Options, TimeRange, View};

use super::calls::Calls;
use super::filters::{self, Filter};
use super::jobs::{Link, Slot};
use super::outline::Outline;
use super::timeline::Timeline;
use super::{App, Tab};
use crate::data::{Catalog, Histogram, Name, Profile, Seeker, Survey};

/// The sizes at which loading changes its ways.
#[derive(Clone, Copy)]
pub(crate) struct Limits {
    /// A trace of several times this size first gets a tree of about this much of its start.
    pub(crate) preview_bytes: u64,
    /// With more paths than this, short calls are left out. A path takes 200 bytes at the peak.
    pub(crate) paths: usize,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            preview_bytes: 4 << 20,
            paths: 1_000_000,
        }
    }
}

/// The trace under one set of filters.
pub(crate) struct Loaded<'t> {
    pub(crate) view: Arc<View<'t>>,
    pub(crate) filters: Vec<Filter>,
    /// Shorter calls are left out, because there would be too many paths.
    pub(crate) floor: Option<Nanos>,
    pub(crate) catalog: Arc<Catalog>,
    /// Whether the catalog is of the trace's start only, or of nothing yet.
    pub(crate) is_preview: bool,
    pub(crate) survey: Option<Arc<Survey>>,
}

impl<'t> Loaded<'t> {
    pub(super) fn preview(view: Arc<View<'t>>, profile: Profile) -> Self {
        Self {
            catalog: Arc::new(Catalog::new(&view, profile)),
            filters: filters::given(&view),
            view,
            floor: None,
            is_preview: true,
            survey: None,
        }
    }

    pub(crate) fn durations(&self, name: Name) -> Option<&Histogram> {
        self.survey.as_ref()?.durations.get(name as usize)
    }
}

/// How far a pass over the events has got.
pub(super) struct Progress<'t> {
    view: Arc<View<'t>>,
    read_before: u64,
    total: u64,
}

impl<'t> Progress<'t> {
    fn of(view: &Arc<View<'t>>) -> Option<Self> {
        Some(Self {
            view: Arc::clone(view),
            read_before: view.bytes_read(),
            total: view.bytes_total(),
        })
    }
}

struct Load<'t> {
    trace: &'t Trace,
    options: Options,
    filters: Vec<Filter>,
    limits: Limits,
    /// The view that the command line asked for, if it is to be used as it is.
    first: Option<Arc<View<'t>>>,
}

impl<'t> Load<'t> {
    fn run(mut self, link: &Link<'_, 't>) {
        if let Some(view) = &self.first {
            self.preview(view, link);
        }
        let mut floor = None;
        while !link.is_cancelled() {
            let filtered = || filters::view(self.trace, &self.options, &self.filters, floor);
            let view = self.first.take().unwrap_or_else(|| Arc::new(filtered()));
            let progress = Progress::of(&view);
            link.update(|app| app.progress = progress);
            let Some(profile) = self.profile(&view, link) else {
                let least = view.options().rules.min_duration.0;
                floor = Some(Nanos(least.saturating_mul(10).max(1000)));
                continue;
            };
            let loaded = Loaded {
                filters: self.filters,
                floor,
                is_preview: false,
                ..Loaded::preview(view, profile)
            };
            return link.update(|app| app.adopt(loaded));
        }
    }

    fn profile(&self, view: &View, link: &Link) -> Option<Profile> {
        // Frames that never close are shown however short they are, so no floor need be enough.
        let has_limit = view.options().rules.min_duration < Nanos(u64::MAX);
        let may_go_on = |paths| !link.is_cancelled() && (paths <= self.limits.paths || !has_limit);
        Some(Profile::of(view, CallTree::bounded(view, &may_go_on)?))
    }

    fn preview(&self, whole: &Arc<View<'t>>, link: &Link<'_, 't>) {
        let parts = whole.bytes_total() / self.limits.preview_bytes;
        if parts < 8 {
            return;
        }
        let TimeRange { start, end } = whole.span();
        let end = Nanos(start.0 + (end.0 - start.0) / parts);
        let view = View::new(self.trace, self.options.clone()).within(TimeRange { start, end });
        if let Some(profile) = self.profile(&view, link) {
            let loaded = Loaded::preview(Arc::clone(whole), profile);
            link.update(|app| app.adopt(loaded));
        }
    }
}

impl<'t> App<'t> {
    /// Whether another tree is on its way to replace this one.
    pub(super) fn is_provisional(&self) -> bool {
        self.loaded.is_preview || self.filters != self.loaded.filters
    }

    /// Starts whichever pass is due.
    pub(super) fn load(&mut self) {
        if self.jobs.has(Slot::Tree) {
            return;
        }
        if self.is_provisional() {
            self.jobs.cancel(Slot::Survey);
            self.progress = None;
            let is_first = self.loaded.is_preview && self.filters == self.loaded.filters;
            let load = Load {
                trace: self.trace,
                options: self.options.clone(),
                filters: self.filters.clone(),
                limits: self.limits,
                first: is_first.then(|| Arc::clone(&self.loaded.view)),
            };
            self.jobs.add(Slot::Tree, |link| load.run(link));
        } else if self.loaded.survey.is_none() && !self.jobs.has(Slot::Survey) {
            let view = Arc::clone(&self.loaded.view);
            self.progress = Progress::of(&view);
            self.jobs.add(Slot::Survey, move |link| {
                if let Some(survey) = Survey::new(&view, &|| link.is_cancelled()) {
                    link.update(|app| app.adopt_survey(survey));
                }
            });
        }
    }

    /// What is being done, and how many hundredths of it are.
    pub(crate) fn progress(&self) -> Option<(&'static str, u64)> {
        let passes = [(Slot::Tree, "reading"), (Slot::Survey, "indexing")];
        let (_, pass) = passes.into_iter().find(|&(slot, _)| self.jobs.has(slot))?;
        let done = self.progress.as_ref().map_or(0, |it| {
            (it.view.bytes_read() - it.read_before).saturating_mul(100) / it.total.max(1)
        });
        Some((pass, done.min(99)))
    }

    fn adopt(&mut self, loaded: Loaded<'t>) {
        // A question that still waits stays: names keep their numbers under any filters.
        self.jobs.cancel(Slot::Answer);
        self.jobs.cancel(Slot::Holes);
        self.jobs.cancel(Slot::Strips);
        let mut outline = Outline::new(Arc::clone(&loaded.catalog.profile), None);
        let whole = self.outer.first().unwrap_or(&self.outline);
        if whole.is_touched {
            outline.follow(whole);
        }
        self.place = self.calls.selected().map(|row| row.spot()).or(self.place);
        (self.loaded, self.outline, self.ranking) = (loaded, outline, None);
        (self.calls, self.timeline) = Default::default();
        self.outer.clear();
        self.has_tree = true;
        self.renew_search();
    }

    fn adopt_survey(&mut self, survey: Survey) {
        self.calls = Calls::new(survey.lanes.keys().copied());
        self.timeline = Timeline::new(&survey);
        self.loaded.survey = Some(Arc::new(survey));
        self.renew_search();
        // Only now is all the damage known.
        self.info.text = None;
        if !std::mem::replace(&mut self.has_surveyed, true) {
            if !self.trace.damage().is_empty() {
                self.complain("the trace is not whole: I tells more");
            } else if let Some(doubt) = self.loaded.view.doubts(self.options.weight).first() {
                self.complain(doubt);
            }
        }
        let place = self.place.take();
        if let Some(question) = self.question.take() {
            self.seek(Slot::Answer, question);
        } else if let Some(place) = place.filter(|_| self.tab == Tab::Calls) {
            self.seek(Slot::Answer, move |seeker, link| {
                if let Some(found) = seeker.stack_at(place) {
                    link.update(move |app| app.calls.reveal(&found));
                }
            });
        }
    }

    /// Does nothing until the survey is there.
    pub(super) fn seek(
        &mut self,
        slot: Slot,
        work: impl FnOnce(Seeker, &Link<'_, 't>) + Send + 't,
    ) {
        let view = Arc::clone(&self.loaded.view);
        let Some(survey) = self.loaded.survey.clone() else {
            return;
        };
        self.jobs.add(slot, move |link| {
            let seeker = Seeker {
                view: &view,
                survey: &survey,
                is_cancelled: &|| link.is_cancelled(),
            };
            work(seeker, link);
        });
    }
}
