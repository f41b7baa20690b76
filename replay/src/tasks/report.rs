//! `report --async`: where tasks waited, and with `--task` a row for each.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::io::{self, Write};

use fntrace_format::Metadata;
use rustc_hash::FxHashMap;
use serde_json::{Value, json};

use super::stacks::{self, Level};
use super::{Actor, AsyncTask, AsyncTasks, Fate};
use crate::escape::escape;
use crate::fields::{FieldError, in_words, parse_words};
use crate::measure::Unit;
use crate::names::{SourceText, StackLine};
use crate::output::{DURATION_WIDTH, Output};
use crate::report::{Format, csv_text};

const WIDTH: usize = 2 + DURATION_WIDTH;
const TIMES: [&str; 5] = ["Wall", "Busy", "Waiting", "Max poll", "Polls"];

/// The reports of some async tasks.
pub struct AsyncReport<'a> {
    all: &'a AsyncTasks,
    metadata: &'a Metadata,
    /// With their numbers.
    tasks: Vec<(usize, &'a AsyncTask)>,
    sources: SourceText,
}

/// Which table to write, and the figures that order its rows, largest first.
pub struct AsyncTable(Order);

enum Order {
    Waits(Vec<Figure<Waits>>),
    Tasks(Vec<Figure<Times>>),
}

type Figure<T> = fn(&T) -> u64;

const WAIT_KEYS: [(&str, Figure<Waits>); 6] = [
    ("total", |it| it.total),
    ("most", |it| it.most),
    ("waits", |it| it.count),
    ("delay", |it| it.delay),
    ("dropped", |it| it.dropped),
    ("parked", |it| it.parked),
];

const TASK_KEYS: [(&str, Figure<Times>); 5] = [
    ("wall", |it| it.wall()),
    ("busy", |it| it.busy),
    ("waiting", |it| it.waiting),
    ("longest-poll", |it| it.longest),
    ("polls", |it| it.polls),
];

impl AsyncTable {
    /// Of the await stacks, or of the tasks. `keys` is a list such as `waits,total_ns`.
    pub fn parse(by_task: bool, keys: Option<&str>) -> Result<Self, FieldError> {
        let times = [
            ("total_ns", "total"),
            ("most_ns", "most"),
            ("delay_ns", "delay"),
            ("wall_ns", "wall"),
            ("busy_ns", "busy"),
            ("waiting_ns", "waiting"),
            ("longest_poll_ns", "longest-poll"),
        ];
        let keys = keys.map(|list| in_words(list, &times));
        Ok(Self(match (by_task, keys.as_deref()) {
            (true, None) => Order::Tasks(Vec::new()),
            (true, Some(list)) => Order::Tasks(parse_words(list, &TASK_KEYS, "sort key")?),
            (false, list) => Order::Waits(parse_words(
                list.unwrap_or("total"),
                &WAIT_KEYS,
                "sort key",
            )?),
        }))
    }
}

fn rank<T>(row: &T, keys: &[Figure<T>]) -> Reverse<Vec<u64>> {
    Reverse(keys.iter().map(|key| key(row)).collect())
}

/// Of one task, or of several.
#[derive(Clone, Copy, Default)]
struct Times {
    busy: u64,
    waiting: u64,
    longest: u64,
    polls: u64,
    /// How many of the tasks lack some polls.
    partial: u64,
}

impl Times {
    fn add(mut self, task: &AsyncTask) -> Self {
        self.partial += u64::from(task.is_partial);
        for poll in &task.polls {
            self.busy = self.busy.saturating_add(poll.busy());
            self.longest = self.longest.max(poll.busy());
            self.polls += 1;
        }
        let waits = task.waits().map(|(poll, _, end)| end.0 - poll.end.0);
        self.waiting = waits.fold(self.waiting, u64::saturating_add);
        self
    }

    fn wall(self) -> u64 {
        self.busy.saturating_add(self.waiting)
    }

    fn write(self, out: &mut Output) {
        for time in [self.wall(), self.busy, self.waiting, self.longest] {
            out.padded(&Unit::Nanos.text(time), WIDTH);
        }
        out.number(self.polls, WIDTH);
    }
}

