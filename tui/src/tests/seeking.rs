//! Whatever is found by seeking must be what one plain walk over everything finds.

use std::cmp::Reverse;

use fastrand::Rng;
use fntrace_filter::{Kind, Rule, Syntax};
use fntrace_format::{Nanos, Stall, TaskId};
use fntrace_replay::{
    Call, CallTree, Format, Frame, Options, Report, ReportField, TimeRange, View, Visitor,
};

use super::story::Story;
use crate::data::Direction::{Backward, Forward};
use crate::data::{
    Catalog, Chain, Grid, Item, Moment, Name, Profile, ROOT, Seeker, Spot, Stretch, Survey,
    Towards, regroup,
};

/// A line of the replay: its times, its depth, its duration, and unless it is a stall its name.
type Line = (u64, u64, usize, u64, Option<Name>);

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
        let name = Some(self.view.name_index(call.frame.site) as Name);
        let line = (
            call.frame.start.0,
            call.end.0,
            call.depth,
            call.duration,
            name,
        );
        self.lines[self.open.pop().unwrap()].0 = line;
    }

    fn stall(&mut self, from: Nanos, to: Nanos, _why: Stall, depth: usize) {
        let line = (from.0, from.0, depth, to.0 - from.0, None);
        self.lines.push((line, self.open.clone()));
    }
}

fn everything(view: &View, task: TaskId) -> Vec<(Line, Vec<usize>)> {
    let (lines, open) = Default::default();
    view.walk(task, Everything { view, lines, open })
        .finish()
        .lines
}

fn line(view: &View, item: &Item) -> Line {
    let name = item.call().map(|call| view.name_index(call.site) as Name);
    (
        item.start.time,
        item.end.time,
        item.depth,
        item.duration.unwrap(),
        name,
    )
}

/// Random traces under random filters, in slices of a few events.
fn for_many_traces(check: impl Fn(Seeker, &mut Rng)) {
    for seed in 0..150 {
        println!("seed {seed}");
        let rng = &mut Rng::with_seed(seed);
        let trace = Story::random(rng, &["a", "b", "c", "d"]).end();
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
        let survey = &Survey::in_slices(&view, rng.u64(1..40), is_cancelled).unwrap();
        check(
            Seeker {
                view: &view,
                survey,
                is_cancelled,
            },
            rng,
        );
    }
}

/// Unfolds all of a task, by pages from either end.
fn unfolded(seeker: Seeker, task: TaskId, rng: &mut Rng) -> Vec<Item> {
    let mut items = Vec::new();
    let (after, before) = (Moment::FIRST, Moment::LAST);
    let mut pending = vec![Stretch {
        task,
        depth: 0,
        after,
        before,
    }];
    while let Some(stretch) = pending.pop() {
        let direction = [Forward, Backward][rng.usize(..2)];
        let page = seeker.page(stretch, direction, rng.usize(1..5)).unwrap();
        pending.extend(page.rest);
        for item in page.items {
            let (depth, after, before) = (item.depth + 1, item.start, item.end);
            pending.extend(item.has_inside().then_some(Stretch {
                task,
                depth,
                after,
                before,
            }));
            items.push(Item::clone(&item));
        }
    }
    items.sort_by_key(|item| item.start);
    items
}

#[test]
fn pages_and_stacks() {
    for_many_traces(|seeker, rng| {
        for task in seeker.view.tasks() {
            let (expected, items) = (everything(seeker.view, task), unfolded(seeker, task, rng));
            let lines = items.iter().map(|item| line(seeker.view, item));
            assert_eq!(
                Vec::from_iter(lines),
                Vec::from_iter(expected.iter().map(|it| it.0))
            );
            for (item, (_, callers)) in items.iter().zip(&expected) {
                let moment = item.start;
                let found = seeker.stack_at(Spot { task, moment }).unwrap().stack;
                let stack = callers.iter().map(|&at| &items[at]);
                let stack = stack.chain(item.call().map(|_| item));
                assert!(found.iter().map(|it| &**it).eq(stack));
            }
        }
    });
}

