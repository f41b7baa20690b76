//! Puts a thread's context switches in their places among its calls.
//!
//! A wait is written once its end is known, since only then can it be told from a ptrace stop.

use crate::clock::Timebase;
use fntrace_filter::Filter;
use fntrace_format::{
    ChunkEncoder, Ending, KernelPlace, PointKind, Sink, SiteId, Stall, Ticks, TraceWriter, Wait,
};
use std::collections::VecDeque;

/// What the scheduler did with a thread.
#[derive(Clone, Copy, Debug)]
pub enum ContextSwitch {
    /// It took the thread off the processor, perhaps at a known place in the kernel.
    Out(Wait, Option<KernelPlace>),
    /// It put the thread back.
    In {
        /// Whether the thread comes out of a ptrace stop.
        was_stopped: bool,
    },
    /// The thread woke another.
    Wakes(KernelPlace),
    /// Some of the switches that follow are missing.
    Lost,
}

/// Tells of one thread's context switches.
pub trait SwitchSource: Send {
    /// Adds those that are new to `queue`, in the order of their times.
    fn read(
        &mut self,
        queue: &mut VecDeque<(Ticks, ContextSwitch)>,
        timebase: &Timebase,
        writer: &mut TraceWriter,
    );

    /// Whether the thread is in a ptrace stop.
    fn is_stopped(&self) -> bool;

    /// Whether the latest switches may have been lost, with no [`ContextSwitch::Lost`] to say so.
    fn has_overflowed(&self) -> bool;
}

/// Where waits are written.
pub(crate) struct Timeline<'a> {
    pub(crate) events: &'a mut Filter<ChunkEncoder>,
    /// The time of the last event.
    pub(crate) last: &'a mut Ticks,
    /// A wait outside every traced function is left out.
    pub(crate) has_frames: bool,
}

impl Timeline<'_> {
    fn advance(&mut self, time: Ticks) -> Ticks {
        *self.last = time.max(*self.last);
        *self.last
    }
}

/// A stretch off the processor, of which the end has not been taken yet.
#[derive(Clone, Copy)]
struct OffCpu {
    since: Ticks,
    wait: Wait,
    place: Option<KernelPlace>,
    /// Whether a checkpoint has passed in it.
    is_old: bool,
    /// Set once its frame has been opened, to whether the filter let that through.
    is_shown: Option<bool>,
}

/// One thread's waits. The default records none.
#[derive(Default)]
pub struct Waits {
    source: Option<Box<dyn SwitchSource>>,
    /// The kinds to record.
    kinds: &'static [Wait],
    /// Whether samples tell of them, so that they have no frames.
    are_sampled: bool,
    /// For blocked waits, and for pre-empted ones.
    sites: [Option<SiteId>; 2],
    queue: VecDeque<(Ticks, ContextSwitch)>,
    off_cpu: Option<OffCpu>,
}

impl Waits {
    /// The thread is in a ptrace stop. Without a source, the trace says that its waits are missing.
    pub fn new(source: Option<Box<dyn SwitchSource>>, kinds: &'static [Wait]) -> Self {
        let first = match source {
            Some(_) => ContextSwitch::Out(Wait::Blocked, None),
            None => ContextSwitch::Lost,
        };
        Self {
            source,
            kinds,
            queue: [(Ticks(0), first)].into(),
            ..Self::default()
        }
    }

    /// Waits of which the thread's samples are to tell.
    pub fn sampled(kinds: &'static [Wait]) -> Self {
        Self {
            kinds,
            are_sampled: true,
            ..Self::default()
        }
    }

