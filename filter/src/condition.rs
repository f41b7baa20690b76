//! Tests of an argument, such as `arg1>3`.

use std::cmp::Ordering::{self, Equal, Greater, Less};
use std::sync::{Arc, OnceLock};

use fntrace_values::{Argument, Integer, NoInteger};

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

#[derive(Clone, Debug)]
pub(crate) struct Condition {
    /// Counted from 1.
    pub(crate) argument: u32,
    accepted: &'static [Ordering],
    value: Integer,
    /// Why the first call that could not be tested could not. Its clones share it.
    pub(crate) failure: Arc<OnceLock<NoInteger>>,
}

impl Condition {
    pub(crate) fn parse(text: &str) -> Option<Self> {
        let text = text.trim().strip_prefix("arg")?;
        let (number, rest) = text.split_at(text.find(|c: char| !c.is_ascii_digit())?);
        let (value, accepted) = (OPERATORS.iter())
            .find_map(|&(sign, accepted)| Some((rest.trim().strip_prefix(sign)?, accepted)))?;
        Some(Self {
            argument: number.parse().ok().filter(|&number| number > 0)?,
            accepted,
            value: parse_integer(value.trim())?,
            failure: Arc::default(),
        })
    }

    /// It does not hold of an argument that has no value, and notes that. It also notes if the
    /// answer rests on a guess of the type.
    pub(crate) fn holds(&self, argument: Result<Argument, NoInteger>) -> bool {
        let note = |why| _ = self.failure.get_or_init(|| why);
        let holds = |value: Integer| self.accepted.contains(&value.cmp(&self.value));
        let Ok(Argument { value, if_int }) = argument.inspect_err(|&why| note(why)) else {
            return false;
        };
        if holds(value) != holds(if_int) {
            note(NoInteger::Ambiguous);
        }
        holds(value)
    }
}

fn parse_integer(text: &str) -> Option<Integer> {
    let digits = text.strip_prefix('-').unwrap_or(text);
    let size = match digits.strip_prefix("0x").or(digits.strip_prefix("0X")) {
        Some(digits) => u128::from_str_radix(digits, 16).ok()?,
        None => digits.parse().ok()?,
    };
    match text.starts_with('-') {
        true => 0i128.checked_sub_unsigned(size).map(Integer::from),
        false => Some(Integer::Unsigned(size)),
    }
}

#[cfg(test)]
mod tests {
    use super::{Argument, Condition};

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
            let holds = |number: i128| {
                let (value, if_int) = (number.into(), number.into());
                condition.holds(Ok(Argument { value, if_int }))
            };
            assert_eq!([2, 3, 4].map(holds), expected, "{text}");
        }
    }

    #[test]
    fn anything_else_is_refused() {
        for text in ["", "arg1", "arg0>1", "n>3", "arg1>", "arg1>x", "arg1=>3"] {
            assert!(Condition::parse(text).is_none(), "{text}");
        }
    }
}
