//! `--weight`: stacks by something other than their time.

use clap::Args;
use clap::builder::{PossibleValue, PossibleValuesParser, TypedValueParser};
use fntrace_replay::{ByStack, Format, Measure, Options, View, WaitReport};

use crate::message::{Failure, say};
use crate::options::Common;
use crate::show::{view_options, with_trace};
use crate::{output, progress};

#[derive(Args, Default)]
pub(crate) struct WeightArgs {
    /// Weigh each stack by this in place of its time
    #[arg(long, value_name = "MEASURE", value_parser = parser())]
    pub(crate) weight: Option<&'static Measure>,
}

impl WeightArgs {
    pub(crate) fn view_options(&self, common: &Common) -> Options {
        Options {
            weight: self.weight,
            ..view_options(common)
        }
    }
}

fn parser() -> impl TypedValueParser<Value = &'static Measure> {
    let values = (Measure::ALL.iter()).map(|it| PossibleValue::new(it.name).help(it.noun));
    PossibleValuesParser::new(values).try_map(|name| {
        let found = Measure::ALL.iter().find(|it| it.name == name);
        found.copied().ok_or("it is not a measure")
    })
}

/// Refuses a trace that lacks what `measure` weighs: an empty view would say that there was none.
pub(crate) fn require(view: &View, measure: Option<&Measure>) -> Result<(), Failure> {
    let Some(measure) = measure.filter(|it| !it.is_in(view)) else {
        return Ok(());
    };
    // The recorder may have said why.
    view.heap_doubts().iter().for_each(say);
    Err(Failure::new(measure.lack(), 1))
}

/// Says why a view came out empty.
pub(crate) fn say_empty(measure: Option<&Measure>) {
    let noun = measure.map_or("calls", |it| it.noun);
    say(format!(
        "no {noun} to show\n  loosen the filters, or see what was recorded with fntrace info"
    ));
}

/// Times that are weighed are wrong where waits are missing, and bytes where allocations are.
pub(crate) fn warn_of_missing_waits(view: &View, measure: Option<&Measure>) {
    view.doubts(measure).iter().for_each(say);
}

/// Prints each function's time, split by what its thread was doing.
pub(crate) fn waits(common: &Common, keys: &[usize], format: Format) -> Result<(), Failure> {
    with_trace(common, |trace| {
        let view = View::new(trace, view_options(common));
        require(&view, Some(Measure::BLOCKED))?;
        let report = progress::reading(&view, "reading", || WaitReport::new(&view, keys));
        output::print(common, |out| report.write(format, out))?;
        view.missing_waits().into_iter().for_each(say);
        Ok(())
    })
}

/// Prints each stack with its weight.
pub(crate) fn report(
    common: &Common,
    measure: &'static Measure,
    format: Format,
) -> Result<(), Failure> {
    with_trace(common, |trace| {
        let view = View::new(trace, view_options(common));
        require(&view, Some(measure))?;
        let stacks = progress::reading(&view, "reading", || ByStack::new(&view, measure));
        output::print(common, |out| stacks.write(format, out))?;
        if stacks.is_empty() {
            say_empty(Some(measure));
        } else {
            warn_of_missing_waits(&view, Some(measure));
        }
        Ok(())
    })
}
