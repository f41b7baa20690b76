//! One recording, from the command to the finished trace.

mod locations;
mod merged_functions;
mod outcome;
mod source_lines;
mod system;

pub use outcome::Outcome;
pub use source_lines::Lines;

use crate::address_space::Installer;
use crate::attach::{self, Guardian};
use crate::error::Error;
use crate::features::auto_unpatch::Unpatcher;
use crate::features::samples::Sampler;
use crate::features::snapshots::Snapshots;
use crate::features::waits::WaitRecorder;
use crate::features::{Features, probes};
use crate::launch;
use crate::os_text::{os_text, thread_name};
use crate::own_signals::OwnSignals;
use crate::supervisor::{Job, Supervisor};
use fntrace_drain::{Clock, Drain, Settings, Timebase, monotonic};
use fntrace_filter::Rules;
use fntrace_format::{self as format, CreateError, Draft, Keep, Record, TraceWriter};
use fntrace_plan::{Catalog, Selection};
use fntrace_process::privileges::{self, Exec};
use fntrace_process::{Tid, page_size, restrictions};
use fntrace_symbols::Search;
use nix::sys::resource::{Resource, getrlimit, setrlimit};
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::sync::{Arc, mpsc};
use std::thread;
use std::time::{Duration, UNIX_EPOCH};

/// The sizes that a ring can have, in bytes.
pub const RING_SIZES: std::ops::RangeInclusive<u64> = 16 << 10..=1 << 30;

/// What to record.
pub enum Target {
    /// A program to start, and its arguments.
    Command(Vec<OsString>),
    /// A running process.
    Process(libc::pid_t),
}

impl Target {
    /// Lists its probes by module, then by name, without running it. The error is a message for the user.
    pub fn probes(&self) -> Result<Vec<probes::ListedProbe>, String> {
        match self {
            Self::Command(command) => probes::probes_of_program(program_name(command)),
            &Self::Process(pid) => probes::probes_of_process(pid),
        }
    }
}

fn program_name(command: &[OsString]) -> &OsStr {
    command.first().map(OsString::as_os_str).unwrap_or_default()
}

/// What to record, and where.
pub struct Recording {
    /// The program or process to record.
    pub target: Target,
    /// Where a program is started, if not in our own working folder. Its path counts from there.
    pub folder: Option<PathBuf>,
    /// After this long the program's code is restored, and it runs on untraced.
    pub duration: Option<Duration>,
    /// The trace's directory.
    pub directory: PathBuf,
    /// Which of the events the trace keeps, and where.
    pub keep: Keep,
    /// Which functions to trace.
    pub selection: Selection,
    /// Bytes per thread. It is rounded up to a power of two within [`RING_SIZES`].
    pub ring_size: u64,
    /// What the hooks read the time from.
    pub clock: Clock,
    /// Which of their calls to keep.
    pub filters: Rules,
    /// What to record beyond calls and their values.
    pub features: Features,
    /// Where debug files are.
    pub search: Arc<Search>,
    /// Which source lines go into the trace.
    pub lines: Lines,
}

