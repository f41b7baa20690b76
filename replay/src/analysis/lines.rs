//! The running time of each source line, by samples.

use std::cmp::Reverse;

use fntrace_format::{FrameKind, Nanos, SampledFrames, SiteId, Source};
use rustc_hash::{FxHashMap, FxHashSet};

use super::located::Shares;
use super::names::NameId;
use super::origins::{Origin, Origins};
use super::parallel::fold_on_each_core;
use super::view::View;
use super::visitor::{Call, Frame, Visitor};

/// A line of one function, and the time that samples have found threads running at it.
#[derive(Clone, Copy, Debug)]
pub struct LineTime<'a> {
    /// The function.
    pub name: NameId,
    /// `None` for the code of a function whose lines are not known.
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

struct LineCounter<'a, 'o> {
    view: &'a View<'a>,
    origins: &'o Origins<'a>,
    /// By name.
    self_times: Vec<u64>,
    shares: Shares<(Place<'a>, Figure)>,
    /// By the sites of a frame and of the next. A deep stack asks for the same at each sample.
    call_lines: FxHashMap<(SiteId, SiteId), Option<&'a Source>>,
}

impl<'a> LineCounter<'a, '_> {
    /// The whole stack, outermost first. A closure on a line of the function around it counts as that function.
    fn places(&mut self, sample: &SampledFrames, open: &[Frame]) -> Vec<Place<'a>> {
        let view = self.view;
        let innermost = sample.position.or(sample.frames.first().copied());
        let callees = open.iter().skip(1).map(|frame| Some(frame.site));
        let traced = open
            .iter()
            .zip(callees.chain([innermost]))
            .map(|(frame, callee)| {
                let line = match callee {
                    Some(callee) => *(self.call_lines.entry((frame.site, callee)))
                        .or_insert_with(|| view.call_source_in(frame.site, callee)),
                    None => view.located_line(frame.site),
                };
                (view.name_index(frame.site), line)
            });
        let sampled = sample.frames.iter();
        let sampled = sampled.map(|&site| (view.name_index(site), view.located_line(site)));
        let mut first_at = FxHashMap::default();
        let mut outermost_at = |(name, line)| (*first_at.entry(line).or_insert(name), Some(line));
        let places = traced.chain(sampled);
        places
            .map(|(name, line)| line.map_or((name, None), |line| outermost_at((name, line))))
            .collect()
    }

    fn join(mut self, other: Self) -> Self {
        for (sum, more) in self.self_times.iter_mut().zip(other.self_times) {
            *sum = sum.saturating_add(more);
        }
        self.shares.merge(other.shares);
        self
    }
}

impl Visitor for LineCounter<'_, '_> {
    fn close(&mut self, call: &Call) {
        let sum = &mut self.self_times[self.view.name_index(call.frame.site)];
        *sum = sum.saturating_add(call.self_time());
    }

    fn sample(&mut self, sample: &SampledFrames, _: Nanos, open: &[Frame]) {
        let owner = open
            .last()
            .map(|frame| self.view.name_index(frame.site) as u32);
        let first = sample.frames.first().map(|&site| self.view.kind(site));
        let places = match first {
            Some(FrameKind::Wait(_) | FrameKind::Hooks) => Vec::new(),
            _ => self.places(sample, open),
        };
        let origin = |place: &Place| self.origins.of_name(place.0);
        let with_lines = || places.iter().rev().filter(|place| place.1.is_some());
        let charged = (with_lines().find(|place| origin(place) != Origin::Toolchain))
            .or_else(|| places.last());
        let own = places.iter().rfind(|place| origin(place) == Origin::Own);
        let distinct = FxHashSet::from_iter(with_lines().chain(charged).chain(own));
        let keys = (distinct.into_iter().map(|place| (*place, Figure::Total)))
            .chain(charged.map(|place| (*place, Figure::SelfTime)))
            .chain(own.map(|place| (*place, Figure::Caused)));
        self.shares.add(owner, sample.time, keys);
    }
}

impl<'a> View<'a> {
    /// Reads the trace, and gives each line that a sample has in its stack, by self time and then by total.
    /// Once that is cancelled, the times are of no use.
    pub fn line_times(&'a self, is_cancelled: &(dyn Fn() -> bool + Sync)) -> Vec<LineTime<'a>> {
        let origins = Origins::new(self);
        let empty = || LineCounter {
            view: self,
            origins: &origins,
            self_times: vec![0; self.names().len()],
            shares: Shares::default(),
            call_lines: FxHashMap::default(),
        };
        let read = |counter, thread| {
            let mut walk = self.walk(thread, counter);
            walk.name_hidden_calls();
            while walk.advance() {
                if is_cancelled() {
                    return empty();
                }
            }
            walk.finish()
        };
        let counter = fold_on_each_core(self.threads(), empty, read, LineCounter::join);
        let mut lines = FxHashMap::default();
        let self_time = |owner: u32| counter.self_times[owner as usize];
        for (_, ((name, source), figure), nanos) in counter.shares.divide(self_time) {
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
        let mut lines = Vec::from_iter(lines.into_values());
        lines.sort_unstable_by_key(|line| {
            let source = line.source.map(|source| (&source.file, source.line));
            (Reverse((line.self_time, line.total)), line.name, source)
        });
        lines
    }
}
