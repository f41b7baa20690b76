//! The reports that weigh stacks: `--weight`, `--waits`, `--by-waker`, `--events`, `--allocs` and `--leaks`.

use fntrace_replay::{ByStack, Format, Measure, View, WaitReport};

use crate::message::{Failure, say};
use crate::options::Common;
use crate::output::{self, progress};
use crate::view::open::{require_measure, with_trace};
use crate::view::options::view_options;
use crate::view::warnings::{say_empty, warn_of_missing_weights};

/// Prints each function's time, split by what its thread was doing.
pub(super) fn waits(common: &Common, keys: &[usize], format: Format) -> Result<(), Failure> {
    with_trace(common, |trace| {
        let view = View::new(trace, view_options(common));
        require_measure(&view, Some(Measure::BLOCKED))?;
        let report = progress::reading(&view, "reading", || WaitReport::new(&view, keys));
        output::print(common, |out| report.write(format, out))?;
        view.missing_waits().into_iter().for_each(say);
        Ok(())
    })
}

/// Prints each stack with its weight.
pub(super) fn stacks(
    common: &Common,
    measure: &'static Measure,
    format: Format,
) -> Result<(), Failure> {
    with_trace(common, |trace| {
        let view = View::new(trace, view_options(common));
        require_measure(&view, Some(measure))?;
        let stacks = progress::reading(&view, "reading", || ByStack::new(&view, measure));
        output::print(common, |out| stacks.write(format, out))?;
        if stacks.is_empty() {
            say_empty(Some(measure));
        } else {
            warn_of_missing_weights(&view, Some(measure));
        }
        Ok(())
    })
}

/// Prints the totals of each heap, and the stacks that allocated: all, or only those that leaked.
pub(super) fn heap(common: &Common, only_leaks: bool, format: Format) -> Result<(), Failure> {
    let measure = match only_leaks {
        true => Measure::LEAKED,
        false => Measure::ALLOCATED,
    };
    with_trace(common, |trace| {
        let view = View::new(trace, view_options(common));
        require_measure(&view, Some(measure))?;
        let stacks = progress::reading(&view, "reading", || ByStack::new(&view, measure));
        let heap = view.heap();
        output::print(common, |out| {
            if matches!(format, Format::Text) {
                heap.write_totals(out)?;
            }
            stacks.write(format, out)
        })?;
        if heap.is_empty() {
            say("the trace holds no call of malloc, operator new or Rust's allocator");
        } else if stacks.is_empty() && (heap.has_leaks() || !only_leaks) {
            say(format!("no {} to show\n  loosen the filters", measure.noun));
        }
        view.heap_caveats().iter().for_each(say);
        Ok(())
    })
}
