//! Tells the filters what they need to know of functions, sites and processes.

use crate::clock::Timebase;
use crate::extension::ThreadFilter;
use fntrace_filter::{Filter, Policy, Summary};
use fntrace_format::{ChunkEncoder, Counters, FunctionId, Thread, ThreadId, Ticks};
use fntrace_plan::{Function, Module};
use fntrace_process::{Tid, page_size, stat_fields};
use fntrace_values::{TypeId, Types};
use std::collections::HashMap;
use std::sync::Arc;

pub(crate) struct Filtering {
    policy: Arc<Policy>,
    /// By function, if the rules tell functions apart.
    summaries: Vec<Summary>,
    /// For conditions: the types of each module, which goes by its first function.
    types: HashMap<u32, Arc<Types>>,
    /// The processes of threads that have no filter yet.
    pids: HashMap<ThreadId, u32>,
    last_checkpoint: Ticks,
}

impl Filtering {
    pub(crate) fn new(policy: Arc<Policy>) -> Self {
        Self {
            policy,
            summaries: Vec::new(),
            types: HashMap::new(),
            pids: HashMap::new(),
            last_checkpoint: Ticks(0),
        }
    }

    pub(crate) fn policy(&self) -> &Arc<Policy> {
        &self.policy
    }

    pub(crate) fn add_thread(&mut self, thread: &Thread) {
        self.pids.insert(thread.id, thread.pid);
    }

    /// Functions must be added in the order of their ids.
    pub(crate) fn add_function(&mut self, module: &Module, hook: usize, function: &Function) {
        let (rules, file) = (self.policy.rules(), &module.file);
        if !rules.tells_functions_apart() {
            return;
        }
        let mut summary = function.with_subject(rules, file, |subject| rules.summary(subject));
        if summary.tests_arguments()
            && let Some(planned) = module.values.of(hook)
        {
            let types = self.types.entry(module.first_function).or_insert_with(|| {
                Arc::new((0..).map(TypeId).zip(module.values.types.clone()).collect())
            });
            summary.read_arguments_by(planned.signature.clone(), Arc::clone(types));
        }
        self.summaries.push(summary);
    }

    /// Like `add_function`, for one that no rule is applied to.
    pub(crate) fn add_frame_without_code(&mut self) {
        if self.policy.rules().tells_functions_apart() {
            self.summaries.push(Summary::default());
        }
    }

    /// Sites must be added in the order of their ids.
    pub(crate) fn add_site(&self, function: FunctionId) {
        if let Some(summary) = self.summaries.get(function.0 as usize) {
            self.policy.add_site(summary.clone());
        }
    }

    pub(crate) fn filter(&mut self, thread: ThreadId, timebase: &mut Timebase) -> ThreadFilter {
        let mut filter = Filter::new(ChunkEncoder::new(thread), Arc::clone(&self.policy));
        filter.set_rate(timebase.ticks_per_second());
        if let Some(pid) = self.pids.remove(&thread) {
            let clock = timebase.clock;
            filter.set_sampler(Box::new(move |counters| {
                Some((read(pid, counters)?, clock.now().0))
            }));
        }
        filter
    }

    /// Every ring has been read up to `now`. A hook may yet commit an event from just before.
    pub(crate) fn checkpoint(&mut self, now: Ticks) {
        let earlier = std::mem::replace(&mut self.last_checkpoint, now);
        self.policy.switches().forget_before(earlier.0);
    }
}

fn read(pid: u32, counters: Counters) -> Option<Vec<i64>> {
    let (file, fields, unit): (_, &[usize], _) = match counters {
        Counters::Memory => ("statm", &[0, 1, 2], page_size() as i64 / 1024),
        Counters::PageFaults => ("stat", &[9, 7], 1),
    };
    let text = Tid(pid.cast_signed()).proc_text(file).ok()?;
    let words: Vec<_> = stat_fields(&text).collect();
    let value = |&field: &usize| Some(unit * words.get(field)?.parse::<i64>().ok()?);
    let values: Vec<_> = fields.iter().map(value).collect::<Option<_>>()?;
    // A process that has given up its memory shows a size of 0.
    (counters != Counters::Memory || values[0] > 0).then_some(values)
}