/// The process to record and its executable, before anything in it has been changed. A program
/// that would lose its privileges under ptrace comes with its child, which waits to run untraced.
type Tracee = (Tid, PathBuf, Option<launch::Child>);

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
                program: os_text(program_name(command)),
                cause,
            })?;
        }
        restrictions::fit_address_space().map_err(Error::Resources)?;
        fntrace_process::read_truncated_files_as_zeroes();
        let is_attaching = self.is_attaching();
        self.selection.live_page_size = is_attaching.then(page_size);
        self.features.add_to_selection(&mut self.selection);
        let signals = OwnSignals::block(is_attaching, matches!(self.keep, Keep::InMemory(_)))
            .map_err(Error::Resources)?;
        let start_guardian = || Guardian::start(&signals, &|pid| attach::clean_up(pid, &say));
        let guardian = is_attaching.then(start_guardian).transpose();
        let guardian = guardian.map_err(Error::Resources)?;
        let (begun, has_begun) = mpsc::channel();
        // An early error drops the sender.
        let on_begun = move || _ = begun.send(());
        let trace = || self.record(&signals, guardian.as_ref(), &say, on_begun);
        // ptrace gets its own thread, whose end detaches every tracee, in whatever state.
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
        let folder = self.folder.as_deref().unwrap_or("".as_ref());
        launch::find(folder.join(program_name(command)).as_os_str())
    }

    fn is_attaching(&self) -> bool {
        matches!(self.target, Target::Process(_))
    }

    /// The work of the thread that ptraces.
    fn record(
        &self,
        signals: &OwnSignals,
        guardian: Option<&Guardian>,
        say: &dyn Fn(String),
        on_begun: impl FnOnce(),
    ) -> Result<Outcome, Error> {
        let (timebase, is_attaching) = (Timebase::new(self.clock), self.is_attaching());
        let (pid, path, privileged) = match self.target {
            Target::Command(ref command) => self.launch(command, signals)?,
            Target::Process(id) => find_process(id)?,
        };
        let begun = self.begin(&path, timebase);
        let (drain, mut wait_recorder, draft) = begun.inspect_err(|_| {
            if !is_attaching {
                launch::abandon(pid)
            }
        })?;
        let start_unpatcher =
            || Unpatcher::start(&drain, &self.filters, self.features.samples.is_some());
        let unpatcher = self.features.auto_unpatch.then(start_unpatcher).flatten();
        let sampler = (self.features.samples).map(|wanted| Sampler::start(wanted, &drain));
        let started = monotonic();
        let mut installer = Installer {
            catalog: Catalog::new(&self.selection, &self.filters, Arc::clone(&self.search)),
            drain: &drain,
            unpatcher: unpatcher.as_ref(),
        };
        let frozen = match self.target {
            Target::Command(_) => None,
            Target::Process(id) => {
                // Wait for perf now, while the process still runs.
                wait_recorder.get_ready();
                let frozen = attach::prepare(pid, guardian, &mut installer);
                Some(frozen.map_err(|cause| Error::Attach { pid: id, cause })?)
            }
        };
        let job = Job::new(pid, is_attaching, self.duration);
        let snapshots = Snapshots::new(&self.directory, &drain, say);
        let mut supervisor = Supervisor::new(
            installer,
            &mut wait_recorder,
            sampler,
            job,
            snapshots,
            guardian,
            say,
        );
        match (frozen, privileged) {
            (Some(frozen), _) => {
                supervisor.attach(frozen, draft)?;
                let name = thread_name(pid);
                say(format!("attached to {pid} ({name}); Ctrl-C detaches"));
            }
            (None, Some(child)) => {
                supervisor.launch_privileged(child, &os_text(&path), draft, signals)?
            }
            (None, None) => supervisor.launch(&os_text(&path), draft, signals)?,
        }
        on_begun();
        let (catalog, ended) = supervisor.run(signals);
        let auto_unpatched = unpatcher.as_ref().map(Unpatcher::count);
        Ok(self.finish(&catalog, &drain, started, &ended, auto_unpatched))
    }

    fn launch(&self, command: &[OsString], signals: &OwnSignals) -> Result<Tracee, Error> {
        let path = self.find(command)?;
        let is_privileged =
            privileges::are_withheld() && Exec::of(&path).gains_privileges(Tid::ours());
        if !is_privileged {
            launch::check(&path)?;
        }
        let child = launch::start(&path, command, self.folder.as_deref(), signals)?;
        Ok(match is_privileged {
            true => (child.pid, path, Some(child)),
            false => (child.exec_traced()?, path, None),
        })
    }

    fn drops_inner_calls(&self) -> bool {
        fntrace_drain::drops_inner_calls(&self.filters, self.selection.needs_total_order())
    }

    /// Starts the drain, and a draft of the trace. The old trace stays until that is published.
    fn begin(
        &self,
        path: &Path,
        timebase: Timebase,
    ) -> Result<(Drain, WaitRecorder, Draft), Error> {
        // Each live process takes a descriptor, and each live program address space for its rings.
        // The program has its own limits by now.
        for resource in [Resource::RLIMIT_NOFILE, Resource::RLIMIT_AS] {
            if let Ok((_, most)) = getrlimit(resource) {
                let _ = setrlimit(resource, most, most);
            }
        }
        let (mut writer, draft) = TraceWriter::draft(&self.directory, self.keep)?;
        let wait_recorder = WaitRecorder::start(self.features.waits).map_err(Error::Resources)?;
        let probe_rules = self.features.probes.iter();
        writer.describe(&Record::Session(format::Session {
            version: env!("CARGO_PKG_VERSION").into(),
            command_line: std::env::args_os().map(os_text).collect(),
            recorded_at: UNIX_EPOCH.elapsed().map_or(0, |since| since.as_secs()),
            started: monotonic(),
            executable: os_text(path.canonicalize().as_deref().unwrap_or(path)),
            clock: self.clock.name().into(),
            min_duration: Some(self.filters.min_duration).filter(|time| time.0 > 0),
            max_depth: self.filters.max_depth,
            filtered: self.drops_inner_calls(),
            attached: self.is_attaching(),
            allocations: self.features.allocations,
            probes: probe_rules.map(|rule| rule.pattern().into()).collect(),
            folders: self.filters.folders.known(),
            system: system::describe(),
        }));
        writer.flush().map_err(|source| CreateError::Io {
            path: self.directory.clone(),
            source,
        })?;
        let (least, most) = RING_SIZES.into_inner();
        let settings = Settings {
            writer,
            timebase,
            rules: self.filters.clone(),
            ring_size: self.ring_size.clamp(least, most).next_power_of_two(),
            has_values: self.selection.needs_plans(),
        };
        let drain = Drain::start(settings).map_err(Error::Resources)?;
        self.features.add_to_drain(&drain);
        Ok((drain, wait_recorder, draft))
    }
}

fn find_process(id: libc::pid_t) -> Result<Tracee, Error> {
    let refused = |cause| Error::Attach { pid: id, cause };
    let pid = attach::check(Tid(id)).map_err(refused)?;
    let link = attach::live_thread(pid).map_err(refused)?.proc_path("exe");
    let path = link.read_link().map_err(|error| refused(error.into()))?;
    Ok((pid, path, None))
}
