//! One recording, from the command to the finished trace.

use crate::catalog::Catalog;
use crate::clock::{Clock, Timebase, monotonic};
use crate::drain::{Drain, Recorder};
use crate::error::Error;
use crate::guardian::Guardian;
use crate::launch::{self, shown};
use crate::lines::Lines;
use crate::own_signals::OwnSignals;
use crate::sched::{Sched, Scheduler};
use crate::selection::Selection;
use crate::session::Session;
use crate::supervisor::{Ended, Job, Snapshots, Supervisor};
use crate::unpatching::Unpatching;
use crate::{attach, system};
use fntrace_filter::Rules;
use fntrace_format::{
    self as format, CreateError, Draft, End, Keep, Nanos, Record, Status, TaskId, TraceWriter,
};
use fntrace_process::Tid;
use fntrace_process::privileges::{self, Exec};
use fntrace_process::restrictions;
use fntrace_symbols::Search;
use nix::sys::resource::{Resource, getrlimit, setrlimit};
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::{Arc, mpsc};
use std::time::{Duration, SystemTime, UNIX_EPOCH};
use std::{io, thread};

/// The sizes that a ring can have, in bytes.
pub const RING_SIZES: std::ops::RangeInclusive<u64> = 16 << 10..=1 << 30;

/// Whom to record.
pub enum Target {
    /// A program to start, and its arguments.
    Command(Vec<OsString>),
    /// A running process.
    Process(libc::pid_t),
}

/// What to record, and where.
pub struct Recording {
    /// Whom.
    pub target: Target,
    /// Where a program is started, if not in our own working folder. Its path counts from there.
    pub folder: Option<PathBuf>,
    /// After this long the program's code is restored, and it runs on untraced.
    pub duration: Option<Duration>,
    /// The trace's directory.
    pub directory: PathBuf,
    /// How many of the events it holds.
    pub keep: Keep,
    /// Which functions to trace.
    pub selection: Selection,
    /// Bytes per thread. It is rounded up to a power of two within [`RING_SIZES`].
    pub ring_size: u64,
    /// What the hooks read the time from.
    pub clock: Clock,
    /// Which of their calls to keep.
    pub filters: Rules,
    /// What to record of the scheduler.
    pub sched: Sched,
    /// Where debug files are.
    pub search: Arc<Search>,
    /// Which source lines go into the trace.
    pub lines: Lines,
}

/// What came of a recording.
pub struct Outcome {
    /// How the program ended, unless the recording ended first.
    pub status: Option<Status>,
    /// The thread that the program died in, if it crashed.
    pub crashed: Option<TaskId>,
    /// How many functions were selected, over all modules.
    pub selected: usize,
    /// How many of those could not be patched.
    pub unpatched: usize,
    /// How many were unpatched while recording, for being tiny and hot.
    pub auto_unpatched: usize,
    /// What else the user should know, a line each.
    pub notices: Vec<String>,
    /// The notice that warns of overhead, if a view could take that overhead out of the times.
    pub compensable: Option<String>,
    /// Why the trace is cut, if it is.
    pub write_error: Option<io::Error>,
}

impl Recording {
    /// Records until the program and all its children have ended, or it is time to leave them.
    ///
    /// `say` is given what the user should know at once, and `meanwhile` runs once the trace exists.
    /// After an attach, this returns in a child process, whose exit status the caller's takes on.
    pub fn run(
        &mut self,
        say: impl Fn(String) + Sync,
        meanwhile: impl FnOnce(),
    ) -> Result<Outcome, Error> {
        if let Target::Command(command) = &self.target {
            restrictions::check_proc().map_err(|cause| Error::Restricted {
                program: command.first().map(shown).unwrap_or_default(),
                cause,
            })?;
        }
        restrictions::fit_address_space().map_err(Error::Resources)?;
        fntrace_process::read_truncated_files_as_zeroes();
        let is_attaching = matches!(self.target, Target::Process(_));
        self.selection.is_for_running_code = is_attaching;
        let signals = OwnSignals::block(is_attaching, matches!(self.keep, Keep::InMemory(_)))
            .map_err(Error::Resources)?;
        let guardian = is_attaching
            .then(|| Guardian::start(&signals, &|pid| attach::clean_up(pid, &say)))
            .transpose();
        let guardian = guardian.map_err(Error::Resources)?;
        let (begun, has_begun) = mpsc::channel();
        let trace = || {
            // Moved here, so that an early error drops it.
            let begun = { begun };
            let supervisor = match &self.target {
                Target::Command(command) => self.launch(command, &signals, &say)?,
                &Target::Process(pid) => self.attach(pid, guardian.as_ref(), &say)?,
            };
            let _ = begun.send(());
            let (session, ended) = supervisor.run(&signals);
            Ok(self.finish(session, &ended))
        };
        // A thread that ends lets go of all that it traces, in whatever state they are.
        thread::scope(|scope| {
            let tracer = thread::Builder::new().name("ptrace".into());
            let tracer = tracer.spawn_scoped(scope, trace);
            let tracer = tracer.map_err(Error::Resources)?;
            if has_begun.recv().is_ok() {
                meanwhile();
            }
            let joined = tracer.join();
            joined.unwrap_or_else(|panic| std::panic::resume_unwind(panic))
        })
    }

