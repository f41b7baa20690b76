//! The hint that most of the running time lies in one library that is not traced.
//!
//! A library's time is the self time of the calls into it. So waits and callbacks don't count.

use std::collections::HashMap;

use fntrace_format::{
    Ending, Metadata, ModuleId, Nanos, Reopened, Sink, SiteId, Stall, ThreadEvents, ThreadId,
    Trace, Wait,
};
use rayon::prelude::*;

/// Less time than this is not worth a message.
const NOTICEABLE_NANOS: f64 = 10e6;
/// A busy thread has a chunk read for each such part of the recording,
const STEPS: u64 = 32;
/// and at least this often.
const LONGEST_STEP_NANOS: u64 = 200_000_000;

/// What a thread's time counts for: [`OTHER`], [`IDLE`], or [`FIRST_LIBRARY`] plus a library's index.
type Account = usize;
const OTHER: Account = 0;
/// Waits and stalls.
const IDLE: Account = 1;
const FIRST_LIBRARY: Account = 2;

/// `libraries` and `processor_time` are those of the recording's [`Outcome`](fntrace_tracer::Outcome).
pub(super) fn hint(
    trace: &Trace,
    libraries: &[(ModuleId, String)],
    processor_time: Option<Nanos>,
) -> Option<String> {
    let metadata = trace.metadata();
    let accounts = accounts(metadata, libraries)?;
    let (start, end) = (
        metadata.session.as_ref()?.started,
        metadata.end.as_ref()?.time,
    );
    let step = (end.0.saturating_sub(start.0) / STEPS).clamp(1, LONGEST_STEP_NANOS);
    let end_of = |thread| {
        metadata
            .threads
            .get(&thread)
            .and_then(|info| info.ended)
            .unwrap_or(end)
    };
    let parts = trace
        .threads()
        .flat_map(|thread| sample(trace, thread, end_of(thread), step));
    let mut times = vec![0.0; FIRST_LIBRARY + libraries.len()];
    let parts = Vec::from_iter(parts).into_par_iter();
    let read: Vec<_> = parts
        .map(|part| part.read(&accounts, times.len()))
        .collect();
    for (account, nanos) in read
        .into_iter()
        .flat_map(|part| part.into_iter().enumerate())
    {
        times[account] += nanos;
    }

    let by_library = times[FIRST_LIBRARY..].iter().copied().zip(libraries);
    let (inside, (_, name)) = by_library.max_by(|one, other| one.0.total_cmp(&other.0))?;
    let idle = times[IDLE];
    let processor_time = processor_time.map(|time| time.0 as f64);
    let has_wait = |wait| {
        metadata
            .functions
            .values()
            .any(|function| function.kind.wait() == Some(wait))
    };
    let (running, total) = if has_wait(Wait::Blocked) && has_wait(Wait::Preempted) {
        let traced = times.iter().sum::<f64>() - idle;
        (inside, traced.max(processor_time.unwrap_or(0.0)))
    } else {
        // The library may have slept. It has surely run for the processor time that all else leaves over.
        let threads = metadata.threads.values().map(|info| &info.thread);
        let lives = threads.map(|thread| end_of(thread.id).0.saturating_sub(thread.started.0));
        let outside = lives.sum::<u64>() as f64 - idle - inside;
        (inside.min(processor_time? - outside), processor_time?)
    };
    (running >= NOTICEABLE_NANOS && running > total / 2.0).then(|| {
        format!(
            "most of the running time was in calls into {name}, whose functions are not traced; --libs traces them"
        )
    })
}

