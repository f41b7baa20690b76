//! The plans that the crate gives for an event, a function and a module.

use std::collections::BTreeSet;

use fntrace_libmcount::plan::{Op, index_entry};
use fntrace_values::{Signature, Type, TypeId};

/// The plan for one kind of event.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Plan {
    pub(crate) first_op: u32,
    pub(crate) short_words: u32,
}

impl Plan {
    /// What the runtime's index holds if the module's ops start at `base`.
    pub fn index_entry(self, base: u32) -> u32 {
        index_entry(base + self.first_op, self.short_words)
    }

    /// Whether the assembly hooks run the plan themselves.
    pub fn is_short(self) -> bool {
        self.short_words != 0
    }
}

/// How to record and read one function's values.
#[derive(Clone, Debug, Default)]
pub struct FunctionPlan {
    /// For the trace. Its ids are indices into [`Plans::types`].
    pub signature: Signature,
    /// What to do at its entry.
    pub entry: Option<Plan>,
    /// What to do at its return.
    pub exit: Option<Plan>,
    /// Two functions with the same number here copy the same registers at a return, so that one's
    /// bytes serve the other after a tail call. It is 0 without an `exit`.
    pub result_layout: u8,
    /// Whether its events may have blocks that are to be filled with functions' names.
    pub has_names: bool,
}

impl FunctionPlan {
    /// Adjusts the plans after `ops` more ops have been put before their own.
    pub fn shift(&mut self, ops: u32) {
        (self.entry.iter_mut().chain(&mut self.exit)).for_each(|plan| plan.first_op += ops);
    }
}

/// The plans for one module.
#[derive(Debug, Default)]
pub struct Plans {
    /// One for each function that was given, unless there is nothing to record or show.
    pub functions: Vec<Option<FunctionPlan>>,
    /// The types of their values, by id.
    pub types: Vec<Type>,
    /// The ops of all the plans. They hold no address, and may be put anywhere.
    pub ops: Vec<Op>,
    /// How many of the module's own functions needed a signature.
    pub sought: usize,
    /// How many of the `sought` functions had a signature.
    pub found: usize,
    /// The languages that we don't read, and in which some of the other functions are written.
    pub unread_languages: BTreeSet<&'static str>,
}

impl Plans {
    pub(crate) fn append(&mut self, mut other: Plans) {
        let (types, ops) = (self.types.len() as u32, self.ops.len() as u32);
        let shift = |id: &mut TypeId| id.0 += types;
        other.types.iter_mut().for_each(|of| of.for_each_id(shift));
        for planned in other.functions.iter_mut().flatten() {
            planned.signature.for_each_id(shift);
            planned.shift(ops);
        }
        self.functions.append(&mut other.functions);
        self.types.append(&mut other.types);
        self.ops.append(&mut other.ops);
        self.sought += other.sought;
        self.found += other.found;
        self.unread_languages.append(&mut other.unread_languages);
    }
}
