//! Whatever is found through the index must be what one plain walk over everything finds.

use std::cmp::Reverse;

use fastrand::Rng;
use fntrace_filter::{Kind, Rule, Syntax};
use fntrace_format::{Nanos, Stall, ThreadId};
use fntrace_replay::Direction::{Backward, Forward};
use fntrace_replay::{
    Call, CallPath, CallTree, Format, Frame, FunctionTree, Grid, Index, Item, NameId, Options,
    Position, Report, ReportField, Searcher, SiblingOrder, SiblingRange, ThreadPosition, TimeRange,
    Towards, View, Visitor,
};

use crate::script::record_at_pace;

/// A line of the replay: its times, its depth, its duration, and unless it is a stall its name.
type Line = (u64, u64, usize, u64, Option<NameId>);

struct Everything<'a> {
    view: &'a View<'a>,
    /// Each with the places of the calls that it is in.
    lines: Vec<(Line, Vec<usize>)>,
    open: Vec<usize>,
}

impl Visitor for Everything<'_> {
    fn open(&mut self, _frame: &Frame, _depth: usize) {
        self.lines.push((Line::default(), self.open.clone()));
        self.open.push(self.lines.len() - 1);
    }

    fn close(&mut self, call: &Call) {
        let name = Some(self.view.name_index(call.frame.site));
        let (start, end) = (call.frame.start.0, call.end.0);
        self.lines[self.open.pop().unwrap()].0 = (start, end, call.depth, call.duration, name);
    }

    fn stall(&mut self, from: Nanos, to: Nanos, _why: Stall, depth: usize) {
        let line = (from.0, from.0, depth, to.0 - from.0, None);
        self.lines.push((line, self.open.clone()));
    }
}

fn everything(view: &View, thread: ThreadId) -> Vec<(Line, Vec<usize>)> {
    let (lines, open) = Default::default();
    let walk = view.walk(thread, Everything { view, lines, open });
    walk.finish().lines
}

fn line(view: &View, item: &Item) -> Line {
    let name = item.call().map(|call| view.name_index(call.site));
    let (start, end) = (item.start.time, item.end.time);
    (start, end, item.depth, item.duration.unwrap(), name)
}

/// A script in small chunks, which may end inside its calls.
fn random_thread(rng: &mut Rng) -> String {
    let (mut words, mut depth) = (Vec::new(), 0);
    for _ in 0..rng.usize(..300) {
        let (name, micros) = (["a", "b", "c", "d"][rng.usize(..4)], rng.u64(..4).pow(4));
        let (word, change) = match rng.u8(..16) {
            0..4 => (name.into(), 1),
            4..8 if depth > 0 => ([".", ".", "unwound"][rng.usize(..3)].into(), -1),
            4..11 => (format!("{name} +{micros} ."), 0),
            11..14 => (format!("+{micros}"), 0),
            14 => (format!("stall:{}", micros + 1), 0),
            _ => ("/".into(), 0),
        };
        words.push(word);
        depth += change;
    }
    words.join(" ")
}

/// Random traces under random filters, in slices of a few events.
fn for_many_traces(check: impl Fn(Searcher, &mut Rng)) {
    for seed in 0..150 {
        println!("seed {seed}");
        let rng = &mut Rng::with_seed(seed);
        let scripts = Vec::from_iter((0..rng.usize(1..=3)).map(|_| random_thread(rng)));
        let scripts = Vec::from_iter(scripts.iter().map(String::as_str));
        // Events take no time, so many share their nanosecond.
        let recording = record_at_pace(&scripts, &[], 0);
        let trace = recording.trace();
        let mut options = Options::default();
        let rule = |kind| Rule::parse("a", kind, Syntax::Regex).unwrap();
        match seed % 10 {
            0 => options.rules.min_duration = Nanos(16_000),
            1 => options.rules.max_depth = Some(3),
            2 => options.rules.functions = rule(Kind::Filter),
            3 => options.rules.functions = rule(Kind::Notrace),
            4 => options.rules.functions = rule(Kind::Hide),
            5 => options.rules.functions = rule(Kind::Caller),
            _ => {}
        }
        let mut view = View::new(&trace, options);
        if seed % 7 == 0 {
            let start = Nanos(view.origin().0 + 1000 * rng.u64(..500));
            let end = Nanos(start.0 + 1000 * rng.u64(..900));
            view = view.within(TimeRange { start, end });
        }
        let is_cancelled = &|| false;
        let index = &Index::in_slices(&view, rng.u64(1..40), is_cancelled).unwrap();
        let searcher = Searcher {
            view: &view,
            index,
            is_cancelled,
        };
        check(searcher, rng);
    }
}

/// Unfolds all of a thread, by pages from either end.
fn unfolded(searcher: Searcher, thread: ThreadId, rng: &mut Rng) -> Vec<Item> {
    let mut items = Vec::new();
    let siblings = |depth, after, before| SiblingRange {
        thread,
        depth,
        after,
        before,
    };
    let mut pending = vec![siblings(0, Position::FIRST, Position::LAST)];
    while let Some(range) = pending.pop() {
        let direction = [Forward, Backward][rng.usize(..2)];
        let page = searcher.page(range, direction, rng.usize(1..5)).unwrap();
        pending.extend(page.rest);
        for item in page.items {
            let inside = siblings(item.depth + 1, item.start, item.end);
            pending.extend(item.last_inside().map(|_| inside));
            items.push(Item::clone(&item));
        }
    }
    items.sort_by_key(|item| item.start);
    items
}

