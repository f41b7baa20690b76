//! Which executable each thread was running at each moment.

use std::collections::HashMap;

use fntrace_format::{Metadata, Nanos, ThreadId};

use crate::analysis::{escape, file_name};

/// Executables are numbered from 0, which is the one that was started.
pub(super) struct Programs<'a> {
    paths: Vec<&'a str>,
    /// Each executable that a thread ran, with the time from which it did, the first from its birth.
    histories: HashMap<ThreadId, Vec<(Nanos, u32)>>,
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
        for (&id, info) in &metadata.threads {
            let (parent, born) = (info.thread.parent, info.thread.started);
            let mut history = vec![(born, parent.map_or(0, |parent| programs.at(parent, born)))];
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

    pub(super) fn at(&self, thread: ThreadId, time: Nanos) -> u32 {
        if self.paths.len() == 1 {
            return 0;
        }
        self.histories.get(&thread).map_or(0, |history| {
            history[history[1..].partition_point(|&(since, _)| since <= time)].1
        })
    }

    /// The file's name, safe to print.
    pub(super) fn name(&self, number: u32) -> String {
        escape(file_name(self.paths[number as usize])).into_owned()
    }
}
