//! Spares the calls that the filters would leave out: by no patch, or by the runtime passing over them.

use crate::file::File;
use crate::prepare::{Function, Hook, Mode, Prepared};
use crate::selection::Selection;
use crate::values::Values;
use fntrace_filter::{Effect, Name, Rules, Subject};
use fntrace_libmcount::layout::{GATE_FRAMES, room};
use rayon::prelude::*;

/// Shows a function to the rules.
pub(crate) fn with_subject<T>(
    rules: &Rules,
    file: &File,
    function: &Function,
    ask: impl FnOnce(&Subject) -> T,
) -> T {
    let line = (rules.needs_sources() && !function.is_import)
        .then(|| (file.elf.debug_info().ok()?).definition(function.address, &function.name))
        .flatten();
    ask(&Subject {
        name: Name::new(function.name.as_str().into()),
        aliases: &function.aliases,
        module: &file.path,
        file: line.as_ref().map(|line| &*line.file),
        size: function.size,
        is_library_call: function.is_import,
    })
}

fn effect(rules: &Rules, file: &File, function: &Function) -> Effect {
    let code = file.elf.bytes_at(function.address, function.size as usize);
    match with_subject(rules, file, function, |subject| rules.effect(subject)) {
        // There is nothing inside it, so its return need not be watched for.
        Effect::Seals if code.is_some_and(fntrace_patcher::is_leaf) => Effect::Hidden,
        effect => effect,
    }
}

/// Tells which functions of a file need no patch, since they can never be shown and trigger nothing.
pub(crate) struct Hiding<'a> {
    rules: &'a Rules,
    values: &'a Values,
    file: &'a File,
}

impl<'a> Hiding<'a> {
    /// `None` if there can be none.
    pub(crate) fn new(rules: &'a Rules, selection: &'a Selection, file: &'a File) -> Option<Self> {
        // An allocation's line is that of the hidden call which leads to it.
        let is_possible = rules.may_hide_functions() && !selection.allocators;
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
}

/// What the filters make of each of a module's hooks.
#[derive(Default)]
pub(crate) struct Effects {
    by_hook: Vec<Effect>,
    /// Their stacks may lie inside a thread's own, where the runtime can't tell them from it.
    makes_fibers: bool,
    /// An allocation counts wherever it is made.
    needs_every_call: bool,
}

impl Effects {
    pub(crate) fn new(
        rules: &Rules,
        selection: &Selection,
        file: &File,
        prepared: &Prepared,
    ) -> Self {
        if selection.allocators {
            return Self {
                needs_every_call: true,
                ..Self::default()
            };
        }
        if rules.levels().is_none() || !rules.tells_functions_apart() {
            return Self::default();
        }
        let effect = |function: &Function| effect(rules, file, function);
        let hooks = prepared.hooks.par_iter();
        Self {
            by_hook: hooks
                .map(|hook| hook.function.as_ref().map_or(Effect::Plain, effect))
                .collect(),
            makes_fibers: file
                .elf
                .imports()
                .iter()
                .any(|it| it.name == b"makecontext"),
            needs_every_call: false,
        }
    }

    pub(crate) fn of(&self, hook: usize) -> Effect {
        self.by_hook.get(hook).copied().unwrap_or_default()
    }

    /// Whether the runtime can tell how long each call that opens the gate lasts.
    pub(crate) fn can_be_followed(&self, hooks: &[Hook]) -> bool {
        let mut effects = self.by_hook.iter().zip(hooks);
        !self.makes_fibers
            && !self.needs_every_call
            && effects.all(|(&effect, hook)| effect != Effect::Opens || hook.mode == Mode::Timed)
    }
}

/// The runtime's word for this many levels.
pub(crate) fn room_for(levels: Option<u32>) -> u64 {
    let levels = levels.filter(|&levels| (levels as usize) < GATE_FRAMES / 2);
    levels.map_or(room::OPEN, |levels| room::CLOSED + u64::from(levels))
}
