//! Which functions the user wants traced: `-P`, `-U`, `--libs`, `-Z` and the options for library calls.

use std::borrow::Cow;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use fntrace_filter::{ModulePattern, Name, Pattern, Syntax, is_runtime_library};

use crate::feature::Feature;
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
    /// Whether each library is traced as the executable is, but for the C and C++ runtimes.
    pub libraries: bool,
    /// Whether every return address is left as it is, so that only entries are recorded.
    pub estimate_returns: bool,
    /// Whether each stub gets a switch, by which its function can be unpatched while recording.
    pub has_switches: bool,
    /// Which arguments and results to record.
    pub values: Values,
    /// The features that need hooks or values of their own.
    pub features: Vec<Arc<dyn Feature>>,
    /// Whether the plans of large modules are kept between recordings.
    pub uses_cache: bool,
    /// The size of a page, if patches are made while the code runs.
    pub live_page_size: Option<u64>,
}

impl Selection {
    /// A selection in which later rules override earlier ones.
    pub fn new(rules: Vec<Rule>) -> Selection {
        Selection {
            rules,
            ..Selection::default()
        }
    }

    pub(crate) fn rules(&self) -> &[Rule] {
        &self.rules
    }

    /// Whether no option leaves out a function of the executable.
    pub fn has_whole_executable(&self) -> bool {
        let is_for_all = |rule: &Rule| rule.pattern.is_none() && rule.module.is_none();
        let is_default = !self.force && self.rules.is_empty();
        self.min_size == 0
            && self.rules.iter().all(|rule| rule.patches)
            && (is_default || self.rules.iter().any(is_for_all))
    }

    /// Whether any hook may have to capture values.
    pub fn needs_plans(&self) -> bool {
        !self.features.is_empty() || self.values.are_wanted()
    }

    /// See [`Feature::needs_total_order`].
    pub fn needs_total_order(&self) -> bool {
        let mut features = self.features.iter();
        features.any(|feature| feature.needs_total_order())
    }

    /// Whether patches are made while the code runs.
    pub(crate) fn is_for_running_code(&self) -> bool {
        self.live_page_size.is_some()
    }

    /// The options that the plan of a module with these rules depends on. Nothing if the plan is not to be cached.
    pub(crate) fn cache_key(&self, rules: &ModuleRules) -> Option<String> {
        // A new field has to be given its place here.
        let Self {
            rules: _,
            min_size,
            libcalls,
            force: _,
            libraries: _,
            estimate_returns,
            values: _,
            features,
            uses_cache,
            has_switches,
            live_page_size,
        } = self;
        let typed: Vec<_> = (rules.rules.iter())
            .map(|(rule, _)| (&rule.text, rule.patches, rule.syntax))
            .collect();
        let flags = [
            rules.defaults_to_everything,
            *estimate_returns,
            live_page_size.is_some(),
            *has_switches,
        ];
        // A feature reads debug info, or keeps state that is not in the plan.
        (*uses_cache && features.is_empty())
            .then(|| format!("{typed:?} {min_size} {libcalls:?} {flags:?}"))
    }

    /// Whether functions of a library may be selected.
    pub fn names_modules(&self) -> bool {
        let mut rules = self.rules.iter();
        self.libraries || rules.any(|rule| rule.patches && rule.module.is_some())
    }

    /// Whether functions of this library may be selected.
    pub fn may_select_in(&self, file_name: &str, soname: Option<&str>) -> bool {
        self.rules_for(file_name, soname, false).may_select()
    }

    /// Whether the rules that name no module are about this one.
    fn is_default_module(
        &self,
        file_name: &str,
        soname: Option<&str>,
        is_executable: bool,
    ) -> bool {
        let is_runtime = || is_runtime_library(file_name) || soname.is_some_and(is_runtime_library);
        is_executable || (self.libraries && !is_runtime())
    }

    /// Whether a rule is about the module with this file name and soname.
    pub(crate) fn applies(
        &self,
        rule: &Rule,
        file_name: &str,
        soname: Option<&str>,
        is_executable: bool,
    ) -> bool {
        match &rule.module {
            None => self.is_default_module(file_name, soname, is_executable),
            Some(module) => {
                module.matches(file_name) || soname.is_some_and(|name| module.matches(name))
            }
        }
    }

