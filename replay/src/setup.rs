//! Makes a view: all that is worked out once, before any of it is shown.

use std::sync::atomic::{AtomicBool, AtomicU64};
use std::sync::{Arc, OnceLock};

use fntrace_format::{Nanos, Trace};
use rayon::prelude::*;

use crate::names::Names;
use crate::overhead::Costs;
use crate::range::TimeRange;
use crate::view::{Options, View};
use crate::{selection, waits};

impl<'a> View<'a> {
    /// Demangles the trace's names and applies the rules to them. With a `trace_on`, `trace_off` or
    /// `finish` trigger it reads the whole trace, to learn when they act.
    pub fn new(trace: &'a Trace, options: Options) -> Self {
        let mut view = Self {
            trace,
            names: Names::new(trace.metadata(), options.demangle, options.srcline),
            policy: Arc::new(selection::policy(
                trace.metadata(),
                waits::rules(trace.metadata(), &options),
            )),
            costs: (options.compensate.then(|| Costs::new(trace.metadata()))).flatten(),
            options,
            range: TimeRange::ALL,
            origin: TimeRange::of_events(trace).map_or(Nanos(0), |all| all.start),
            bytes_read: AtomicU64::new(0),
            waits: waits::recorded(trace.metadata()),
            has_lost_waits: AtomicBool::new(false),
            heap: OnceLock::new(),
            complete: trace.is_complete(),
        };
        let rules = &view.options.rules.functions;
        if rules.iter().any(|rule| rule.actions().switch.is_some()) {
            let tasks: Vec<_> = trace.tasks().collect();
            (tasks.into_par_iter()).for_each(|task| view.walk(task, ()).finish());
            *view.bytes_read.get_mut() = 0;
        }
        view.range = view.options.range.resolve(view.origin);
        if let Some(time) = view.policy.switches().finished() {
            view.range.end = view.range.end.min(Nanos(time));
        }
        view
    }
}
