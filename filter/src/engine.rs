//! Decides which of one thread's frames are shown.

use std::sync::Arc;

use fntrace_format::{
    Backtrace, Counters, Ending, HiddenCall, Nanos, PointKind, Reading, Reopened, SampledFrames,
    Sink, SiteId, Stall, Ticks, Time, Weight,
};

use crate::actions::{Actions, Scope};
use crate::pending::{FrameEntry, Pending, Queued};
use crate::policy::Policy;
use crate::switches::CachedState;

/// Gives the present values of some counters of a thread's process, if they can be read, and the
/// clock's reading at that moment.
pub type Sampler = Box<dyn FnMut(Counters) -> Option<(Vec<i64>, u64)> + Send>;

/// The limits that a frame passes on to the calls inside it.
#[derive(Clone, Copy)]
struct Limits {
    /// In nanoseconds.
    min_duration: f64,
    min_size: u64,
    levels_left: u32,
    /// Whether a `-F` function is open, or there is none.
    is_selected: bool,
}

impl Limits {
    /// Applies the actions of a frame that opens, and tells whether the frame is selected.
    #[inline(always)]
    fn enter(&mut self, actions: &Actions, root: &Self) -> bool {
        if actions.scope == Some(Scope::Filter) {
            (self.is_selected, self.levels_left) = (true, root.levels_left);
        }
        if self.is_selected {
            self.levels_left = actions.depth.unwrap_or(self.levels_left);
            self.min_size = actions.size.unwrap_or(self.min_size);
            let min_duration = actions.time.map(|limit| limit.0 as f64);
            self.min_duration = min_duration.unwrap_or(self.min_duration);
        }
        self.is_selected
    }

    #[inline(always)]
    fn shows(&self, actions: &Actions, size: u64) -> bool {
        !actions.hide && size >= self.min_size && self.levels_left > 0
    }
}

/// What it takes for a frame to be kept, and with it the frames around it.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Keep {
    Always,
    IfLasting,
    Never,
}

/// An open frame, shown or not.
#[derive(Clone, Copy)]
struct Level {
    limits: Limits,
    /// When it opened, less the stalls before then.
    start: u64,
    site: SiteId,
    /// If it is not visible, the call that led to it from the nearest frame that is.
    hidden_call: Option<HiddenCall>,
    is_visible: bool,
    keep: Keep,
    snapshot: Option<Nanos>,
}

/// Passes on the frames of one thread that a [`Policy`] shows. They still nest perfectly.
///
/// A frame is held back until it is known to be kept. Stalls don't count towards its duration.
/// Stalls and gaps are always passed on, in their place among the frames. A stall becomes
/// [`Stall::Hidden`] where a call of its length would be left out.
pub struct Filter<S, T = Ticks> {
    /// Whether there is nothing to filter.
    is_plain: bool,
    pending: Pending<S, T>,
    policy: Arc<Policy>,
    levels: Vec<Level>,
    /// Stands for the frame around the outermost.
    root: Level,
    /// How many frames are open from a `-N` function inwards. They have no entry in `levels`.
    excluded_depth: u64,
    /// The call that led to the `-N` function from the visible frame around it.
    excluded_by: Option<HiddenCall>,
    /// The call that leads to the next event, if the recorder has left it out already.
    earlier_hidden: Option<HiddenCall>,
    stalled: u64,
    nanos_per_tick: f64,
    only_callers: bool,
    has_switches: bool,
    switch: CachedState,
    sampler: Option<Sampler>,
    /// What was read when frames opened, each with the number of levels then.
    readings: Vec<(usize, Reading)>,
}

