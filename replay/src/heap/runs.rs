//! Divides a trace into runs of programs, each with a heap of its own, and keeps their ledgers.

use std::collections::HashMap;

use fntrace_format::{Nanos, Status, TaskId, Trace};

use super::curve::Curve;
use super::ledger::Ledger;
use super::merge;

pub(super) struct Process {
    pub(super) pid: u32,
    pub(super) tasks: Vec<TaskId>,
    /// The name of the program that it began with.
    name: String,
    /// Whether it began as a copy of another.
    is_forked: bool,
    /// When it started each further program, and that one's name.
    execs: Vec<(Nanos, String)>,
    fate: Fate,
}

/// How a run ended.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Fate {
    Exited,
    Killed,
    Replaced,
    /// It outlasted the trace.
    Unknown,
}

/// The time that one process spent in one program.
pub(super) struct Run {
    pub(super) pid: u32,
    pub(super) name: String,
    /// Whether it began with the blocks of its parent.
    pub(super) is_forked: bool,
    pub(super) fate: Fate,
    pub(super) ledger: Ledger,
}

/// What was read of a process.
pub(super) struct Account {
    pub(super) runs: Vec<Run>,
    pub(super) curve: Vec<(Nanos, u64)>,
    pub(super) gaps: u64,
}

pub(super) fn processes(trace: &Trace) -> Vec<Process> {
    let metadata = trace.metadata();
    let mut processes: Vec<Process> = Vec::new();
    let (mut by_pid, mut by_task) = (HashMap::new(), HashMap::<_, usize>::new());
    for (&id, info) in &metadata.tasks {
        let task = &info.task;
        // The kernel uses a process's number again.
        if task.tid == task.pid && task.parent.is_some() {
            by_pid.remove(&task.pid);
        }
        let index = *by_pid.entry(task.pid).or_insert_with(|| {
            let parent = task.parent.and_then(|it| by_task.get(&it));
            let name = parent.map(|&parent| processes[parent].name_at(task.started));
            processes.push(Process {
                pid: task.pid,
                tasks: Vec::new(),
                name: name.unwrap_or(&task.name).to_owned(),
                is_forked: task.parent.is_some(),
                execs: Vec::new(),
                fate: Fate::Unknown,
            });
            processes.len() - 1
        });
        by_task.insert(id, index);
        let process = &mut processes[index];
        process.tasks.push(id);
        for (time, path) in metadata.execs.get(&id).into_iter().flatten() {
            let name = path.rsplit('/').next().unwrap_or_default();
            let place = process.execs.partition_point(|it| it.0 <= *time);
            process.execs.insert(place, (*time, name.to_owned()));
        }
    }
    for process in &mut processes {
        let ends = process.tasks.iter().map(|id| &metadata.tasks[id]);
        let last = ends.max_by_key(|it| it.ended.unwrap_or(Nanos(u64::MAX)));
        process.fate = match last.and_then(|it| it.status) {
            Some(Status::Exited(_)) => Fate::Exited,
            Some(Status::Signalled(_)) => Fate::Killed,
            None => Fate::Unknown,
        };
    }
    processes
}

impl Process {
    fn name_at(&self, time: Nanos) -> &str {
        let last = self.execs.iter().rfind(|it| it.0 <= time);
        last.map_or(&self.name, |it| &it.1)
    }

    /// Blocks from before `horizon` are only counted. `length` is the trace's, in nanoseconds.
    pub(super) fn read(&self, trace: &Trace, horizon: Nanos, length: u64) -> Account {
        let names = std::iter::once(&self.name).chain(self.execs.iter().map(|it| &it.1));
        let runs = names.enumerate().map(|(index, name)| Run {
            pid: self.pid,
            name: name.clone(),
            is_forked: self.is_forked && index == 0,
            fate: match index == self.execs.len() {
                true => self.fate,
                false => Fate::Replaced,
            },
            ledger: Ledger::default(),
        });
        let pass = |mut runs: Vec<Run>| {
            let (mut curve, mut current) = (Curve::new(length), 0);
            let gaps = merge::in_order(trace, &self.tasks, |it| {
                while let Some(exec) = self.execs.get(current).filter(|exec| exec.0 <= it.time) {
                    curve.add(exec.0, 0);
                    current += 1;
                }
                let ledger = &mut runs[current].ledger;
                ledger.take(it, it.time >= horizon);
                curve.add(it.time, ledger.totals.live.bytes);
            });
            let curve = curve.finish();
            Account { runs, curve, gaps }
        };
        let mut account = pass(runs.collect());
        if account.runs.iter().all(|run| run.ledger.arenas.is_empty()) {
            return account;
        }
        // An arena shows itself only with its first piece, and has counted by then.
        for run in &mut account.runs {
            run.ledger = Ledger::knowing(std::mem::take(&mut run.ledger.arenas));
        }
        pass(account.runs)
    }
}
