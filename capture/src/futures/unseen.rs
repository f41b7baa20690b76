//! What the hooks will miss of a module's futures, so that the trace can say so.

use std::collections::{BTreeMap, HashMap, HashSet};

use fntrace_symbols::Entry;
use fntrace_values::{FutureType, Role};

use super::inlining::{Inlining, returns_poll};
use super::routines::{Reach, Routines};
use crate::dwarf::bare;

/// What is hooked in a module.
#[derive(Default)]
pub(super) struct Hooks<'a> {
    /// The role of each function that has one, and the ids of the futures that it finds first.
    pub(super) roles: HashMap<Entry<'a>, (Role, Vec<u32>)>,
    /// The ids of the futures in an executor's tasks. Its own functions show what becomes of them.
    pub(super) spawned: HashSet<u32>,
    /// Whether `__rust_dealloc` is hooked.
    pub(super) has_dealloc: bool,
}

/// The futures whose polls are not all seen.
#[derive(Debug, Default)]
pub struct UnseenPolls {
    /// The async bodies whose futures could not be found, by their places among the given functions.
    pub unrecognised: Vec<usize>,
    /// Likewise, those that share their code with another async fn.
    pub merged: Vec<usize>,
    /// By id, the futures that are inlined into a loop that polls them, each with the name of its function.
    pub inlined: BTreeMap<u32, String>,
}

/// The polls and the drops that are inlined where no hook stands for them.
pub(super) struct Unhooked<'a> {
    /// The ids of futures, each with the function that polls it.
    polls: Vec<(u32, Entry<'a>)>,
    /// The ids of the futures that are dropped.
    drops: HashSet<u32>,
}

impl<'a> Unhooked<'a> {
    pub(super) fn new(
        inlining: &Inlining<'a>,
        hooks: &Hooks<'a>,
        routines: &mut Routines<'a>,
    ) -> Self {
        let Hooks { roles, spawned, .. } = hooks;
        let mut polls = Vec::new();
        for &(function, body) in &inlining.polls {
            if !roles.get(&function).is_some_and(|(role, _)| is_poll(*role)) {
                let future = routines.future_of(body);
                let future = future.and_then(|of| routines.future_id(of));
                polls.extend(future.map(|future| (future, function)));
            }
        }

        let sees_frees = hooks.has_dealloc && !inlining.has_deallocs;
        let mut drops = HashSet::new();
        for drop in &inlining.drops {
            let dropped = match (drop.is_freed, sees_frees) {
                (true, true) => Vec::new(),
                (true, false) => routines.futures_in(drop.of, Reach::Owned),
                (false, _) => Vec::from_iter(routines.future_id(drop.of)),
            };
            let is_marked = |future: &u32| {
                let hook = roles.get(&drop.function);
                hook.is_some_and(|(role, marked)| {
                    matches!(role, Role::Drop | Role::Cancel) && marked.contains(future)
                })
            };
            let is_unseen = |future: &u32| !spawned.contains(future) && !is_marked(future);
            drops.extend(dropped.into_iter().filter(is_unseen));
        }
        Self { polls, drops }
    }

    /// `types` are by id, each with the ids of the futures that it may hold.
    pub(super) fn note(
        self,
        hooks: &Hooks<'a>,
        types: &mut [(FutureType, Vec<u32>)],
        unseen: &mut UnseenPolls,
    ) {
        let awaited = HashSet::<u32>::from_iter(types.iter().flat_map(|(_, held)| held).copied());
        let pollers = hooks.roles.values().filter(|(role, _)| is_poll(*role));
        let hooked = HashSet::<u32>::from_iter(pollers.flat_map(|(_, futures)| futures).copied());
        for (future, function) in self.polls {
            // A wrapper such as `Timeout` polls for the future that awaits it, and that one's hook sees both.
            let is_for_another = awaited.contains(&future) || hooked.contains(&future);
            if is_for_another && returns_poll(function) {
                continue;
            }
            // Of several functions, the one that the program itself calls says the most.
            let name = bare(function.name());
            if name == "block_on" || !unseen.inlined.contains_key(&future) {
                unseen.inlined.insert(future, name.to_owned());
            }
        }
        for future in self.drops {
            types[future as usize].0.may_be_dropped_unseen = true;
        }
    }
}

fn is_poll(role: Role) -> bool {
    matches!(role, Role::Poll { .. } | Role::Run { .. })
}