impl<T: Time, S: Sink<T>> Filter<S, T> {
    /// Takes one unit of `T` for a nanosecond until [`set_rate`](Self::set_rate) says otherwise.
    pub fn new(sink: S, policy: Arc<Policy>) -> Self {
        let rules = policy.rules();
        let limits = Limits {
            min_duration: rules.min_duration.0 as f64,
            min_size: rules.min_size,
            levels_left: rules.max_depth.unwrap_or(u32::MAX),
            is_selected: !rules.is_opt_in(),
        };
        Self {
            is_plain: rules.is_empty(),
            pending: Pending::new(sink),
            levels: Vec::new(),
            root: Level {
                limits,
                start: 0,
                site: SiteId(0),
                hidden_call: None,
                is_visible: limits.is_selected,
                keep: Keep::Never,
                snapshot: None,
            },
            excluded_depth: 0,
            excluded_by: None,
            earlier_hidden: None,
            stalled: 0,
            nanos_per_tick: 1.0,
            only_callers: rules.shows_only_callers(),
            has_switches: rules.has_switches(),
            switch: CachedState::default(),
            sampler: None,
            readings: Vec::new(),
            policy,
        }
    }

    /// Says how fast the clock runs. It may be said again as that becomes better known.
    pub fn set_rate(&mut self, ticks_per_second: u64) {
        self.nanos_per_tick = 1e9 / ticks_per_second.max(1) as f64;
    }

    /// Lets `read=` triggers act.
    pub fn set_sampler(&mut self, sampler: Sampler) {
        self.sampler = Some(sampler);
    }

    /// Has a [`HiddenCall`] precede each frame and each mark that lies in calls which are left out.
    pub fn name_hidden_calls(&mut self) {
        self.pending.names_hidden_calls = true;
    }

    /// Says that a call which the filter has not seen leads to the frame or the mark that comes next.
    pub fn lead_through(&mut self, call: HiddenCall, time: T) {
        match self.is_plain {
            _ if !self.pending.names_hidden_calls => {}
            true => (self.pending.sink).point(PointKind::HiddenCall, time, &call.to_payload()),
            false => self.earlier_hidden = Some(call),
        }
    }

    /// The outermost call that is left out between the innermost visible frame and the next event.
    #[inline(always)]
    fn take_hidden_call(&mut self) -> Option<HiddenCall> {
        if !self.pending.names_hidden_calls {
            return None;
        }
        let earlier = self.earlier_hidden.take();
        let around = self.levels.last().unwrap_or(&self.root);
        let call = match self.excluded_depth {
            0 => around.hidden_call.or(earlier),
            _ => self.excluded_by,
        };
        call.filter(|_| around.limits.is_selected)
    }

    /// Whether it passes every event on as it is.
    #[inline]
    pub fn is_plain(&self) -> bool {
        self.is_plain
    }

    /// The sink.
    pub fn sink(&self) -> &S {
        &self.pending.sink
    }

    /// The sink, to take from it what it has gathered.
    pub fn sink_mut(&mut self) -> &mut S {
        &mut self.pending.sink
    }

    /// Gives up the sink. Frames that are still held back are dropped.
    pub fn into_sink(self) -> S {
        self.pending.sink
    }

    /// When the outermost frame that is held back opened.
    pub fn held_since(&self) -> Option<T> {
        self.pending.since()
    }

    /// Passes on the open frames that have already lasted long enough at `now`.
    pub fn release(&mut self, now: T) {
        let mut inner = 0;
        for level in self.levels.iter().rev() {
            if inner == self.pending.count() || self.is_kept(level, now) {
                break;
            }
            inner += usize::from(level.is_visible);
        }
        self.pending.release_all_but(inner);
    }

    /// Passes on every open frame, however young: the thread has ended inside them.
    pub fn release_all(&mut self) {
        self.pending.release_all();
    }

    /// Takes a point that is kept even if its frame is not: it goes to the nearest shown frame around it.
    pub fn mark(&mut self, kind: PointKind, time: T, payload: &[u8]) {
        let hidden_call = self.take_hidden_call();
        if self.has_owner_for_mark(time) {
            self.pending.mark(kind, time, payload, hidden_call);
        }
    }

    fn has_owner_for_mark(&self, time: T) -> bool {
        let is_outermost =
            self.levels.is_empty() && self.excluded_depth == 0 && self.root.is_visible;
        (is_outermost || self.levels.iter().any(|level| level.is_visible))
            && !self.is_finished(time)
    }

