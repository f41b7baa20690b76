//! Buffered text with the few number formats that views print millions of times.

use std::io::{self, Write};

/// The size of a pipe's buffer: a pager gets its first screen at once.
const BLOCK: usize = 1 << 16;

/// The width of a duration.
pub(crate) const DURATION_WIDTH: usize = 10;

const GREEN: &str = "\x1b[32m";
const YELLOW: &str = "\x1b[33m";
const RED: &str = "\x1b[31m";
const GREY: &str = "\x1b[90m";
const PLAIN: &str = "\x1b[0m";

/// Each unit's thousandth in nanoseconds, its name and its colour.
const LARGER_UNITS: [(u64, &str, &str); 4] = [
    (1_000, "ms", GREEN),
    (1_000_000, " s", YELLOW),
    (60_000_000, " m", RED),
    (3_600_000_000, " h", RED),
];

/// `000` to `999`.
static DIGITS: [[u8; 3]; 1000] = {
    let mut table = [[0; 3]; 1000];
    let mut n = 0;
    while n < 1000 {
        table[n] = [
            b'0' + (n / 100) as u8,
            b'0' + (n / 10 % 10) as u8,
            b'0' + (n % 10) as u8,
        ];
        n += 1;
    }
    table
};

pub(crate) struct Output<'a> {
    sink: &'a mut dyn Write,
    buffer: Vec<u8>,
    color: bool,
}

impl<'a> Output<'a> {
    pub(crate) fn new(sink: &'a mut dyn Write, color: bool) -> Self {
        Self {
            sink,
            buffer: Vec::with_capacity(2 * BLOCK),
            color,
        }
    }

    #[inline(always)]
    pub(crate) fn text(&mut self, text: &str) {
        self.buffer.extend_from_slice(text.as_bytes());
    }

    #[inline(always)]
    pub(crate) fn spaces(&mut self, count: usize) {
        self.buffer.resize(self.buffer.len() + count, b' ');
    }

    /// Right-aligned in `width` columns.
    pub(crate) fn padded(&mut self, text: &str, width: usize) {
        self.spaces(width.saturating_sub(text.chars().count()));
        self.text(text);
    }

    /// Right-aligned in `width` columns.
    #[inline]
    pub(crate) fn number(&mut self, number: u64, width: usize) {
        let mut digits = itoa::Buffer::new();
        let digits = digits.format(number);
        self.spaces(width.saturating_sub(digits.len()));
        self.text(digits);
    }

    /// The last three digits of `number`.
    #[inline(always)]
    pub(crate) fn three_digits(&mut self, number: u64) {
        self.buffer
            .extend_from_slice(&DIGITS[(number % 1000) as usize]);
    }

    /// Such as `  1.250 ms`.
    #[inline(always)]
    pub(crate) fn duration(&mut self, nanos: u64) {
        if nanos >= 1_000_000 {
            return self.long_duration(nanos);
        }
        let [a, b, c] = DIGITS[(nanos / 1000) as usize];
        let [d, e, f] = DIGITS[(nanos % 1000) as usize];
        let a = if nanos < 100_000 { b' ' } else { a };
        let b = if nanos < 10_000 { b' ' } else { b };
        self.buffer
            .extend_from_slice(&[a, b, c, b'.', d, e, f, b' ', b'u', b's']);
    }

    /// With `sign` just before its first digit, and right-aligned in `width` columns.
    pub(crate) fn signed_duration(&mut self, sign: &str, nanos: u64, width: usize) {
        self.spaces(width.saturating_sub(DURATION_WIDTH + sign.len()));
        let start = self.buffer.len();
        self.duration(nanos);
        let written = self.buffer[start..].iter();
        let blanks = written.take_while(|&&byte| byte == b' ');
        let at = start + blanks.count();
        self.buffer.splice(at..at, sign.bytes());
    }

    fn long_duration(&mut self, nanos: u64) {
        let [.., hours] = LARGER_UNITS;
        let fits = |&(thousandth, ..): &(u64, _, _)| nanos / thousandth < 1_000_000;
        let (thousandth, unit, color) = LARGER_UNITS.into_iter().find(fits).unwrap_or(hours);
        self.number(nanos / thousandth / 1000, 3);
        self.text(".");
        self.three_digits(nanos / thousandth);
        self.text(" ");
        self.painted(color, unit);
    }

    pub(crate) fn painted(&mut self, color: &str, text: &str) {
        self.paint(color);
        self.text(text);
        self.paint(PLAIN);
    }

    /// Such as ` /* main */`. `fill` writes what is inside.
    #[inline(always)]
    pub(crate) fn comment(&mut self, lead: &str, fill: impl FnOnce(&mut Self)) {
        self.paint(GREY);
        self.text(lead);
        self.text("/* ");
        fill(self);
        self.text(" */");
        self.paint(PLAIN);
    }

    #[inline(always)]
    fn paint(&mut self, code: &str) {
        if self.color {
            self.text(code);
        }
    }

    #[inline(always)]
    pub(crate) fn end_line(&mut self) -> io::Result<()> {
        self.buffer.push(b'\n');
        if self.buffer.len() >= BLOCK {
            self.flush()?;
        }
        Ok(())
    }

    pub(crate) fn line(&mut self, text: &str) -> io::Result<()> {
        self.text(text);
        self.end_line()
    }

    pub(crate) fn flush(&mut self) -> io::Result<()> {
        let written = self.sink.write_all(&self.buffer);
        self.buffer.clear();
        written?;
        self.sink.flush()
    }
}

#[cfg(test)]
mod tests {
    use super::Output;

    #[test]
    fn durations_keep_their_width_and_are_never_rounded_up() {
        for (nanos, expected) in [
            (0, "  0.000 us"),
            (10_001, " 10.001 us"),
            (999_999, "999.999 us"),
            (1_000_000, "  1.000 ms"),
            (999_999_999, "999.999 ms"),
            (90_500_000_000, " 90.500  s"),
            (1_230_000_000_000, " 20.500  m"),
            (90_000_000_000_000, " 25.000  h"),
        ] {
            let mut bytes = Vec::new();
            let mut out = Output::new(&mut bytes, false);
            out.duration(nanos);
            out.flush().unwrap();
            assert_eq!(String::from_utf8(bytes).unwrap(), expected);
        }
    }
}
