//! Makes one list of routines from the symbols and the FDEs.

use gimli::UnwindContext;

use super::fdes::FdeRange;
use super::names::{SymbolClass, SymbolGroup, split_from};
use super::routine::{Kind, Routine};
use crate::unwind::Stack;
use crate::{Elf, Layout};

/// Walks symbols and FDEs together, in address order. Gives the routines and the labels.
pub(super) fn merge<'a>(
    elf: &Elf,
    layout: &Layout,
    named: Vec<SymbolGroup<'a>>,
    fdes: &[FdeRange],
) -> (Vec<Routine<'a>>, Vec<u64>) {
    let mut list = Routines {
        elf,
        layout,
        routines: Vec::with_capacity(named.len().max(fdes.len())),
        labels: Vec::new(),
        last_is_open: false,
        context: UnwindContext::new(),
    };
    let mut next_fde = 0;
    for symbol in named {
        while let Some(fde) = fdes.get(next_fde).filter(|fde| fde.start < symbol.address) {
            list.add_fde(fde);
            next_fde += 1;
        }
        let mut near = fdes[next_fde.saturating_sub(1)..].iter().take(2);
        let around = near.find(|fde| (fde.start..fde.end).contains(&symbol.address));
        list.add_symbol(symbol, around);
    }
    for fde in &fdes[next_fde..] {
        list.add_fde(fde);
    }
    (list.routines, list.labels)
}

struct Routines<'a, 'e> {
    elf: &'e Elf,
    layout: &'e Layout,
    routines: Vec<Routine<'a>>,
    labels: Vec<u64>,
    /// Whether the last routine has no size of its own, and so ends where the next thing starts.
    last_is_open: bool,
    context: UnwindContext<usize>,
}

impl<'a> Routines<'a, '_> {
    fn add_symbol(&mut self, symbol: SymbolGroup<'a>, fde: Option<&FdeRange>) {
        let address = symbol.address;
        let starts_fde = fde.is_some_and(|fde| fde.start == address);
        let is_inside = matches!(self.routines.last(), Some(last) if address < last.end());
        let is_typed = match symbol.class {
            SymbolClass::Function | SymbolClass::Resolver => true,
            SymbolClass::GlobalLabel if !is_inside || self.last_is_open => false,
            SymbolClass::LocalLabel if starts_fde && (!is_inside || self.last_is_open) => false,
            SymbolClass::Data if self.last_is_open => {
                self.end_last_at(address);
                return self.labels.push(address);
            }
            _ => return self.labels.push(address),
        };
        let stack = fde.and_then(|fde| match starts_fde {
            true => fde.stack,
            false => (self.elf.fde_at(fde.fde_address)?).stack_at(address, &mut self.context),
        });
        let kind = match kind_of(stack) {
            _ if split_from(symbol.name).is_some() => Kind::Part,
            Kind::Unproven if is_typed => Kind::Function,
            kind => kind,
        };
        let size = match (symbol.size, fde) {
            (0, Some(fde)) => fde.end - address,
            (0, None) => u64::MAX,
            (size, _) => size,
        };
        self.push(Routine {
            address,
            size,
            kind,
            symbol: Some(symbol.name),
            aliases: symbol.aliases,
            is_resolver: symbol.class == SymbolClass::Resolver,
            has_unwind_info: fde.is_some(),
            owner: fde.filter(|_| kind == Kind::Part).and_then(probable_owner),
        });
    }

    fn add_fde(&mut self, fde: &FdeRange) {
        if let Some(last) = self.routines.last_mut()
            && fde.start < last.end()
            && !self.last_is_open
        {
            // Patchable NOPs come before the FDE, and the child's side of `clone` has its own.
            last.has_unwind_info = true;
            return;
        }
        self.push(Routine {
            address: fde.start,
            size: fde.end - fde.start,
            kind: kind_of(fde.stack),
            symbol: None,
            aliases: Vec::new(),
            is_resolver: false,
            has_unwind_info: true,
            owner: probable_owner(fde),
        });
    }

    fn push(&mut self, mut routine: Routine<'a>) {
        let Some(section) = self.layout.code_around(routine.address) else {
            return;
        };
        self.end_last_at(routine.address);
        self.last_is_open = routine.size == u64::MAX;
        routine.size = routine.size.min(section.end - routine.address);
        self.routines.push(routine);
    }

    fn end_last_at(&mut self, address: u64) {
        if let Some(last) = self.routines.last_mut() {
            last.size = last.size.min(address - last.address);
        }
        self.last_is_open = false;
    }
}

fn kind_of(stack: Option<Stack>) -> Kind {
    match stack {
        Some(Stack::AfterCall) | None => Kind::Unproven,
        Some(Stack::InFrame) => Kind::Part,
        Some(Stack::NoCaller) => Kind::Outermost,
    }
}

fn probable_owner(fde: &FdeRange) -> Option<u64> {
    fde.listed_after.filter(|&start| start > fde.start)
}
