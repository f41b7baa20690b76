//! One `-F`, `-N`, `-C`, `-H` or `-T`.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use fntrace_format::Nanos;
use fntrace_values::NoInteger;

use crate::actions::{Actions, Color, Scope, Switch};
use crate::condition::Condition;
use crate::duration::parse_duration;
use crate::module_pattern::ModulePattern;
use crate::pattern::{Name, Pattern, PatternError, Syntax};
use crate::similar_names::similar_names;
use crate::subject::Subject;

const ACTIONS: [&str; 18] = [
    "depth=N",
    "time=TIME",
    "size=N",
    "trace",
    "trace_on",
    "trace_off",
    "finish",
    "snapshot=TIME",
    "filter",
    "notrace",
    "hide",
    "caller",
    "backtrace",
    "color=COLOR",
    "read=WHAT",
    "if:CONDITION",
    "argN",
    "retval",
];

/// The option that a rule came with.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// `-F`.
    Filter,
    /// `-N`.
    Notrace,
    /// `-C`.
    Caller,
    /// `-H`.
    Hide,
    /// `-T`.
    Trigger,
}

/// Why a filter or a trigger can't be used.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum RuleError {
    /// Its pattern is at fault.
    #[error(transparent)]
    Pattern(#[from] PatternError),
    /// It has no pattern.
    #[error("bad filter '{0}': it names no function\n  use '.' for every function")]
    NoFunction(String),
    /// A `-L` has no path.
    #[error("bad location '{0}': it names no file\n  give a file or a folder, such as src/parse")]
    NoLocation(String),
    /// A `-T` does nothing.
    #[error(
        "bad trigger '{0}': it has no action\n  write FUNCTION@ACTION, and choose from {choices}",
        choices = ACTIONS.join(", ")
    )]
    NoAction(String),
    /// One of its actions is at fault.
    #[error("bad action '{action}' in '{rule}'\n  {remedy}")]
    Action {
        /// The whole rule.
        rule: String,
        /// The action.
        action: String,
        /// What to write instead.
        remedy: String,
    },
}

/// Some functions, and what to do when one is entered.
#[derive(Clone, Debug)]
pub struct Rule {
    pattern: Pattern,
    /// A module, or `plt` for library calls.
    module: Option<ModulePattern>,
    pub(crate) actions: Actions,
    /// The actions are for calls of which all these hold.
    pub(crate) conditions: Vec<Condition>,
    /// The words that ask for values, as `-A` and `-R` take them.
    value_specs: Vec<String>,
    /// This flag and the next are shared by all clones.
    pub(crate) has_hidden: Arc<AtomicBool>,
    pub(crate) has_matched: Arc<AtomicBool>,
}

impl Rule {
    /// Parses `PATTERN[@ACTION,...]`, or several with `;` between them. A word among the actions
    /// that is none of them names a module.
    pub fn parse(text: &str, kind: Kind, syntax: Syntax) -> Result<Vec<Self>, RuleError> {
        let mut brackets = 0i32;
        // The name of a method of a Rust array has a `;` too.
        let is_separator = |c| {
            brackets += i32::from(c == '[') - i32::from(c == ']');
            c == ';' && brackets == 0
        };
        let parts = text.trim_end_matches(';').split(is_separator);
        (parts.map(|part| Self::parse_one(part.trim(), kind, syntax))).collect()
    }

    fn parse_one(text: &str, kind: Kind, syntax: Syntax) -> Result<Self, RuleError> {
        let (pattern, words) = text.rsplit_once('@').unwrap_or((text, ""));
        if pattern.is_empty() {
            return Err(RuleError::NoFunction(text.to_owned()));
        }
        let mut rule = Self {
            pattern: Pattern::new(pattern, syntax)?,
            module: None,
            actions: Actions::default(),
            conditions: Vec::new(),
            value_specs: Vec::new(),
            has_hidden: Arc::default(),
            has_matched: Arc::default(),
        };
        match kind {
            Kind::Filter => rule.actions.scope = Some(Scope::Filter),
            Kind::Notrace => rule.actions.scope = Some(Scope::Notrace),
            Kind::Caller => rule.actions.caller = true,
            Kind::Hide => rule.actions.hide = true,
            Kind::Trigger => {}
        }
        let bad = |action: &str, remedy| RuleError::Action {
            rule: text.to_owned(),
            action: action.to_owned(),
            remedy,
        };
        let mut acts = kind != Kind::Trigger;
        let words = words.split(',').map(str::trim);
        for word in words.filter(|word| !word.is_empty()) {
            acts |= rule.add(word).map_err(|remedy| bad(word, remedy))?;
        }
        match rule.module() {
            _ if acts => Ok(rule),
            Some(word) => Err(bad(word, choose_action(word))),
            None => Err(RuleError::NoAction(text.to_owned())),
        }
    }

