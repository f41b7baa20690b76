//! `--weight`: stacks by something other than their time.

use clap::Args;
use clap::builder::{PossibleValue, PossibleValuesParser, TypedValueParser};
use fntrace_replay::Measure;

use super::table::LAYOUT;

#[derive(Args)]
pub(crate) struct WeightArgs {
    /// Weigh each stack by this in place of its time
    #[arg(long, value_name = "MEASURE", value_parser = measure_parser(), add = LAYOUT.in_short_help())]
    pub(crate) weight: Option<&'static Measure>,
}

pub(crate) fn measure_parser() -> impl TypedValueParser<Value = &'static Measure> {
    let values =
        (Measure::ALL.iter()).map(|measure| PossibleValue::new(measure.name).help(measure.noun));
    PossibleValuesParser::new(values).try_map(|name| {
        let found = Measure::ALL.iter().find(|measure| measure.name == name);
        found.copied().ok_or("it is not a measure")
    })
}
