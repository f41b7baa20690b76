//! Runs in the drain: feeds the statistics, and chooses the functions to unpatch.

use super::statistics::{CallStatistics, RoughStack};
use fntrace_capture::FunctionPlan;
use fntrace_drain::{Batch, Extension, Modules, limits_depth};
use fntrace_filter::Rules;
use fntrace_format::ThreadId;
use fntrace_plan::{Mode, Module, is_unasked};
use parking_lot::Mutex;
use std::collections::HashMap;
use std::sync::Arc;
use std::sync::mpsc::Sender;
use std::time::{Duration, Instant};

/// Calls further apart than this don't add up to make a function hot.
const WINDOW: Duration = Duration::from_millis(200);

pub(super) type SharedStatistics = Arc<Mutex<CallStatistics>>;

pub(super) struct Detector {
    statistics: SharedStatistics,
    rules: Rules,
    stacks: HashMap<ThreadId, RoughStack>,
    window_began: Instant,
    choices: Sender<u32>,
}

impl Detector {
    pub(super) fn new(statistics: SharedStatistics, rules: Rules, choices: Sender<u32>) -> Self {
        Self {
            statistics,
            rules,
            stacks: HashMap::new(),
            window_began: Instant::now(),
            choices,
        }
    }

    /// Whether nothing but its own frames goes missing if a hook is no longer called.
    fn is_dispensable(&self, module: &Module, index: usize) -> bool {
        let (hook, file) = (&module.plan.hooks[index], &module.file);
        let Some(function) = hook.function.as_ref().filter(|_| hook.mode == Mode::Timed) else {
            return false;
        };
        let rules = &self.rules.functions;
        let is_ruled = function.with_subject(&self.rules, file, |subject| {
            rules.iter().any(|rule| rule.matches(subject))
        });
        let code = file.elf.bytes_at(function.address, function.size as usize);
        let is_leaf = || function.is_import() || code.is_some_and(fntrace_patcher::is_leaf);
        // Results that nobody asked for are there for an allocator's tail call. Without the hook such a
        // call returns through the allocator's own thunk.
        let is_spare = |planned: &FunctionPlan| {
            planned.entry.is_none() && planned.signature.exit.values.iter().all(is_unasked)
        };
        !is_ruled
            // Its callees would move up a level.
            && (!limits_depth(&self.rules) || is_leaf())
            && module.values.of(index).is_none_or(is_spare)
            && !module.values.opaque.contains(&index)
            && !hook.is_required
    }
}

impl Extension for Detector {
    fn read_batch(&mut self, thread: ThreadId, batch: Batch) {
        let stack = self.stacks.entry(thread).or_default();
        self.statistics.lock().count(stack, batch);
    }

    fn stop_thread(&mut self, thread: ThreadId) {
        self.stacks.remove(&thread);
    }

    fn after_pass(&mut self, modules: &Modules) -> Vec<u32> {
        let mut statistics = self.statistics.lock();
        let is_window_over = self.window_began.elapsed() >= WINDOW;
        if !is_window_over && !statistics.is_due() {
            return Vec::new();
        }
        let chosen = statistics.choose(|number| {
            (modules.hook(number)).is_some_and(|(module, hook)| self.is_dispensable(module, hook))
        });
        if is_window_over {
            statistics.start_window();
            self.window_began = Instant::now();
        }
        for &number in &chosen {
            // Nobody listens once the recording has ended.
            let _ = self.choices.send(number);
        }
        chosen
    }
}