    /// The rules that are about the module with this file name and soname.
    pub(crate) fn rules_for(
        &self,
        file_name: &str,
        soname: Option<&str>,
        is_executable: bool,
    ) -> ModuleRules<'_> {
        let is_default = self.is_default_module(file_name, soname, is_executable);
        let applies = |rule: &&Rule| self.applies(rule, file_name, soname, is_executable);
        let rules = Vec::from_iter(self.rules.iter().filter(applies));
        let is_narrowed = match self.libraries {
            true => rules.iter().any(|rule| rule.patches),
            false => self.force || self.rules.iter().any(|rule| rule.patches),
        };
        ModuleRules {
            rules: rules.into_iter().map(|rule| (rule, false.into())).collect(),
            defaults_to_everything: is_default && !is_narrowed,
        }
    }
}

/// The rules for one module.
pub(crate) struct ModuleRules<'a> {
    /// In order, each with whether it has matched there.
    rules: Vec<(&'a Rule, AtomicBool)>,
    /// Whether the module is traced whole, if it has no instrumentation.
    pub(crate) defaults_to_everything: bool,
}

impl ModuleRules<'_> {
    /// Whether a function can be selected that is not instrumented.
    pub(crate) fn may_select(&self) -> bool {
        self.defaults_to_everything || self.rules.iter().any(|(rule, _)| rule.patches)
    }

    /// Whether any rule selects functions by their names.
    pub(crate) fn has_patterns(&self) -> bool {
        (self.rules.iter()).any(|(rule, _)| rule.patches && rule.pattern.is_some())
    }

    /// Whether such a rule matches this raw name, which then shows that the rule is no typo.
    pub(crate) fn asks_for(&self, raw_name: Cow<'_, str>) -> bool {
        let name = Name::new(raw_name);
        self.rules.iter().any(|(rule, matched_here)| {
            let pattern = rule.pattern.as_ref();
            let matches = rule.patches && pattern.is_some_and(|pattern| pattern.matches(&name));
            if matches {
                matched_here.store(true, Ordering::Relaxed);
                rule.matched.store(true, Ordering::Relaxed);
            }
            matches
        })
    }

    /// Whether such a rule [spells](Pattern::spells) this name.
    pub(crate) fn spells(&self, name: &str) -> bool {
        let selecting = self.rules.iter().filter(|(rule, _)| rule.patches);
        let mut patterns = selecting.filter_map(|(rule, _)| rule.pattern.as_ref());
        patterns.any(|pattern| pattern.spells(name))
    }

    /// Notes a function that is left out in any case: a `-U` that matches it is no typo.
    pub(crate) fn note_left_out(&self, raw_name: &str) {
        let name = Name::new(raw_name.into());
        for (rule, matched_here) in self.rules.iter().filter(|(rule, _)| !rule.patches) {
            if (rule.pattern.as_ref()).is_none_or(|pattern| pattern.matches(&name)) {
                matched_here.store(true, Ordering::Relaxed);
                rule.matched.store(true, Ordering::Relaxed);
            }
        }
    }

    /// Which of them have matched a function.
    pub(crate) fn matched(&self) -> Vec<bool> {
        let flags = self.rules.iter().map(|(_, matched)| matched);
        flags.map(|flag| flag.load(Ordering::Relaxed)).collect()
    }

    /// Takes what [`matched`](Self::matched) gave in an earlier recording.
    pub(crate) fn note_matched(&self, matched: &[bool]) {
        for ((rule, _), &has_matched) in self.rules.iter().zip(matched) {
            rule.matched.fetch_or(has_matched, Ordering::Relaxed);
        }
    }

    /// What the last rule that matches one of a function's raw names says, if there is such a rule.
    pub(crate) fn verdict<'n, I>(&self, raw_names: impl Fn() -> I) -> Option<bool>
    where
        I: Iterator<Item = Cow<'n, str>>,
    {
        let mut names: Option<Vec<Name<'n>>> = None;
        let mut verdict = None;
        for (rule, matched_here) in self.rules.iter().rev() {
            let has_matched = matched_here.load(Ordering::Relaxed);
            // An overridden rule is tried only until it is known to be no typo.
            if verdict.is_some() && has_matched {
                continue;
            }
            let matches = rule.pattern.as_ref().is_none_or(|pattern| {
                let names = names.get_or_insert_with(|| raw_names().map(Name::new).collect());
                names.iter().any(|name| pattern.matches(name))
            });
            if matches {
                verdict.get_or_insert(rule.patches);
                // Storing each time would bounce the cache line between threads.
                if !has_matched {
                    matched_here.store(true, Ordering::Relaxed);
                    rule.matched.store(true, Ordering::Relaxed);
                }
            }
        }
        verdict
    }
}

