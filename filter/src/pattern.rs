//! Patterns for the names of functions.

use std::borrow::Cow;
use std::iter::successors;

use fntrace_symbols::{Demangle, demangle, redirected_from, without_clone_suffix};
use regex::Regex;

/// What a pattern is if it is not a plain name.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Syntax {
    /// It may match any part of a name.
    #[default]
    Regex,
    /// It must match the whole name.
    Glob,
}

/// A pattern has special characters, but they make no sense.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error(
    "bad pattern '{pattern}': {cause}\n  a pattern is a name or a regular expression: use '.*' \
     for any text, and '\\' before a character that stands for itself; or add --match glob"
)]
pub struct PatternError {
    pattern: String,
    cause: String,
}

/// A function's name, in the spellings that patterns are tried on.
pub struct Name<'a> {
    raw: Cow<'a, str>,
    /// `None` if it is the raw name.
    simple: Option<String>,
}

impl<'a> Name<'a> {
    /// Demangles a symbol.
    pub fn new(raw: Cow<'a, str>) -> Self {
        let simple = Some(demangle(&raw, Demangle::Simple)).filter(|simple| *simple != raw);
        Self {
            simple: simple.map(Cow::into_owned),
            raw,
        }
    }

    /// Whether it is mangled in either of Rust's ways.
    pub(crate) fn is_rust(&self) -> bool {
        let is_hash = |(_, rest): (_, &str)| rest.as_bytes().get(16) == Some(&b'E');
        self.raw.starts_with("_R") || self.raw.rsplit_once("17h").is_some_and(is_hash)
    }

    /// Without hash, parameters or generic arguments.
    pub fn simple(&self) -> &str {
        self.simple.as_deref().unwrap_or(&self.raw)
    }
}

/// Pieces of C++ names that no regex has. A pattern with one was pasted from a trace.
const NO_REGEX: [&str; 4] = ["(*)", "{lambda", "{unnamed type#", "{default arg#"];

/// What g++ and clang append to the name of a coroutine, for the functions that hold its body.
const COROUTINE_PARTS: [&str; 4] = [".actor", ".resume", ".destroy", ".cleanup"];

/// A name, a regex or a glob.
#[derive(Clone, Debug)]
pub struct Pattern {
    literal: String,
    regex: Option<Regex>,
    /// A mangled name also spells out its generic arguments and parameter types, which a regex
    /// for demangled names must not stumble on.
    is_mangled: bool,
    /// Whether it may be a name as `--demangle=full` spells it.
    may_be_full: bool,
}

impl Pattern {
    /// Text without special characters is an exact name.
    pub fn new(text: &str, syntax: Syntax) -> Result<Self, PatternError> {
        let expression = match syntax {
            Syntax::Regex => regex_expression(text),
            Syntax::Glob => glob_expression(text).map(|glob| format!("^{glob}$")),
        };
        let regex = match expression.map(|expression| compile(text, &expression)) {
            Some(Err(_)) if NO_REGEX.iter().any(|piece| text.contains(piece)) => None,
            compiled => compiled.transpose()?,
        };
        let start = text.trim_start_matches('^');
        Ok(Self {
            literal: text.to_owned(),
            regex,
            is_mangled: start.starts_with("_Z")
                || start.starts_with("_R")
                || text.contains("_MOD_"),
            may_be_full: text.ends_with([')', '>']) || text.contains(") "),
        })
    }

    /// As it was typed.
    pub fn text(&self) -> &str {
        &self.literal
    }

    /// Whether it is neither a regex nor a glob.
    pub fn is_plain_name(&self) -> bool {
        self.regex.is_none()
    }

    /// Whether it is this name, or has it as one of its alternatives, as `^(f|g)$` has `f`.
    pub fn spells(&self, name: &str) -> bool {
        let mut alternatives = self.literal.split('|');
        alternatives.any(|text| text.trim_matches(['^', '$', '(', ')']) == name)
    }

