//! All the filters and triggers of one command line.

use fntrace_format::{FrameKind, Nanos, Wait};

use crate::actions::{Actions, Scope, Switch};
use crate::location::Location;
use crate::own_code;
use crate::rule::Rule;
use crate::source_folders::Folders;
use crate::subject::Subject;
use crate::summary::Summary;

/// The default lets everything through.
#[derive(Clone, Debug, Default)]
pub struct Rules {
    /// `-F`, `-N`, `-C`, `-H` and `-T`, in the order of the command line.
    pub functions: Vec<Rule>,
    /// What to do with each kind of wait, after `functions` have acted. Only views have these.
    pub waits: Vec<(Wait, Actions)>,
    /// `-L`.
    pub locations: Vec<Location>,
    /// `-t`.
    pub min_duration: Nanos,
    /// `-D`.
    pub max_depth: Option<u32>,
    /// `-Z`.
    pub min_size: u64,
    /// `--no-libcall`.
    pub no_library_calls: bool,
    /// `--own-code`.
    pub own_code: bool,
    /// Where the user's code is, for `--own-code`.
    pub folders: Folders,
    /// `--trace=off`.
    pub starts_off: bool,
    /// `--signal`: the numbers of signals, and what the recorder does when the program gets one.
    pub signals: Vec<(i32, Switch)>,
}

impl Rules {
    /// What the rules do with a function.
    pub fn summary(&self, subject: &Subject) -> Summary {
        self.summary_by_kind(subject, FrameKind::default())
    }

    /// What the rules do with frames of any kind.
    pub fn summary_by_kind(&self, subject: &Subject, kind: FrameKind) -> Summary {
        let mut summary = Summary::default();
        summary.size = subject.size;
        // The recorder does not even patch these, so their triggers can act nowhere.
        if summary.size < self.least_size() || (self.no_library_calls && subject.is_library_call) {
            summary.actions.hide = true;
            return summary;
        }
        for rule in self.functions.iter().filter(|rule| rule.matches(subject)) {
            match rule.conditions.is_empty() {
                true => summary.actions.add(&rule.actions),
                false => (summary.conditional).push((rule.conditions.clone(), rule.actions)),
            }
        }
        for (wait, actions) in &self.waits {
            if kind.wait() == Some(*wait) {
                summary.actions.add(actions);
            }
        }
        let matches = |location: &&Location| location.matches(subject);
        let last_match = self.locations.iter().rfind(matches);
        let hides_the_rest = self.locations.iter().any(|location| !location.hides);
        summary.actions.hide |= last_match.map_or(hides_the_rest, |location| location.hides)
            || self.hides_as_foreign(subject);
        summary
    }

    /// Whether `--own-code` leaves a function out.
    pub fn hides_as_foreign(&self, subject: &Subject) -> bool {
        self.own_code && !own_code::is_own(subject, &self.folders)
    }

    /// Functions of fewer bytes are shown nowhere, whatever `size=` triggers there are.
    pub fn least_size(&self) -> u64 {
        let sizes = self.functions.iter().filter_map(|rule| rule.actions.size);
        sizes.fold(self.min_size, u64::min)
    }

    /// Whether [`Subject::file`] matters.
    pub fn needs_sources(&self) -> bool {
        self.own_code || !self.locations.is_empty()
    }

    /// Whether functions can differ in their summaries.
    pub fn tells_functions_apart(&self) -> bool {
        !self.functions.is_empty()
            || !self.waits.is_empty()
            || self.needs_sources()
            || self.min_size > 0
            || self.no_library_calls
    }

    /// Whether only calls inside a function with [`Scope::Filter`] are shown.
    pub fn is_opt_in(&self) -> bool {
        self.any(|actions| actions.scope == Some(Scope::Filter))
    }

    /// Whether only functions with [`Actions::caller`], and the calls around them, are shown.
    pub fn shows_only_callers(&self) -> bool {
        self.any(|actions| actions.caller)
    }

    /// Whether what one thread shows can depend on what another does.
    pub fn has_switches(&self) -> bool {
        self.starts_off || !self.signals.is_empty() || self.any(|actions| actions.switch.is_some())
    }

    pub(crate) fn switches_both_ways(&self) -> bool {
        [Switch::On, Switch::Off].into_iter().all(|switch| {
            self.any(|actions| actions.switch == Some(switch))
                || self.signals.iter().any(|signal| signal.1 == switch)
        })
    }

    /// Whether the fate of a frame can depend on more than the sites and times of the stack: on its
    /// arguments, or on calls that have closed. If so, reading can't begin in the middle of a thread.
    pub fn needs_history(&self) -> bool {
        let has_conditions = |rule: &Rule| !rule.conditions.is_empty();
        self.any(|actions| actions.caller || actions.trace || actions.time.is_some())
            || self.functions.iter().any(has_conditions)
    }

    /// Whether every event gets through.
    pub fn is_empty(&self) -> bool {
        self.min_duration == Nanos(0)
            && self.max_depth.is_none()
            && !self.tells_functions_apart()
            && !self.has_switches()
    }

    /// What is left to do when showing a trace that was recorded with these rules.
    pub fn colors_only(&self) -> Self {
        let mut functions = self.functions.clone();
        functions.retain(|rule| rule.actions.color.is_some());
        for rule in &mut functions {
            rule.actions = Actions {
                color: rule.actions.color,
                ..Actions::default()
            };
        }
        Self {
            functions,
            ..Self::default()
        }
    }

    /// Like [`colors_only`](Self::colors_only), but what is hidden, excluded or too deep still is.
    pub fn hiding_only(&self) -> Self {
        let mut functions = self.functions.clone();
        for rule in &mut functions {
            let (is_plain, actions) = (rule.conditions.is_empty(), rule.actions);
            rule.actions = Actions {
                color: actions.color,
                hide: is_plain && actions.hide,
                scope: (actions.scope).filter(|&scope| is_plain && scope == Scope::Notrace),
                ..Actions::default()
            };
        }
        functions.retain(|rule| rule.actions != Actions::default());
        Self {
            functions,
            // A `depth=` trigger may have let deeper calls through.
            max_depth: (self.max_depth).filter(|_| {
                !self.any(|actions| actions.depth.is_some() || actions.scope == Some(Scope::Filter))
            }),
            locations: self.locations.clone(),
            own_code: self.own_code,
            folders: self.folders.clone(),
            ..Self::default()
        }
    }

    fn any(&self, holds: impl Fn(&Actions) -> bool) -> bool {
        self.functions.iter().any(|rule| holds(&rule.actions))
    }
}
