//! Which functions the user wants traced: `-P`, `-U`, `-Z` and the options for library calls.

use std::borrow::Cow;
use std::sync::atomic::{AtomicBool, Ordering};

use fntrace_symbols::{Demangle, demangle, without_clone_suffix};
use regex::Regex;

use crate::values::Values;

/// Whose calls to other modules are recorded.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Libcalls {
    /// Nobody's.
    Off,
    /// The executable's.
    #[default]
    Executable,
    /// Those of the libraries too.
    Nested,
}

/// What to trace.
#[derive(Debug, Default)]
pub struct Selection {
    rules: Vec<Rule>,
    /// Functions of fewer bytes are not selected.
    pub min_size: u64,
    /// Whose library calls are recorded.
    pub libcalls: Libcalls,
    /// Whether an executable without instrumentation or `-P` has only its library calls recorded.
    pub force: bool,
    /// Whether every return address is left as it is, so that only entries are recorded.
    pub estimate_returns: bool,
    /// Which arguments and results to record.
    pub values: Values,
    /// Whether patches are made while the code runs.
    pub(crate) is_for_running_code: bool,
}

impl Selection {
    /// A selection in which later rules override earlier ones.
    pub fn new(rules: Vec<Rule>) -> Selection {
        Selection {
            rules,
            ..Selection::default()
        }
    }

    /// The rules, as they were typed, that have matched no function of any module so far.
    pub fn unmatched(&self) -> Vec<&str> {
        let unmatched = self.rules.iter().filter(|rule| !rule.has_matched());
        unmatched.map(|rule| rule.text.as_str()).collect()
    }

    /// Whether an executable that has no instrumentation is traced whole.
    pub(crate) fn defaults_to_everything(&self) -> bool {
        !self.force && !self.rules.iter().any(|rule| rule.patches)
    }

    /// Whether a rule may select functions of a library.
    pub(crate) fn names_modules(&self) -> bool {
        self.rules
            .iter()
            .any(|rule| rule.patches && rule.module.is_some())
    }

    /// The rules that are about the module with this file name and soname.
    pub(crate) fn rules_for(
        &self,
        file_name: &str,
        soname: Option<&str>,
        is_executable: bool,
    ) -> ModuleRules<'_> {
        let base_name = file_name.rsplit('/').next().unwrap_or(file_name);
        let applies = |rule: &&Rule| match &rule.module {
            None => is_executable,
            // Only the file's own name is compared, as one path has many spellings.
            Some(prefix) => {
                base_name.starts_with(prefix) || soname.is_some_and(|name| name.starts_with(prefix))
            }
        };
        ModuleRules(self.rules.iter().filter(applies).collect())
    }
}

/// The rules for one module, in order.
pub(crate) struct ModuleRules<'a>(Vec<&'a Rule>);

impl ModuleRules<'_> {
    /// Whether any rule can select a function.
    pub(crate) fn may_select(&self) -> bool {
        self.0.iter().any(|rule| rule.patches)
    }

    /// What the last rule that matches one of a function's raw names says, if there is such a rule.
    pub(crate) fn verdict<'n, I>(&self, raw_names: impl Fn() -> I) -> Option<bool>
    where
        I: Iterator<Item = Cow<'n, str>>,
    {
        let mut names: Option<Vec<Name<'n>>> = None;
        let mut verdict = None;
        for rule in self.0.iter().rev() {
            // An overridden rule is tried only until it is known to be no typo.
            if verdict.is_some() && rule.has_matched() {
                continue;
            }
            let matches = match &rule.pattern {
                None => true,
                Some(pattern) => {
                    let names = names.get_or_insert_with(|| raw_names().map(Name::new).collect());
                    names.iter().any(|name| pattern.matches(name))
                }
            };
            if matches {
                verdict.get_or_insert(rule.patches);
                // Storing each time would bounce the cache line between threads.
                if !rule.has_matched() {
                    rule.matched.store(true, Ordering::Relaxed);
                }
            }
        }
        verdict
    }
}

/// One `-P` or `-U`.
#[derive(Debug)]
pub struct Rule {
    text: String,
    patches: bool,
    /// `None` matches every function, without a look at its name.
    pattern: Option<Pattern>,
    module: Option<String>,
    matched: AtomicBool,
}

impl Clone for Rule {
    fn clone(&self) -> Rule {
        Rule {
            text: self.text.clone(),
            patches: self.patches,
            pattern: self.pattern.clone(),
            module: self.module.clone(),
            matched: AtomicBool::new(self.has_matched()),
        }
    }
}

impl Rule {
    /// Parses `PATTERN[@MODULE]` as a rule that selects functions.
    ///
    /// A pattern is an unanchored regex if it has a regex character, and an exact name otherwise.
    /// `MODULE` is the start of a file name or soname. Without it the rule is for the executable.
    pub fn patch(text: &str) -> Result<Rule, PatternError> {
        Rule::parse(text, true)
    }

    /// Parses `PATTERN[@MODULE]`, as [`Rule::patch`] does, as a rule that leaves functions out.
    pub fn unpatch(text: &str) -> Result<Rule, PatternError> {
        Rule::parse(text, false)
    }

    fn parse(text: &str, patches: bool) -> Result<Rule, PatternError> {
        let (pattern, module) = match text.rsplit_once('@') {
            Some((pattern, module)) => (pattern, module.rsplit('/').next()),
            None => (text, None),
        };
        if module == Some("") {
            return Err(PatternError::NoModule(text.to_owned()));
        }
        let pattern = match pattern {
            "" => return Err(PatternError::Empty(text.to_owned())),
            "." | ".*" => None,
            _ => Some(Pattern::new(pattern)?),
        };
        Ok(Rule {
            text: text.to_owned(),
            patches,
            pattern,
            module: module.map(str::to_owned),
            matched: AtomicBool::new(false),
        })
    }