    /// Returns whether `word` is an action. The error is the remedy.
    fn add(&mut self, word: &str) -> Result<bool, String> {
        let actions = &mut self.actions;
        if let Some(test) = word.to_lowercase().strip_prefix("if:") {
            let remedy = "compare an argument with a whole number by ==, !=, <, <=, > or >=, \
                          as in if:arg1>3";
            self.conditions.push(Condition::parse(test).ok_or(remedy)?);
            return Ok(false);
        }
        if is_value_spec(word) {
            self.value_specs.push(word.to_owned());
            return Ok(true);
        }
        let (key, value) = match word.split_once('=') {
            Some((key, value)) => (key.trim(), Some(value.trim())),
            None => (word, None),
        };
        match (key.to_lowercase().replace(['_', '-'], "").as_str(), value) {
            ("filter", None) => actions.scope = Some(Scope::Filter),
            ("notrace", None) => actions.scope = Some(Scope::Notrace),
            ("hide", None) => actions.hide = true,
            ("caller", None) => actions.caller = true,
            ("trace", None) => actions.trace = true,
            ("traceon", None) => actions.switch = Some(Switch::On),
            ("traceoff", None) => actions.switch = Some(Switch::Off),
            ("finish", None) => actions.switch = Some(Switch::Finish),
            ("backtrace", None) => actions.backtrace = true,
            // uftrace needs this action to restore return addresses. fntrace accepts it and does nothing.
            ("recover", None) => {}
            ("depth", value) => {
                let depth = value.and_then(|text| text.parse().ok());
                actions.depth = Some(depth.ok_or("give a number of levels, as in depth=2")?);
            }
            ("size", value) => {
                let size = value.and_then(|text| text.parse().ok());
                actions.size = Some(size.ok_or("give a number of bytes, as in size=100")?);
            }
            ("time", value) => {
                let time = value.and_then(|text| parse_duration(text).ok());
                actions.time = Some(time.ok_or("give a number and a unit, as in time=1.5ms")?);
            }
            ("snapshot", value) => {
                let time = value.map_or(Ok(Nanos(0)), parse_duration).ok();
                actions.snapshot =
                    Some(time.ok_or("give a number and a unit, as in snapshot=50ms")?);
            }
            ("color", value) => {
                let named = Color::NAMED.iter().find(|(name, _)| Some(*name) == value);
                let names = Color::NAMED.map(|(name, _)| name);
                let choose = || format!("choose from {}", names.join(", "));
                actions.color = Some(named.ok_or_else(choose)?.1);
            }
            ("read", Some("proc/statm")) => actions.read_memory = true,
            ("read", Some("page-fault")) => actions.read_page_faults = true,
            ("read", _) => return Err("fntrace can read proc/statm and page-fault".into()),
            ("kernel", None) => return Err("fntrace does not trace kernel functions".into()),
            (_, None) if self.module.is_none() => {
                let remedy = "give the start of a module's file name, or a glob such as 'libfoo*'";
                self.module = Some(ModulePattern::new(word).map_err(|_| remedy)?);
                return Ok(false);
            }
            _ => return Err(choose_action(key)),
        }
        Ok(true)
    }

    /// The pattern, as it was typed.
    pub fn pattern(&self) -> &str {
        self.pattern.text()
    }

    /// The module that it is limited to.
    pub fn module(&self) -> Option<&str> {
        self.module.as_ref().map(ModulePattern::text)
    }

    /// The pattern itself.
    pub fn name_pattern(&self) -> &Pattern {
        &self.pattern
    }

    /// Whether it can match functions that the module with this path defines.
    pub fn is_about(&self, path: &str) -> bool {
        (self.module.as_ref()).is_none_or(|module| module.matches(path))
    }

    /// What it does.
    pub fn actions(&self) -> &Actions {
        &self.actions
    }

