//! What every part of a recording needs at hand.

use crate::catalog::{Catalog, Module};
use crate::clock::{Clock, monotonic};
use crate::drain::{Drain, SpaceId};
use crate::guardian::Guardian;
use crate::overwritten::Overwritten;
use crate::prepare::Role;
use crate::sched::{Scheduler, Waits};
use crate::unpatching::Unpatching;
use fntrace_format::{Nanos, Record, TaskId};
use fntrace_process::Tid;
use fntrace_symbols::ElfError;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{fs, io};

pub(crate) struct Session<'a> {
    pub(crate) drain: Drain,
    pub(crate) catalog: Catalog<'a>,
    pub(crate) ring_size: u64,
    pub(crate) clock: Clock,
    pub(crate) started: Nanos,
    pub(crate) scheduler: Scheduler,
    /// For the user, once the program has given the terminal back.
    pub(crate) notices: Vec<String>,
    /// Tells the user something at once.
    pub(crate) say: &'a dyn Fn(String),
    pub(crate) guardian: Option<&'a Guardian>,
    pub(crate) unpatching: Unpatching,
    pub(crate) overwritten: Overwritten,
    spaces: u64,
}

impl<'a> Session<'a> {
    pub(crate) fn new(
        drain: Drain,
        catalog: Catalog<'a>,
        ring_size: u64,
        clock: Clock,
        scheduler: Scheduler,
        say: &'a dyn Fn(String),
    ) -> Self {
        Self {
            say,
            guardian: None,
            started: monotonic(),
            drain,
            catalog,
            ring_size,
            clock,
            scheduler,
            notices: Vec::new(),
            unpatching: Unpatching::default(),
            overwritten: Overwritten::default(),
            spaces: 0,
        }
    }

    /// Says something once, to the user and in the trace.
    pub(crate) fn notice(&mut self, notice: String) {
        if !self.notices.contains(&notice) {
            self.drain
                .recorder()
                .describe(&Record::Notice(notice.clone()));
            self.notices.push(notice);
        }
    }

    /// The path and the analysis of the executable that a process's `exe` link leads to.
    pub(crate) fn executable(
        &mut self,
        link: &Path,
    ) -> io::Result<(PathBuf, Result<Arc<Module>, ElfError>)> {
        let (path, file) = (fs::read_link(link)?, fs::File::open(link)?);
        let module = self.module(&file, &path, Role::Executable, None);
        Ok((path, module))
    }

    /// Analyses a file once, and tells the drain and the trace of it.
    pub(crate) fn module(
        &mut self,
        open: &fs::File,
        path: &Path,
        role: Role,
        executable: Option<&Module>,
    ) -> Result<Arc<Module>, ElfError> {
        let announce = |module, record: Option<Record>| {
            let mut recorder = self.drain.recorder();
            recorder.add_module(module);
            record.iter().for_each(|record| recorder.describe(record));
        };
        self.catalog.module(open, path, role, executable, announce)
    }

    /// Begins to watch the context switches of a stopped thread.
    pub(crate) fn watch(&mut self, tid: Tid, task: TaskId) -> Waits {
        let mut complaints = Vec::new();
        let site_of = |wait| self.drain.recorder().wait_site(wait);
        let waits = self
            .scheduler
            .watch(tid, task, site_of, |it| complaints.push(it));
        complaints.into_iter().for_each(|it| self.notice(it));
        waits.unwrap_or_default()
    }

    pub(crate) fn new_space(&mut self) -> SpaceId {
        self.spaces += 1;
        SpaceId(self.spaces)
    }
}
