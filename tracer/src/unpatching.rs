//! Which functions `--auto-unpatch` has chosen.

use std::collections::HashSet;
use std::sync::mpsc::Receiver;

/// The functions that are unpatched in every process, present and future, by the runtime's numbers.
#[derive(Default)]
pub(crate) struct Unpatching {
    verdicts: Option<Receiver<u32>>,
    pub(crate) functions: HashSet<u32>,
}

impl Unpatching {
    pub(crate) fn new(verdicts: Receiver<u32>) -> Self {
        Self {
            verdicts: Some(verdicts),
            functions: HashSet::new(),
        }
    }

    /// The functions that have been chosen since the last call.
    pub(crate) fn take_new(&mut self) -> HashSet<u32> {
        let new: HashSet<_> = self.verdicts.iter().flat_map(Receiver::try_iter).collect();
        self.functions.extend(&new);
        new
    }
}
