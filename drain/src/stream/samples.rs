//! Puts a thread's samples in their places among its calls.

use super::{SpaceState, Stream};
use crate::clock::Timebase;
use crate::code::{StackCopy, Unwound};
use crate::output::Output;
use crate::stack::OpenFrame;
use fntrace_format::{
    Activity, AddressId, FileAddress, Nanos, PointKind, Sample, SampledAddress, Sink, Stall, Ticks,
    Wait,
};
use fntrace_plan::Loaded;
use std::collections::VecDeque;

const VDSO: &str = "[vdso]";
const GENERATED: &str = "[generated code]";

/// What a thread was found doing.
pub enum ThreadState {
    /// It ran.
    Running(StackCopy),
    /// It was stopped so that it could be sampled.
    Stopped,
    /// fntrace has kept it stopped since this time, for another reason than a sample.
    Stalled(Ticks),
    /// It was off the processor.
    Waiting(Wait),
}

/// A sample that has not been unwound yet.
pub struct RawSample {
    /// When it was taken.
    pub taken: Ticks,
    /// How much of the thread's time it stands for.
    pub time: Nanos,
    /// What it stands for instead, if the thread has written no record since the sample before.
    pub time_without_records: Option<Nanos>,
    /// What it found.
    pub state: ThreadState,
}

/// Takes one thread's samples.
pub trait SampleSource: Send {
    /// Adds those that are new to `queue`, in the order of their times. Every sample that precedes
    /// a record which is in the ring by now must be among them.
    fn read(&mut self, queue: &mut VecDeque<RawSample>, timebase: &Timebase);
}

/// One thread's samples. The default has none.
#[derive(Default)]
pub struct Samples {
    source: Option<Box<dyn SampleSource>>,
    queue: VecDeque<RawSample>,
    /// How far the ring had been read at the last sample.
    position: u64,
}

impl Samples {
    /// The samples that this source takes.
    pub fn new(source: impl SampleSource + 'static) -> Self {
        Self {
            source: Some(Box::new(source)),
            ..Self::default()
        }
    }

    /// Call it after looking at the ring.
    pub(super) fn refresh(&mut self, timebase: &Timebase) {
        if let Some(source) = &mut self.source {
            source.read(&mut self.queue, timebase);
        }
    }

    /// When the next sample was taken.
    pub(super) fn due(&self) -> Ticks {
        (self.queue.front()).map_or(Ticks(u64::MAX), |next| next.taken)
    }

    fn take_until(&mut self, time: Ticks) -> Option<RawSample> {
        (self.due() <= time).then(|| self.queue.pop_front())?
    }

    /// Drops the samples in a stall or a gap that ends at `time`.
    pub(super) fn skip_until(&mut self, time: Ticks) {
        while self.take_until(time).is_some() {}
    }
}

impl Stream {
    /// Writes the samples that follow the last record. The ring has been looked at since `now`.
    pub(crate) fn settle_samples(
        &mut self,
        now: Ticks,
        shared: &mut SpaceState,
        output: &mut Output,
    ) {
        if self.samples.due() > now || self.position != self.head || self.ring.is_waiting() {
            return;
        }
        // A thread that was last seen in a hook may yet write the record of a stall.
        let is_outside_hooks = |sample: &&RawSample| match &sample.state {
            ThreadState::Running(copy) => shared.code.in_program(copy.registers).is_some(),
            ThreadState::Stopped
            | ThreadState::Stalled(_)
            | ThreadState::Waiting(Wait::Preempted) => false,
            ThreadState::Waiting(Wait::Blocked) => true,
        };
        if let Some(last) = self.samples.queue.iter().rfind(is_outside_hooks) {
            self.write_samples(last.taken.min(now), shared, output);
        }
    }

    /// Writes the samples up to `time`. Every record before it must have been read.
    pub(crate) fn write_samples(
        &mut self,
        time: Ticks,
        shared: &mut SpaceState,
        output: &mut Output,
    ) {
        while let Some(mut raw) = self.samples.take_until(time) {
            if std::mem::replace(&mut self.samples.position, self.position) == self.position {
                raw.time = raw.time_without_records.unwrap_or(raw.time);
            }
            let Some(taken) = self.with_waits(|waits, to| waits.before_sample(raw.taken, to))
            else {
                continue;
            };
            raw.taken = taken;
            if let ThreadState::Stalled(since) = raw.state {
                self.write_stall(since, taken);
            } else if let Some(sample) = self.unwind(&raw, shared, output) {
                self.last = self.last.max(taken);
                let (kind, payload) = (PointKind::Sample, sample.to_payload());
                // A wait outlives a frame that the filter drops. A stack would be false without its frame.
                match sample.activity {
                    Activity::Waiting(_) => self.events.mark(kind, self.last, &payload),
                    _ => self.events.point(kind, self.last, &payload),
                }
            }
        }
    }

    fn write_stall(&mut self, from: Ticks, to: Ticks) {
        let from = from.max(self.last);
        if from < to && !self.stack.is_empty() {
            self.events.stall(from, to, Stall::Stopped);
            self.last = to;
        }
    }

