//! `report --async`: where tasks waited, and with `--task` a row for each.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::io::{self, Write};
use std::iter::once;

use fntrace_format::Metadata;
use rustc_hash::{FxHashMap, FxHashSet};

use super::await_stacks::{self, Level};
use super::task::{Actor, AsyncTask, AsyncTasks, TaskState};
use crate::analysis::escape;
use crate::table::{Cell, Format, Table};
use crate::text::{FieldError, Output, SourceText, StackLine, in_words, parse_words};
use crate::weights::Unit;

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
    ("total", |waits| waits.total),
    ("most", |waits| waits.most),
    ("waits", |waits| waits.count),
    ("delay", |waits| waits.delay),
    ("dropped", |waits| waits.dropped),
    ("parked", |waits| waits.parked),
];

const TASK_KEYS: [(&str, Figure<Times>); 5] = [
    ("wall", |times| times.wall()),
    ("busy", |times| times.busy),
    ("waiting", |times| times.waiting),
    ("longest-poll", |times| times.longest),
    ("polls", |times| times.polls),
];

impl AsyncTable {
    /// Of the await stacks, or of the tasks. `keys` is a list such as `waits,total_ns`.
    pub fn parse(by_task: bool, keys: Option<&str>) -> Result<Self, FieldError> {
        let of_waits = ["total", "most", "delay"];
        let of_tasks = ["wall", "busy", "waiting", "longest-poll"];
        let with_key = |word: &'static str| (format!("{}_ns", word.replace('-', "_")), word);
        let times = Vec::from_iter(of_waits.into_iter().chain(of_tasks).map(with_key));
        let keys = keys.map(|list| in_words(list, &times));
        Ok(Self(match (by_task, keys.as_deref()) {
            (true, None) => Order::Tasks(Vec::new()),
            (true, Some(list)) => Order::Tasks(parse_words(list, &TASK_KEYS, "sort key")?),
            (false, None) => Order::Waits(vec![|waits| waits.total]),
            (false, Some(list)) => Order::Waits(parse_words(list, &WAIT_KEYS, "sort key")?),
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

    /// Adds a column for each figure to a table whose rows have `times`.
    fn add_columns<'a, R: 'a>(table: &mut Table<'a, R>, times: fn(&R) -> Self) {
        let figures: [(_, _, Figure<Self>); 4] = [
            ("wall_ns", "Wall", |times| times.wall()),
            ("busy_ns", "Busy", |times| times.busy),
            ("waiting_ns", "Waiting", |times| times.waiting),
            ("longest_poll_ns", "Max poll", |times| times.longest),
        ];
        for (key, title, figure) in figures {
            (table.column(key, move |row| time(figure(&times(row))))).title(title);
        }
        (table.column("polls", move |row| times(row).polls)).title("Polls");
    }
}

fn time(nanos: u64) -> Cell {
    Cell::Amount(Unit::Nanos, nanos)
}

fn names(stack: &[StackLine]) -> Cell {
    stack.iter().map(|line| line.name.clone()).collect()
}

fn sources(stack: &[StackLine]) -> Cell {
    stack.iter().map(|line| line.source.clone()).collect()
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

    /// The lines below the stack, on how the waits ended.
    fn remarks(&self) -> impl Iterator<Item = String> {
        let wakers = (self.wakers.iter()).map(|(name, &count)| (format!("woken by {name}"), count));
        let ends = [
            ("dropped unfinished here".into(), self.dropped),
            ("parked here when the trace ended".into(), self.parked),
            ("of partial tasks".into(), self.partial),
        ];
        let remarks = wakers.chain(ends).filter(|&(_, count)| count > 0);
        remarks.map(|(text, count)| format!("  {text}: {count}"))
    }
}

impl AsyncTasks {
    /// Not escaped.
    pub(super) fn actor_text(&self, metadata: &Metadata, actor: Actor) -> String {
        match actor {
            Actor::Task(index) => {
                let name = await_stacks::name(metadata, self.tasks[index].future);
                format!("task {} ({name})", index + 1)
            }
            Actor::Thread(id) => match metadata.threads.get(&id) {
                Some(info) => format!("thread {} ({})", info.thread.tid, info.thread.name),
                None => "a thread".into(),
            },
        }
    }
}

impl<'a> AsyncReport<'a> {
    /// For the tasks with these numbers, or for all if none is given.
    pub fn new(all: &'a AsyncTasks, metadata: &'a Metadata, numbers: &[u32]) -> Self {
        let is_chosen = |number| numbers.is_empty() || numbers.contains(&(number as u32));
        let numbered = (1..).zip(&all.tasks);
        let tasks = numbered.filter(|&(number, _)| is_chosen(number));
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
        let out = &mut Output::new(out, false);
        match &table.0 {
            Order::Waits(keys) => self.write_waits(keys, format, out),
            Order::Tasks(keys) => {
                self.tasks
                    .sort_by_cached_key(|(_, task)| rank(&Times::default().add(task), keys));
                self.write_tasks(format, out)
            }
        }
    }

    /// Each await stack with its waits. Text begins with a row for each async fn.
    fn write_waits(
        &self,
        keys: &[Figure<Waits>],
        format: Format,
        out: &mut Output,
    ) -> io::Result<()> {
        let mut rows = self.waits();
        rows.sort_by_cached_key(|(_, waits)| rank(waits, keys));
        let rows = (rows.into_iter()).map(|(stack, waits)| (self.lines(&stack), waits));
        if format == Format::Text {
            self.write_async_fns(out)?;
            out.end_line()?;
        }
        let mut table = Table::<(Vec<StackLine>, Waits)>::new();
        table.separates_rows = true;
        table.sorts_keys = true;
        (table.column("total_ns", |(_, waits)| time(waits.total))).title("Waiting");
        (table.column("most_ns", |(_, waits)| time(waits.most))).title("Longest");
        (table.column("waits", |(_, waits)| waits.count)).title("Waits");
        (table.column("delay_ns", |(_, waits)| time(waits.delay))).title("Delay");
        table.column("dropped", |(_, waits)| waits.dropped);
        table.column("parked", |(_, waits)| waits.parked);
        table.column("stack", |(stack, _)| names(stack));
        table.column("woken_by", |(_, waits)| {
            Cell::from_iter(waits.wakers.keys().cloned())
        });
        table.column("wakes", |(_, waits)| {
            Cell::from_iter(waits.wakers.values().copied())
        });
        table.column("partial_waits", |(_, waits)| waits.partial);
        table.column("sources", |(stack, _)| sources(stack));
        table.describe("Await stack", |(stack, waits)| {
            let lines = stack.iter().rev().map(StackLine::text);
            lines.chain(waits.remarks()).collect()
        });
        table.write(rows, format, out)
    }

    fn write_tasks(&self, format: Format, out: &mut Output) -> io::Result<()> {
        struct Row<'a> {
            number: u64,
            task: &'a AsyncTask,
            times: Times,
            last_stack: Vec<StackLine>,
        }
        let rows = self.tasks.iter().map(|&(number, task)| Row {
            number: number as u64,
            task,
            times: Times::default().add(task),
            last_stack: self.last_stack(task),
        });
        let mut table = Table::<Row>::new();
        table.sorts_keys = true;
        table.column("task_number", |row| row.number);
        table.column("function", |row| self.name(row.task));
        table.column("pid", |row| row.task.pid);
        Times::add_columns(&mut table, |row| row.times);
        table.column("threads", |row| {
            FxHashSet::from_iter(row.task.polls.iter().map(|poll| poll.thread)).len() as u64
        });
        (table.column("state", |row| row.task.state.text().to_owned())).title("State");
        // The text has the number beside the name, and not first.
        if format == Format::Text {
            table.column("task_number", |row| row.number).title("Task");
        }
        table.column("spawned_by", |row| match row.task.spawner {
            Some(Actor::Task(index)) => Some(index as u64 + 1),
            _ => None,
        });
        table.column("last_stack", |row| names(&row.last_stack));
        table.column("partial", |row| row.task.is_partial);
        table.column("last_sources", |row| sources(&row.last_stack));
        table.describe("Async fn", |row| {
            let mut first = self.name(row.task);
            if row.task.is_partial {
                first += ", partial";
            }
            if let Some(spawner) = row.task.spawner {
                let spawner = self.all.actor_text(self.metadata, spawner);
                first += &format!(", spawned by {}", escape(&spawner));
            }
            let stack = row.last_stack.iter().rev();
            (once(first).chain(stack.map(|line| format!("  {}", line.text())))).collect()
        });
        table.write(rows, format, out)
    }

    fn name(&self, task: &AsyncTask) -> String {
        escape(await_stacks::name(self.metadata, task.future)).into_owned()
    }

    fn lines(&self, stack: &[Level]) -> Vec<StackLine> {
        let line = |level: &Level| StackLine {
            is_inlined: false,
            name: escape(&level.name).into_owned(),
            source: level.source().map(|source| self.sources.of(&source)),
        };
        stack.iter().map(line).collect()
    }

    /// Where a task that did not come to its end last waited.
    fn last_stack(&self, task: &AsyncTask) -> Vec<StackLine> {
        use TaskState::{Dropped, Gone, Parked, Unknown};
        let is_cut = matches!(task.state, Dropped | Gone | Parked | Unknown);
        let last = task.polls.last().filter(|_| is_cut);
        let stack = last.and_then(|poll| poll.parked.as_ref());
        let branches = stack.map(|stack| await_stacks::branches(self.metadata, task.future, stack));
        self.lines(&await_stacks::common_path(&branches.unwrap_or_default()))
    }

    /// Text with a row for each async fn, which sums up the tasks that ran it.
    fn write_async_fns(&self, out: &mut Output) -> io::Result<()> {
        let mut by_name: BTreeMap<String, (Times, BTreeMap<TaskState, u64>)> = BTreeMap::new();
        for &(_, task) in &self.tasks {
            let (times, states) = by_name.entry(self.name(task)).or_default();
            *times = times.add(task);
            *states.entry(task.state).or_default() += 1;
        }
        let mut rows = Vec::from_iter(by_name);
        rows.sort_by_key(|(_, (times, _))| Reverse(times.wall()));
        let mut table = Table::<(String, (Times, BTreeMap<TaskState, u64>))>::new();
        Times::add_columns(&mut table, |(_, (times, _))| *times);
        (table.column("tasks", |(_, (_, states))| states.values().sum::<u64>())).title("Tasks");
        table.describe("Async fn", |(name, (times, states))| {
            let mut line = name.clone();
            for (&state, count) in states {
                if state != TaskState::Finished {
                    line += &format!(", {count} {}", state.text());
                }
            }
            if times.partial > 0 {
                line += &format!(", {} partial", times.partial);
            }
            vec![line]
        });
        table.write(rows, Format::Text, out)
    }

    /// A wait counts for each of its branches.
    fn waits(&self) -> Vec<(Vec<Level>, Waits)> {
        let mut by_stack: FxHashMap<_, Waits> = FxHashMap::default();
        for &(number, task) in &self.tasks {
            let mut waits = task.waits().peekable();
            while let Some((poll, stack, end)) = waits.next() {
                let time = end.0 - poll.end.0;
                let state = waits.peek().is_none().then_some(task.state);
                let (waker, woken) = poll.woken.unzip();
                let woken = woken.map_or(end, |time| time.clamp(poll.end, end));
                let waker = waker.map(|by| (self.waker_name(number, by), 1));
                let sum = by_stack.entry((task.future, stack)).or_default();
                sum.add(&Waits {
                    total: time,
                    most: time,
                    count: 1,
                    delay: end.0 - woken.0,
                    dropped: (state == Some(TaskState::Dropped)).into(),
                    parked: (state == Some(TaskState::Parked)).into(),
                    partial: task.is_partial.into(),
                    wakers: waker.into_iter().collect(),
                });
            }
        }
        let mut rows: BTreeMap<Vec<Level>, Waits> = BTreeMap::new();
        for ((root, stack), waits) in by_stack {
            let mut branches = await_stacks::branches(self.metadata, root, stack);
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
                let info = self.metadata.threads.get(&id);
                let name = info.map_or("?", |info| &info.thread.name);
                format!("thread {}", escape(name))
            }
        }
    }
}
