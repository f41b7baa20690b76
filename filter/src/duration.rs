//! Durations as people type them.

use fntrace_format::Nanos;

/// Why some text is no duration.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum DurationError {
    /// It does not begin with a number.
    #[error("it is not a duration\n  give a number and a unit, such as 100us or 1.5ms")]
    Number,
    /// What follows the number is no unit.
    #[error("its unit is not known\n  use ns, us, ms, s, m or h")]
    Unit,
    /// It does not fit 64 bits of nanoseconds.
    #[error("it is longer than any trace can be\n  give a shorter time, such as 100us or 1.5ms")]
    TooLong,
}

/// Reads `100us`, `1.5 ms`, `100µs` and the like. A bare number is nanoseconds, as in uftrace.
pub fn parse_duration(text: &str) -> Result<Nanos, DurationError> {
    let text = text.trim();
    let unit = text.trim_start_matches(|c: char| c.is_ascii_digit() || c == '.');
    let number = &text[..text.len() - unit.len()];
    let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
    if whole.is_empty() && fraction.is_empty() || fraction.contains('.') {
        return Err(DurationError::Number);
    }
    let unit: u128 = match unit.trim_start().to_lowercase().as_str() {
        "" | "ns" | "nsec" => 1,
        // The micro sign and the Greek letter look the same, and keyboards differ.
        "us" | "usec" | "\u{b5}s" | "\u{3bc}s" => 1_000,
        "ms" | "msec" => 1_000_000,
        "s" | "sec" => 1_000_000_000,
        "m" | "min" => 60_000_000_000,
        "h" | "hour" => 3_600_000_000_000,
        _ => return Err(DurationError::Unit),
    };
    // Integers keep `0.3ms` exact. Digits beyond these are less than a nanosecond in any unit.
    let fraction = &fraction[..fraction.len().min(13)];
    let digits = format!("{whole}{fraction}").parse::<u128>().ok();
    let scaled = digits.and_then(|digits| digits.checked_mul(unit));
    let nanos = scaled.map(|scaled| scaled / 10u128.pow(fraction.len() as u32));
    let nanos = nanos.and_then(|nanos| nanos.try_into().ok());
    nanos.map(Nanos).ok_or(DurationError::TooLong)
}

/// What [`parse_duration`] reads as exactly this time, such as `1.5ms`.
pub fn duration_text(Nanos(nanos): Nanos) -> String {
    let thousands = (nanos.max(1).ilog10() / 3).min(3);
    let (size, digits) = (1000u64.pow(thousands), 3 * thousands as usize);
    let number = format!("{}.{:0digits$}", nanos / size, nanos % size);
    let number = number.trim_end_matches('0').trim_end_matches('.');
    format!("{number}{}", ["ns", "us", "ms", "s"][thousands as usize])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_time_is_written_as_it_would_be_typed() {
        for text in [
            "0ns",
            "100ns",
            "1us",
            "1.234ms",
            "20.05ms",
            "1.000000001s",
            "3600s",
        ] {
            assert_eq!(duration_text(parse_duration(text).unwrap()), text);
        }
        for time in (0..64).map(|bits| Nanos(u64::MAX >> bits)) {
            assert_eq!(parse_duration(&duration_text(time)), Ok(time));
        }
    }

    #[test]
    fn accepts_what_people_type() {
        for text in [
            "100us", "100 us", " 100µs ", "100μs", "0.1ms", ".1 MS", "100000", "100.usec",
        ] {
            assert_eq!(parse_duration(text), Ok(Nanos(100_000)), "{text}");
        }
        assert_eq!(parse_duration("1.5m"), Ok(Nanos(90_000_000_000)));
    }

    #[test]
    fn says_what_is_wrong_with_the_rest() {
        for text in ["", "ms", ".", "-1ms", "1.2.3s"] {
            assert_eq!(parse_duration(text), Err(DurationError::Number), "{text}");
        }
        assert_eq!(parse_duration("1,5ms"), Err(DurationError::Unit));
        assert_eq!(parse_duration("99999999999h"), Err(DurationError::TooLong));
    }
}