    /// The kinds of wait that the thread's samples are to tell of.
    pub fn left_to_samples(&self) -> &'static [Wait] {
        if self.are_sampled { self.kinds } else { &[] }
    }

    pub(crate) fn define_sites(&mut self, mut site_of: impl FnMut(Wait) -> SiteId) {
        for &wait in self.kinds {
            self.sites[usize::from(wait == Wait::Preempted)] = Some(site_of(wait));
        }
    }

    /// Whether there is a source.
    pub fn are_known(&self) -> bool {
        self.source.is_some()
    }

    /// Call it after looking at the ring: every switch before the records seen there is then known.
    pub(crate) fn refresh(&mut self, timebase: &Timebase, writer: &mut TraceWriter) {
        if let Some(source) = &mut self.source {
            source.read(&mut self.queue, timebase, writer);
        }
    }

    /// From this time on, an event of the ring must follow [`before_event`](Self::before_event).
    pub(crate) fn due(&self) -> Ticks {
        match (&self.off_cpu, self.queue.front()) {
            (Some(_), _) => Ticks(0),
            (None, next) => next.map_or(Ticks(u64::MAX), |next| next.0),
        }
    }

    /// Writes what precedes an event of the thread's own. It was running then, whatever the clocks say.
    pub(crate) fn before_event(&mut self, time: Ticks, to: &mut Timeline) {
        while self.due() <= time && self.take(to) {}
        self.abandon(time, to);
    }

    /// Writes what precedes a sample, and gives the time to write it at. One that was taken in a ptrace
    /// stop goes before the stop. `None` if the frame of a wait is open.
    pub(crate) fn before_sample(&mut self, time: Ticks, to: &mut Timeline) -> Option<Ticks> {
        self.take_until(time, to);
        match self.off_cpu {
            Some(off_cpu) => off_cpu.is_shown.is_none().then(|| off_cpu.since.min(time)),
            None => Some(time),
        }
    }

    /// Forgets the switches in a stall that ends at `time`.
    pub(crate) fn skip_until(&mut self, time: Ticks) {
        let count = self.queue.iter().take_while(|&&(at, _)| at <= time).count();
        let is_lost = |(_, switch): &(_, ContextSwitch)| matches!(switch, ContextSwitch::Lost);
        if let Some(loss) = { self.queue.drain(..count).find(is_lost) } {
            self.queue.push_front(loss);
        }
    }

    /// Writes what precedes a change that another thread makes to this one's frames.
    pub(crate) fn cut(&mut self, time: Ticks, to: &mut Timeline) {
        self.take_until(time, to);
        if let Some(off_cpu) = self.off_cpu {
            let was_stopped = match self.queue.front() {
                Some(&(_, ContextSwitch::In { was_stopped })) => was_stopped,
                _ => self.is_stopped(),
            };
            self.end(time, was_stopped, Ending::Suspended, to);
            self.off_cpu = Some(OffCpu {
                is_shown: None,
                ..off_cpu
            });
        }
    }

    /// The ring has been read up to `now`. A long wait is opened, so that a hang shows in the trace.
    pub(crate) fn checkpoint(&mut self, now: Ticks, to: &mut Timeline) {
        self.take_until(now, to);
        if let Some(off_cpu) = &mut self.off_cpu
            && std::mem::replace(&mut off_cpu.is_old, true)
            && off_cpu.is_shown.is_none()
            && to.has_frames
            && self.queue.is_empty()
            && !self.is_stopped()
        {
            self.open(to);
        }
    }

    /// Writes the rest. If the thread is off the processor now, we have stopped it.
    pub(crate) fn finish(&mut self, now: Ticks, to: &mut Timeline) {
        let source = self.source.take();
        if source.is_some_and(|source| source.has_overflowed()) {
            self.queue.push_back((Ticks(0), ContextSwitch::Lost));
        }
        while self.take(to) {}
        self.end(now, true, Ending::Estimated, to);
    }

    fn is_stopped(&self) -> bool {
        (self.source.as_ref()).is_some_and(|source| source.is_stopped())
    }

    fn take_until(&mut self, time: Ticks, to: &mut Timeline) {
        while self.queue.front().is_some_and(|next| next.0 <= time) {
            self.take(to);
        }
    }

    fn take(&mut self, to: &mut Timeline) -> bool {
        let Some((time, switch)) = self.queue.pop_front() else {
            return false;
        };
        if let ContextSwitch::In { was_stopped } = switch {
            self.end(time, was_stopped, Ending::Returned, to);
            return true;
        }
        self.abandon(time, to);
        if let ContextSwitch::Out(wait, place) = switch {
            self.off_cpu = Some(OffCpu {
                since: time,
                wait,
                place,
                is_old: false,
                is_shown: None,
            });
            return true;
        }
        let (kind, payload) = match switch {
            ContextSwitch::Wakes(place) => (PointKind::Waking, place.to_bytes()),
            _ => (PointKind::WaitsLost, Vec::new()),
        };
        let time = to.advance(time);
        to.events.mark(kind, time, &payload);
        true
    }

    /// Gives up a wait whose end was lost.
    fn abandon(&mut self, time: Ticks, to: &mut Timeline) {
        if self.off_cpu.take().and_then(|off_cpu| off_cpu.is_shown) == Some(true) {
            let time = to.advance(time);
            to.events.close_leaf(Ending::Estimated, time);
        }
    }

    fn open(&mut self, to: &mut Timeline) {
        let Some(off_cpu @ OffCpu { is_shown: None, .. }) = &mut self.off_cpu else {
            return;
        };
        let site = self.sites[usize::from(off_cpu.wait == Wait::Preempted)];
        off_cpu.is_shown = Some(site.filter(|_| to.has_frames).is_some_and(|site| {
            let place = off_cpu.place.map_or(Vec::new(), KernelPlace::to_bytes);
            let since = to.advance(off_cpu.since);
            to.events.open_leaf(site, since, &place)
        }));
    }

    fn end(&mut self, time: Ticks, was_stopped: bool, ending: Ending, to: &mut Timeline) {
        if !was_stopped {
            self.open(to);
        }
        let off_cpu = self.off_cpu.take();
        match off_cpu.map(|off_cpu| (off_cpu.is_shown, off_cpu.since)) {
            Some((Some(true), _)) => {
                let time = to.advance(time);
                to.events.close_leaf(ending, time);
            }
            Some((None, since)) if to.has_frames => {
                let (since, time) = (to.advance(since), to.advance(time));
                to.events.stall(since, time, Stall::Stopped);
            }
            _ => {}
        }
    }
}
