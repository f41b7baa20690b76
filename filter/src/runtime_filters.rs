//! The part of the rules that the runtime applies, so that it skips calls which the engine would drop.

use std::sync::atomic::Ordering::Relaxed;

use crate::actions::{Actions, Scope};
use crate::rules::Rules;
use crate::subject::Subject;

/// What a recorder must do about a function's calls.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Effect {
    /// They take up a level, and matter only where one is left.
    #[default]
    Plain,
    /// They never matter, though the calls inside them may.
    Hidden,
    /// Nothing inside them matters.
    Seals,
    /// They matter wherever they are, and may leave [`Levels::afresh`] levels below them.
    Opens,
}

/// How many levels of calls can matter. `None` is any number.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Levels {
    /// From the start of a thread.
    pub outermost: Option<u32>,
    /// Below a function that [`Effect::Opens`].
    pub afresh: Option<u32>,
}

impl Rules {
    /// `None` if the runtime can skip no calls.
    pub fn levels(&self) -> Option<Levels> {
        let actions = || self.functions.iter().map(|rule| rule.actions);
        // A backtrace shows hidden frames too.
        if actions().any(|action| action.backtrace)
            || (self.max_depth.is_none() && !self.tells_functions_apart())
        {
            return None;
        }
        // Whether a call takes up a level is then known only to the engine.
        let is_countable = !self.has_switches() && actions().all(|action| action.size.is_none());
        let depth = self.max_depth.filter(|_| is_countable);
        let depths = actions().filter_map(|action| action.depth);
        let deepest = depth.map(|depth| depths.fold(depth, u32::max));
        let takes_a_level = !self.needs_sources() && actions().all(|action| !action.hide);
        Some(Levels {
            outermost: if self.is_opt_in() { Some(0) } else { depth },
            afresh: deepest.map(|depth| depth.saturating_sub(takes_a_level.into())),
        })
    }

    /// Whether a function may have [`Effect::Hidden`] by its name or its source.
    pub fn may_hide_functions(&self) -> bool {
        let mut actions = self.functions.iter().map(|rule| rule.actions);
        let has_rule = actions.any(|action| action.hide || action.scope == Some(Scope::Notrace));
        self.levels().is_some() && (has_rule || self.needs_sources())
    }

    /// What the runtime must do about a function. This holds only if there are [`Rules::levels`].
    pub fn effect(&self, subject: &Subject) -> Effect {
        let summary = self.summary(subject);
        let is_skipped = summary.actions.hide || summary.actions.scope == Some(Scope::Notrace);
        for rule in self.functions.iter().filter(|rule| rule.matches(subject)) {
            rule.has_matched.store(true, Relaxed);
            rule.has_hidden.fetch_or(is_skipped, Relaxed);
        }
        let locations = self.locations.iter();
        for location in locations.filter(|location| location.matches(subject)) {
            let is_hidden = is_skipped && location.hides;
            location.has_matched.store(true, Relaxed);
            location.has_hidden.fetch_or(is_hidden, Relaxed);
        }
        let others = Actions {
            hide: false,
            color: None,
            ..summary.actions
        };
        match summary.actions.scope {
            _ if !summary.conditional.is_empty() => Effect::Opens,
            Some(Scope::Notrace) => Effect::Seals,
            _ if others != Actions::default() => Effect::Opens,
            _ if summary.actions.hide => Effect::Hidden,
            _ => Effect::Plain,
        }
    }
}