/// Of the waits that share a stack.
#[derive(Clone, Default)]
struct Waits {
    total: u64,
    most: u64,
    count: u64,
    /// The part of the total between a wake-up and the next poll.
    delay: u64,
    dropped: u64,
    parked: u64,
    /// How many are of tasks that lack some polls.
    partial: u64,
    wakers: BTreeMap<String, u64>,
}

impl Waits {
    fn add(&mut self, other: &Self) {
        self.total = self.total.saturating_add(other.total);
        self.delay = self.delay.saturating_add(other.delay);
        self.most = self.most.max(other.most);
        self.count += other.count;
        self.dropped += other.dropped;
        self.parked += other.parked;
        self.partial += other.partial;
        for (name, count) in &other.wakers {
            *self.wakers.entry(name.clone()).or_default() += count;
        }
    }
}

impl AsyncTasks {
    /// Not escaped.
    pub(super) fn actor_text(&self, metadata: &Metadata, actor: Actor) -> String {
        match actor {
            Actor::Task(index) => {
                let name = stacks::name(metadata, self.tasks[index].future);
                format!("task {} ({name})", index + 1)
            }
            Actor::Thread(id) => match metadata.tasks.get(&id) {
                Some(info) => format!("thread {} ({})", info.task.tid, info.task.name),
                None => "a thread".into(),
            },
        }
    }
}

impl<'a> AsyncReport<'a> {
    /// For the tasks with these numbers, or for all if none is given.
    pub fn new(all: &'a AsyncTasks, metadata: &'a Metadata, numbers: &[u32]) -> Self {
        let is_chosen = |number| numbers.is_empty() || numbers.contains(&(number as u32));
        let tasks = (1..).zip(&all.tasks).filter(|it| is_chosen(it.0));
        Self {
            all,
            metadata,
            tasks: tasks.collect(),
            sources: SourceText::new(),
        }
    }

    /// Writes the table.
    pub fn write(
        mut self,
        table: &AsyncTable,
        format: Format,
        out: &mut dyn Write,
    ) -> io::Result<()> {
        match &table.0 {
            Order::Waits(keys) => self.write_waits(keys, format, out),
            Order::Tasks(keys) => {
                (self.tasks).sort_by_cached_key(|it| rank(&Times::default().add(it.1), keys));
                self.write_tasks(format, out)
            }
        }
    }

    /// Each await stack with its waits. Text begins with a row for each async fn.
    fn write_waits(
        &self,
        keys: &[Figure<Waits>],
        format: Format,
        out: &mut dyn Write,
    ) -> io::Result<()> {
        let mut out = Output::new(out, false);
        let mut rows = self.waits();
        rows.sort_by_cached_key(|it| rank(&it.1, keys));
        if format != Format::Text {
            let row = |(stack, it): &(Vec<Level>, Waits)| {
                let (wakers, wakes): (Vec<&String>, Vec<&u64>) = it.wakers.iter().unzip();
                let (stack, sources) = StackLine::split(self.lines(stack));
                json!([
                    it.total, it.most, it.count, it.delay, it.dropped, it.parked, stack, wakers,
                    wakes, it.partial, sources
                ])
            };
            let keys = "total_ns,most_ns,waits,delay_ns,dropped,parked,stack,woken_by,wakes,\
                        partial_waits,sources";
            return write_data(format, keys, rows.iter().map(row), &mut out);
        }
        self.write_kinds(&mut out)?;
        out.end_line()?;
        out.titles(
            &["Waiting", "Longest", "Waits", "Delay"],
            WIDTH,
            "Await stack",
        )?;
        for (index, (stack, it)) in rows.iter().enumerate() {
            if index > 0 {
                out.end_line()?;
            }
            out.padded(&Unit::Nanos.text(it.total), WIDTH);
            out.padded(&Unit::Nanos.text(it.most), WIDTH);
            out.number(it.count, WIDTH);
            out.padded(&Unit::Nanos.text(it.delay), WIDTH);
            let wakers =
                (it.wakers.iter()).map(|(name, &count)| (format!("woken by {name}"), count));
            let ends = [
                ("dropped unfinished here".into(), it.dropped),
                ("parked here when the trace ended".into(), it.parked),
                ("of partial tasks".into(), it.partial),
            ];
            let remarks = wakers.chain(ends).filter(|it| it.1 > 0);
            let remarks = remarks.map(|(text, count)| format!("  {text}: {count}"));
            for (index, line) in self
                .lines(stack)
                .iter()
                .map(StackLine::text)
                .rev()
                .chain(remarks)
                .enumerate()
            {
                out.spaces(if index == 0 { 2 } else { 2 + 4 * WIDTH });
                out.line(&line)?;
            }
        }
        out.flush()
    }