    /// A name also stands for the compiler's clones of its function, for the body of its
    /// coroutine, and for what the C library's headers call in its place.
    pub fn matches(&self, name: &Name<'_>) -> bool {
        let simple = name.simple();
        let source = without_clone_suffix(simple);
        let coroutine = || {
            let is_cpp = name.raw.starts_with("_Z");
            let mut parts = COROUTINE_PARTS.iter().filter(|_| is_cpp);
            parts.find_map(|part| source.strip_suffix(part))
        };
        let is_full =
            || name.simple.is_some() && demangle(&name.raw, Demangle::Full) == self.literal;
        let regex_finds = |text| self.regex.iter().any(|regex| regex.is_match(text));
        let fits = |text| text == self.literal || regex_finds(text);
        fits(simple)
            || (source.len() < simple.len() && fits(source))
            || coroutine().is_some_and(fits)
            || successors(redirected_from(source), |written| redirected_from(written)).any(fits)
            || name.raw == self.literal
            || (self.is_mangled && regex_finds(&name.raw))
            || (self.may_be_full && is_full())
    }
}

pub(crate) fn compile(typed: &str, expression: &str) -> Result<Regex, PatternError> {
    Regex::new(expression).map_err(|error| {
        // The last line has the cause. Those before it draw the escaped pattern.
        let message = error.to_string();
        let cause = message.lines().last().unwrap_or_default();
        PatternError {
            pattern: typed.to_owned(),
            cause: cause.trim_start_matches("error: ").to_owned(),
        }
    })
}

/// `None` if `text` has no regex character.
fn regex_expression(text: &str) -> Option<String> {
    let mut expression = String::new();
    let mut is_regex = false;
    let mut rest = text;
    while let Some(next) = rest.chars().next() {
        if let Some(len) = name_token(rest) {
            expression.push_str(&regex::escape(&rest[..len]));
            rest = &rest[len..];
        } else {
            is_regex |= r".?*+-^$|()[]{}\".contains(next);
            let escaped = rest.chars().nth(1).filter(|_| next == '\\');
            let len = next.len_utf8() + escaped.map_or(0, char::len_utf8);
            expression.push_str(&rest[..len]);
            rest = &rest[len..];
        }
    }
    is_regex.then_some(expression)
}

/// The regex, not anchored, for a shell's glob. `None` if `text` has no glob character.
pub(crate) fn glob_expression(text: &str) -> Option<String> {
    let literal = |c: char| regex::escape(c.encode_utf8(&mut [0; 4]));
    let mut expression = String::new();
    let mut chars = text.chars();
    while let Some(next) = chars.next() {
        let class = chars.as_str().split_once(']');
        match (next, class.filter(|(members, _)| !members.is_empty())) {
            ('*', _) => expression += ".*",
            ('?', _) => expression += ".",
            ('\\', _) => expression += &literal(chars.next().unwrap_or(next)),
            ('[', Some((members, rest))) => {
                let negated = members.strip_prefix(['!', '^']);
                expression += if negated.is_some() { "[^" } else { "[" };
                let members = negated.unwrap_or(members).chars();
                expression.extend(members.map(|c| if c == '-' { c.into() } else { literal(c) }));
                expression += "]";
                chars = rest.chars();
            }
            _ => expression += &literal(next),
        }
    }
    text.contains(['*', '?', '[', '\\']).then_some(expression)
}

