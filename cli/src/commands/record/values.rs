//! `-a`, `-A`, `-R`, and the limits on what they record.

use clap::{Args, value_parser};
use fntrace_tracer::{Side, ValueRule, ValueRuleError, Values};
use fntrace_values::Limits;

use crate::options::Common;
use crate::options::table::VALUES;

#[derive(Args)]
pub(super) struct ValueArgs {
    /// Record the arguments and results of functions with debug info, and of common library calls
    #[arg(short, long, add = VALUES.in_short_help())]
    auto_args: bool,
    /// Record these functions' arguments: all that -a would, or those given as argN[/FORMAT],
    /// fpargN[/SIZE], and either with %REGISTER or %stack+N
    #[arg(short = 'A', long, value_name = "PATTERN[@SPEC,...]", add = VALUES)]
    argument: Vec<String>,
    /// Record these functions' results
    #[arg(short = 'R', long, value_name = "PATTERN[@retval[/FORMAT]]", add = VALUES)]
    retval: Vec<String>,
    /// Keep this many bytes of each string
    #[arg(long, value_name = "BYTES", default_value_t = Limits::default().string)]
    #[arg(value_parser = value_parser!(u16).range(1..=16384), add = VALUES)]
    max_string: u16,
    /// Keep this many elements of each array, slice or vector
    #[arg(long, value_name = "COUNT", default_value_t = Limits::default().elements)]
    #[arg(value_parser = value_parser!(u16).range(1..=1024), add = VALUES)]
    max_elements: u16,
    /// Keep this many levels of structs, enums and arrays inside each other
    #[arg(long, value_name = "LEVELS", default_value_t = Limits::default().depth)]
    #[arg(value_parser = value_parser!(u8).range(0..=16), add = VALUES)]
    max_nesting: u8,
}

impl ValueArgs {
    pub(super) fn parse(&self, common: &Common) -> Result<Values, ValueRuleError> {
        let filters = &common.filters;
        let mut rules = Vec::new();
        for text in &self.argument {
            rules.extend(ValueRule::parse(text, Side::Arguments, filters.syntax)?);
        }
        for text in &self.retval {
            rules.extend(ValueRule::parse(text, Side::Result, filters.syntax)?);
        }
        for rule in &filters.rules.functions {
            rules.extend(ValueRule::of_trigger(rule, filters.syntax)?);
        }
        let conditions = (filters.rules.functions.iter())
            .filter(|rule| rule.tested_arguments().next().is_some());
        Ok(Values {
            all: self.auto_args,
            rules,
            conditions: conditions.cloned().collect(),
            limits: Limits {
                string: self.max_string,
                elements: self.max_elements,
                depth: self.max_nesting,
            },
        })
    }
}
