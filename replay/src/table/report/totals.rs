//! Sums up the calls of each function, reading the parts of every thread in parallel.
//!
//! A frame is counted by the part in which it closes. Only its self time needs the parts before,
//! which know of its earlier children, so those few frames are added afterwards, in order.

use fntrace_format::{Ending, Nanos, SampledFrames, ThreadId};

use crate::analysis::{
    Call, FineHistogram, Frame, NameId, NameIndex, Part, Shares, View, Visitor, fold_on_each_core,
};

/// Each part reads one chunk twice, so it should have many.
pub(super) const EVENTS_PER_PART: u64 = 1 << 20;
const NONE_OPEN: usize = usize::MAX;

/// The sum and the range of some durations, in nanoseconds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Spread {
    pub(super) sum: u64,
    pub(super) min: u64,
    pub(super) max: u64,
}

impl Default for Spread {
    fn default() -> Self {
        Self {
            sum: 0,
            min: u64::MAX,
            max: 0,
        }
    }
}

impl Spread {
    #[inline(always)]
    fn add(&mut self, nanos: u64) {
        self.sum = self.sum.saturating_add(nanos);
        if nanos < self.min {
            std::hint::cold_path();
            self.min = nanos;
        }
        if nanos > self.max {
            std::hint::cold_path();
            self.max = nanos;
        }
    }

    fn merge(&mut self, other: Self) {
        self.sum = self.sum.saturating_add(other.sum);
        self.min = self.min.min(other.min);
        self.max = self.max.max(other.max);
    }
}

/// What the frames of one name add up to.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Totals {
    pub(super) calls: u64,
    /// Whether it has frames that no call opened. They are in no [`Spread`].
    pub(super) has_reopened: bool,
    pub(super) is_estimated: bool,
    /// The self time of those frames.
    reopened_self_time: u64,
    /// The durations of the frames that have none of the same name around them.
    pub(super) outermost: u64,
    pub(super) duration: Spread,
    pub(super) self_time: Spread,
    /// Whether samples have found it where it has no frame. That time is in `outermost`, but in no [`Spread`].
    pub(super) is_sampled: bool,
    /// The self time that samples have moved to it, and away from it.
    sampled_self_time: (u64, u64),
}

impl Totals {
    /// The self time of all its frames, once samples have divided it.
    pub(super) fn divided_self_time(&self) -> u64 {
        let (gained, lost) = self.sampled_self_time;
        let measured = self.self_time.sum.saturating_add(self.reopened_self_time);
        measured.saturating_sub(lost).saturating_add(gained)
    }

    #[inline(always)]
    fn add_reopened(&mut self, self_time: u64) {
        self.has_reopened = true;
        self.reopened_self_time = self.reopened_self_time.saturating_add(self_time);
    }

    fn merge(&mut self, other: &Self) {
        self.calls += other.calls;
        self.has_reopened |= other.has_reopened;
        self.is_estimated |= other.is_estimated;
        let reopened = other.reopened_self_time;
        self.reopened_self_time = self.reopened_self_time.saturating_add(reopened);
        self.outermost = self.outermost.saturating_add(other.outermost);
        self.duration.merge(other.duration);
        self.self_time.merge(other.self_time);
    }
}

/// Indexed like `Names::all`.
pub(super) struct Sums {
    pub(super) totals: Vec<Totals>,
    /// Of durations and of self times. Empty unless they were asked for.
    pub(super) histograms: Vec<[FineHistogram; 2]>,
    /// While counting: the depth of the outermost open frame, or `NONE_OPEN`.
    open_at: Vec<usize>,
    samples: Shares<(NameId, Figure)>,
}

/// What a sample adds to.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Figure {
    SelfTime,
    Total,
}

impl Sums {
    fn divide_by_samples(&mut self) {
        let measured = |owner: u32| self.totals[owner as usize].divided_self_time();
        for (owner, (name, figure), nanos) in self.samples.divide(measured) {
            let totals = &mut self.totals[name];
            totals.is_sampled = true;
            if figure == Figure::Total {
                totals.outermost = totals.outermost.saturating_add(nanos);
                continue;
            }
            totals.sampled_self_time.0 = totals.sampled_self_time.0.saturating_add(nanos);
            if let Some(owner) = owner {
                let lost = &mut self.totals[owner as usize].sampled_self_time.1;
                *lost = lost.saturating_add(nanos);
            }
        }
    }

    fn merge(&mut self, other: Self) {
        self.samples.merge(other.samples);
        for (sum, more) in self.totals.iter_mut().zip(&other.totals) {
            sum.merge(more);
        }
        let sums = self.histograms.as_flattened_mut().iter_mut();
        for (sum, more) in sums.zip(other.histograms.as_flattened()) {
            sum.merge(more);
        }
    }
}

/// A call that began before its part. Keeping the whole `Call` would slow the counting of all
/// others: each frame would be loaded in wider pieces than it has just been stored in.
struct SpanningCall {
    name: usize,
    is_call: bool,
    depth: usize,
    start: Nanos,
    duration: u64,
    children: u64,
}

/// The frames whose self times a part can't compute alone.
struct Boundary {
    thread: ThreadId,
    closed: Vec<SpanningCall>,
    /// Frames that outlast it.
    open: Vec<Frame>,
}

struct Counter<'a> {
    view: &'a View<'a>,
    names: NameIndex<'a>,
    samples: &'a mut Shares<(NameId, Figure)>,
    open_at: &'a mut [usize],
    totals: &'a mut [Totals],
    histograms: &'a mut [[FineHistogram; 2]],
    part_start: Nanos,
    closed: Vec<SpanningCall>,
}