/// The length of a piece of a demangled name at the start of `text` whose regex characters stand
/// for themselves, so that a name can be pasted from a trace.
fn name_token(text: &str) -> Option<usize> {
    const TOKENS: [&str; 15] = [
        "operator()",
        "operator[]",
        "operator new[]",
        "operator delete[]",
        "(anonymous namespace)",
        "$_",
        "[_]",
        "[_; _]",
        "<*const ",
        "<*mut ",
        "<() as ",
        " + ",
        "{{vtable.shim}}",
        "{{",
        "}}",
    ];
    if let Some(token) = TOKENS.iter().find(|token| text.starts_with(**token)) {
        return Some(token.len());
    }
    // Anywhere but at the end, `operator|` or `operator*` is more likely meant as a regex.
    let symbol = text.strip_prefix("operator")?.trim_end_matches('$');
    let is_operator = symbol.chars().all(|c| "+-*/%^&|~!=<>,".contains(c));
    is_operator.then_some("operator".len() + symbol.len())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn matches(pattern: &str, syntax: Syntax, raw: &str) -> bool {
        let pattern = Pattern::new(pattern, syntax).unwrap();
        pattern.matches(&Name::new(raw.into()))
    }

    fn selects(pattern: &str, raw: &str) -> bool {
        matches(pattern, Syntax::Regex, raw)
    }

    #[test]
    fn a_glob_covers_the_whole_name() {
        for (pattern, name, other) in [
            ("parse*", "parse_line", "try_parse"),
            ("a?c", "abc", "ac"),
            ("[a-c]x", "bx", "dx"),
            ("[!a-c]x", "dx", "bx"),
            ("a.b*", "a.bc", "axbc"),
            ("a\\*", "a*", "ab"),
            ("A::operator[]", "_ZN1AixEi", "_ZN1AclEi"),
        ] {
            assert!(matches(pattern, Syntax::Glob, name), "{pattern}");
            assert!(!matches(pattern, Syntax::Glob, other), "{pattern}");
        }
    }

    #[test]
    fn a_full_name_picks_one_overload() {
        assert!(selects("ns::f(int)", "_ZN2ns1fEi"));
        assert!(!selects("ns::f(int)", "_ZN2ns1fEd"));
    }

    #[test]
    fn a_plain_name_is_exact_and_a_regex_is_unanchored() {
        assert!(selects("parse", "parse"));
        assert!(!selects("parse", "parse_args"));
        assert!(selects("parse.", "try_parse_args"));
        assert!(!selects("^parse", "try_parse"));
    }

    #[test]
    fn a_name_covers_its_clones_but_not_its_outlined_parts() {
        assert!(selects("parse", "parse.constprop.0.isra.0"));
        assert!(selects("^parse$", "parse.isra.0"));
        assert!(!selects("parse", "parse.part.0"));
        assert!(selects("parse.part.0", "parse.part.0"));
    }

    #[test]
    fn a_name_covers_its_versions_for_processors_but_not_their_resolver() {
        for version in [
            "default",
            "avx2.0",
            "sse4.2.1",
            "arch_x86_64_v3",
            "avx2_fma",
        ] {
            assert!(selects("sum", &format!("sum.{version}")), "{version}");
            assert!(selects("sum", &format!("_Z3sumi.{version}")), "{version}");
        }
        assert!(!selects("sum", "sum.resolver"));
        assert!(!selects("sum", "sum.shape"));
    }

    #[test]
    fn a_name_covers_what_the_c_library_calls_in_its_place() {
        assert!(selects("^strtol$", "__isoc23_strtol"));
        assert!(selects("pread64", "__pread64_chk"));
        assert!(selects("pread", "__pread64_chk"));
        assert!(!selects("pread64", "pread"));
        assert!(!selects("crc", "crc64"));
    }

    #[test]
    fn names_can_be_pasted_from_a_trace() {
        for (pattern, raw, other) in [
            ("A::operator()", "_ZN1AclEi", "_ZN1AltEi"),
            ("A::operator[]", "_ZN1AixEi", "_ZN1AclEi"),
            ("A::operator+", "_ZN1AplEi", "_ZN1ApLEi"),
            ("A::operator*", "_ZN1AmlEi", "_ZN1AplEi"),
            ("A::operator||", "_ZN1AooEi", "main"),
            ("operator new[]", "_Znam", "_Znwm"),
            (
                "(anonymous namespace)::f",
                "_ZN12_GLOBAL__N_11fEv",
                "_ZN12_GLOBAL__N_12fgEv",
            ),
            (
                "main::$_0::operator()",
                "_ZZ4mainENKUlvE_clEv",
                "_ZZ4mainENKUlvE0_clEv",
            ),
            (
                "app::f::{{closure}}",
                "_RNCNvCs1_3app1f0B3_",
                "_RNvCs1_3app1f",
            ),
            ("A::operator void (*)()", "_ZN1AcvPFvvEEv", "_ZN1AcviEv"),
            ("A::{unnamed type#1}::f", "_ZN1AUt_1fEv", "_ZN1AUt0_1fEv"),
            ("app+0x1a0", "app+0x1a0", "app+0x1b0"),
        ] {
            assert!(selects(pattern, raw), "{pattern}");
            assert!(!selects(pattern, other), "{pattern}");
        }
    }

    #[test]
    fn a_regex_sees_the_mangled_name_only_if_it_asks_for_one() {
        let raw = "_Z4sortP6Widget";
        assert!(!selects("Widget.*", raw));
        assert!(selects("^_Z.*Widget", raw));
        assert!(selects(raw, raw));
    }
}