    fn write_tasks(&self, format: Format, out: &mut dyn Write) -> io::Result<()> {
        let mut out = Output::new(out, false);
        if format != Format::Text {
            let keys = "task_number,function,pid,wall_ns,busy_ns,waiting_ns,longest_poll_ns,polls,threads,\
                        state,spawned_by,last_stack,partial,last_sources";
            let row = |&(number, task): &(usize, &AsyncTask)| {
                let it = Times::default().add(task);
                let mut threads = Vec::from_iter(task.polls.iter().map(|it| it.thread));
                threads.sort_unstable();
                threads.dedup();
                let spawner = match task.spawner {
                    Some(Actor::Task(index)) => Some(index + 1),
                    _ => None,
                };
                let (last_stack, last_sources) = StackLine::split(self.last_stack(task));
                json!([
                    number,
                    self.name(task),
                    task.pid,
                    it.wall(),
                    it.busy,
                    it.waiting,
                    it.longest,
                    it.polls,
                    threads.len(),
                    task.fate.text(),
                    spawner,
                    last_stack,
                    task.is_partial,
                    last_sources,
                ])
            };
            return write_data(format, keys, self.tasks.iter().map(row), &mut out);
        }
        out.titles(
            &[&TIMES[..], &["State", "Task"]].concat(),
            WIDTH,
            "Async fn",
        )?;
        for &(number, task) in &self.tasks {
            Times::default().add(task).write(&mut out);
            out.padded(task.fate.text(), WIDTH);
            out.number(number as u64, WIDTH);
            out.text(&format!("  {}", self.name(task)));
            if task.is_partial {
                out.text(", partial");
            }
            if let Some(by) = task.spawner {
                let by = self.all.actor_text(self.metadata, by);
                out.text(&format!(", spawned by {}", escape(&by)));
            }
            out.end_line()?;
            for line in self.last_stack(task).iter().rev() {
                out.spaces(4 + 7 * WIDTH);
                out.line(&line.text())?;
            }
        }
        out.flush()
    }

    fn name(&self, task: &AsyncTask) -> String {
        escape(stacks::name(self.metadata, task.future)).into_owned()
    }

    fn lines(&self, stack: &[Level]) -> Vec<StackLine> {
        let line = |it: &Level| StackLine {
            name: escape(&it.name).into_owned(),
            source: it.source().map(|source| self.sources.of(&source)),
        };
        stack.iter().map(line).collect()
    }

    /// Where a task that did not come to its end last waited.
    fn last_stack(&self, task: &AsyncTask) -> Vec<StackLine> {
        let is_cut = matches!(
            task.fate,
            Fate::Dropped | Fate::Gone | Fate::Parked | Fate::Unknown
        );
        let last = task.polls.last().filter(|_| is_cut);
        let stack = last.and_then(|it| it.parked.as_ref());
        let branches = stack.map(|it| stacks::branches(self.metadata, task.future, it));
        self.lines(&stacks::trunk(&branches.unwrap_or_default()))
    }

