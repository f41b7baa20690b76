//! What is left out of the figures is said, and can be brought back.

use fntrace_filter::{Kind, Rule, Syntax};
use fntrace_format::{AutoUnpatched, Nanos, Trace};
use fntrace_replay::{Options, RangeSpec};
use ratatui::layout::Rect;

use super::driver::Driver;
use super::script::Script;
use crate::state::Limits;

fn started(trace: &Trace, options: Options) -> Driver<'_> {
    let mut driver = Driver::given(trace, options, Limits::default(), Rect::new(0, 0, 100, 60));
    driver.finish_jobs();
    driver
}

#[test]
fn the_filters_of_the_command_line_are_listed_undone_and_cleared() {
    let trace = Script::shop().end();
    let mut options = Options {
        tids: vec![500],
        range: RangeSpec::parse("1ms~").unwrap(),
        ..Options::default()
    };
    options.rules.functions = Rule::parse("price", Kind::Notrace, Syntax::Regex).unwrap();
    options.rules.min_duration = Nanos(150_000);
    let mut driver = started(&trace, options);
    driver.press("2");
    driver.shows("-N price  -t 150us  --tid 500  -r 1");
    driver.lacks("setup").press("⌫").shows("setup");
    driver.lacks("flush").press("⌫").shows("flush");
    driver.lacks("lookup").press("fc").lacks("-N");
    let unfiltered = started(&trace, Options::default()).press("2").screen();
    assert_eq!(driver.press("⇱").screen(), unfiltered);
}

#[test]
fn an_inherited_frame_is_not_among_the_calls() {
    let script = Script::new().thread("parent", "f:10 f:30");
    let trace = script.thread("child", "^main ^f 900 } }").end();
    let mut driver = started(&trace, Options::default());
    driver.press("2/f\n\n");
    driver.shows("2 calls  min 10.0 us  mean 20.0 us  max 30.0 us");
    driver.press("w").shows("the slowest call of 2");
    driver.is_on("f()");
    driver.press("ww").shows("there is no faster call");
    let mut driver = started(&trace, Options::default());
    driver.press("2/main\n\n").shows("No call of it begins");
    driver.press("w").shows("no such call begins");
}

#[test]
fn info_lists_the_functions_that_were_unpatched_though_none_was_refused() {
    let mut trace = Script::shop().end();
    let metadata = trace.metadata_mut();
    (metadata.modules.values_mut()).for_each(|module| module.unpatched.clear());
    let unpatched = AutoUnpatched {
        calls: 2,
        ..AutoUnpatched::default()
    };
    (metadata.auto_unpatched).insert(unpatched.function, unpatched);
    let mut driver = started(&trace, Options::default());
    driver.press("I").shows("main: after 2 calls");
}
