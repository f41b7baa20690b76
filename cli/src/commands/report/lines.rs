//! `report --lines`: the hottest source lines.

use fntrace_replay::{Format, LineReport, View};

use crate::message::{Failure, say};
use crate::options::Common;
use crate::output::{self, progress};
use crate::view::function::find;
use crate::view::open::with_trace;
use crate::view::options::view_options;

/// Prints the lines of all functions, or those of one.
pub(super) fn report(
    common: &Common,
    function: Option<&str>,
    format: Format,
) -> Result<(), Failure> {
    with_trace(common, |trace| {
        let view = View::new(trace, view_options(common));
        if !view.is_sampled() {
            return Err(Failure::new(
                "the trace has no samples, which the times of lines come from\n  \
                 record it with `fntrace profile PROGRAM`, or with --sample",
            ));
        }
        let names = function.map(|name| find(&view, name, "list the lines of"));
        let mut names = names.transpose()?;
        // The `main` that rustc writes has no lines. The crate's is the one that is meant.
        if let Some(names) = names.as_mut().filter(|_| function == Some("main")) {
            let is_a_crates = |name: &str| {
                name.strip_suffix("::main")
                    .is_some_and(|path| !path.contains("::"))
            };
            let all = view.names().enumerate();
            names.extend(
                all.filter(|(_, name)| is_a_crates(name))
                    .map(|(index, _)| index),
            );
        }
        let report = progress::reading(&view, "reading", || {
            LineReport::new(&view, names.as_deref())
        });
        output::print(common, |out| report.write(format, out))?;
        if report.is_empty() {
            say(
                "no line has running time to show\n  loosen the filters, or see where it waited with --weight blocked",
            );
        }
        report.debug_hint().into_iter().for_each(say);
        Ok(())
    })
}
