//! Reads a view into call trees, the parts of its threads in parallel.
//!
//! A frame that crosses a cut is counted by the part in which it closes.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};

use fntrace_format::{Ending, Nanos, SampledFrames, SiteId, ThreadId, Weight};

use super::builder::{FirstFrame, TreeBuilder};
use super::nodes::{CallTree, SiblingOrder};
use super::programs::Programs;
use crate::analysis::{Call, Frame, NameIndex, Part, View, Visitor, fold_on_each_core};

/// A cut costs a chunk that is unpacked twice, so a part should have many.
const MIN_PART_EVENTS: u64 = 1 << 18;
/// Enough for the cores to end together, even if one is slower.
const PARTS_PER_CORE: u64 = 8;

impl CallTree {
    /// Reads all that the view shows, in parallel. The root stands for the program that was started.
    pub fn new(view: &View) -> Self {
        Self::bounded(view, SiblingOrder::FirstCall, &|_| true).unwrap_or_else(Self::empty)
    }

    /// Like [`new`](Self::new), but `None` once `may_go_on` has said no.
    ///
    /// It is asked every few thousand events, and told how many paths are in memory. A path that
    /// several cores have found counts once for each.
    pub fn bounded(view: &View, order: SiblingOrder, may_go_on: MayGoOn) -> Option<Self> {
        read(view, &Programs::as_one(view.metadata()), order, may_go_on).pop()
    }

    /// One tree for each executable that made a call, in order of their first calls.
    pub fn per_program(view: &View) -> Vec<Self> {
        let programs = Programs::new(view.metadata());
        let mut trees = read(view, &programs, SiblingOrder::FirstCall, &|_| true);
        trees.retain(|tree| tree.nodes().len() > 1 || tree[Self::ROOT].total > 0);
        trees.sort_by_key(|tree| tree[Self::ROOT].first_time);
        trees
    }
}

type MayGoOn<'a> = &'a (dyn Fn(usize) -> bool + Sync);

/// The tree of each program, or no tree if `may_go_on` has said no.
fn read(
    view: &View,
    programs: &Programs,
    order: SiblingOrder,
    may_go_on: MayGoOn,
) -> Vec<CallTree> {
    let parts = view.parts(events_per_part(view));
    let threads = Vec::from_iter(parts.iter().map(|part| part.thread));
    let measure = view.options.weight;
    let weigher = measure.map(|measure| measure.prepare(view));
    let (all_paths, is_given_up) = (AtomicUsize::new(0), AtomicBool::new(false));
    let empty = || TreeBuilder::new(programs.count());
    let add_part = |builder: TreeBuilder, (number, part): (u32, Part)| {
        let mut paths = builder.paths.len();
        let visitor = PathCounter {
            definitions: view.names.definitions(),
            programs,
            thread: part.thread,
            part: number,
            builder,
            open: Vec::new(),
            sequence: 0,
            takes_samples: measure.is_none_or(|measure| measure.is_remainder),
        };
        let mut walk = match &weigher {
            Some(weigher) => view.weigh(part.thread, &**weigher, visitor),
            None => view.walk_part(part, visitor),
        };
        while walk.advance() {
            let more = walk.visitor().builder.paths.len() - paths;
            paths += more;
            if !may_go_on(all_paths.fetch_add(more, Relaxed) + more) || is_given_up.load(Relaxed) {
                is_given_up.store(true, Relaxed);
                return empty();
            }
        }
        walk.finish_part().0.builder
    };
    let builder = fold_on_each_core((0..).zip(parts), empty, add_part, TreeBuilder::join);
    if is_given_up.into_inner() {
        return Vec::new();
    }
    let mut builder = builder.by_names(&view.names).weighed_by(measure);
    if view.is_sampled() {
        builder = builder.divided_by_samples();
    }
    builder.finish(order, &threads, |root| programs.name(root))
}

fn events_per_part(view: &View) -> u64 {
    // Weighing reads a thread from its first event.
    if view.options.weight.is_some() {
        return u64::MAX;
    }
    let parts = PARTS_PER_CORE * rayon::current_num_threads() as u64;
    // An event takes a byte or so.
    (view.bytes_total() / parts).max(MIN_PART_EVENTS)
}

struct PathCounter<'a> {
    definitions: NameIndex<'a>,
    programs: &'a Programs<'a>,
    thread: ThreadId,
    part: u32,
    builder: TreeBuilder,
    /// The paths of the open frames, by depth. Following parents would make each event wait for the last.
    open: Vec<u32>,
    /// How often this part has given a path its first frame.
    sequence: u32,
    takes_samples: bool,
}

impl PathCounter<'_> {
    #[inline(always)]
    fn enclosing_path(&self, depth: usize, time: Nanos) -> u32 {
        if depth == 0 {
            std::hint::cold_path();
            return self.programs.at(self.thread, time);
        }
        self.open[depth - 1]
    }

    #[cold]
    fn offer_first(&mut self, path: u32, site: SiteId, time: Nanos) {
        self.sequence = self.sequence.saturating_add(1);
        let path = &mut self.builder.paths[path as usize];
        path.first = path.first.min(FirstFrame {
            time,
            part: self.part,
            sequence: self.sequence,
            site: Some(site),
        });
    }
}

impl Visitor for PathCounter<'_> {
    #[inline(always)]
    fn open(&mut self, frame: &Frame, depth: usize) {
        let parent = self.enclosing_path(depth, frame.start);
        let definition = self.definitions.of(frame.site) as u32;
        let path = self.builder.child(parent, definition);
        match self.open.get_mut(depth) {
            Some(place) => *place = path,
            None => self.open.push(path),
        }
    }

    #[inline(always)]
    fn close(&mut self, call: &Call) {
        let frame = &call.frame;
        let path = &mut self.builder.paths[self.open[call.depth] as usize];
        path.total = path.total.saturating_add(call.duration);
        path.is_estimated |= call.ending == Some(Ending::Estimated);
        path.calls += u64::from(frame.reopened.is_none());
        if frame.start <= path.first.time {
            self.offer_first(self.open[call.depth], frame.site, frame.start);
        }
    }

    fn sample(&mut self, sample: &SampledFrames, time: Nanos, open: &[Frame]) {
        if !self.takes_samples {
            return;
        }
        let mut path = self.enclosing_path(open.len(), time);
        let owner = (!open.is_empty()).then_some(path);
        for &site in &sample.frames {
            path = self.builder.child(path, self.definitions.of(site) as u32);
            self.offer_first(path, site, time);
        }
        self.builder.samples.add(owner, sample.time, [path]);
    }

    fn weight(&mut self, weight: Weight, time: Nanos, depth: usize) {
        let path = self.enclosing_path(depth, time);
        self.builder.add_weight(path, weight.amount);
    }
}