    fn is_on(&mut self, time: T) -> bool {
        !self.has_switches || self.policy.switches().is_on(time.count(), &mut self.switch)
    }

    /// Like [`mark`](Self::mark), for a point that is needed even where no frame is shown.
    /// `is_located` says whether it matters which line led to it.
    pub fn keep(&mut self, kind: PointKind, time: T, payload: &[u8], is_located: bool) {
        let hidden_call = self.take_hidden_call().filter(|_| is_located);
        if !self.is_finished(time) {
            self.pending.mark(kind, time, payload, hidden_call);
        }
    }

    /// Opens a frame with no others inside: a wait or a probe's. Like a [`mark`](Self::mark), it goes to
    /// the nearest shown frame around it. If this gives true, [`close_leaf`](Self::close_leaf) must
    /// come before any other frame's event.
    pub fn open_leaf(&mut self, site: SiteId, time: T, arguments: &[u8]) -> bool {
        let is_shown = (self.is_plain || self.levels.iter().any(|level| level.is_visible))
            && !self.is_finished(time)
            && self.is_on(time);
        let entry = FrameEntry {
            site,
            time,
            reopened: None,
            hidden_call: self.take_hidden_call(),
        };
        if is_shown {
            let opens = Queued::LeafOpens(entry, arguments.into());
            self.pending.push(opens);
        }
        is_shown
    }

    /// Closes what [`open_leaf`](Self::open_leaf) opened.
    pub fn close_leaf(&mut self, ending: Ending, time: T) {
        self.pending.push(Queued::LeafCloses(ending, time));
    }

    #[inline(always)]
    fn lasted(&self, level: &Level, now: T) -> f64 {
        let ticks = (now.count().saturating_sub(self.stalled)).saturating_sub(level.start);
        ticks as f64 * self.nanos_per_tick
    }

    #[inline(always)]
    fn is_kept(&self, level: &Level, now: T) -> bool {
        match level.keep {
            Keep::IfLasting => self.lasted(level, now) >= level.limits.min_duration,
            keep => keep == Keep::Always,
        }
    }

    #[inline(always)]
    fn is_finished(&self, time: T) -> bool {
        self.has_switches && (self.policy.switches().finished()).is_some_and(|at| at < time.count())
    }

    fn shows_stall(&mut self, from: T, ticks: u64) -> bool {
        let limits = self.levels.last().unwrap_or(&self.root).limits;
        self.excluded_depth == 0
            && limits.is_selected
            && limits.levels_left > 0
            && !self.only_callers
            && ticks as f64 * self.nanos_per_tick >= limits.min_duration
            && self.is_on(from)
    }

