//! Tests of an argument, such as `arg1>3`.

use std::cmp::Ordering::{self, Equal, Greater, Less};

/// Longer spellings come first, so that `>=` is not read as `>`.
const OPERATORS: [(&str, &[Ordering]); 7] = [
    ("==", &[Equal]),
    ("!=", &[Less, Greater]),
    (">=", &[Greater, Equal]),
    ("<=", &[Less, Equal]),
    (">", &[Greater]),
    ("<", &[Less]),
    ("=", &[Equal]),
];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Condition {
    /// Counted from 1.
    pub(crate) argument: u32,
    accepted: &'static [Ordering],
    value: i128,
}

impl Condition {
    pub(crate) fn parse(text: &str) -> Option<Self> {
        let text = text.trim().strip_prefix("arg")?;
        let (number, rest) = text.split_at(text.find(|c: char| !c.is_ascii_digit())?);
        let (value, accepted) = (OPERATORS.iter())
            .find_map(|&(sign, accepted)| Some((rest.trim().strip_prefix(sign)?, accepted)))?;
        let (sign, digits) = match value.trim().strip_prefix('-') {
            Some(digits) => (-1, digits),
            None => (1, value.trim()),
        };
        let size = match digits.strip_prefix("0x").or(digits.strip_prefix("0X")) {
            Some(digits) => u64::from_str_radix(digits, 16),
            None => digits.parse(),
        };
        Some(Self {
            argument: number.parse().ok().filter(|&number| number > 0)?,
            accepted,
            value: sign * i128::from(size.ok()?),
        })
    }

    pub(crate) fn holds(&self, argument: i128) -> bool {
        self.accepted.contains(&argument.cmp(&self.value))
    }
}

#[cfg(test)]
mod tests {
    use super::Condition;

    #[test]
    fn every_operator_accepts_its_side() {
        for (text, expected) in [
            ("arg1>3", [false, false, true]),
            ("arg1 >= 3", [false, true, true]),
            ("arg1<0x3", [true, false, false]),
            ("arg1<=3", [true, true, false]),
            ("arg1==3", [false, true, false]),
            ("arg1!=3", [true, false, true]),
            ("arg1>-3", [true, true, true]),
        ] {
            let condition = Condition::parse(text).unwrap();
            assert_eq!([2, 3, 4].map(|it| condition.holds(it)), expected, "{text}");
        }
    }

    #[test]
    fn anything_else_is_refused() {
        for text in ["", "arg1", "arg0>1", "n>3", "arg1>", "arg1>x", "arg1=>3"] {
            assert_eq!(Condition::parse(text), None, "{text}");
        }
    }
}
