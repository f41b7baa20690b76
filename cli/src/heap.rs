//! `report --allocs` and `report --leaks`.

use fntrace_replay::{ByStack, Format, Measure, View};

use crate::message::{Failure, say};
use crate::options::Common;
use crate::show::{view_options, with_trace};
use crate::{output, progress, weights};

/// Prints the totals of each heap, and the stacks that allocated: all, or only those that leaked.
pub(crate) fn report(common: &Common, only_leaks: bool, format: Format) -> Result<(), Failure> {
    let measure = match only_leaks {
        true => Measure::LEAKED,
        false => Measure::ALLOCATED,
    };
    with_trace(common, |trace| {
        let view = View::new(trace, view_options(common));
        weights::require(&view, Some(measure))?;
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
        view.heap_doubts().iter().for_each(say);
        Ok(())
    })
}