    /// The file that would be run, if the target is a command and that is found.
    pub fn program(&self) -> Option<PathBuf> {
        match &self.target {
            Target::Command(command) => self.find(command).ok(),
            Target::Process(_) => None,
        }
    }

    fn find(&self, command: &[OsString]) -> Result<PathBuf, Error> {
        let name = command.first().map(OsString::as_os_str).unwrap_or_default();
        let folder = self.folder.as_deref().unwrap_or("".as_ref());
        launch::find(folder.join(name).as_os_str())
    }

    fn launch<'a>(
        &'a self,
        command: &[OsString],
        signals: &OwnSignals,
        say: &'a dyn Fn(String),
    ) -> Result<Supervisor<'a>, Error> {
        let (path, folder) = (self.find(command)?, self.folder.as_deref());
        let is_privileged =
            privileges::are_withheld() && Exec::of(&path).gains_privileges(Tid::ours());
        if !is_privileged {
            launch::check(&path)?;
        }
        let timebase = Timebase::new(self.clock);
        let child = launch::start(&path, command, folder, signals)?;
        let (program, waiting) = match is_privileged {
            true => (child.pid, Some(child)),
            false => (child.exec_traced()?, None),
        };
        let (session, draft) = self
            .begin(&path, timebase, say)
            .inspect_err(|_| launch::abandon(program))?;
        let mut supervisor = Supervisor::new(
            session,
            Job::new(program, false, self.duration),
            Snapshots::new(&self.directory),
        );
        match waiting {
            Some(child) => supervisor.launch_privileged(child, &shown(&path), draft, signals)?,
            None => supervisor.launch(&shown(&path), draft, signals)?,
        }
        Ok(supervisor)
    }

    fn attach<'a>(
        &'a self,
        id: libc::pid_t,
        guardian: Option<&'a Guardian>,
        say: &'a dyn Fn(String),
    ) -> Result<Supervisor<'a>, Error> {
        let refused = |cause| Error::Attach { pid: id, cause };
        let pid = attach::check(Tid(id)).map_err(refused)?;
        let link = attach::live_thread(pid).map_err(refused)?.proc_path("exe");
        let path = link.read_link().map_err(|error| refused(error.into()))?;
        let (mut session, draft) = self.begin(&path, Timebase::new(self.clock), say)?;
        session.guardian = guardian;
        // The process should not stand still for this.
        session.scheduler.get_ready();
        let frozen = attach::prepare(pid, &mut session).map_err(refused)?;
        let mut supervisor = Supervisor::new(
            session,
            Job::new(pid, true, self.duration),
            Snapshots::new(&self.directory),
        );
        supervisor.attach(frozen, draft)?;
        let name = pid.name().map(shown).unwrap_or_default();
        say(format!("attached to {pid} ({name}); Ctrl-C detaches"));
        Ok(supervisor)
    }

    fn finish(&self, mut session: Session, ended: &Ended) -> Outcome {
        let end = End {
            time: monotonic(),
            status: ended.status,
            usage: system::usage(),
        };
        for notice in session.overwritten.notices() {
            session.notice(notice);
        }
        let has_calls = session.drain.recorder().has_calls();
        if !has_calls && let Some(advice) = self.why_no_calls(&session, ended) {
            session.notice(format!("no call was recorded: {advice}"));
        }
        if self.selection.values.futures && !session.catalog.has_futures() {
            session.notice(
                "no async tasks were recorded: no traced function handles a Rust future\n  \
                 --async needs a Rust program with its symbols; -P .@LIBRARY selects a library's code"
                    .into(),
            );
        }
        // Of a process that runs on, the kernel has not told us the processor time.
        let time = match ended.status.filter(|_| !self.selection.is_for_running_code) {
            Some(_) => Nanos(end.usage.user.0 + end.usage.system.0),
            None => Nanos(end.time.0.saturating_sub(session.started.0)),
        };
        let warning = session.drain.recorder().overhead_warning(time);
        warning.iter().for_each(|it| session.notice(it.clone()));
        self.lines.write(&mut session, &self.search);

        let mut recorder = session.drain.recorder();
        if !session.drain.has_failed() {
            recorder.describe(&Record::End(end));
        }
        let write_error = recorder.finish();
        let auto_unpatched = recorder.unpatched_count();
        drop(recorder);
        Outcome {
            status: ended.status,
            crashed: ended.crashed,
            selected: session.catalog.selected,
            unpatched: session.catalog.unpatched,
            auto_unpatched,
            notices: session.notices,
            // The cost of a call that is not in the trace can't be taken out.
            compensable: warning.filter(|_| !self.drops_inner_calls()),
            write_error,
        }
    }

    fn drops_inner_calls(&self) -> bool {
        crate::overhead::drops_inner_calls(&self.filters, self.selection.allocators)
    }

    /// The likely cause of an empty trace, unless another message gives it.
    fn why_no_calls(&self, session: &Session, ended: &Ended) -> Option<&'static str> {
        let has_matched = session.catalog.selected > 0 || session.catalog.has_hidden;
        let is_explained = !session.notices.is_empty() || !has_matched;
        Some(
            if self.selection.is_for_running_code && self.filters.is_empty() {
                "the process was idle, or its code is in a library: -P .@LIBRARY selects that"
            } else if ended.status == Some(Status::Exited(127)) {
                "the program ended with 127, as it does when a library can't be loaded"
            } else if self.duration.is_some() {
                "no function that the options select was called before --duration was over"
            } else if is_explained {
                return None;
            } else {
                "no function that the options select was called"
            },
        )
    }

    /// The last trace stays as it is until the draft is published.
    fn begin<'a>(
        &'a self,
        path: &Path,
        timebase: Timebase,
        say: &'a dyn Fn(String),
    ) -> Result<(Session<'a>, Draft), Error> {
        // Each live process takes a descriptor, and each live program address space for its rings.
        // The program has its own limits by now.
        for resource in [Resource::RLIMIT_NOFILE, Resource::RLIMIT_AS] {
            if let Ok((_, most)) = getrlimit(resource) {
                let _ = setrlimit(resource, most, most);
            }
        }
        let (mut writer, draft) = TraceWriter::draft(&self.directory, self.keep)?;
        let scheduler = Scheduler::start(self.sched).map_err(Error::Resources)?;
        writer.describe(&Record::Session(format::Session {
            version: env!("CARGO_PKG_VERSION").into(),
            command_line: std::env::args_os().map(shown).collect(),
            recorded_at: SystemTime::now()
                .duration_since(UNIX_EPOCH)
                .map_or(0, |since| since.as_secs()),
            started: monotonic(),
            executable: shown(path.canonicalize().as_deref().unwrap_or(path)),
            clock: self.clock.name().into(),
            min_duration: Some(self.filters.min_duration).filter(|time| time.0 > 0),
            max_depth: self.filters.max_depth,
            filtered: self.drops_inner_calls(),
            attached: self.selection.is_for_running_code,
            allocations: self.selection.allocators,
            probes: Vec::from_iter(self.selection.probes.iter().map(|it| it.pattern().into())),
            folders: self.filters.folders.known(),
            system: system::describe(),
        }));
        writer.flush().map_err(|source| CreateError::Io {
            path: self.directory.clone(),
            source,
        })?;
        let ring_size = self
            .ring_size
            .clamp(*RING_SIZES.start(), *RING_SIZES.end())
            .next_power_of_two();
        let mut recorder = Recorder::new(writer, timebase, self.filters.clone());
        if self.selection.allocators {
            recorder.follow_allocations();
        }
        recorder.measure_overhead(self.selection.values.are_wanted() || self.selection.allocators);
        let verdicts = self
            .selection
            .auto_unpatch
            .then(|| recorder.find_tiny_functions());
        let drain = Drain::start(recorder, ring_size).map_err(Error::Resources)?;
        let mut session = Session::new(
            drain,
            Catalog::new(&self.selection, &self.filters, Arc::clone(&self.search)),
            ring_size,
            self.clock,
            scheduler,
            say,
        );
        match verdicts {
            Some(Some(verdicts)) => session.unpatching = Unpatching::new(verdicts),
            Some(None) => session
                .notice("nothing was unpatched: the hooks' cost could not be measured".into()),
            None => {}
        }
        Ok((session, draft))
    }
}
