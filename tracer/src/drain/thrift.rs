//! The recorder's part in keeping overhead down: it has the census judge the hooks that ran, and
//! notes which functions were unpatched.

use super::census::Census;
use super::meter::Unpatcher;
use super::recorder::Recorder;
use crate::catalog::{Loaded, Module};
use crate::clock::monotonic;
use crate::heap::is_unasked;
use crate::overhead::{self, Calibration, HookedCalls};
use crate::prepare::Mode;
use crate::savings::with_subject;
use fntrace_capture::Planned;
use fntrace_filter::Rules;
use fntrace_format::{AutoUnpatched, Nanos, Record};
use std::collections::HashSet;
use std::sync::mpsc::{self, Receiver};
use std::time::{Duration, Instant};

/// Calls further apart than this don't add up to make a function hot.
const WINDOW: Duration = Duration::from_millis(200);

impl Recorder {
    /// Must come before the first task.
    pub(crate) fn measure_overhead(&mut self, has_values: bool) {
        self.output.sites.calibration = Calibration::start(self.output.timebase.clock, has_values);
    }

    /// From now on sends the runtime's numbers of the functions to unpatch, if the hooks' cost is
    /// known.
    pub(crate) fn find_tiny_functions(&mut self) -> Option<Receiver<u32>> {
        let output = &mut self.output;
        let cost = output.sites.calibration.plain(&mut output.writer)?;
        let (verdicts, receiver) = mpsc::channel();
        output.meter.unpatcher = Some(Unpatcher {
            census: Census::new(cost),
            window_began: Instant::now(),
            verdicts,
            listed: HashSet::new(),
        });
        Some(receiver)
    }

    pub(super) fn judge_functions(&mut self) {
        let Some(it) = &mut self.output.meter.unpatcher else {
            return;
        };
        let is_window_over = it.window_began.elapsed() >= WINDOW;
        if !is_window_over && !it.census.is_due() {
            return;
        }
        let sites = &mut self.output.sites;
        let policy = sites.filtering.policy();
        let chosen = it.census.choose(|number| {
            let hook = sites.hook(number);
            hook.is_some_and(|(module, hook)| is_dispensable(policy.rules(), module, hook))
        });
        if is_window_over {
            it.census.start_afresh();
            it.window_began = Instant::now();
        }
        if chosen.is_empty() {
            return;
        }
        // A call from one of them no longer shows that the frames inside its last one are dead.
        sites.unpatched.extend(&chosen);
        for family in self.families.values_mut() {
            let entries = entries(family.shared.code.loaded(), &chosen);
            let calls = family.shared.calls.iter_mut().flatten();
            calls
                .filter(|call| entries.contains(&call.caller))
                .for_each(|call| call.caller = 0);
        }
        for number in chosen {
            // Nobody listens once the recording has ended.
            let _ = it.verdicts.send(number);
        }
    }

    /// Lists functions whose hooks have just been switched off in some process.
    pub(crate) fn note_unpatched(&mut self, numbers: &[u32]) {
        let Some(it) = &mut self.output.meter.unpatcher else {
            return;
        };
        let new: Vec<_> = (numbers.iter().filter(|&&number| it.listed.insert(number))).collect();
        if new.is_empty() {
            return;
        }
        let time = monotonic();
        // The calls that are still in the rings belong to the counts.
        self.drain();
        let output = &mut self.output;
        for &number in new {
            let function = output.sites.function_id(number, &[], &mut output.writer);
            if let Some((function, it)) = function.zip(output.meter.unpatcher.as_ref()) {
                output
                    .writer
                    .describe(&Record::AutoUnpatched(AutoUnpatched {
                        function,
                        time,
                        calls: it.census.calls_of(number),
                    }));
            }
        }
    }

    /// What the user should know of the overhead, now that the program has run for `time`.
    pub(crate) fn overhead_warning(&mut self, time: Nanos) -> Option<String> {
        let output = &mut self.output;
        let meter = &output.meter;
        let calls = HookedCalls {
            timed: meter.events / 2,
            passed: meter.passed,
        };
        let lost = output
            .sites
            .calibration
            .nanos_of(calls, &mut output.writer)?;
        let (rules, unpatches) = (
            output.sites.filtering.policy().rules(),
            meter.unpatcher.is_some(),
        );
        overhead::warning(calls, lost, time, rules, unpatches)
    }

    /// How many functions the trace lists as unpatched.
    pub(crate) fn unpatched_count(&self) -> usize {
        (self.output.meter.unpatcher.as_ref()).map_or(0, |it| it.listed.len())
    }
}

/// Whether nothing but its own frames goes missing if a hook is no longer called.
fn is_dispensable(rules: &Rules, module: &Module, index: usize) -> bool {
    let (prepared, file) = (&module.prepared, &module.file);
    let hook = &prepared.hooks[index];
    let Some(function) = hook.function.as_ref().filter(|_| hook.mode == Mode::Timed) else {
        return false;
    };
    let is_ruled = with_subject(rules, file, function, |subject| {
        rules.functions.iter().any(|rule| rule.matches(subject))
    });
    let code = file.elf.bytes_at(function.address, function.size as usize);
    let is_leaf = || function.is_import || code.is_some_and(fntrace_patcher::is_leaf);
    // Results that nobody asked for are there for an allocator's tail call. Without the hook such a
    // call returns through the allocator's own thunk.
    let is_spare = |planned: &Planned| {
        planned.entry.is_none() && planned.signature.exit.values.iter().all(is_unasked)
    };
    !is_ruled
        // Its callees would move up a level.
        && (!overhead::limits_depth(rules) || is_leaf())
        && module.values.of(index).is_none_or(is_spare)
        && !module.values.futures.roles.contains_key(&index)
        && prepared.allocator(index).is_none()
}

/// The live addresses of those of the functions that are in `code`.
fn entries(code: &[Loaded], numbers: &[u32]) -> HashSet<u64> {
    let entry = |Loaded { module, bias }: &Loaded, number: u32| {
        let index = number.checked_sub(module.first_function)?;
        let function = module
            .prepared
            .hooks
            .get(index as usize)?
            .function
            .as_ref()?;
        Some(bias.wrapping_add(function.address))
    };
    let pairs = (code.iter()).flat_map(|loaded| numbers.iter().map(move |&it| (loaded, it)));
    pairs.filter_map(|(loaded, it)| entry(loaded, it)).collect()
}