    fn open(&mut self, site: SiteId, time: T, reopened: Option<Reopened>, arguments: &[u8]) {
        let entry = FrameEntry {
            site,
            time,
            reopened,
            hidden_call: self.take_hidden_call(),
        };
        if self.excluded_depth > 0 || self.is_finished(entry.time) {
            self.excluded_depth += 1;
            return;
        }
        let summary = self.policy.summary(entry.site);
        // A frame that no call opened has no arguments to test.
        let is_tested = summary.tests_arguments() && reopened.is_none();
        let resolved = is_tested.then(|| summary.actions_for(arguments));
        let actions = resolved.as_ref().unwrap_or(&summary.actions);
        let mut level = Level {
            limits: self.levels.last().unwrap_or(&self.root).limits,
            start: entry.time.count().saturating_sub(self.stalled),
            site: entry.site,
            hidden_call: entry.hidden_call.or(Some(HiddenCall(site))),
            is_visible: false,
            keep: Keep::Never,
            snapshot: None,
        };
        let limits = &mut level.limits;
        if actions.scope == Some(Scope::Notrace) {
            return (self.excluded_depth, self.excluded_by) = (1, level.hidden_call);
        }
        if !limits.enter(actions, &self.root.limits) {
            return self.levels.push(level);
        }
        level.snapshot = actions.snapshot;

        let mut is_on = true;
        if self.has_switches {
            let (switches, time) = (self.policy.switches(), entry.time.count());
            // A fork or a return to a fiber is no new call of the function.
            if let (Some(switch), None) = (actions.switch, entry.reopened) {
                switches.turn(switch, time);
            }
            is_on = switches.is_on(time, &mut self.switch);
        }
        level.is_visible = is_on && limits.shows(actions, summary.size);
        limits.levels_left -= u32::from(level.is_visible);
        level.hidden_call.take_if(|_| level.is_visible);
        level.keep = match () {
            () if !is_on => Keep::Never,
            () if actions.trace => Keep::Always,
            () if self.only_callers && !actions.caller => Keep::Never,
            () if limits.min_duration == 0.0 => Keep::Always,
            () => Keep::IfLasting,
        };
        self.levels.push(level);
        match (level.is_visible, level.keep) {
            (true, Keep::Always) => self.pending.pass(entry, arguments),
            (true, _) => self.pending.hold(entry, arguments),
            (false, Keep::Always) => return self.pending.release_all(),
            (false, _) => return,
        }
        if actions.backtrace || actions.read_memory || actions.read_page_faults {
            self.add_entry_points(*actions, entry.time);
        }
    }

    /// Filters the frames that a sample has found inside the innermost level.
    fn retain_shown(&mut self, frames: &mut Vec<SiteId>) {
        let mut limits = self.levels.last().unwrap_or(&self.root).limits;
        let (mut shown, mut wanted) = (Vec::new(), None);
        for &site in &*frames {
            let summary = self.policy.summary(site);
            if summary.actions.scope == Some(Scope::Notrace) {
                break;
            }
            if limits.enter(&summary.actions, &self.root.limits) {
                let is_visible = limits.shows(&summary.actions, summary.size);
                limits.levels_left -= u32::from(is_visible);
                shown.extend(is_visible.then_some(site));
                wanted = summary.actions.caller.then_some(shown.len()).or(wanted);
            }
        }
        if self.only_callers {
            shown.truncate(wanted.unwrap_or(0));
            wanted.inspect(|_| self.pending.release_all());
        }
        *frames = shown;
    }

    #[cold]
    fn add_entry_points(&mut self, actions: Actions, time: T) {
        let callers = &self.levels[..self.levels.len() - 1];
        if actions.backtrace && !callers.is_empty() {
            let (kind, payload) =
                Backtrace(callers.iter().map(|caller| caller.site).collect()).to_point();
            self.pending.point(kind, time, &payload);
        }
        let wanted = [
            actions.read_memory.then_some(Counters::Memory),
            actions.read_page_faults.then_some(Counters::PageFaults),
        ];
        for counters in wanted.into_iter().flatten() {
            if let Some(reading) = self.read(counters, time) {
                let (kind, payload) = reading.to_point();
                self.pending.point(kind, time, &payload);
                self.readings.push((self.levels.len(), reading));
            }
        }
    }

    fn read(&mut self, counters: Counters, time: T) -> Option<Reading> {
        let (values, read_at) = self.sampler.as_mut()?(counters)?;
        let ticks = read_at.saturating_sub(time.count());
        Some(Reading {
            counters,
            is_difference: false,
            delay: Nanos((ticks as f64 * self.nanos_per_tick) as u64),
            values,
        })
    }

    #[cold]
    fn add_exit_points(&mut self, time: T) {
        let own = (self.readings).partition_point(|(levels, _)| *levels <= self.levels.len());
        for (_, first) in self.readings.split_off(own) {
            if let Some(mut reading) = self.read(first.counters, time) {
                reading.is_difference = true;
                for (now, then) in reading.values.iter_mut().zip(first.values) {
                    *now -= then;
                }
                let (kind, payload) = reading.to_point();
                self.pending.point(kind, time, &payload);
            }
        }
    }

