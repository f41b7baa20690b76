//! The units of weights, and the text of an amount.

/// What amounts are.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Unit {
    /// Time.
    #[default]
    Nanos,
    /// Memory.
    Bytes,
    /// How often something happened.
    Count,
}

impl Unit {
    /// An amount, in ten characters or fewer unless it is huge.
    pub fn text(self, amount: u64) -> String {
        let (divisor, digits, name) = match (self, amount) {
            (Self::Count, _) => return amount.to_string(),
            (Self::Bytes, ..100_000) => return format!("{amount} B"),
            (Self::Bytes, ..10_000_000) => (1024.0, 1, "KiB"),
            (Self::Bytes, ..10_000_000_000) => (1024.0 * 1024.0, 1, "MiB"),
            (Self::Bytes, _) => (1024.0 * 1024.0 * 1024.0, 1, "GiB"),
            (Self::Nanos, ..1_000_000) => (1e3, 3, "us"),
            (Self::Nanos, ..1_000_000_000) => (1e6, 3, "ms"),
            (Self::Nanos, _) => (1e9, 3, "s"),
        };
        format!("{:.digits$} {name}", amount as f64 / divisor)
    }
}

#[cfg(test)]
mod tests {
    use super::Unit;

    #[test]
    fn amounts_fit_their_column() {
        for (unit, amount, expected) in [
            (Unit::Count, 1_234_567, "1234567"),
            (Unit::Bytes, 99_999, "99999 B"),
            (Unit::Bytes, 9_999_999, "9765.6 KiB"),
            (Unit::Bytes, 3 << 30, "3072.0 MiB"),
            (Unit::Nanos, 1_500_000, "1.500 ms"),
        ] {
            assert_eq!(unit.text(amount), expected);
        }
    }
}