    /// Whether it does no more than `-H` with a bare name.
    pub fn only_hides(&self) -> bool {
        let hiding = Actions {
            hide: true,
            ..Actions::default()
        };
        self.actions == hiding && self.conditions.is_empty()
    }

    /// The N of each `argN` that its conditions test.
    pub fn tested_arguments(&self) -> impl Iterator<Item = u32> {
        self.conditions.iter().map(|condition| condition.argument)
    }

    /// The N of an `argN` that could not be tested in some call so far, and the reason.
    pub fn untested_argument(&self) -> Option<(u32, NoInteger)> {
        (self.conditions.iter())
            .find_map(|condition| Some((condition.argument, *condition.failure.get()?)))
    }

    /// The arguments and results that it wants recorded, such as `arg2/x` and `retval`.
    pub fn value_specs(&self) -> &[String] {
        &self.value_specs
    }

    /// The action that its module may be a misspelling of.
    pub fn misspelt_action(&self) -> Option<&'static str> {
        near_action(self.module()?)
    }

    /// Whether it has made the recorder skip a function, so that the trace can't show the match.
    pub fn has_hidden(&self) -> bool {
        self.has_hidden.load(Relaxed)
    }

    /// Whether a recorder has hooked a function that it matches, called or not.
    pub fn has_matched(&self) -> bool {
        self.has_matched.load(Relaxed)
    }

    /// Whether it is about this function.
    pub fn matches(&self, subject: &Subject) -> bool {
        let in_module = self.module.as_ref().is_none_or(|module| {
            module.matches(subject.module)
                || (subject.is_library_call && module.text().eq_ignore_ascii_case("plt"))
        });
        let is_spelt_out = |alias: &String| {
            [alias, Name::new(alias.into()).simple()].contains(&self.pattern.text())
        };
        in_module
            && (self.pattern.matches(&subject.name) || subject.aliases.iter().any(is_spelt_out))
    }
}

/// Whether the word begins as a spec of `-A` or `-R` does. The recorder judges the rest.
fn is_value_spec(word: &str) -> bool {
    let name = word.split(['/', '%']).next().unwrap_or(word).to_lowercase();
    let number = name.strip_prefix("arg").or(name.strip_prefix("fparg"));
    name == "retval" || number.is_some_and(|digits| digits.parse::<u32>().is_ok())
}

fn near_action(typed: &str) -> Option<&'static str> {
    let keys = ACTIONS.map(|action| action.split(['=', ':']).next().unwrap_or_default());
    similar_names(typed, keys).first().copied()
}

fn choose_action(typed: &str) -> String {
    match near_action(typed) {
        Some(near) => format!("did you mean '{near}'?"),
        None => format!("choose from {}", ACTIONS.join(", ")),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(text: &str) -> Result<Vec<Rule>, RuleError> {
        Rule::parse(text, Kind::Trigger, Syntax::Regex)
    }

    #[test]
    fn actions_a_module_and_a_condition_share_the_list() {
        let rules = parse("f@libfoo, traceoff,time=1.5 ms,if:arg2<0;<[_; _]>::g@hide;").unwrap();
        let expected = Actions {
            switch: Some(Switch::Off),
            time: Some(Nanos(1_500_000)),
            ..Actions::default()
        };
        assert_eq!(rules[0].actions, expected);
        assert_eq!(
            (rules[0].module(), rules[0].tested_arguments().collect()),
            (Some("libfoo"), vec![2])
        );
        assert_eq!((rules.len(), rules[1].pattern()), (2, "<[_; _]>::g"));
    }

    #[test]
    fn a_mistake_comes_with_its_remedy() {
        for (text, remedy) in [
            ("f", "write FUNCTION@ACTION"),
            ("@hide", "use '.'"),
            ("f@trace_ofg", "did you mean 'trace_off'?"),
            ("f@dept=3", "did you mean 'depth'?"),
            ("f@depth=x", "as in depth=2"),
            ("f@time", "as in time=1.5ms"),
            ("f@color=pink", "choose from red, green"),
            ("f@read=pmu-cycle", "proc/statm and page-fault"),
            ("f@hide,if:n>3", "as in if:arg1>3"),
            ("f(@hide", "unclosed group"),
        ] {
            let message = parse(text).unwrap_err().to_string();
            assert!(message.contains(remedy), "{message}");
        }
    }
}
