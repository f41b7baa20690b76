//! `--auto-unpatch`: finds the tiny and hot functions while the program runs, and switches off their hooks.

mod detector;
mod statistics;
mod switches;

pub(crate) use switches::Stubs;

use detector::{Detector, SharedStatistics};
use fntrace_drain::{Drain, Paused, monotonic};
use fntrace_filter::Rules;
use fntrace_format::{AutoUnpatched, Record};
use parking_lot::Mutex;
use statistics::CallStatistics;
use std::cell::RefCell;
use std::collections::HashSet;
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver};

/// Carries out the detector's choices. Functions go by the runtime's numbers.
pub(crate) struct Unpatcher<'a> {
    drain: &'a Drain,
    statistics: SharedStatistics,
    choices: Receiver<u32>,
    /// The functions that are unpatched in every process, present and future.
    chosen: RefCell<HashSet<u32>>,
    /// The functions that the trace lists as unpatched.
    listed: RefCell<HashSet<u32>>,
}

impl<'a> Unpatcher<'a> {
    /// Returns `None`, and says why, if the hooks' cost is not known.
    pub(crate) fn start(drain: &'a Drain, rules: &Rules, has_samples: bool) -> Option<Self> {
        let Some(cost) = drain.hook_cost() else {
            drain.notice("nothing was unpatched: the hooks' cost could not be measured".into());
            return None;
        };
        let statistics = Arc::new(Mutex::new(CallStatistics::new(cost, has_samples)));
        let (sender, choices) = mpsc::channel();
        let detector = Detector::new(Arc::clone(&statistics), rules.clone(), sender);
        drain.extend(detector);
        Some(Self {
            drain,
            statistics,
            choices,
            chosen: RefCell::default(),
            listed: RefCell::default(),
        })
    }

    /// Unpatches the functions that have been chosen since the last call. `switch_off` must pass
    /// them to every [`Stubs::switch_off`], and collect the results.
    pub(crate) fn unpatch_new(&self, switch_off: impl FnOnce(&HashSet<u32>) -> Vec<u32>) {
        let functions = HashSet::from_iter(self.choices.try_iter());
        if !functions.is_empty() {
            self.chosen.borrow_mut().extend(&functions);
            // No chunk that lacks their calls may reach the disk before the record that says so.
            let mut paused = self.drain.pause();
            self.list(switch_off(&functions), &mut paused);
        }
    }

    /// For a module that is new, or that a fork may have copied before the latest choices.
    pub(crate) fn catch_up(&self, stubs: &Stubs) {
        let switched = stubs.switch_off(&self.chosen.borrow());
        if !switched.is_empty() {
            self.list(switched, &mut self.drain.pause());
        }
    }

    /// How many functions the trace lists as unpatched.
    pub(crate) fn count(&self) -> usize {
        self.listed.borrow().len()
    }

    /// Tells the trace of functions whose hooks have just been switched off in some process.
    fn list(&self, mut numbers: Vec<u32>, drain: &mut Paused) {
        numbers.retain(|&number| self.listed.borrow_mut().insert(number));
        if numbers.is_empty() {
            return;
        }
        let time = monotonic();
        // The calls that are still in the rings belong to the counts.
        drain.catch_up();
        for number in numbers {
            if let Some(function) = drain.function_id(number) {
                let calls = self.statistics.lock().calls_of(number);
                drain.describe(&Record::AutoUnpatched(AutoUnpatched {
                    function,
                    time,
                    calls,
                }));
            }
        }
    }
}