impl Visitor for Counter<'_> {
    fn sample(&mut self, sample: &SampledFrames, _: Nanos, open: &[Frame]) {
        let owner = open.last().map(|frame| self.names.of(frame.site) as u32);
        let is_open = |name: NameId| self.open_at[name] != NONE_OPEN;
        let (innermost, added) = self.view.sampled_names(sample, is_open);
        let totals = added.into_iter().map(|name| (name, Figure::Total));
        let keys = totals.chain(innermost.map(|name| (name, Figure::SelfTime)));
        self.samples.add(owner, sample.time, keys);
    }

    #[inline(always)]
    fn open(&mut self, frame: &Frame, depth: usize) {
        let open_at = &mut self.open_at[self.names.of(frame.site)];
        if *open_at == NONE_OPEN {
            *open_at = depth;
        }
    }

    #[inline(always)]
    fn close(&mut self, call: &Call) {
        let index = self.names.of(call.frame.site);
        let totals = &mut self.totals[index];
        if self.open_at[index] == call.depth {
            self.open_at[index] = NONE_OPEN;
            totals.outermost = totals.outermost.saturating_add(call.duration);
        }
        if call.ending == Some(Ending::Estimated) {
            totals.is_estimated = true;
        }
        let is_call = call.frame.reopened.is_none();
        let is_whole = call.frame.start >= self.part_start;
        if !is_whole {
            std::hint::cold_path();
            self.closed.push(SpanningCall {
                name: index,
                is_call,
                depth: call.depth,
                start: call.frame.start,
                duration: call.duration,
                children: call.frame.children,
            });
        }
        if !is_call {
            std::hint::cold_path();
            return totals.add_reopened(if is_whole { call.self_time() } else { 0 });
        }
        totals.calls += 1;
        totals.duration.add(call.duration);
        if is_whole {
            totals.self_time.add(call.self_time());
        }
        if let Some([durations, self_time]) = self.histograms.get_mut(index) {
            std::hint::cold_path();
            durations.add(call.duration);
            if is_whole {
                self_time.add(call.self_time());
            }
        }
    }
}

pub(super) fn add_up(view: &View, events_per_part: u64, with_histograms: bool) -> Sums {
    let count = view.names.all().len();
    let zero = || {
        let sums = Sums {
            totals: vec![Totals::default(); count],
            open_at: vec![NONE_OPEN; count],
            samples: Shares::default(),
            histograms: vec![Default::default(); if with_histograms { count } else { 0 }],
        };
        (sums, Vec::new())
    };
    let (mut sums, mut boundaries) = fold_on_each_core(
        view.parts(events_per_part).into_iter().enumerate(),
        zero,
        |(mut sums, mut boundaries), (number, part)| {
            boundaries.push((number, count_part(view, part, &mut sums)));
            (sums, boundaries)
        },
        |(mut sums, mut boundaries), (more_sums, more_boundaries)| {
            sums.merge(more_sums);
            boundaries.extend(more_boundaries);
            (sums, boundaries)
        },
    );
    boundaries.sort_unstable_by_key(|(number, _)| *number);
    let boundaries = Vec::from_iter(boundaries.into_iter().map(|(_, boundary)| boundary));
    for of_thread in boundaries.chunk_by(|a, b| a.thread == b.thread) {
        add_spanning_frames(of_thread, &mut sums);
    }
    sums.divide_by_samples();
    sums
}

fn count_part<'a>(view: &'a View<'a>, part: Part<'a>, sums: &mut Sums) -> Boundary {
    let thread = part.thread;
    let counter = Counter {
        view,
        names: view.names.by_site(),
        samples: &mut sums.samples,
        open_at: &mut sums.open_at,
        totals: &mut sums.totals,
        histograms: &mut sums.histograms,
        part_start: part.start,
        closed: Vec::new(),
    };
    let (Counter { closed, .. }, open) = view.walk_part(part, counter).finish_part();
    for frame in &open {
        sums.open_at[view.names.index(frame.site)] = NONE_OPEN;
    }
    Boundary {
        thread,
        closed,
        open,
    }
}

/// Adds the self times of the frames of one thread that span parts.
fn add_spanning_frames(parts: &[Boundary], sums: &mut Sums) {
    // The start of each frame left open so far, and the durations of its children.
    let mut carried: Vec<(Nanos, u64)> = Vec::new();
    for part in parts {
        let with_earlier = |depth: usize, start: Nanos, children: u64| {
            let same = carried.get(depth).filter(|&&(began, _)| began == start);
            children.saturating_add(same.map_or(0, |&(_, earlier)| earlier))
        };
        for call in &part.closed {
            let children = with_earlier(call.depth, call.start, call.children);
            let self_time = call.duration.saturating_sub(children);
            if !call.is_call {
                sums.totals[call.name].add_reopened(self_time);
                continue;
            }
            sums.totals[call.name].self_time.add(self_time);
            if let Some([_, histograms]) = sums.histograms.get_mut(call.name) {
                histograms.add(self_time);
            }
        }
        // A part whose chunks are all corrupt has no frames, and the next carries on.
        if !part.open.is_empty() {
            let carry = |(depth, frame): (usize, &Frame)| {
                let children = with_earlier(depth, frame.start, frame.children);
                (frame.start, children)
            };
            carried = part.open.iter().enumerate().map(carry).collect();
        }
    }
}