    /// Returns whether the sink has seen the frame that closes.
    fn close(&mut self, time: T) -> bool {
        if self.excluded_depth > 0 {
            self.excluded_depth -= 1;
            return false;
        }
        if self.is_finished(time) {
            return false;
        }
        let Some(level) = self.levels.pop() else {
            return false;
        };
        if let Some(limit) = level.snapshot
            && self.lasted(&level, time) > limit.0 as f64
        {
            self.policy.switches().request_snapshot();
        }
        if !self.readings.is_empty() {
            self.add_exit_points(time);
        }
        if self.pending.count() > 0 {
            if self.is_kept(&level, time) {
                self.pending.release_all();
            } else if level.is_visible {
                self.pending.drop_innermost();
                return false;
            }
        }
        level.is_visible
    }
}

impl<T: Time, S: Sink<T>> Sink<T> for Filter<S, T> {
    #[inline(always)]
    fn enter(&mut self, site: SiteId, time: T) {
        if self.is_plain {
            return self.pending.sink.enter(site, time);
        }
        self.open(site, time, None, &[]);
    }

    #[inline(always)]
    fn enter_with(&mut self, site: SiteId, time: T, arguments: &[u8]) {
        if self.is_plain {
            return self.pending.sink.enter_with(site, time, arguments);
        }
        self.open(site, time, None, arguments);
    }

    fn reopen(&mut self, site: SiteId, time: T, why: Reopened) {
        if self.is_plain {
            return self.pending.sink.reopen(site, time, why);
        }
        self.open(site, time, Some(why), &[]);
    }

    #[inline(always)]
    fn exit(&mut self, ending: Ending, time: T) {
        if self.is_plain || self.close(time) {
            self.pending.sink.exit(ending, time);
        }
    }

    #[inline(always)]
    fn exit_with(&mut self, ending: Ending, time: T, result: &[u8]) {
        if self.is_plain || self.close(time) {
            self.pending.sink.exit_with(ending, time, result);
        }
    }

    fn stall(&mut self, from: T, to: T, why: Stall) {
        if !self.is_finished(to) {
            let length = to.count().saturating_sub(from.count());
            self.stalled = self.stalled.saturating_add(length);
            let is_hidden = why != Stall::Hooks && !self.shows_stall(from, length);
            let why = if is_hidden { Stall::Hidden } else { why };
            self.pending.stall(from, to, why);
        }
    }

    fn gap(&mut self, time: T) {
        if !self.is_finished(time) {
            self.pending.push(Queued::Gap(time));
        }
    }

    /// A weight is filtered as a [`mark`](Self::mark) is.
    fn weight(&mut self, weight: Weight, time: T) {
        let hidden_call = self.take_hidden_call();
        if self.has_owner_for_mark(time) {
            self.pending.push(Queued::Weight(weight, time, hidden_call));
        }
    }

    /// A sample keeps those of its frames that would be shown if they were calls of any length. Like
    /// a [`mark`](Self::mark), it goes to the nearest shown frame around it.
    fn sample(&mut self, mut sample: SampledFrames, time: T) {
        if self.is_plain {
            return self.pending.sink.sample(sample, time);
        }
        if let Some(call) = self.take_hidden_call() {
            sample.position = Some(call.0);
        }
        if self.excluded_depth > 0 || !self.is_on(time) {
            sample.frames.clear();
        }
        self.retain_shown(&mut sample.frames);
        let has_frames = !sample.frames.is_empty() && !self.is_finished(time);
        if has_frames || self.has_owner_for_mark(time) {
            self.pending.sample(sample, time);
        }
    }

    fn point(&mut self, kind: PointKind, time: T, payload: &[u8]) {
        if kind == PointKind::Hit {
            if self.is_on(time) {
                self.mark(kind, time, payload);
            }
            return;
        }
        let owner = self.levels.last().unwrap_or(&self.root);
        if self.excluded_depth == 0 && owner.is_visible && !self.is_finished(time) {
            self.pending.point(kind, time, payload);
        }
    }
}
