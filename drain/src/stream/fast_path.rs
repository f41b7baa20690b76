//! The hottest loops, which take the *usual* events: calls whose frames lie as far below their parents as before,
//! and returns from the innermost frame. Nearly all events are usual, and have two words of values at most.

use super::Stream;
use crate::output::{PENDING, Scratch};
use crate::ring::{Era, RawRecord, Stretch};
use crate::stack::{Call, MAX_CHAIN, Stack};
use fntrace_format::{Burst, ChunkEncoder, Ending, Pair, Sink, Ticks};
use fntrace_libmcount::layout::{RECORD_SIZE, kind};
use std::ops::Range;

impl Stream {
    /// Takes records for as long as they are usual ones. With a filter, they must have no values.
    pub(super) fn run_plain(
        &mut self,
        end: u64,
        now: Ticks,
        calls: &[Option<Call>],
        room: &mut Scratch,
    ) {
        let records = self.ring.records();
        let era = Era::of(records.get(self.position).time(now));
        let mut unread = records.until_wrap(self.position..end);
        let count = unread.len();
        let mut times = self.last..self.due();
        match self.events.unfiltered() {
            Some(encoder)
                if encoder.last_time() <= self.last && encoder.depth() >= self.stack.depth() =>
            {
                let to = (&mut self.stack, encoder);
                let pairs = run_burst(&mut unread, era, &mut times, calls, to, room);
                self.value_bytes += (pairs * RECORD_SIZE) as u64;
            }
            _ => run_filtered(
                &mut unread,
                era,
                &mut times,
                calls,
                (&mut self.stack, &mut self.events),
            ),
        }
        self.position += ((count - unread.len()) * RECORD_SIZE) as u64;
        self.last = times.start;
    }
}

/// What a usual record has done to the stack.
enum Step<'a> {
    Call(&'a Call),
    /// A chain of tail calls returns at once.
    Returns(usize),
}

#[inline(always)]
fn try_step<'a>(
    record: RawRecord,
    era: Era,
    calls: &'a [Option<Call>],
    stack: &mut Stack,
) -> Option<Step<'a>> {
    let (thunk, address) = (record.number(), era.address(record));
    if record.kind() == kind::EXIT {
        let count = match stack.try_exit(thunk, address) {
            true => 1,
            false => stack.try_exit_chain(thunk, address),
        };
        return (count > 0).then_some(Step::Returns(count));
    }
    let call = calls.get(thunk as usize)?.as_ref()?;
    (record.kind() == kind::ENTER && stack.try_enter(call, address)
        || record.kind() == kind::TAIL && stack.try_tail_call(call, address))
    .then_some(Step::Call(call))
}

/// Takes the records whose times are in `times`, and moves its start to the last of them.
#[inline(never)]
fn run_filtered(
    unread: &mut Stretch,
    era: Era,
    times: &mut Range<Ticks>,
    calls: &[Option<Call>],
    (stack, sink): (&mut Stack, &mut impl Sink),
) {
    while let Some(record) = unread.first()
        && let time = era.time(record.low_time())
        && times.contains(&time)
        && let Some(step) = try_step(record, era, calls, stack)
    {
        match step {
            Step::Call(call) => sink.enter(call.site, time),
            Step::Returns(count) => (0..count).for_each(|_| sink.exit(Ending::Returned, time)),
        }
        times.start = time;
        unread.skip(1);
    }
}

/// The first event, and its values if they are one word or two. With more it keeps their number,
/// which makes it the event of no thunk.
#[inline(always)]
fn with_pair(unread: Stretch) -> Option<(RawRecord, Option<Pair>)> {
    let record = unread.first()?;
    Some(match (record.as_event(), unread.second()) {
        ((event, count @ (1 | 2)), Some(words)) => {
            let (words, is_whole) = (words.to_words(), count == 2);
            (event, Some(Pair { words, is_whole }))
        }
        _ => (record, None),
    })
}

