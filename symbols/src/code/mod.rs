//! A module's functions and their parts, from its symbols and its unwind tables together.

mod cfi;
mod frames;
mod indirect;
mod lsda;
mod names;
mod patchable;
mod sleds;

use std::borrow::Cow;
use std::collections::HashMap;

use gimli::UnwindContext;
use rayon::prelude::*;

use crate::unwind::Stack;
use crate::{Elf, Layout};
use frames::Described;
pub use indirect::IndirectFunction;
use names::{Claim, Named, split_from};

/// What the file says about the first byte of a routine.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// It is the entry of a function.
    Function,
    /// It has no function symbol, and the unwind tables don't rule out an entry. The cold part of a
    /// function without a frame looks the same, so only the way it is reached can tell.
    Unproven,
    /// It is a part of another function: named as one, or entered with a frame already built.
    Part,
    /// It has no caller: a program's or a thread's first instruction, or a signal restorer.
    Outermost,
}

/// One contiguous piece of code: a function or a part of one.
#[derive(Clone, Debug)]
pub struct Routine<'a> {
    /// The address of the first byte.
    pub address: u64,
    /// The size in bytes, never 0. Where the file gives none, it runs up to whatever comes next.
    pub size: u64,
    /// What it is.
    pub kind: Kind,
    /// The best of its symbols: exported before local, then by fewest leading underscores, then
    /// global before weak.
    pub symbol: Option<&'a [u8]>,
    /// Its other symbols.
    pub aliases: Vec<&'a [u8]>,
    /// Whether its symbols are those of an ifunc, of which it is only the resolver.
    pub is_resolver: bool,
    /// Whether the unwind tables describe it. Compiled code nearly always is, assembly often not.
    pub has_unwind_info: bool,
    /// If it is a part, the entry of its function. Without symbols this rests on GCC listing a cold
    /// part's FDE after its function's and placing its code before, which real functions can mimic.
    pub owner: Option<u64>,
}

impl<'a> Routine<'a> {
    /// The address after the last byte.
    pub fn end(&self) -> u64 {
        self.address + self.size
    }

    /// The raw name, or `module+0xADDRESS` if there is no symbol.
    pub fn name(&self, module: &str) -> Cow<'a, str> {
        match self.symbol {
            Some(symbol) => text_of(symbol, self.is_resolver),
            None => format!("{module}+{:#x}", self.address).into(),
        }
    }

    /// The other raw names.
    pub fn other_names(&self) -> impl Iterator<Item = Cow<'a, str>> {
        self.aliases
            .iter()
            .map(|alias| text_of(alias, self.is_resolver))
    }
}

fn text_of(symbol: &[u8], is_resolver: bool) -> Cow<'_, str> {
    // Checking alone is several times faster than the lossy conversion.
    let text = str::from_utf8(symbol).map_or_else(|_| String::from_utf8_lossy(symbol), Cow::from);
    // The one call that picks `strlen` must not pass for a call of it.
    if is_resolver {
        text + ".resolver"
    } else {
        text
    }
}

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
    /// The raw names of the functions that start at wanted addresses, as [`Routine::name`] would
    /// give them. It needs only symbols, so a debug file will do.
    pub fn names_at(
        &self,
        is_wanted: impl Fn(u64) -> bool,
    ) -> impl Iterator<Item = (u64, Cow<'_, str>)> {
        (names::read(self, is_wanted).into_iter())
            .filter(|named| named.claim != Claim::Data)
            .map(|named| {
                (
                    named.address,
                    text_of(named.name, named.claim == Claim::Resolver),
                )
            })
    }

    /// Finds the routines in `layout.code`, in parallel.
    pub fn code(&self, layout: &Layout) -> Code<'_> {
        let (named, (frames, landing_pads)) = rayon::join(
            || names::read(self, |address| layout.is_code(address)),
            || frames::read(self, layout),
        );
        let (mut routines, labels) = merge(self, layout, named, &frames);
        drop_superseded(self, &mut routines);
        cfi::drop_stand_ins(self, &mut routines);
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

