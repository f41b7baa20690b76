//! Carries out the drain's verdicts on tiny and hot functions.

use super::Supervisor;
use std::collections::HashSet;

impl Supervisor<'_> {
    pub(super) fn unpatch_tiny_functions(&mut self) {
        let functions = self.session.unpatching.take_new();
        if functions.is_empty() {
            return;
        }
        // No chunk that lacks their calls may reach the disk before the word of it.
        let mut recorder = self.session.drain.recorder();
        let spaces = self.tasks.values().filter_map(|task| task.space.as_ref());
        let mut seen = HashSet::new();
        let switched: Vec<_> = (spaces.map(|space| space.borrow()))
            .filter(|space| seen.insert(space.id))
            .flat_map(|space| space.switch_off(&functions))
            .collect();
        recorder.note_unpatched(&switched);
    }
}
