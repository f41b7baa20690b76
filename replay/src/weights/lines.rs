//! The running time of each source line.
//!
//! A line that makes a traced call has that call's time. Samples give the rest. What they can't account
//! for goes to the line that called a library's function, or else to a function's unknown line.

use std::cmp::Reverse;

use fntrace_format::{FrameKind, Nanos, SampledFrames, SiteId, Source, Weight};
use rustc_hash::FxHashMap;

use super::idle::Idle;
use crate::analysis::{
    Call, Frame, NameId, Origin, Origins, Shares, View, Visitor, fold_on_each_core,
};

/// A line of one function, and the time that threads ran at it.
#[derive(Clone, Copy, Debug)]
pub struct LineTime<'a> {
    /// The function.
    pub name: NameId,
    /// `None` for the function's time whose line is not known.
    pub source: Option<&'a Source>,
    /// With all that the line calls. Recursion is not counted twice.
    pub total: u64,
    /// With the standard library and the code without lines that it calls, but no other function.
    pub self_time: u64,
    /// With all that it calls short of another function of the user's. 0 outside the user's code.
    pub(crate) caused: u64,
}

/// A function, and the line that it is at.
type Place<'a> = (NameId, Option<&'a Source>);

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Figure {
    Total,
    SelfTime,
    Caused,
}

/// The innermost places of a stack that get the time inside them: as their self time, and as time
/// that the user's code has caused.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
struct Charged<P>(Option<P>, Option<P>);

/// A place that the counter has met.
struct KnownPlace<'a> {
    place: Place<'a>,
    origin: Origin,
    /// The first place with the same source, which stands for that line in `open_places`.
    line: usize,
    total: u64,
}

struct OpenFrame {
    site: SiteId,
    /// The place from which it was called, unless an outer frame is at that line too.
    called_from: Option<usize>,
    charged: Charged<usize>,
    /// The waits and hooks inside it, and the waits directly inside it.
    idle: u64,
    waited_directly: u64,
}

/// A self time, and the waits in it.
type SelfTime = (u64, u64);

