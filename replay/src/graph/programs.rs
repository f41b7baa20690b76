//! Which executable each task was running at each moment.

use std::collections::HashMap;

use fntrace_format::{Metadata, Nanos, TaskId};

use crate::escape::escape;

/// Executables are numbered from 0, which is the one that was started.
pub(super) struct Programs<'a> {
    paths: Vec<&'a str>,
    /// From when on a task ran which. The first is what it was born with.
    histories: HashMap<TaskId, Vec<(Nanos, u32)>>,
}

impl<'a> Programs<'a> {
    /// Takes no notice of exec.
    pub(super) fn as_one(metadata: &'a Metadata) -> Self {
        let started = metadata.session.as_ref();
        Self {
            paths: vec![started.map_or("?", |session| &session.executable)],
            histories: HashMap::new(),
        }
    }

    pub(super) fn new(metadata: &'a Metadata) -> Self {
        let mut programs = Self::as_one(metadata);
        let mut numbers = HashMap::from([(programs.paths[0], 0)]);
        // A parent has a lower id than its children, so its history is known before theirs.
        for (&id, info) in &metadata.tasks {
            let (parent, born) = (info.task.parent, info.task.started);
            let mut history = vec![(born, parent.map_or(0, |it| programs.at(it, born)))];
            for (time, path) in metadata.execs.get(&id).into_iter().flatten() {
                let number = *numbers.entry(path).or_insert_with(|| {
                    programs.paths.push(path);
                    programs.paths.len() as u32 - 1
                });
                history.push((*time, number));
            }
            programs.histories.insert(id, history);
        }
        programs
    }

    pub(super) fn count(&self) -> usize {
        self.paths.len()
    }

    pub(super) fn at(&self, task: TaskId, time: Nanos) -> u32 {
        if self.paths.len() == 1 {
            return 0;
        }
        self.histories.get(&task).map_or(0, |history| {
            history[history[1..].partition_point(|&(since, _)| since <= time)].1
        })
    }

    /// The file's name, safe to print.
    pub(super) fn name(&self, number: u32) -> String {
        let path = self.paths[number as usize];
        escape(path.rsplit('/').next().unwrap_or(path)).into_owned()
    }
}
