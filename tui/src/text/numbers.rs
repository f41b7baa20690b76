//! Durations and counts. Like `replay`, these cut digits off and never round up.

use fntrace_replay::Unit;

/// Each with its length in nanoseconds, the largest first.
const UNITS: [(u64, &str); 6] = [
    (3_600_000_000_000, " h"),
    (60_000_000_000, " m"),
    (1_000_000_000, " s"),
    (1_000_000, "ms"),
    (1_000, "us"),
    (1, "ns"),
];

/// The smallest unit in which it is less than a thousand.
fn unit_of(nanos: u64) -> (u64, &'static str) {
    let fitting = UNITS.into_iter().rfind(|(unit, _)| nanos / unit < 1000);
    fitting.unwrap_or(UNITS[0])
}

fn decimal(number: u64, unit: u64, decimals: u32) -> String {
    let fraction = u128::from(number % unit) * 10u128.pow(decimals) / u128::from(unit);
    match decimals {
        0 => format!("{}", number / unit),
        _ => format!("{}.{fraction:01$}", number / unit, decimals as usize),
    }
}

fn three_digits(number: u64, unit: u64) -> String {
    let decimals = 2u32.saturating_sub((number / unit).max(1).ilog10());
    decimal(number, unit, if unit == 1 { 0 } else { decimals })
}

/// Such as `1.25 ms`: seven columns at most.
pub(crate) fn brief_time(nanos: u64) -> String {
    let (unit, name) = unit_of(nanos);
    format!("{} {name}", three_digits(nanos, unit))
}

/// Such as `1.250 ms`, as `replay` has it.
pub(crate) fn exact_time(nanos: u64) -> String {
    let (unit, name) = unit_of(nanos.max(1000));
    format!("{} {name}", decimal(nanos, unit, 3))
}

/// A time in the unit that suits `largest`, with enough digits to tell it from one `step` later.
pub(crate) fn time_to_within(nanos: u64, largest: u64, step: u64) -> String {
    let (unit, name) = unit_of(largest.min(999_999_999_999));
    let decimals = unit.ilog10().saturating_sub(step.max(1).ilog10());
    format!("{} {}", decimal(nanos, unit, decimals), name.trim())
}

/// Such as `11,405,773`.
pub(crate) fn count(number: u64) -> String {
    let mut text = number.to_string();
    for at in (1..text.len()).rev().skip(2).step_by(3) {
        text.insert(at, ',');
    }
    text
}

/// Such as `1,024+ calls`, where `+` is the mark.
pub(crate) fn calls_text(calls: u64, mark: &str) -> String {
    let is_one = calls == 1 && mark.is_empty();
    let plural = if is_one { "" } else { "s" };
    format!("{}{mark} call{plural}", count(calls))
}

/// Such as `11.4M`: five columns at most.
pub(crate) fn brief_count(number: u64) -> String {
    if number < 100_000 {
        return number.to_string();
    }
    let thousands = number.ilog10() / 3;
    let prefix = char::from(b"kMGTPE"[thousands as usize - 1]);
    format!("{}{prefix}", three_digits(number, 1000u64.pow(thousands)))
}

/// What a tree holds, which is time unless it is weighed: seven columns at most.
pub(crate) fn brief_amount(unit: Unit, amount: u64) -> String {
    match unit {
        Unit::Nanos => brief_time(amount),
        Unit::Bytes => format!("{}B", brief_count(amount)),
        Unit::Count => brief_count(amount),
    }
}

/// Four columns at most.
pub(crate) fn percent(part: u64, whole: u64) -> String {
    match (u128::from(part) * 100).checked_div(whole.into()) {
        Some(0) if part > 0 => "<1%".into(),
        share => format!("{}%", share.unwrap_or(0).min(999)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn times() {
        let brief = [0, 999, 1_259, 45_678_000, 999_999_999, 1_000_000_000_000].map(brief_time);
        assert_eq!(
            brief,
            ["0 ns", "999 ns", "1.25 us", "45.6 ms", "999 ms", "16.6  m"]
        );
        assert_eq!(
            [52, 3_377_900_000].map(exact_time),
            ["0.052 us", "3.377  s"]
        );
        assert_eq!(
            time_to_within(1_234_567_000, 2_000_000_000, 20_000),
            "1.23456 s"
        );
        assert_eq!(time_to_within(0, 300_000_000, 50_000_000), "0 ms");
    }

    #[test]
    fn counts() {
        assert_eq!(
            [999, 1000, 11_405_773].map(count),
            ["999", "1,000", "11,405,773"]
        );
        let brief = [99_999, 100_000, 11_405_773, u64::MAX].map(brief_count);
        assert_eq!(brief, ["99999", "100k", "11.4M", "18.4E"]);
        let shares = [(0, 0), (1, 1000), (999, 1000)].map(|(part, whole)| percent(part, whole));
        assert_eq!(shares, ["0%", "<1%", "99%"]);
    }
}