    fn has_matched(&self) -> bool {
        self.matched.load(Ordering::Relaxed)
    }
}

/// Why a `-P` or `-U` argument can't be used.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum PatternError {
    /// The argument has nothing before its `@`, or nothing at all.
    #[error(
        "bad pattern '{0}': it names no function\n  use '.' for every function, as in '.@libfoo'"
    )]
    Empty(String),
    /// The argument has nothing after its `@`.
    #[error(
        "bad pattern '{0}': no module follows the '@'\n  give the start of a library's file name, or leave the '@' out for the executable"
    )]
    NoModule(String),
    /// The pattern has regex characters, but is no regex.
    #[error(
        "bad pattern '{pattern}': {cause}\n  a pattern is a name or a regular expression: use '.*' for any text, and '\\' before a character that stands for itself"
    )]
    BadRegex {
        /// The pattern, without its module.
        pattern: String,
        /// What is wrong with it.
        cause: String,
    },
}

struct Name<'a> {
    raw: Cow<'a, str>,
    /// `None` if it is the raw name.
    simple: Option<String>,
}

impl<'a> Name<'a> {
    fn new(raw: Cow<'a, str>) -> Name<'a> {
        let simple = Some(demangle(&raw, Demangle::Simple)).filter(|simple| *simple != raw);
        Name {
            simple: simple.map(Cow::into_owned),
            raw,
        }
    }
}

#[derive(Clone, Debug)]
struct Pattern {
    literal: String,
    regex: Option<Regex>,
    /// A mangled name also spells out its generic arguments and parameter types, which a regex
    /// for demangled names must not stumble on.
    is_mangled: bool,
}

impl Pattern {
    fn new(text: &str) -> Result<Pattern, PatternError> {
        let mut expression = String::new();
        let mut is_regex = false;
        let mut rest = text;
        while let Some(next) = rest.chars().next() {
            if let Some(len) = name_token(rest) {
                expression.push_str(&regex::escape(&rest[..len]));
                rest = &rest[len..];
            } else {
                is_regex |= r".?*+-^$|()[]{}\".contains(next);
                let escaped = rest
                    .strip_prefix('\\')
                    .and_then(|after| after.chars().next());
                let len = next.len_utf8() + escaped.map_or(0, char::len_utf8);
                expression.push_str(&rest[..len]);
                rest = &rest[len..];
            }
        }
        let regex = is_regex
            .then(|| Regex::new(&expression))
            .transpose()
            .map_err(|error| {
                // The last line has the cause. Those before it draw the escaped pattern.
                let message = error.to_string();
                let cause = message.lines().last().unwrap_or_default();
                PatternError::BadRegex {
                    pattern: text.to_owned(),
                    cause: cause.trim_start_matches("error: ").to_owned(),
                }
            })?;
        Ok(Pattern {
            literal: text.to_owned(),
            regex,
            is_mangled: ["_Z", "_R"]
                .iter()
                .any(|start| text.trim_start_matches('^').starts_with(start)),
        })
    }

    fn matches(&self, name: &Name<'_>) -> bool {
        let simple = name.simple.as_deref().unwrap_or(&name.raw);
        let source = without_clone_suffix(simple);
        if [simple, source, &name.raw].contains(&self.literal.as_str()) {
            return true;
        }
        self.regex.as_ref().is_some_and(|regex| {
            regex.is_match(simple)
                || (source.len() < simple.len() && regex.is_match(source))
                || (self.is_mangled && regex.is_match(&name.raw))
        })
    }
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

    fn selects(pattern: &str, raw: &str) -> bool {
        let selection = Selection::new(vec![Rule::patch(pattern).unwrap()]);
        verdict(&selection, raw) == Some(true)
    }

    fn verdict(selection: &Selection, raw: &str) -> Option<bool> {
        selection
            .rules_for("app", None, true)
            .verdict(|| [Cow::from(raw)].into_iter())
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

    #[test]
    fn the_last_matching_rule_wins_and_every_match_is_noted() {
        let rules = [
            Rule::unpatch("a"),
            Rule::patch("."),
            Rule::unpatch("b"),
            Rule::patch("typo"),
        ];
        let selection = Selection::new(rules.into_iter().map(Result::unwrap).collect());
        assert_eq!(verdict(&selection, "a"), Some(true));
        assert_eq!(verdict(&selection, "b"), Some(false));
        assert_eq!(selection.unmatched(), ["typo"]);
    }

    #[test]
    fn a_module_is_a_prefix_of_the_file_name_or_soname() {
        let selection = Selection::new(vec![Rule::patch(".@libz.so.1").unwrap()]);
        assert!(
            selection
                .rules_for("/lib/libz.so.1.2.13", None, false)
                .may_select()
        );
        assert!(
            selection
                .rules_for("renamed", Some("libz.so.1"), false)
                .may_select()
        );
        assert!(
            !selection
                .rules_for("libzstd.so.1", None, false)
                .may_select()
        );
        assert!(!selection.rules_for("app", None, true).may_select());
    }

    #[test]
    fn a_bad_pattern_is_named_with_its_cause() {
        let message = Rule::patch("parse(@libfoo").unwrap_err().to_string();
        assert!(
            message.starts_with("bad pattern 'parse(': unclosed group\n  "),
            "{message}"
        );
        assert!(matches!(
            Rule::patch("@libfoo"),
            Err(PatternError::Empty(_))
        ));
        assert!(matches!(
            Rule::unpatch("f@"),
            Err(PatternError::NoModule(_))
        ));
        assert!(matches!(
            Rule::patch("f\\"),
            Err(PatternError::BadRegex { .. })
        ));
    }
}