/// Like [`run_filtered`], with no filter. Gives how many of the events had values.
///
/// A call that returns with nothing unusual inside it is pushed neither on the `Stack` nor on the encoder's.
#[inline(never)]
fn run_burst(
    unread: &mut Stretch,
    era: Era,
    times: &mut Range<Ticks>,
    calls: &[Option<Call>],
    (stack, encoder): (&mut Stack, &mut ChunkEncoder),
    Scratch { burst, pending }: &mut Scratch,
) -> usize {
    let (mut burst, mut low_times) = (Burst::new(burst), era.low_times(times));
    let before = unread.len();
    loop {
        pending[0] = era.no_entry_at(stack.top_address());
        let (low_times, burst) = (&mut low_times, &mut burst);
        let mut depth = pair_up::<false>(unread, low_times, calls, (pending, 0), burst);
        if let Some((_, Some(_))) = with_pair(*unread) {
            depth = pair_up::<true>(unread, low_times, calls, (pending, depth), burst);
        }
        for &entry in &pending[1..=depth] {
            let step = try_step(entry, era, calls, stack);
            debug_assert!(step.is_some(), "the stack refuses a pending call");
            if let Some(Step::Call(call)) = step {
                encoder.leave_open(call.site, era.time(entry.low_time()));
            }
        }
        let next = with_pair(*unread).filter(|_| burst.room() >= MAX_CHAIN.into());
        let Some((record, pair)) =
            next.filter(|(record, _)| low_times.contains(&record.low_time()))
        else {
            break;
        };
        let time = record.low_time();
        if let Some(result) = pair {
            let call = calls.get(record.number() as usize).and_then(Option::as_ref);
            let mut closes = || stack.try_exit(record.number(), era.address(record));
            match call.filter(|_| record.kind() == kind::EXIT && closes()) {
                Some(call) => burst.exit_with(call.site, time, result),
                None if depth > 0 => continue,
                None => break,
            }
            encoder.forget_open();
            unread.skip(1);
        } else {
            match try_step(record, era, calls, stack) {
                Some(Step::Call(call)) => {
                    burst.enter(call.op, time);
                    encoder.leave_open(call.site, era.time(time));
                }
                Some(Step::Returns(count)) => (0..count).for_each(|_| {
                    burst.exit(time);
                    encoder.forget_open();
                }),
                None => break,
            }
        }
        low_times.start = time;
        unread.skip(1);
    }
    if unread.len() != before {
        times.start = era.time(low_times.start);
    }
    let pairs = burst.pairs();
    encoder.take(burst, era.time(0));
    pairs
}