    /// `None` if the sample does not belong inside the frames that are open, or the filter leaves out
    /// a call that it lies in.
    fn unwind(
        &mut self,
        raw: &RawSample,
        shared: &mut SpaceState,
        output: &mut Output,
    ) -> Option<Sample> {
        let sample = |activity, stack| Sample {
            activity,
            time: raw.time,
            stack,
        };
        let copy = match &raw.state {
            ThreadState::Running(copy) => copy,
            ThreadState::Stopped => return Some(sample(Activity::InHooks, Vec::new())),
            ThreadState::Stalled(_) => return None,
            // As with the frames of waits, one outside every traced function is left out.
            ThreadState::Waiting(_) if self.stack.is_empty() => return None,
            &ThreadState::Waiting(wait) => {
                return Some(sample(Activity::Waiting(wait), Vec::new()));
            }
        };
        let Some(start) = shared.code.in_program(copy.registers) else {
            return Some(sample(Activity::InHooks, Vec::new()));
        };
        let mut frames = Vec::new();
        let mut unwound = shared.unwind(
            (start, copy),
            self.stack.frame_at(self.stack.depth()),
            &mut frames,
        );
        if matches!(unwound, Unwound::Cut(_) | Unwound::Elsewhere)
            && let Some(outer) = self.close_left_frames(raw.taken, (start, copy), shared)
        {
            (unwound, frames) = (Unwound::Whole, outer);
        }
        let activity = match unwound {
            Unwound::Whole => Activity::Running,
            Unwound::Cut(sp) if self.stack.may_hold(sp) => Activity::RunningCut,
            Unwound::InHooks => return Some(sample(Activity::InHooks, Vec::new())),
            Unwound::Cut(_) | Unwound::Elsewhere => return None,
        };
        // A traced function that has no record is one that the runtime's filter has let pass.
        let innermost = self.stack.frame_at(self.stack.depth());
        let is_left_out = !self.events.is_plain()
            && (shared.code.unrecorded_functions(&frames, innermost))
                .any(|function| !output.definitions.is_unpatched(function));
        (!is_left_out).then(|| sample(activity, shared.address_ids(&frames, output)))
    }

    /// Closes the frames that the thread has left with no record: by an estimated return, an exception
    /// or a long jump. The proof is that the sample unwinds to the frame around them. Gives what it
    /// has found inside that frame.
    fn close_left_frames(
        &mut self,
        time: Ticks,
        sample @ ([_, sp, _], copy): ([u64; 3], &StackCopy),
        shared: &mut SpaceState,
    ) -> Option<Vec<u64>> {
        let code = &shared.code;
        let depth = self.stack.depth_without(|frame| {
            // A function that has called `setjmp` may be a coroutine, which is to go on later.
            let may_go_on = frame.entry != 0 && code.has_called_setjmp(frame.entry);
            !may_go_on && (frame.stack < sp || code.is_written_over(frame, copy))
        })?;
        let mut frames = Vec::new();
        if shared.unwind(sample, self.stack.frame_at(depth), &mut frames) != Unwound::Whole {
            return None;
        }
        // A fiber's stack ends as the thread's own does, so reaching an end proves nothing.
        if depth == 0
            && !(self.stack.is_home(sp) && self.stack.untimed().count() == self.stack.depth())
        {
            return None;
        }
        self.change(time, shared, |stack, event| stack.close_left(depth, event));
        (self.stack.depth() == depth).then_some(frames)
    }
}

impl SpaceState {
    fn unwind(
        &self,
        sample: ([u64; 3], &StackCopy),
        call: Option<OpenFrame>,
        frames: &mut Vec<u64>,
    ) -> Unwound {
        let behind_thunk = |thunk: u32| {
            let inherited = self.inherited.get(thunk as usize);
            let inherited = inherited.filter(|_| self.call(thunk).is_none());
            inherited.map(|slot| slot.0)
        };
        self.code.unwind_sample(sample, call, behind_thunk, frames)
    }

    /// Takes live addresses from the inside out, and gives their ids from the outside in.
    fn address_ids(&mut self, frames: &[u64], output: &mut Output) -> Vec<AddressId> {
        let mut ids = Vec::with_capacity(frames.len());
        for &address in frames.iter().rev() {
            let module = Loaded::holding(self.code.loaded(), address);
            let place = match module {
                Some(Loaded { module, bias }) => {
                    SampledAddress::Module(module.file.id, FileAddress(address.wrapping_sub(*bias)))
                }
                None if self.code.is_vdso(address) => SampledAddress::Named(VDSO.into()),
                None => {
                    let name = self.perf_map.running(address);
                    SampledAddress::Named(name.as_deref().unwrap_or(GENERATED).into())
                }
            };
            let is_nameless = matches!(&place, SampledAddress::Named(name) if [VDSO, GENERATED].contains(&&**name));
            let id = output.definitions.address_id(place);
            // Several frames of nameless code would look like a recursion.
            if !is_nameless || ids.last() != Some(&id) {
                ids.push(id);
            }
        }
        ids
    }
}