/// Walks symbols and FDEs together, in address order.
fn merge<'a>(
    elf: &Elf,
    layout: &Layout,
    named: Vec<Named<'a>>,
    frames: &[Described],
) -> (Vec<Routine<'a>>, Vec<u64>) {
    let mut list = Routines {
        elf,
        layout,
        routines: Vec::with_capacity(named.len().max(frames.len())),
        labels: Vec::new(),
        last_is_open: false,
        context: UnwindContext::new(),
    };
    let mut next_frame = 0;
    for symbol in named {
        while let Some(frame) = frames
            .get(next_frame)
            .filter(|frame| frame.start < symbol.address)
        {
            list.add_frame(frame);
            next_frame += 1;
        }
        let around = frames[next_frame.saturating_sub(1)..]
            .iter()
            .take(2)
            .find(|frame| (frame.start..frame.end).contains(&symbol.address));
        list.add_symbol(symbol, around);
    }
    for frame in &frames[next_frame..] {
        list.add_frame(frame);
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
    fn add_symbol(&mut self, symbol: Named<'a>, frame: Option<&Described>) {
        let address = symbol.address;
        let starts_frame = frame.is_some_and(|frame| frame.start == address);
        let is_inside = self
            .routines
            .last()
            .is_some_and(|last| address < last.end());
        let is_typed = match symbol.claim {
            Claim::Function | Claim::Resolver => true,
            Claim::GlobalLabel if !is_inside || self.last_is_open => false,
            Claim::LocalLabel if starts_frame && (!is_inside || self.last_is_open) => false,
            Claim::Data if self.last_is_open => {
                self.end_last_at(address);
                return self.labels.push(address);
            }
            _ => return self.labels.push(address),
        };
        let stack = frame.and_then(|frame| {
            if starts_frame {
                return frame.stack;
            }
            self.elf
                .frame_at(frame.fde)?
                .stack_at(address, &mut self.context)
        });
        let kind = match kind_of(stack) {
            _ if split_from(symbol.name).is_some() => Kind::Part,
            Kind::Unproven if is_typed => Kind::Function,
            kind => kind,
        };
        let size = match (symbol.size, frame) {
            (0, Some(frame)) => frame.end - address,
            (0, None) => u64::MAX,
            (size, _) => size,
        };
        self.push(Routine {
            address,
            size,
            kind,
            symbol: Some(symbol.name),
            aliases: symbol.aliases,
            is_resolver: symbol.claim == Claim::Resolver,
            has_unwind_info: frame.is_some(),
            owner: frame
                .filter(|_| kind == Kind::Part)
                .and_then(probable_owner),
        });
    }

    fn add_frame(&mut self, frame: &Described) {
        if let Some(last) = self.routines.last_mut()
            && frame.start < last.end()
            && !self.last_is_open
        {
            // Patchable NOPs come before the FDE, and the child's side of `clone` has its own.
            last.has_unwind_info = true;
            return;
        }
        self.push(Routine {
            address: frame.start,
            size: frame.end - frame.start,
            kind: kind_of(frame.stack),
            symbol: None,
            aliases: Vec::new(),
            is_resolver: false,
            has_unwind_info: true,
            owner: probable_owner(frame),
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

fn probable_owner(frame: &Described) -> Option<u64> {
    frame.listed_after.filter(|&start| start > frame.start)
}

/// BOLT takes a function's symbol along when it moves it, but leaves the dead original and its FDE.
fn drop_superseded(elf: &Elf, routines: &mut Vec<Routine<'_>>) {
    if let Some(originals) = elf.section_range(".bolt.org.text")
        && elf.static_symbols().iter().next().is_some()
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
            .and_then(split_from)
            .and_then(|name| owners.get(name))
        else {
            continue;
        };
        routine.owner = match candidates[..] {
            [only] => Some(only),
            _ => routine
                .owner
                .filter(|guess| candidates.binary_search(guess).is_ok()),
        };
    }
}
