//! Applies filters before a call is recorded, so that it costs less: a function that can never be
//! shown gets no patch, and the runtime passes over the calls that would be left out.

use crate::file::File;
use crate::hook::{Function, Hook};
use crate::module_plan::ModulePlan;
use crate::selection::Selection;
use crate::values::Values;
use fntrace_filter::{Effect, Rules};
use fntrace_libmcount::layout::{FILTER_FRAMES, Mode, depth_left};
use rayon::prelude::*;

fn effect(rules: &Rules, file: &File, function: &Function) -> Effect {
    let code = file.elf.bytes_at(function.address, function.size as usize);
    match function.with_subject(rules, file, |subject| rules.effect(subject)) {
        // There is nothing inside it, so its return need not be watched for.
        Effect::Seals if code.is_some_and(fntrace_patcher::is_leaf) => Effect::Hidden,
        effect => effect,
    }
}

/// Tells which functions of a file need no patch, since they can never be shown and trigger nothing.
#[derive(Clone, Copy)]
pub(crate) struct Hiding<'a> {
    rules: &'a Rules,
    values: &'a Values,
    file: &'a File,
}

impl<'a> Hiding<'a> {
    /// `None` if there can be none.
    pub(crate) fn new(rules: &'a Rules, selection: &'a Selection, file: &'a File) -> Option<Self> {
        // An allocation's line is that of the hidden call which leads to it.
        let is_possible = rules.may_hide_functions() && !selection.needs_total_order();
        is_possible.then_some(Self {
            rules,
            values: &selection.values,
            file,
        })
    }

    /// The rules that match such a function note it, so that none is taken for a typo.
    pub(crate) fn hides(&self, function: &Function) -> bool {
        let is_hidden = effect(self.rules, self.file, function) == Effect::Hidden;
        if is_hidden {
            self.values.note_hidden(self.file.name(), function);
        }
        is_hidden
    }

    /// Whether the filters hide the same functions as those that a cached plan was made with.
    pub(crate) fn agrees_with(&self, plan: &ModulePlan) -> bool {
        let hooks = plan.hooks.par_iter();
        let hooked = hooks.filter_map(|hook| hook.function.as_ref());
        let missed = plan.unpatched.par_iter().map(|(function, _)| function);
        plan.hidden.par_iter().all(|function| self.hides(function))
            && !hooked.chain(missed).any(|function| self.hides(function))
    }
}

/// What the filters make of each of a module's hooks.
#[derive(Default)]
pub struct Effects {
    by_hook: Vec<Effect>,
    /// Whether the runtime must record every call all the same.
    needs_every_call: bool,
}

impl Effects {
    pub(crate) fn new(
        rules: &Rules,
        selection: &Selection,
        file: &File,
        plan: &ModulePlan,
    ) -> Self {
        // An allocation counts wherever it is made.
        if selection.needs_total_order() {
            return Self {
                needs_every_call: true,
                ..Self::default()
            };
        }
        if rules.levels().is_none() || !rules.tells_functions_apart() {
            return Self::default();
        }
        let effect = |function: &Function| effect(rules, file, function);
        let of_hook = |hook: &Hook| hook.function.as_ref().map_or(Effect::Plain, effect);
        let imports = file.elf.imports();
        Self {
            by_hook: plan.hooks.par_iter().map(of_hook).collect(),
            // Fibers' stacks may lie inside a thread's own, where the runtime can't tell them from it.
            needs_every_call: imports.iter().any(|import| import.name == b"makecontext"),
        }
    }

    /// The effect of the hook with this index.
    pub fn of(&self, hook: usize) -> Effect {
        self.by_hook.get(hook).copied().unwrap_or_default()
    }

    /// Whether the runtime can tell how long each call that opens the filter lasts.
    pub fn can_be_followed(&self, hooks: &[Hook]) -> bool {
        let mut effects = self.by_hook.iter().zip(hooks);
        !self.needs_every_call
            && effects.all(|(&effect, hook)| effect != Effect::Opens || hook.mode == Mode::Timed)
    }
}

/// Encodes a limit on the depth of calls for the runtime's filter.
pub fn depth_left_for(levels: Option<u32>) -> u64 {
    let levels = levels.filter(|&levels| (levels as usize) < FILTER_FRAMES / 2);
    levels.map_or(depth_left::UNLIMITED, |levels| {
        depth_left::ZERO + u64::from(levels)
    })
}