#[test]
fn pages_and_stacks() {
    for_many_traces(|searcher, rng| {
        for thread in searcher.view.threads() {
            let expected = everything(searcher.view, thread);
            let items = unfolded(searcher, thread, rng);
            let lines = items.iter().map(|item| line(searcher.view, item));
            let expected_lines = expected.iter().map(|entry| entry.0);
            assert_eq!(Vec::from_iter(lines), Vec::from_iter(expected_lines));
            for (item, (_, callers)) in items.iter().zip(&expected) {
                let position = item.start;
                let found = searcher.stack_at(ThreadPosition { thread, position });
                let stack = callers.iter().map(|&at| &items[at]);
                let stack = stack.chain(item.call().map(|_| item));
                assert!(found.unwrap().calls.iter().map(|call| &**call).eq(stack));
            }
        }
    });
}

#[test]
fn the_slowest_and_the_next() {
    for_many_traces(|searcher, rng| {
        let names = searcher.view.names().len();
        let path = CallPath {
            function: rng.usize(..names),
            callers: (0..rng.usize(..2)).map(|_| rng.usize(..names)).collect(),
            is_whole: rng.u8(..5) == 0,
        };
        let (mut entries, mut ranking) = (Vec::new(), Vec::new());
        for thread in searcher.view.threads() {
            let all = everything(searcher.view, thread);
            let items = unfolded(searcher, thread, rng);
            for (((.., duration, name), callers), item) in all.iter().zip(items) {
                let callers: Vec<_> = callers.iter().rev().flat_map(|&at| all[at].0.4).collect();
                let position = ThreadPosition {
                    thread,
                    position: item.start,
                };
                if *name == Some(path.function) {
                    entries.push(position);
                    let fits = callers == path.callers
                        || callers.starts_with(&path.callers) && !path.is_whole;
                    ranking.extend(fits.then_some((*duration, position)));
                }
            }
        }
        ranking.sort_by_key(|&(duration, position)| (Reverse(duration), position));
        for place in 0..=ranking.len() {
            let behind = place.checked_sub(1).map(|place| ranking[place]);
            let expected = ranking.get(place).map(|ranked| ranked.1);
            assert_eq!(searcher.slowest(&path, behind), expected);
        }
        for (place, &position) in entries.iter().enumerate() {
            let nearest = |way| searcher.nearest(&|name| name == path.function, position, way);
            assert_eq!(nearest(Forward), entries.get(place + 1).copied());
            let earlier = place.checked_sub(1).map(|at| entries[at]);
            assert_eq!(nearest(Backward), earlier);
        }
    });
}

#[test]
fn a_bar_is_one_call() {
    for_many_traces(|searcher, rng| {
        let grid = Grid {
            start: searcher.view.origin().0 + 1000 * rng.u64(..300),
            length: 1000 * rng.u64(1..2000),
            columns: rng.usize(1..60),
        };
        for &thread in searcher.index.threads.keys() {
            let all = everything(searcher.view, thread);
            let strip = searcher.strip(thread, grid, 1..4).unwrap();
            for depth in 1..4 {
                let lines = all.iter().map(|entry| entry.0);
                let calls = lines.filter(|line| line.2 == depth);
                let expected = calls.filter_map(|(start, end, .., name)| {
                    let is_open = |&column: &usize| (start..end).contains(&grid.middle(column));
                    let columns: Vec<_> = (0..grid.columns).filter(is_open).collect();
                    Some((*columns.first()?..columns.last()? + 1, name?))
                });
                let bars = strip.level(depth).iter();
                let found = bars.map(|bar| (bar.columns.clone(), bar.name));
                assert_eq!(Vec::from_iter(found), Vec::from_iter(expected));
            }
        }
    });
}

#[test]
fn the_figures_are_those_of_report() {
    for_many_traces(|Searcher { view, index, .. }, _| {
        let whole = CallTree::bounded(view, SiblingOrder::Heaviest, &|_| true).unwrap();
        let mut rows = Vec::new();
        for (name, totals) in whole.function_totals(view).iter().enumerate() {
            let Some(totals) = totals else { continue };
            let durations = &index.durations[name];
            let figures = [
                totals.total,
                durations.mean(),
                durations.min,
                durations.max,
                totals.self_time,
                totals.calls,
            ];
            let figures = figures.map(|figure| figure.to_string()).join(",");
            rows.push(format!("{figures},{}", view.name_at(name)));
            for towards in [Towards::Callers, Towards::Callees] {
                let tree = whole.rooted_at(FunctionTree {
                    towards,
                    ..FunctionTree::of_callees(name)
                });
                assert_eq!(tree.unwrap()[CallTree::ROOT].total, totals.total);
            }
        }
        let fields = "total,total-avg,total-min,total-max,self,call";
        let (fields, mut csv) = (ReportField::parse_list(fields, &[]).unwrap(), Vec::new());
        let report = Report::new(view, &fields, &[]);
        report.write(Format::Csv, &mut csv).unwrap();
        rows.sort_by_key(|row| row.chars().last());
        let reported = str::from_utf8(&csv).unwrap().lines().skip(1);
        assert_eq!(rows, Vec::from_iter(reported));
    });
}
