//! The language of `-A` and `-R`, after the `@`: `arg1/s,fparg2,arg3/x32%stack+1,retval`.

use fntrace_libmcount::plan::spot;
use fntrace_values::Notation;

use crate::arch::abi::model::EXTENDED_FLOAT_SIZE;
use crate::arch::registers::{ARGUMENT_NAMES, EXPECTED_PLACES, VECTOR_PREFIX};

/// The highest N in `argN` and `stack+N`.
const MAX_NUMBER: u32 = 1000;

/// One value that the user asks for.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Spec {
    pub(crate) subject: Subject,
    pub(crate) format: Option<Format>,
    /// In bytes.
    pub(crate) size: Option<u8>,
    pub(crate) spot: Option<u32>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Subject {
    /// Counted from 1 among the arguments that are no floating-point numbers.
    Argument(u32),
    /// Counted from 1 among those that are.
    Float(u32),
    Result,
}

impl Subject {
    /// The N by which a condition names it as `argN`.
    pub(crate) fn number(self) -> Option<u32> {
        match self {
            Subject::Argument(number) => Some(number),
            _ => None,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Format {
    Integer(Notation),
    Char,
    Float,
    CString,
    StdString,
    Function,
    /// The size and name that uftrace puts after it are accepted and ignored: DWARF has both.
    Struct,
    Enum,
}

/// Why a spec can't be read.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("expected {expected}")]
pub struct SpecError {
    /// The offset of the first wrong byte.
    pub at: usize,
    expected: &'static str,
}

impl Spec {
    /// Parses one spec of the list.
    pub fn parse(text: &str) -> Result<Spec, SpecError> {
        let mut scanner = Scanner { text, at: 0 };
        let mut spec = Spec::of(scanner.subject()?);
        if scanner.take("/") {
            scanner.format(&mut spec)?;
        }
        if let (Subject::Argument(number), Some(Format::Float)) = (spec.subject, spec.format) {
            spec.subject = Subject::Float(number);
        }
        if !spec.is_result() && scanner.take("%") {
            spec.spot = Some(scanner.spot(spec.size)?);
            if spec.format == Some(Format::Struct) && scanner.take("+") {
                scanner.spot(None)?;
            }
        }
        match scanner.at == text.len() {
            true => Ok(spec),
            false => Err(scanner.error("a comma, or the end")),
        }
    }

    pub(crate) fn of(subject: Subject) -> Spec {
        Spec {
            subject,
            format: None,
            size: None,
            spot: None,
        }
    }

    /// Whether it is about the result, and not an argument.
    pub fn is_result(&self) -> bool {
        self.subject == Subject::Result
    }

    /// Whether it asks for the same value as another, perhaps in another form.
    pub fn overrides(&self, other: &Spec) -> bool {
        (self.subject, self.spot) == (other.subject, other.spot)
    }

    pub(crate) fn name(&self) -> String {
        match self.subject {
            Subject::Argument(number) => format!("arg{number}"),
            Subject::Float(number) => format!("fparg{number}"),
            Subject::Result => "retval".to_owned(),
        }
    }
}

struct Scanner<'a> {
    text: &'a str,
    at: usize,
}

impl Scanner<'_> {
    fn error(&self, expected: &'static str) -> SpecError {
        SpecError {
            at: self.at,
            expected,
        }
    }

    fn take(&mut self, word: &str) -> bool {
        let next = self.text.as_bytes().get(self.at..self.at + word.len());
        let is_there = next == Some(word.as_bytes());
        self.at += if is_there { word.len() } else { 0 };
        is_there
    }

    fn digits(&self) -> &str {
        let rest = &self.text[self.at..];
        &rest[..rest.bytes().take_while(u8::is_ascii_digit).count()]
    }

    fn number(&mut self, fits: fn(u32) -> bool, expected: &'static str) -> Result<u32, SpecError> {
        let number = self.digits().parse().ok().filter(|&number| fits(number));
        let number = number.ok_or(self.error(expected))?;
        self.at += self.digits().len();
        Ok(number)
    }

    fn ordinal(&mut self) -> Result<u32, SpecError> {
        let fits = |number| (1..=MAX_NUMBER).contains(&number);
        self.number(fits, "a number from 1 to 1000")
    }

    fn subject(&mut self) -> Result<Subject, SpecError> {
        if self.take("arg") {
            Ok(Subject::Argument(self.ordinal()?))
        } else if self.take("fparg") {
            Ok(Subject::Float(self.ordinal()?))
        } else if self.take("retval") {
            Ok(Subject::Result)
        } else {
            Err(self.error("argN, fpargN or retval"))
        }
    }

    fn format(&mut self, spec: &mut Spec) -> Result<(), SpecError> {
        const FORMATS: [(&str, Format); 12] = [
            ("d", Format::Integer(Notation::Guessed)),
            ("i", Format::Integer(Notation::Signed)),
            ("u", Format::Integer(Notation::Unsigned)),
            ("x", Format::Integer(Notation::Hex)),
            ("o", Format::Integer(Notation::Octal)),
            ("c", Format::Char),
            ("f", Format::Float),
            ("s", Format::CString),
            ("S", Format::StdString),
            ("p", Format::Function),
            ("t", Format::Struct),
            ("e", Format::Enum),
        ];
        let is_float = matches!(spec.subject, Subject::Float(_));
        let format = if is_float {
            self.take("f");
            Format::Float
        } else {
            let found = FORMATS.iter().find(|(letter, _)| self.take(letter));
            let expected = "a format: d, i, u, x, o, c, f, s, S, p, t or e";
            found.ok_or(self.error(expected))?.1
        };
        spec.format = Some(format);
        let bits = match format {
            Format::Struct => {
                self.at += self.digits().len();
                if self.take(":") {
                    self.type_name()?;
                }
                return Ok(());
            }
            Format::Enum if self.take(":") => return self.type_name(),
            Format::Enum => return Err(self.error("a colon and the enum's name")),
            _ if self.digits().is_empty() && !self.text[..self.at].ends_with('/') => return Ok(()),
            Format::Float => {
                self.number(|bits| matches!(bits, 32 | 64 | 80), "a size: 32, 64 or 80")?
            }
            _ => self.number(
                |bits| matches!(bits, 8 | 16 | 32 | 64),
                "a size: 8, 16, 32 or 64",
            )?,
        };
        spec.size = Some((bits / 8) as u8);
        Ok(())
    }

    fn type_name(&mut self) -> Result<(), SpecError> {
        let rest = &self.text[self.at..];
        match rest.find('%').unwrap_or(rest.len()) {
            0 => return Err(self.error("the name of a type")),
            length => self.at += length,
        }
        Ok(())
    }

    fn spot(&mut self, size: Option<u8>) -> Result<u32, SpecError> {
        if self.take("stack") {
            self.take("+");
            return Ok(spot::STACK + 8 * (self.ordinal()? - 1));
        }
        if size == Some(EXTENDED_FLOAT_SIZE) {
            return Err(self.error("stack+N, since no register takes a number of 80 bits"));
        }
        let mut take_name = |name: &str| self.take(name) || self.take(&name.to_uppercase());
        if take_name(VECTOR_PREFIX) {
            let index = self.number(|index| index < 8, "a number from 0 to 7")?;
            return Ok(spot::VECTORS.start + 16 * index);
        }
        let index = ARGUMENT_NAMES.into_iter().position(take_name);
        Ok(spot::ARGUMENTS[index.ok_or(self.error(EXPECTED_PLACES))?])
    }
}

#[cfg(all(test, target_arch = "x86_64"))]
mod tests {
    use super::*;