/// The account of each site, by its id. `None` if there is no call into an untraced library.
fn accounts(metadata: &Metadata, libraries: &[(ModuleId, String)]) -> Option<Vec<Account>> {
    // The time of a callback that is not in the trace would pass for the library's.
    let lacks_calls = metadata.session.as_ref()?.filtered || !metadata.auto_unpatched.is_empty();
    let calls_back = |library: ModuleId| {
        let mut callers = metadata.sites.values().filter_map(|site| site.caller);
        callers.any(|(module, _)| module == library)
    };
    let judged = (libraries.iter().enumerate())
        .filter(|(_, library)| !(lacks_calls && calls_back(library.0)));
    let indices = HashMap::<_, _>::from_iter(judged.map(|(index, library)| (&library.1, index)));
    let mut accounts = vec![OTHER; metadata.sites.len()];
    for site in metadata.sites.values() {
        let function = metadata.functions.get(&site.function)?;
        let library = function.library.as_ref().and_then(|name| indices.get(name));
        *accounts.get_mut(site.id.0 as usize)? = match library {
            Some(&index) => FIRST_LIBRARY + index,
            None if function.kind.wait().is_some() => IDLE,
            None => OTHER,
        };
    }
    let is_library = |&account: &Account| account >= FIRST_LIBRARY;
    accounts.iter().any(is_library).then_some(accounts)
}

/// One chunk, and the time until the next.
struct Part<'a> {
    events: ThreadEvents<'a>,
    end: Nanos,
    /// How many parts like it it stands for.
    weight: f64,
}

/// Takes every chunk that lasts a `step` of nanoseconds, and of shorter ones about one for each step.
fn sample(trace: &Trace, thread: ThreadId, end: Nanos, step: u64) -> Vec<Part<'_>> {
    let chunks = trace.parts(thread, 1);
    let ends = Vec::from_iter(chunks.iter().skip(1).map(ThreadEvents::start).chain([end]));
    let has_few = chunks.len() as u64 <= STEPS;
    let mut due = 0.5;
    let take = |(events, end): (_, Nanos)| {
        let length = end.0.saturating_sub(ThreadEvents::start(&events).0);
        let chance = if has_few {
            1.0
        } else {
            (length as f64 / step as f64).min(1.0)
        };
        due += chance;
        (due >= 1.0).then(|| {
            due -= 1.0;
            Part {
                events,
                end,
                weight: 1.0 / chance,
            }
        })
    };
    chunks.into_iter().zip(ends).filter_map(take).collect()
}

impl Part<'_> {
    /// The nanoseconds of each of `count` accounts.
    fn read(mut self, accounts: &[Account], count: usize) -> Vec<f64> {
        let mut timer = SelfTimer {
            accounts,
            stack: Vec::new(),
            now: self.events.start(),
            nanos: vec![0; count],
        };
        while self.events.feed(&mut timer, usize::MAX) {}
        timer.advance(self.end);
        let weighted = |nanos: u64| nanos as f64 * self.weight;
        timer.nanos.into_iter().map(weighted).collect()
    }
}

/// Gives the time between two events to the account of the innermost frame.
struct SelfTimer<'a> {
    accounts: &'a [Account],
    stack: Vec<Account>,
    now: Nanos,
    nanos: Vec<u64>,
}

impl SelfTimer<'_> {
    fn advance(&mut self, time: Nanos) {
        self.charge(self.stack.last().copied().unwrap_or(OTHER), time);
    }

    /// The frames that are open at the start of a chunk come with earlier times.
    fn charge(&mut self, account: Account, until: Nanos) {
        self.nanos[account] += until.0.saturating_sub(self.now.0);
        self.now = self.now.max(until);
    }
}

impl Sink<Nanos> for SelfTimer<'_> {
    fn enter(&mut self, site: SiteId, time: Nanos) {
        self.advance(time);
        let account = self.accounts.get(site.0 as usize);
        self.stack.push(account.copied().unwrap_or(OTHER));
    }

    fn reopen(&mut self, site: SiteId, time: Nanos, _: Reopened) {
        self.enter(site, time);
    }

    fn exit(&mut self, _: Ending, time: Nanos) {
        self.advance(time);
        self.stack.pop();
    }

    fn stall(&mut self, from: Nanos, to: Nanos, _: Stall) {
        self.advance(from);
        self.charge(IDLE, to);
    }

    fn gap(&mut self, time: Nanos) {
        self.advance(time);
        self.stack.fill(OTHER);
    }
}