/// The loop that nearly every event goes through. It takes only calls that [`try_step`] would, and gives
/// how many are pending afterwards.
///
/// It is a function of its own so that all it needs stays in registers.
#[inline(never)]
fn pair_up<const WITH_VALUES: bool>(
    all_unread: &mut Stretch,
    times: &mut Range<u32>,
    calls: &[Option<Call>],
    (pending, mut depth): (&mut [RawRecord; PENDING], usize),
    burst: &mut Burst,
) -> usize {
    const { assert!(PENDING <= MAX_CHAIN as usize) };
    let call_of = |record: RawRecord| calls.get(record.number() as usize)?.as_ref();
    // A tail call's return has no record of its own, so each record can make two events.
    let mut unread = all_unread.at_most(burst.room().saturating_sub(depth) / 2);
    let (count, mut last) = (unread.len(), times.start);
    burst.in_registers(|burst| {
        while let Some((record, pair)) = match WITH_VALUES {
            true => with_pair(unread),
            false => unread.first().map(|record| (record, None)),
        } {
            let (time, top) = (record.low_time(), &pending[depth % PENDING]);
            if time < last || time >= times.end {
                break;
            }
            if record.kind() == kind::EXIT {
                if !record.is_return_of(top, kind::ENTER) {
                    if pair.is_some() || !record.is_return_of(top, kind::TAIL) {
                        break;
                    }
                    while pending[depth % PENDING].kind() == kind::TAIL {
                        depth -= 1;
                        burst.exit(time);
                    }
                }
                match pair.and_then(|result| Some((call_of(record)?.site, result))) {
                    Some((site, result)) => burst.exit_with(site, time, result),
                    None => burst.exit(time),
                }
                depth -= 1;
            } else if let Some(call) = call_of(record)
                && depth < PENDING - 1
                && match (record.kind(), record.distance_below(top), pair) {
                    (kind::ENTER, distance, _) => call.is_usual_at(distance),
                    (kind::TAIL, 0, None) => {
                        call_of(*top).is_some_and(|before| call.is_usual_after(before))
                    }
                    _ => false,
                }
            {
                match pair {
                    None => burst.enter(call.op, time),
                    Some(arguments) if burst.try_enter_with(call.site, time, arguments) => {}
                    Some(_) => break,
                }
                depth += 1;
                pending[depth] = record;
            } else {
                break;
            }
            last = time;
            unread.skip(1 + usize::from(pair.is_some()));
        }
    });
    times.start = last;
    all_unread.skip(count - unread.len());
    depth
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::stack::{Origin, Role};
    use crate::stream::with_values::try_with_values;
    use fastrand::Rng;
    use fntrace_format::{CallOp, SiteId};
    use fntrace_libmcount::layout::WORDS_SHIFT;
    use std::sync::atomic::AtomicU64;

    const TOP: u64 = 0x7000_0000;
    const START: u64 = 5 << 32;
    const THUNKS: u32 = 200;
    /// No usual tail call follows a library call.
    const IMPORT: u32 = 1;

    fn call(thunk: u32) -> Option<Call> {
        Some(Call {
            site: SiteId(thunk * 100),
            op: CallOp::of(SiteId(thunk * 100)),
            thunk,
            function: thunk,
            entry: (thunk - IMPORT).into(),
            caller: 0,
            origin: Origin::Call,
            role: Role::Function,
            timed: true,
            usual_distances: [32, 48],
            result_layout: 0,
            has_names: false,
        })
    }

    /// Calls, tail calls and returns. With `is_flawed` a few are no usual ones.
    fn records(rng: &mut Rng, is_flawed: bool, with_values: bool) -> Vec<[AtomicU64; 2]> {
        let (entries, tails) = (rng.u32(5..60), rng.u32(..3) * 19);
        let (mut open, mut time) = (vec![(TOP, 0, 0)], START);
        let mut next = || {
            let (address, thunk, chain) = open[open.len() - 1];
            let new = rng.u32(IMPORT + u32::from(!is_flawed)..THUNKS);
            let choice = rng.u32(..100);
            let (kind, address, thunk) = if choice < entries || open.len() == 1 {
                open.push((address - [32, 48][rng.usize(..2)], new, 0));
                (kind::ENTER, open[open.len() - 1].0, new)
            } else if choice < entries + tails && (is_flawed || chain + 1 < MAX_CHAIN) {
                *open.last_mut().unwrap() = (address, new, chain.saturating_add(1));
                (kind::TAIL, address, new)
            } else {
                open.pop();
                (kind::EXIT, address, thunk)
            };
            time += rng.u64(..1 << 12) >> rng.u32(..12);
            let tag = u64::from(thunk << 4 | kind);
            let mut words = [time & 0xffff_ffff | tag << 32, address | time >> 32 << 48];
            if is_flawed && rng.u32(..500) == 0 {
                words[rng.usize(..2)] ^= 1 << rng.u32(..64);
            }
            let has_values = with_values && kind != kind::TAIL && chain == 0 && rng.bool();
            words[0] |= (u64::from(has_values) * rng.u64(1..3)) << (32 + WORDS_SHIFT);
            let values = has_values.then(|| [0; 2].map(|_| rng.u64(..) >> rng.u32(..64)));
            [Some(words), values].into_iter().flatten()
        };
        let records = (0..6000).flat_map(|_| next());
        records.map(|words| words.map(AtomicU64::new)).collect()
    }

    /// What the loops for filters do.
    fn run_simply(
        unread: &mut Stretch,
        era: Era,
        times: &mut Range<Ticks>,
        calls: &[Option<Call>],
        (stack, encoder): (&mut Stack, &mut ChunkEncoder),
    ) {
        run_filtered(unread, era, times, calls, (stack, encoder));
        if let Some((record, Some(pair))) = with_pair(*unread)
            && let time = record.time(times.start)
            && let values = pair.words[..=usize::from(pair.is_whole)].as_flattened()
            && time == era.time(record.low_time())
            && times.contains(&time)
            && try_with_values(stack, encoder, calls, record, time, values)
        {
            times.start = time;
            unread.skip(2);
        }
    }

    #[test]
    fn bursts_take_the_same_records_as_the_simple_loop_to_the_same_effect() {
        let mut calls = vec![None];
        calls.extend((IMPORT..THUNKS).map(call));
        let (era, mut room) = (Era::of(Ticks(START)), Scratch::default());
        for seed in 0..60 {
            let (mut rng, is_flawed) = (Rng::with_seed(seed), seed % 3 != 0);
            let records = records(&mut rng, is_flawed, seed % 2 == 0);
            let due = match seed % 3 {
                1 => START + rng.u64(..1 << 20),
                _ => u64::MAX,
            };
            let outcomes = [true, false].map(|in_bursts| {
                let (mut unread, mut times) = (Stretch(&records), Ticks(START)..Ticks(due));
                let (mut stack, mut encoder) = (Stack::new(0..TOP), ChunkEncoder::default());
                let mut left = usize::MAX;
                while unread.len() < std::mem::replace(&mut left, unread.len()) {
                    let to = (&mut stack, &mut encoder);
                    match in_bursts {
                        true => _ = run_burst(&mut unread, era, &mut times, &calls, to, &mut room),
                        false => run_simply(&mut unread, era, &mut times, &calls, to),
                    }
                }
                assert_eq!(left > 0, is_flawed, "seed {seed}");
                (left, times, format!("{stack:?} {encoder:?}"))
            });
            assert!(outcomes[0] == outcomes[1], "seed {seed}");
        }
    }
}
