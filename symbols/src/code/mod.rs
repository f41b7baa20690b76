//! A module's functions and their parts, from its symbols and its unwind tables together.

mod cfi_sanitizer;
mod fdes;
mod ifunc;
mod lsda;
mod merge;
mod names;
mod patchable;
mod routine;
mod sleds;

use std::borrow::Cow;
use std::collections::HashMap;

use rayon::prelude::*;

use crate::{Elf, Layout};
pub use ifunc::IndirectFunction;
use merge::merge;
use names::{SymbolClass, split_from};
use routine::text_of;
pub use routine::{Kind, Routine};

/// All the code that a module describes.
#[derive(Clone, Debug, Default)]
pub struct Code<'a> {
    /// The routines, sorted by address and without overlaps. PLT stubs are not among them.
    pub routines: Vec<Routine<'a>>,
    /// Where the unwinder resumes a function to run a destructor or a handler.
    pub landing_pads: Vec<u64>,
    /// The addresses of labels inside routines, and of data among them.
    pub labels: Vec<u64>,
    /// The first bytes of XRay's sleds, and of the patchable NOPs before entries.
    pub sleds: Vec<u64>,
}

impl Elf {
    /// The raw names of the functions that start at the addresses which `keep` accepts, as
    /// [`Routine::name`] would give them. It needs only symbols, so a debug file will do.
    pub fn names_at(
        &self,
        keep: impl Fn(u64) -> bool,
    ) -> impl Iterator<Item = (u64, Cow<'_, str>)> {
        (names::read(self, keep).into_iter())
            .filter(|named| named.class != SymbolClass::Data)
            .map(|named| {
                let is_resolver = named.class == SymbolClass::Resolver;
                (named.address, text_of(named.name, is_resolver))
            })
    }

    /// Finds the routines in `layout.code`, in parallel.
    pub fn code(&self, layout: &Layout) -> Code<'_> {
        let (named, (fdes, landing_pads)) = rayon::join(
            || names::read(self, |address| layout.is_code(address)),
            || fdes::read(self, layout),
        );
        let (mut routines, labels) = merge(self, layout, named, &fdes);
        drop_superseded(self, &mut routines);
        cfi_sanitizer::drop_non_functions(self, &mut routines);
        patchable::include_leading_nops(self, layout, &mut routines);
        find_owners_by_name(&mut routines);
        Code {
            sleds: sleds::starts(self, &routines),
            routines,
            landing_pads,
            labels,
        }
    }
}

/// BOLT takes a function's symbol along when it moves it, but leaves the dead original and its FDE.
fn drop_superseded(elf: &Elf, routines: &mut Vec<Routine<'_>>) {
    if let Some(originals) = elf.section_range(".bolt.org.text")
        && elf.has_static_symbols()
    {
        routines
            .retain(|routine| routine.symbol.is_some() || !originals.contains(&routine.address));
    }
}

/// Gives each named part its function. Where static functions share the name, the guess from the
/// order of the FDEs stands if it has that name too.
fn find_owners_by_name(routines: &mut [Routine<'_>]) {
    let mut owners: HashMap<&[u8], Vec<u64>> = routines
        .iter()
        .filter_map(|routine| Some((split_from(routine.symbol?)?, Vec::new())))
        .collect();
    if owners.is_empty() {
        return;
    }
    let found: Vec<(&[u8], u64)> = routines
        .par_iter()
        .flat_map_iter(|routine| {
            let names = routine.symbol.iter().chain(&routine.aliases);
            names
                .filter(|name| owners.contains_key(**name))
                .map(|name| (*name, routine.address))
        })
        .collect();
    for (name, address) in found {
        owners.entry(name).or_default().push(address);
    }
    for routine in routines {
        let Some(candidates) = routine
            .symbol
            .and_then(|name| owners.get(split_from(name)?))
        else {
            continue;
        };
        let is_candidate = |guess: &u64| candidates.binary_search(guess).is_ok();
        routine.owner = match candidates[..] {
            [only] => Some(only),
            _ => routine.owner.filter(is_candidate),
        };
    }
}