    #[test]
    fn reads_every_part() {
        let spec = Spec::parse("arg12/x32%stack+2").unwrap();
        assert_eq!(spec.subject, Subject::Argument(12));
        assert_eq!(spec.format, Some(Format::Integer(Notation::Hex)));
        assert_eq!((spec.size, spec.spot), (Some(4), Some(spot::STACK + 8)));
        assert_eq!(Spec::parse("arg2/f32"), Spec::parse("fparg2/32"));
        assert_eq!(
            Spec::parse("fparg1%xmm7").unwrap().spot,
            Some(spot::XMM + 112)
        );
    }

    #[test]
    fn finds_the_first_wrong_byte() {
        for (text, at) in [
            ("", 0),
            ("agr1", 0),
            ("arg0", 3),
            ("arg99999999999", 3),
            ("arg1/", 5),
            ("arg1/é", 5),
            ("arg1/x12", 6),
            ("fparg1/", 7),
            ("fparg1/s", 7),
            ("fparg1/80%xmm0", 10),
            ("arg1%rbx", 5),
            ("arg1%xmm8", 8),
            ("arg1%stack+0", 11),
            ("retval%rdi", 6),
            ("arg1 ", 4),
            ("arg1/e", 6),
            ("arg1/e:%rdi", 7),
            ("arg1/t16:", 9),
            ("arg1/t16%rdi+", 13),
            ("arg1/x%rdi+rsi", 10),
        ] {
            assert_eq!(
                Spec::parse(text).map_err(|error| error.at),
                Err(at),
                "{text}"
            );
        }
    }
}