#[test]
fn the_slowest_and_the_next() {
    for_many_traces(|seeker, rng| {
        let names = seeker.view.names().len() as Name;
        let chain = Chain {
            function: rng.u32(..names),
            callers: (0..rng.usize(..2)).map(|_| rng.u32(..names)).collect(),
            is_whole: rng.u8(..5) == 0,
        };
        let (mut entries, mut ranking) = (Vec::new(), Vec::new());
        for task in seeker.view.tasks() {
            let (all, items) = (everything(seeker.view, task), unfolded(seeker, task, rng));
            for (((.., duration, name), callers), item) in all.iter().zip(items) {
                let callers: Vec<_> = callers.iter().rev().flat_map(|&at| all[at].0.4).collect();
                let spot = Spot {
                    task,
                    moment: item.start,
                };
                if *name == Some(chain.function) {
                    entries.push(spot);
                    let fits = callers == chain.callers
                        || callers.starts_with(&chain.callers) && !chain.is_whole;
                    ranking.extend(fits.then_some((*duration, spot)));
                }
            }
        }
        ranking.sort_by_key(|&(duration, spot)| (Reverse(duration), spot));
        for place in 0..=ranking.len() {
            let behind = place.checked_sub(1).map(|place| ranking[place]);
            assert_eq!(
                seeker.slowest(&chain, behind),
                ranking.get(place).map(|it| it.1)
            );
        }
        for (place, &spot) in entries.iter().enumerate() {
            let nearest = |way| seeker.nearest(&|name| name == chain.function, spot, way);
            assert_eq!(nearest(Forward), entries.get(place + 1).copied());
            assert_eq!(
                nearest(Backward),
                place.checked_sub(1).map(|at| entries[at])
            );
        }
    });
}

#[test]
fn a_bar_is_one_call() {
    for_many_traces(|seeker, rng| {
        let grid = Grid {
            start: seeker.view.origin().0 + 1000 * rng.u64(..300),
            length: 1000 * rng.u64(1..2000),
            columns: rng.usize(1..60),
        };
        for &task in seeker.survey.lanes.keys() {
            let (all, strip) = (
                everything(seeker.view, task),
                seeker.strip(task, grid, 1..4).unwrap(),
            );
            for depth in 1..4 {
                let calls = all.iter().map(|it| it.0).filter(|it| it.2 == depth);
                let expected = calls.filter_map(|(start, end, .., name)| {
                    let is_open = |&column: &usize| (start..end).contains(&grid.middle(column));
                    let columns: Vec<_> = (0..grid.columns).filter(is_open).collect();
                    Some((*columns.first()?..columns.last()? + 1, name?))
                });
                let found = strip
                    .level(depth)
                    .iter()
                    .map(|it| (it.columns.clone(), it.name));
                assert_eq!(Vec::from_iter(found), Vec::from_iter(expected));
            }
        }
    });
}

#[test]
fn the_figures_are_those_of_report() {
    for_many_traces(|Seeker { view, survey, .. }, _| {
        let catalog = Catalog::new(view, Profile::of(view, CallTree::new(view)));
        let mut rows = Vec::new();
        for (name, (totals, it)) in (0..).zip(catalog.totals.iter().zip(&survey.durations)) {
            let Some(totals) = totals else { continue };
            let figures = [
                totals.total,
                it.mean(),
                it.min,
                it.max,
                totals.own,
                totals.calls,
            ];
            rows.push(format!(
                "{},{}",
                figures.map(|it| it.to_string()).join(","),
                catalog.name(name)
            ));
            for towards in [Towards::Callers, Towards::Callees] {
                let tree = regroup(
                    &catalog.profile,
                    catalog.totals.len(),
                    name,
                    towards,
                    &|| false,
                );
                assert_eq!(tree.unwrap()[ROOT].total, totals.total);
            }
        }
        let fields = "total,total-avg,total-min,total-max,self,call";
        let (fields, mut csv) = (ReportField::parse_list(fields, &[]).unwrap(), Vec::new());
        let report = Report::new(view, &fields, &[]);
        report.write(Format::Csv, &mut csv).unwrap();
        rows.sort_by_key(|row| row.chars().last());
        assert_eq!(
            rows,
            Vec::from_iter(str::from_utf8(&csv).unwrap().lines().skip(1))
        );
    });
}