/// One `-P` or `-U`.
#[derive(Clone, Debug)]
pub struct Rule {
    text: String,
    patches: bool,
    syntax: Syntax,
    /// `None` matches every function, without a look at its name.
    pattern: Option<Pattern>,
    module: Option<ModulePattern>,
    matched: Arc<AtomicBool>,
}

impl Rule {
    /// Parses `PATTERN[@MODULE]` as a rule that selects functions.
    ///
    /// `MODULE` matches a file name or soname. Without it the rule is for the executable, and for
    /// the libraries that [`Selection::libraries`] adds.
    pub fn patch(text: &str, syntax: Syntax) -> Result<Rule, PatternError> {
        Rule::parse(text, true, syntax)
    }

    /// Parses `PATTERN[@MODULE]`, as [`Rule::patch`] does, as a rule that leaves functions out.
    pub fn unpatch(text: &str, syntax: Syntax) -> Result<Rule, PatternError> {
        Rule::parse(text, false, syntax)
    }

    fn parse(text: &str, patches: bool, syntax: Syntax) -> Result<Rule, PatternError> {
        let (pattern, module) = match text.rsplit_once('@') {
            Some((pattern, module)) => (pattern, module.rsplit('/').next()),
            None => (text, None),
        };
        if module == Some("") {
            return Err(PatternError::NoModule(text.to_owned()));
        }
        let pattern = match pattern {
            "" => return Err(PatternError::Empty(text.to_owned())),
            "." => None,
            ".*" if syntax == Syntax::Regex => None,
            "*" if syntax == Syntax::Glob => None,
            _ => Some(Pattern::new(pattern, syntax)?),
        };
        Ok(Rule {
            text: text.to_owned(),
            patches,
            syntax,
            pattern,
            module: module.map(ModulePattern::new).transpose()?,
            matched: Arc::default(),
        })
    }

    /// As it was typed.
    pub(crate) fn text(&self) -> &str {
        &self.text
    }

    /// `None` if it matches every function.
    pub(crate) fn pattern(&self) -> Option<&Pattern> {
        self.pattern.as_ref()
    }

    /// Whether it is a `-P`.
    pub(crate) fn patches(&self) -> bool {
        self.patches
    }

    pub(crate) fn names_a_module(&self) -> bool {
        self.module.is_some()
    }

    /// Whether it has matched a function of any module so far.
    pub(crate) fn has_matched(&self) -> bool {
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
    /// The pattern itself is at fault.
    #[error(transparent)]
    Pattern(#[from] fntrace_filter::PatternError),
}

#[cfg(test)]
mod tests {
    use super::*;

    fn patch(text: &str) -> Result<Rule, PatternError> {
        Rule::patch(text, Syntax::Regex)
    }

    fn unpatch(text: &str) -> Result<Rule, PatternError> {
        Rule::unpatch(text, Syntax::Regex)
    }

    fn verdict(selection: &Selection, raw: &str) -> Option<bool> {
        let rules = selection.rules_for("app", None, true);
        rules.verdict(|| [Cow::from(raw)].into_iter())
    }

    #[test]
    fn the_last_matching_rule_wins_and_every_match_is_noted() {
        let rules = [unpatch("a"), patch("."), unpatch("b"), patch("typo")];
        let selection = Selection::new(rules.into_iter().map(Result::unwrap).collect());
        assert_eq!(verdict(&selection, "a"), Some(true));
        assert_eq!(verdict(&selection, "b"), Some(false));
        let matched = selection.rules().iter().map(Rule::has_matched);
        assert_eq!(Vec::from_iter(matched), [true, true, true, false]);
    }

    #[test]
    fn a_module_is_a_prefix_of_the_file_name_or_soname() {
        let selection = Selection::new(vec![patch(".@libz.so.1").unwrap()]);
        assert!(selection.may_select_in("/lib/libz.so.1.2.13", None));
        assert!(selection.may_select_in("renamed", Some("libz.so.1")));
        assert!(!selection.may_select_in("libzstd.so.1", None));
        assert!(!selection.rules_for("app", None, true).may_select());
    }

    #[test]
    fn a_bad_pattern_is_named_with_its_cause() {
        let message = patch("parse(@libfoo").unwrap_err().to_string();
        assert!(
            message.starts_with("bad pattern 'parse(': unclosed group\n  "),
            "{message}"
        );
        assert!(matches!(patch("@libfoo"), Err(PatternError::Empty(_))));
        assert!(matches!(unpatch("f@"), Err(PatternError::NoModule(_))));
        assert!(matches!(patch("f\\"), Err(PatternError::Pattern(_))));
    }
}
