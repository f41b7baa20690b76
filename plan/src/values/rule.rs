//! One `-A` or `-R`: `PATTERN[@SPEC,...]`.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use fntrace_capture::{Spec, SpecError, Wanted};
use fntrace_filter::{ModulePattern, Name, Pattern, PatternError, Rule, Syntax};

/// Which of the two options a rule came with.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Side {
    /// `-A`.
    Arguments,
    /// `-R`.
    Result,
}

/// Some functions, and which of their values to record.
#[derive(Debug)]
pub struct ValueRule {
    text: String,
    side: Side,
    pattern: Pattern,
    module: Option<ModulePattern>,
    specs: Vec<Spec>,
    matched: AtomicBool,
    /// Whether the filters let through any function that it has matched.
    shown: AtomicBool,
}

/// Why the argument of `-A` or `-R` can't be used.
#[derive(Debug, thiserror::Error)]
pub enum ValueRuleError {
    /// Its pattern is bad.
    #[error(transparent)]
    Pattern(#[from] PatternError),
    /// Something after its `@` is.
    #[error("bad spec: {cause}\n  {text}\n  {:>column$}\n  {EXAMPLE}", '^')]
    Spec {
        /// The whole argument, with control characters replaced.
        text: String,
        /// Where the fault is, counted in characters from 1.
        column: usize,
        /// What is wrong there.
        cause: String,
    },
}

const EXAMPLE: &str = "as in -A 'open@arg1/s,arg2/x32' -R 'open@retval/i32'; \
    a pattern alone takes the types from debug info";

impl ValueRule {
    /// Parses one rule, or several with `;` between them.
    pub fn parse(text: &str, side: Side, syntax: Syntax) -> Result<Vec<Self>, ValueRuleError> {
        let mut rules = Vec::new();
        let mut start = 0;
        for end in rule_ends(text) {
            rules.push(Self::parse_one(text, start..end, side, syntax)?);
            start = end + 1;
        }
        Ok(rules)
    }

    /// The rules for the values that a filter or a trigger names among its actions.
    pub fn of_trigger(trigger: &Rule, syntax: Syntax) -> Result<Vec<Self>, ValueRuleError> {
        let parse = |spec: &String| {
            let side = match Spec::parse(spec).is_ok_and(|spec| spec.is_result()) {
                true => Side::Result,
                false => Side::Arguments,
            };
            let text = format!("{}@{spec}", trigger.pattern());
            // A library call counts for the module that makes it, which `plt` does not name.
            let is_file = |name: &&str| !name.eq_ignore_ascii_case("plt");
            let module = trigger.module().filter(is_file).map(ModulePattern::new);
            Ok(Self {
                module: module.transpose()?,
                ..Self::parse_one(&text, 0..text.len(), side, syntax)?
            })
        };
        trigger.value_specs().iter().map(parse).collect()
    }

    fn parse_one(
        whole: &str,
        range: std::ops::Range<usize>,
        side: Side,
        syntax: Syntax,
    ) -> Result<Self, ValueRuleError> {
        let text = &whole[range.clone()];
        let (pattern, list) = text.split_once('@').unzip();
        let pattern = pattern.unwrap_or(text);
        let mut rule = ValueRule {
            text: text.to_owned(),
            side,
            pattern: Pattern::new(pattern, syntax)?,
            module: None,
            specs: Vec::new(),
            matched: AtomicBool::new(false),
            shown: AtomicBool::new(false),
        };
        let fail_at = |offset: usize, cause: String| ValueRuleError::Spec {
            text: whole.replace(char::is_control, "?"),
            column: whole[..offset].chars().count() + 1,
            cause,
        };
        if pattern.is_empty() {
            let cause = "expected a function's name, or '.' for all";
            return Err(fail_at(range.start, cause.into()));
        }
        let mut at = range.start + pattern.len() + 1;
        for word in list.into_iter().flat_map(|list| list.split(',')) {
            let fail = |offset, cause| fail_at(at + offset, cause);
            match Spec::parse(word) {
                Ok(spec) if spec.is_result() == (side == Side::Result) => rule.specs.push(spec),
                Ok(_) if side == Side::Result => {
                    return Err(fail(0, "an argument needs -A".into()));
                }
                Ok(_) => return Err(fail(0, "retval needs -R".into())),
                Err(_) if is_module(word) => rule.module = Some(ModulePattern::new(word)?),
                Err(error @ SpecError { at, .. }) => return Err(fail(at, error.to_string())),
            }
            at += word.len() + 1;
        }
        Ok(rule)
    }

    /// As it was typed.
    pub(crate) fn text(&self) -> &str {
        &self.text
    }

    /// Whether it can match functions of the module with this file name.
    pub(crate) fn is_about(&self, module: &str) -> bool {
        (self.module.as_ref()).is_none_or(|pattern| pattern.matches(module))
    }

    pub(crate) fn pattern(&self) -> &Pattern {
        &self.pattern
    }

    /// Adds what the rule wants of a function with these names, if it is about that function.
    pub(crate) fn apply(
        &self,
        module: &str,
        names: &[Name],
        wanted: &mut Wanted,
        is_shown: impl Fn() -> bool,
    ) {
        if !self.is_about(module) || !names.iter().any(|name| self.pattern.matches(name)) {
            return;
        }
        self.matched.store(true, Relaxed);
        if !self.shown.load(Relaxed) && is_shown() {
            self.shown.store(true, Relaxed);
        }
        match self.side {
            _ if !self.specs.is_empty() => {}
            Side::Arguments => wanted.arguments = true,
            Side::Result => wanted.result = true,
        }
        for spec in &self.specs {
            match wanted.specs.iter_mut().find(|old| spec.overrides(old)) {
                Some(old) => *old = spec.clone(),
                None => wanted.specs.push(spec.clone()),
            }
        }
    }

    pub(super) fn has_matched(&self) -> bool {
        self.matched.load(Relaxed)
    }

    /// The rule as it was typed, if the filters leave out all that it has matched so far.
    pub(super) fn hidden(&self) -> Option<&str> {
        (self.matched.load(Relaxed) && !self.shown.load(Relaxed)).then_some(&self.text)
    }
}

/// A `;` inside brackets belongs to the name of an array type.
fn rule_ends(text: &str) -> impl Iterator<Item = usize> {
    let mut depth = 0;
    let separators = text.bytes().enumerate().filter(move |&(_, byte)| {
        depth += i32::from(byte == b'[') - i32::from(byte == b']');
        byte == b';' && depth <= 0
    });
    separators.map(|(index, _)| index).chain([text.len()])
}

/// Any other word is more likely a mistyped spec.
fn is_module(word: &str) -> bool {
    let is_glob = word.contains(['*', '?', '[']) && !word.contains(['/', '%']);
    is_glob || word.starts_with("lib") || word.contains(".so")
}