    fn write_kinds(&self, out: &mut Output) -> io::Result<()> {
        let mut kinds: BTreeMap<String, (Times, BTreeMap<Fate, u64>)> = BTreeMap::new();
        for &(_, task) in &self.tasks {
            let (times, fates) = kinds.entry(self.name(task)).or_default();
            *times = times.add(task);
            *fates.entry(task.fate).or_default() += 1;
        }
        let mut kinds = Vec::from_iter(kinds);
        kinds.sort_by_key(|(_, (times, _))| Reverse(times.wall()));
        out.titles(&[&TIMES[..], &["Tasks"]].concat(), WIDTH, "Async fn")?;
        for (name, (times, fates)) in kinds {
            times.write(out);
            out.number(fates.values().sum(), WIDTH);
            out.text(&format!("  {name}"));
            for (fate, count) in fates.iter().filter(|it| *it.0 != Fate::Finished) {
                out.text(&format!(", {count} {}", fate.text()));
            }
            if times.partial > 0 {
                out.text(&format!(", {} partial", times.partial));
            }
            out.end_line()?;
        }
        Ok(())
    }

    /// A wait counts for each of its branches.
    fn waits(&self) -> Vec<(Vec<Level>, Waits)> {
        let mut by_stack: FxHashMap<_, Waits> = FxHashMap::default();
        for &(number, task) in &self.tasks {
            let mut waits = task.waits().peekable();
            while let Some((poll, stack, end)) = waits.next() {
                let (time, fate) = (
                    end.0 - poll.end.0,
                    waits.peek().is_none().then_some(task.fate),
                );
                let woken = poll.woken.map_or(end, |it| it.1.clamp(poll.end, end));
                let waker = poll.woken.map(|it| (self.waker_name(number, it.0), 1));
                by_stack
                    .entry((task.future, stack))
                    .or_default()
                    .add(&Waits {
                        total: time,
                        most: time,
                        count: 1,
                        delay: end.0 - woken.0,
                        dropped: (fate == Some(Fate::Dropped)).into(),
                        parked: (fate == Some(Fate::Parked)).into(),
                        partial: task.is_partial.into(),
                        wakers: waker.into_iter().collect(),
                    });
            }
        }
        let mut rows: BTreeMap<Vec<Level>, Waits> = BTreeMap::new();
        for ((root, stack), waits) in by_stack {
            let mut branches = stacks::branches(self.metadata, root, stack);
            branches.sort();
            branches.dedup();
            for branch in branches {
                rows.entry(branch).or_default().add(&waits);
            }
        }
        Vec::from_iter(rows)
    }

    fn waker_name(&self, woken: usize, by: Actor) -> String {
        match by {
            Actor::Task(index) if index + 1 == woken => "itself".into(),
            Actor::Task(index) => self.name(&self.all.tasks[index]),
            Actor::Thread(id) => {
                let name = self.metadata.tasks.get(&id).map_or("?", |it| &it.task.name);
                format!("thread {}", escape(name))
            }
        }
    }
}

/// Writes CSV or JSON. Each row is an array with a value for each of the keys.
fn write_data(
    format: Format,
    keys: &str,
    rows: impl Iterator<Item = Value>,
    out: &mut Output,
) -> io::Result<()> {
    let cell = |value: &Value| match value {
        Value::Null => String::new(),
        Value::String(text) => csv_text(text),
        Value::Array(lines) => {
            let lines = lines.iter().map(|line| match line {
                Value::Null => String::new(),
                Value::String(text) => text.clone(),
                number => number.to_string(),
            });
            csv_text(&Vec::from_iter(lines.map(|it| it.replace(';', "\u{ff1b}"))).join(";"))
        }
        other => other.to_string(),
    };
    out.text(if format == Format::Csv { keys } else { "[" });
    for (index, row) in rows.enumerate() {
        let values = row.as_array().into_iter().flatten();
        out.line(if format == Format::Csv || index == 0 {
            ""
        } else {
            ","
        })?;
        out.text(&match format {
            Format::Csv => Vec::from_iter(values.map(cell)).join(","),
            _ => Value::from_iter(keys.split(',').zip(values.cloned())).to_string(),
        });
    }
    out.line(if format == Format::Csv { "" } else { "\n]" })?;
    out.flush()
}
