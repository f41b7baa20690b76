//! What all the rules together do with one function.

use std::sync::Arc;

use fntrace_values::{NoInteger, Signature, Types};

use crate::actions::Actions;
use crate::condition::Condition;

/// What the rules do with one function. The default shows it, unless there is a size filter.
#[derive(Clone, Default)]
pub struct Summary {
    /// What happens at every call.
    pub actions: Actions,
    /// What the size filters compare.
    pub size: u64,
    /// What happens at a call for which all of some conditions hold.
    pub(crate) conditional: Vec<(Vec<Condition>, Actions)>,
    reader: Option<Arc<(Signature, Arc<Types>)>>,
}

impl Summary {
    /// Whether further actions depend on arguments.
    pub fn tests_arguments(&self) -> bool {
        !self.conditional.is_empty()
    }

    /// Says how to find those arguments. Until then no condition holds.
    pub fn read_arguments_by(&mut self, signature: Signature, types: Arc<Types>) {
        self.reader = Some(Arc::new((signature, types)));
    }

    pub(crate) fn actions_for(&self, arguments: &[u8]) -> Actions {
        let mut actions = self.actions;
        let holds = |condition: &Condition| {
            condition.holds(match self.reader.as_deref() {
                Some((signature, types)) => signature.integer(types, arguments, condition.argument),
                None => Err(NoInteger::Absent),
            })
        };
        for (conditions, more) in &self.conditional {
            if conditions.iter().all(holds) {
                actions.add(more);
            }
        }
        actions
    }
}