/// What is added up by place, in any thread.
#[derive(Default)]
struct Sums<'a> {
    totals: Vec<(Place<'a>, u64)>,
    /// Of each name's frames, by the places around them.
    self_times: Vec<((NameId, Charged<Place<'a>>), SelfTime)>,
    shares: Shares<(Place<'a>, Figure)>,
}

struct LineCounter<'a, 'o> {
    view: &'a View<'a>,
    origins: &'o Origins<'a>,
    places: Vec<KnownPlace<'a>>,
    /// Indices into `places`: by the sites of a frame and of what it is in, by place, and by source.
    by_sites: FxHashMap<(SiteId, Option<SiteId>), usize>,
    by_place: FxHashMap<Place<'a>, usize>,
    by_source: FxHashMap<&'a Source, usize>,
    /// By line: the outermost place of the stack that is at it.
    open_places: Vec<Option<usize>>,
    open: Vec<OpenFrame>,
    self_times: FxHashMap<(NameId, Charged<usize>), SelfTime>,
    sums: Sums<'a>,
}

impl<'a> LineCounter<'a, '_> {
    /// Where a frame of `site` is while it is in `inner`.
    fn place(&mut self, site: SiteId, inner: Option<SiteId>) -> usize {
        if let Some(&index) = self.by_sites.get(&(site, inner)) {
            return index;
        }
        let (view, next) = (self.view, self.places.len());
        let source = inner.map_or(view.located_line(site), |inner| {
            view.call_source_in(site, inner)
        });
        let place = (view.name_index(site), source);
        let index = *self.by_place.entry(place).or_insert(next);
        if index == next {
            self.places.push(KnownPlace {
                place,
                origin: self.origins.of(site),
                line: source.map_or(next, |source| *self.by_source.entry(source).or_insert(next)),
                total: 0,
            });
            self.open_places.push(None);
        }
        self.by_sites.insert((site, inner), index);
        index
    }

    /// Puts a place on the stack, and tells whether its line is new there. A closure on a line of the
    /// function around it counts as that function.
    fn push(&mut self, index: usize, charged: &mut Charged<usize>) -> bool {
        let known = &self.places[index];
        let is_new = self.open_places[known.line].is_none();
        let outermost = Some(*self.open_places[known.line].get_or_insert(index));
        if known.place.1.is_some() && known.origin != Origin::Toolchain {
            charged.0 = outermost;
        }
        if known.origin == Origin::Own {
            charged.1 = outermost;
        }
        is_new
    }

    fn pop(&mut self, index: usize) {
        self.open_places[self.places[index].line] = None;
    }

    /// Moves what is kept by index into `sums`.
    fn flush(&mut self) {
        let place = |index: Option<usize>| index.map(|index| self.places[index].place);
        let self_times = self.self_times.drain().map(|((name, charged), times)| {
            ((name, Charged(place(charged.0), place(charged.1))), times)
        });
        self.sums.self_times.extend(self_times);
        let totals = self
            .places
            .iter_mut()
            .map(|known| (known.place, std::mem::take(&mut known.total)));
        self.sums
            .totals
            .extend(totals.filter(|&(_, total)| total > 0));
    }

    fn join(mut self, mut other: Self) -> Self {
        other.flush();
        self.sums.totals.extend(other.sums.totals);
        self.sums.self_times.extend(other.sums.self_times);
        self.sums.shares.merge(other.sums.shares);
        self
    }
}

impl Visitor for LineCounter<'_, '_> {
    fn open(&mut self, frame: &Frame, _: usize) {
        let caller = self.open.last().map(|caller| (caller.site, caller.charged));
        let mut charged = caller.map(|(_, charged)| charged).unwrap_or_default();
        let place = caller.map(|(site, _)| self.place(site, Some(frame.site)));
        let called_from = place.filter(|&place| self.push(place, &mut charged));
        self.open.push(OpenFrame {
            site: frame.site,
            called_from,
            charged,
            idle: 0,
            waited_directly: 0,
        });
    }

    fn close(&mut self, call: &Call) {
        let Some(frame) = self.open.pop() else {
            return;
        };
        if let Some(place) = frame.called_from {
            self.pop(place);
            let total = &mut self.places[place].total;
            *total = total.saturating_add(call.duration.saturating_sub(frame.idle));
        }
        let key = (self.view.name_index(frame.site), frame.charged);
        let (time, waited) = self.self_times.entry(key).or_default();
        *time = time.saturating_add(call.self_time());
        *waited = waited.saturating_add(frame.waited_directly);
        if let Some(caller) = self.open.last_mut() {
            caller.idle = caller.idle.saturating_add(frame.idle);
        }
    }

    fn weight(&mut self, weight: Weight, _: Nanos, _: usize) {
        if let Some(frame) = self.open.last_mut() {
            frame.idle = frame.idle.saturating_add(weight.amount);
            if Idle::of(weight) != Idle::InHooks {
                frame.waited_directly = frame.waited_directly.saturating_add(weight.amount);
            }
        }
    }

    fn sample(&mut self, sample: &SampledFrames, _: Nanos, _: &[Frame]) {
        let first = sample.frames.first().copied();
        let top = self.open.last().map(|frame| (frame.site, frame.charged));
        let owner = top.map(|(site, _)| self.view.name_index(site) as u32);
        if first.is_some_and(|site| self.view.kind(site) == FrameKind::Hooks) {
            return self.sums.shares.add(owner, sample.time, []);
        }
        let mut charged = top.map(|(_, charged)| charged).unwrap_or_default();
        let traced = top.map(|(site, _)| (site, sample.position.or(first)));
        let frames = (traced.into_iter()).chain(sample.frames.iter().map(|&site| (site, None)));
        let mut added = Vec::from_iter(frames.map(|(site, inner)| self.place(site, inner)));
        let innermost = added.last().copied();
        added.retain(|&place| self.push(place, &mut charged));
        added.iter().for_each(|&place| self.pop(place));
        let keys = (added.into_iter().map(|place| (place, Figure::Total)))
            .chain(
                charged
                    .0
                    .or(innermost)
                    .map(|place| (place, Figure::SelfTime)),
            )
            .chain(charged.1.map(|place| (place, Figure::Caused)));
        let keys = keys.map(|(place, figure)| (self.places[place].place, figure));
        self.sums.shares.add(owner, sample.time, keys);
    }
}

impl<'a> Sums<'a> {
    /// Each amount for each place, in no order.
    fn amounts(self, view: &View, origins: &Origins) -> Vec<(Place<'a>, Figure, u64)> {
        let mut by_name = vec![(0u64, 0u64); view.names().len()];
        for &((name, _), (time, waited)) in &self.self_times {
            let sums = &mut by_name[name];
            *sums = (sums.0.saturating_add(time), sums.1.saturating_add(waited));
        }
        let running = |name: NameId| by_name[name].0.saturating_sub(by_name[name].1);
        let sampled = self
            .shares
            .divide(|owner| running(owner as usize))
            .into_iter();
        let mut amounts =
            Vec::from_iter(sampled.map(|(_, (place, figure), nanos)| (place, figure, nanos)));
        amounts
            .extend((self.totals.into_iter()).map(|(place, total)| (place, Figure::Total, total)));
        for ((name, Charged(with_line, own)), (time, waited)) in self.self_times {
            let left = self.shares.unaccounted(name as u32, running(name));
            let part = u128::from(time.saturating_sub(waited)) * u128::from(left);
            let nanos = (part / u128::from(running(name).max(1))).min(left.into()) as u64;
            let (origin, unknown) = (origins.of_name(name), (name, None));
            let function = view.names.all()[name].function;
            let has_lines =
                origin != Origin::Toolchain && function.is_some_and(|own| own.source.is_some());
            let charged = with_line.filter(|_| !has_lines).unwrap_or(unknown);
            let own = if origin == Origin::Own {
                Some(unknown)
            } else {
                own
            };
            amounts.extend([
                (unknown, Figure::Total, nanos),
                (charged, Figure::SelfTime, nanos),
            ]);
            amounts.extend(own.map(|own| (own, Figure::Caused, nanos)));
        }
        amounts
    }
}

impl<'a> View<'a> {
    /// Reads the trace, and gives the lines by self time and then by total. Once that is cancelled, the
    /// times are of no use.
    pub fn line_times(&'a self, is_cancelled: &(dyn Fn() -> bool + Sync)) -> Vec<LineTime<'a>> {
        let origins = Origins::new(self);
        let empty = || LineCounter {
            view: self,
            origins: &origins,
            places: Vec::new(),
            by_sites: FxHashMap::default(),
            by_place: FxHashMap::default(),
            by_source: FxHashMap::default(),
            open_places: Vec::new(),
            open: Vec::new(),
            self_times: FxHashMap::default(),
            sums: Sums::default(),
        };
        let read = |counter, thread| {
            let mut walk = self.weigh_idle(thread, counter);
            walk.name_hidden_calls();
            while walk.advance() {
                if is_cancelled() {
                    return empty();
                }
            }
            walk.finish()
        };
        let mut counter = fold_on_each_core(self.threads(), empty, read, LineCounter::join);
        counter.flush();
        let mut lines = FxHashMap::default();
        for ((name, source), figure, nanos) in counter.sums.amounts(self, &origins) {
            let line = lines.entry((name, source)).or_insert(LineTime {
                name,
                source,
                total: 0,
                self_time: 0,
                caused: 0,
            });
            let sum = match figure {
                Figure::Total => &mut line.total,
                Figure::SelfTime => &mut line.self_time,
                Figure::Caused => &mut line.caused,
            };
            *sum = sum.saturating_add(nanos);
        }
        // Hooks are taken out of a total by their samples, which by chance may be too many.
        (lines.values_mut())
            .for_each(|line| line.total = line.total.max(line.self_time).max(line.caused));
        let mut lines = Vec::from_iter(lines.into_values().filter(|line| line.total > 0));
        lines.sort_unstable_by_key(|line| {
            let source = line.source.map(|source| (&source.file, source.line));
            (Reverse((line.self_time, line.total)), line.name, source)
        });
        lines
    }
}
