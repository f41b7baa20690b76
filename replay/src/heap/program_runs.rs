//! Divides a trace into runs of programs, each with a heap of its own, and follows their blocks.

use std::collections::HashMap;

use fntrace_format::{Nanos, Status, ThreadId, Trace};

use super::live_blocks::LiveBlocks;
use super::live_bytes::LiveBytes;
use super::ordered_events;
use crate::analysis::file_name;

pub(super) struct Process {
    pub(super) pid: u32,
    pub(super) threads: Vec<ThreadId>,
    /// The name of the program that it began with.
    name: String,
    /// Whether it began as a copy of another.
    is_forked: bool,
    /// When it started each further program, and that one's name.
    execs: Vec<(Nanos, String)>,
    end: RunEnd,
}

/// How a run ended.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum RunEnd {
    Exited,
    Killed,
    Replaced,
    /// It outlasted the trace.
    Unknown,
}

/// The time that one process spent in one program.
pub(super) struct ProgramRun {
    pub(super) pid: u32,
    pub(super) name: String,
    /// Whether it began with the blocks of its parent.
    pub(super) is_forked: bool,
    pub(super) end: RunEnd,
    pub(super) blocks: LiveBlocks,
}

/// What was read of a process.
pub(super) struct ProcessHeap {
    pub(super) runs: Vec<ProgramRun>,
    pub(super) curve: Vec<(Nanos, u64)>,
    pub(super) gaps: u64,
}

pub(super) fn processes(trace: &Trace) -> Vec<Process> {
    let metadata = trace.metadata();
    let mut processes: Vec<Process> = Vec::new();
    let (mut by_pid, mut by_thread) = (HashMap::new(), HashMap::<_, usize>::new());
    for (&id, info) in &metadata.threads {
        let thread = &info.thread;
        // The kernel uses a process's number again.
        if thread.tid == thread.pid && thread.parent.is_some() {
            by_pid.remove(&thread.pid);
        }
        let index = *by_pid.entry(thread.pid).or_insert_with(|| {
            let parent = thread.parent.and_then(|parent| by_thread.get(&parent));
            let name = parent.map(|&parent| processes[parent].name_at(thread.started));
            processes.push(Process {
                pid: thread.pid,
                threads: Vec::new(),
                name: name.unwrap_or(&thread.name).to_owned(),
                is_forked: thread.parent.is_some(),
                execs: Vec::new(),
                end: RunEnd::Unknown,
            });
            processes.len() - 1
        });
        by_thread.insert(id, index);
        let process = &mut processes[index];
        process.threads.push(id);
        for (time, path) in metadata.execs.get(&id).into_iter().flatten() {
            let name = file_name(path);
            let place = process.execs.partition_point(|exec| exec.0 <= *time);
            process.execs.insert(place, (*time, name.to_owned()));
        }
    }
    for process in &mut processes {
        let ends = process.threads.iter().map(|id| &metadata.threads[id]);
        let last = ends.max_by_key(|info| info.ended.unwrap_or(Nanos(u64::MAX)));
        process.end = match last.and_then(|info| info.status) {
            Some(Status::Exited(_)) => RunEnd::Exited,
            Some(Status::Signalled(_)) => RunEnd::Killed,
            None => RunEnd::Unknown,
        };
    }
    processes
}

impl Process {
    fn name_at(&self, time: Nanos) -> &str {
        let last = self.execs.iter().rfind(|exec| exec.0 <= time);
        last.map_or(&self.name, |exec| &exec.1)
    }

    /// Blocks from before `complete_since` are only counted. `length` is the trace's, in nanoseconds.
    pub(super) fn read(&self, trace: &Trace, complete_since: Nanos, length: u64) -> ProcessHeap {
        let names = std::iter::once(&self.name).chain(self.execs.iter().map(|exec| &exec.1));
        let runs = names.enumerate().map(|(index, name)| ProgramRun {
            pid: self.pid,
            name: name.clone(),
            is_forked: self.is_forked && index == 0,
            end: match index == self.execs.len() {
                true => self.end,
                false => RunEnd::Replaced,
            },
            blocks: LiveBlocks::default(),
        });
        let pass = |mut runs: Vec<ProgramRun>| {
            let (mut curve, mut current) = (LiveBytes::new(length), 0);
            let gaps = ordered_events::in_order(trace, &self.threads, |event| {
                while let Some(exec) = self.execs.get(current).filter(|exec| exec.0 <= event.time) {
                    curve.add(exec.0, 0);
                    current += 1;
                }
                let blocks = &mut runs[current].blocks;
                blocks.take(event, event.time >= complete_since);
                curve.add(event.time, blocks.totals.live.bytes);
            });
            let curve = curve.finish();
            ProcessHeap { runs, curve, gaps }
        };
        let mut process_heap = pass(runs.collect());
        let has_arenas = |run: &ProgramRun| !run.blocks.arenas.is_empty();
        if !process_heap.runs.iter().any(has_arenas) {
            return process_heap;
        }
        // An arena is recognised only when its first piece is allocated, and has been counted by then.
        for run in &mut process_heap.runs {
            run.blocks = LiveBlocks::with_arenas(std::mem::take(&mut run.blocks.arenas));
        }
        pass(process_heap.runs)
    }
}
