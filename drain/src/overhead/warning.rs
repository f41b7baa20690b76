//! The warning that the hooks took much of the program's time.

use super::calibration::HookedCalls;
use fntrace_filter::{Rule, Rules, Scope, Switch};
use fntrace_format::Nanos;

/// Overhead is worth a warning from this share of the program's time on,
const DOMINANT_SHARE: f64 = 0.25;
/// and from this many nanoseconds in all.
const NOTICEABLE: f64 = 50e6;

/// Whether any rule limits the depth of calls.
pub fn limits_depth(rules: &Rules) -> bool {
    rules.max_depth.is_some() || (rules.functions.iter()).any(|rule| rule.actions().depth.is_some())
}

/// Whether calls that are hooked may be left out, inside calls that are kept. `patches_hidden` says
/// whether the functions that the rules merely hide are hooked.
pub fn drops_inner_calls(rules: &Rules, patches_hidden: bool) -> bool {
    let actions = || rules.functions.iter().map(|rule| rule.actions());
    let hides = rules.needs_sources() || actions().any(|actions| actions.hide);
    let drops = actions().any(|actions| {
        let has_limit = actions.time.is_some() || actions.size.is_some();
        actions.caller || actions.scope == Some(Scope::Notrace) || has_limit
    });
    let drops = drops || hides && (patches_hidden || !rules.functions.iter().all(Rule::only_hides));
    let by_calls = actions().filter_map(|actions| actions.switch);
    let mut switches = by_calls.chain(rules.signals.iter().map(|&(_, switch)| switch));
    let drops = drops || switches.any(|switch| switch == Switch::Off);
    drops || rules.min_duration.0 > 0 || limits_depth(rules)
}

/// What to tell the user if the hooks took a large part of the program's `time`: `lost` nanoseconds.
pub(crate) fn warning(
    calls: HookedCalls,
    lost: f64,
    time: Nanos,
    rules: &Rules,
    unpatches: bool,
) -> Option<String> {
    let share = (lost / time.0 as f64).min(1.0);
    let remedy = match unpatches {
        // Those calls are never seen, so they are not judged either.
        _ if calls.passed > calls.timed => {
            "leave out the calls that -F, -N or -D hides with -U or -P, which costs nothing"
        }
        true => "record fewer values and functions",
        // Under a limit of depth, no function that makes calls would be unpatched.
        false if limits_depth(rules) => "record fewer levels, or fewer functions with -P or -U",
        false => "record with --auto-unpatch",
    };
    let victims = match drops_inner_calls(rules, false) {
        true => "the callers of small functions",
        false => "small functions",
    };
    let calls = calls.timed.saturating_add(calls.passed);
    (lost >= NOTICEABLE && share >= DOMINANT_SHARE).then(|| {
        format!(
            "warning: tracing {calls} calls took about {:.0}% of the program's time, so {victims} \
             look slower than they are\n  {remedy}",
            100.0 * share
        )
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_switch_to_off_drops_inner_calls() {
        let drops = |switch| {
            let signals = vec![(libc::SIGUSR1, switch)];
            let rules = Rules {
                signals,
                ..Rules::default()
            };
            drops_inner_calls(&rules, false)
        };
        let switches = [Switch::On, Switch::Off, Switch::Finish];
        assert_eq!(switches.map(drops), [false, true, false]);
    }

    #[test]
    fn only_a_large_share_of_a_noticeable_time_is_warned_of() {
        let warn = |timed, millis: u64| {
            let (calls, time) = (HookedCalls { timed, passed: 0 }, Nanos(millis * 1_000_000));
            warning(calls, 25.0 * timed as f64, time, &Rules::default(), false)
        };
        assert!(warn(4_000_000, 200).unwrap().contains("about 50%"));
        assert_eq!(warn(4_000_000, 500), None);
        assert_eq!(warn(1_000_000, 30), None);
    }
}
