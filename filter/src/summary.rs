//! What all the rules together do with one function.

use std::sync::Arc;

use fntrace_values::{Signature, Types};

use crate::actions::Actions;
use crate::condition::Condition;

/// What the rules do with one function. The default shows it, unless there is a size filter.
#[derive(Clone, Default)]
pub struct Summary {
    /// What happens at every call.
    pub actions: Actions,
    /// What the size filters compare.
    pub size: u64,
    pub(crate) conditional: Vec<(Condition, Actions)>,
    reader: Option<Arc<(Signature, Arc<Types>)>>,
}

impl Summary {
    /// The N of each `argN` on which further actions depend.
    pub fn tested_arguments(&self) -> impl Iterator<Item = u32> {
        self.conditional.iter().map(|(it, _)| it.argument)
    }

    /// Says how to find those arguments. Until then no condition holds.
    pub fn read_arguments_by(&mut self, signature: Signature, types: Arc<Types>) {
        self.reader = Some(Arc::new((signature, types)));
    }

    pub(crate) fn actions_for(&self, arguments: &[u8]) -> Actions {
        let mut actions = self.actions;
        for (condition, more) in &self.conditional {
            let value = (self.reader.as_deref()).and_then(|(signature, types)| {
                signature.integer(types, arguments, condition.argument)
            });
            if value.is_some_and(|value| condition.holds(value)) {
                actions.add(more);
            }
        }
        actions
    }
}
