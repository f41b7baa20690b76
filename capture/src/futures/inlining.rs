//! Finds the polls and the drops of futures that the optimiser has inlined, which no hook sees as calls.

use std::collections::HashMap;

use fntrace_symbols::{DebugInfo, Entry, Unit};
use rayon::prelude::*;

use super::scopes::{DROP_GLUE, is_async_body, origin_if_inlined, type_arguments};
use crate::dwarf::{Die, bare};

/// What is inlined in all of a module's functions.
#[derive(Default)]
pub(super) struct Inlining<'a> {
    /// Each function, with an async body that is inlined there and not into another one.
    pub(super) polls: Vec<(Entry<'a>, Entry<'a>)>,
    pub(super) drops: Vec<InlinedDrop<'a>>,
    /// Whether some memory is freed without a call of `__rust_dealloc`.
    pub(super) has_deallocs: bool,
}

/// The drop of a type that is, or is generic over, a future.
pub(super) struct InlinedDrop<'a> {
    pub(super) function: Entry<'a>,
    pub(super) of: Entry<'a>,
    /// Whether it is a part of the drop of a `Box` or a `Vec`, which then frees the memory.
    pub(super) is_freed: bool,
}

#[derive(Clone, Copy)]
enum Callee<'a> {
    AsyncBody,
    Drop {
        of: Entry<'a>,
        is_freed: bool,
    },
    /// Takes a future by value, so it can drop only one that has never been polled.
    Boxing,
    Dealloc,
    Other,
}

/// What holds for all that is inlined into a function or an inlined call.
#[derive(Clone, Copy, Default)]
struct Scope {
    is_in_async_body: bool,
    is_in_dealloc: bool,
    is_freed: bool,
    is_unpolled: bool,
}

impl Scope {
    fn enter(mut self, callee: Callee<'_>) -> Self {
        match callee {
            Callee::AsyncBody => self.is_in_async_body = true,
            Callee::Drop { is_freed, .. } => self.is_freed |= is_freed,
            Callee::Boxing => self.is_unpolled = true,
            Callee::Dealloc => self.is_in_dealloc = true,
            Callee::Other => {}
        }
        self
    }
}

impl<'a> Inlining<'a> {
    pub(super) fn new(info: &'a DebugInfo) -> Self {
        let units = Vec::from_iter(info.units());
        let found = units.into_par_iter().map(Self::of_unit);
        found.reduce(Self::default, |mut all, other| {
            all.polls.extend(other.polls);
            all.drops.extend(other.drops);
            all.has_deallocs |= other.has_deallocs;
            all
        })
    }

    fn of_unit(unit: Unit<'a>) -> Self {
        let mut found = Self::default();
        #[expect(clippy::mutable_key_type, reason = "an entry hashes by its place")]
        let mut callees = HashMap::new();
        let mut open: Vec<(isize, Entry<'a>, Scope)> = Vec::new();
        for below in unit.root().descendants_with(origin_if_inlined) {
            let (depth, entry, tag) = (below.depth, below.entry, below.tag());
            while open.pop_if(|outer| outer.0 >= depth).is_some() {}
            let outer = open.last().copied();
            let Some((_, function, scope)) =
                outer.filter(|_| tag == gimli::DW_TAG_inlined_subroutine)
            else {
                if tag == gimli::DW_TAG_subprogram
                    && below.has(gimli::DW_AT_low_pc)
                    && is_linked(entry)
                {
                    open.push((depth, entry, Scope::default().enter(classify(entry))));
                }
                continue;
            };
            let Some(origin) = below.value.and_then(|link| unit.follow(link)) else {
                continue;
            };
            let callee = *callees.entry(origin).or_insert_with(|| classify(origin));
            let inner = scope.enter(callee);
            match callee {
                Callee::AsyncBody if !scope.is_in_async_body => {
                    found.polls.push((function, origin))
                }
                Callee::Drop { of, .. } if !scope.is_unpolled => found.drops.push(InlinedDrop {
                    function,
                    of,
                    is_freed: inner.is_freed,
                }),
                Callee::Dealloc => found.has_deallocs |= !scope.is_in_dealloc,
                _ => {}
            }
            open.push((depth, function, inner));
        }
        found
    }
}

/// The linker leaves the entries of the functions that it discards, with 0 or a mark for an address.
fn is_linked(function: Entry<'_>) -> bool {
    let address = || {
        let value = function.read()?.attr_value(gimli::DW_AT_low_pc)?;
        function.unit.gimli().attr_address(value).ok()?
    };
    address().is_some_and(|address| (1..u64::MAX - 1).contains(&address))
}

fn classify(function: Entry<'_>) -> Callee<'_> {
    let name = function.name();
    let arguments = &name[bare(name).len()..];
    let is_in_boxed_rs = || {
        let line = function.declared_at();
        line.is_some_and(|line| line.file.ends_with("/alloc/src/boxed.rs"))
    };
    match bare(name) {
        "__rust_dealloc" | "__rdl_dealloc" => Callee::Dealloc,
        _ if is_async_body(name) => Callee::AsyncBody,
        _ if !arguments.contains("{async_") => Callee::Other,
        "new" | "pin" if is_in_boxed_rs() => Callee::Boxing,
        glue if DROP_GLUE.contains(&glue) => {
            let owners = ["<alloc::boxed::Box<", "<alloc::vec::Vec<"];
            let is_freed = owners.iter().any(|owner| arguments.starts_with(owner));
            let dropped = type_arguments(function).next();
            dropped.map_or(Callee::Other, |of| Callee::Drop { of, is_freed })
        }
        _ => Callee::Other,
    }
}

/// Whether a function's result is a `Poll`, so that it may be polling on behalf of a future.
pub(super) fn returns_poll(function: Entry<'_>) -> bool {
    let result = function.inherited(gimli::DW_AT_type);
    let result = result.and_then(|(unit, link)| Die::read(unit.follow(link)?));
    result.is_some_and(|result| result.name().contains("Poll<"))
}
