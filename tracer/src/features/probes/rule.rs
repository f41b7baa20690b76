//! `-E`: which probes the user wants.

use fntrace_capture::Spec;
use fntrace_filter::{Name, Pattern, PatternError, Syntax};
use fntrace_format::Wait;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

/// One `PATTERN[@SPEC,...]`.
#[derive(Debug)]
pub struct ProbeRule {
    pattern: Pattern,
    specs: Vec<Spec>,
    matched: AtomicBool,
}

/// Why an `-E` argument can't be used.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum ProbeRuleError {
    /// It has no pattern.
    #[error("bad event '{0}': it names no probe\n  use PROVIDER:NAME, or '.' for every probe")]
    Empty(String),
    /// It asks for an event of the kernel's.
    #[error(
        "cannot record '{0}': fntrace records no kernel events\n  use perf or trace-cmd for those"
    )]
    Kernel(String),
    /// The spec that is the second field is not one for a probe.
    #[error("bad event '{0}': '{1}' names no argument\n  use argN or argN/FORMAT, such as arg1/s")]
    Spec(String, String),
    /// The pattern itself is at fault.
    #[error(transparent)]
    Pattern(#[from] PatternError),
}

impl ProbeRule {
    /// Returns `None` for uftrace's name for waits, which are recorded in any case.
    pub fn parse(text: &str, syntax: Syntax) -> Result<Option<Self>, ProbeRuleError> {
        let shown = |text: &str| text.escape_debug().to_string();
        let (pattern, specs) = match text.split_once('@') {
            Some((_, "k" | "kernel")) => return Err(ProbeRuleError::Kernel(shown(text))),
            Some((pattern, specs)) => (pattern, specs.split(',').collect()),
            None => (text, Vec::new()),
        };
        if pattern.is_empty() {
            return Err(ProbeRuleError::Empty(shown(text)));
        }
        let spec = |spec: &str| {
            let parsed = Spec::parse(spec).ok();
            (parsed.filter(|spec| spec.probe_argument().is_some()))
                .ok_or_else(|| ProbeRuleError::Spec(shown(text), shown(spec)))
        };
        let rule = Self {
            pattern: Pattern::new(pattern, syntax)?,
            specs: specs.into_iter().map(spec).collect::<Result<_, _>>()?,
            matched: AtomicBool::new(false),
        };
        Ok((pattern != Wait::Blocked.name()).then_some(rule))
    }

    pub(crate) fn pattern(&self) -> &str {
        self.pattern.text()
    }

    /// Its pattern, unless that has matched a probe of some module.
    pub fn unmatched(&self) -> Option<&str> {
        (!self.matched.load(Relaxed)).then(|| self.pattern())
    }
}

/// The specs of the last rule that matches the name, if any does.
pub(super) fn specs_for(rules: &[ProbeRule], name: &str) -> Option<Vec<Spec>> {
    let name = Name::new(name.into());
    let mut specs = None;
    for rule in rules.iter().filter(|rule| rule.pattern.matches(&name)) {
        rule.matched.store(true, Relaxed);
        specs = Some(&rule.specs);
    }
    specs.cloned()
}
