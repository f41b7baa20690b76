//! Calling conventions: from a function's types to the registers and stack that hold its values.
//!
//! DWARF leaves some things unsaid, such as `extern "C"` and `#[repr(C)]`. So a function may have
//! several possible [`Model`]s, and its code has to decide among them.

mod rust;
mod system_v;
pub(crate) mod win64;

pub(crate) use rust::may_be_extern;

use fntrace_libmcount::plan::spot;
use fntrace_values::Language;

use crate::dwarf::{Nodes, Subprogram};

/// Damaged types can contain themselves, or spread without end. No real one takes this many steps.
const MAX_STEPS: u32 = 1 << 12;
const MAX_NESTING: u32 = 64;

/// Some bytes of a value that travel together.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Part {
    pub(crate) at: u32,
    pub(crate) size: u32,
    /// See [`spot`].
    pub(crate) spot: u32,
    /// Whether only the lowest bit is set or cleared, and the others are whatever they were.
    pub(crate) is_bit: bool,
}

impl Part {
    pub(crate) fn new(at: u32, size: u32, spot: u32) -> Self {
        Part {
            at,
            size,
            spot,
            is_bit: false,
        }
    }

    pub(crate) fn is_vector(&self) -> bool {
        (spot::XMM..spot::X87).contains(&self.spot)
    }

    /// The spot of the value's byte at this offset, if it is in this part.
    pub(crate) fn spot_of(&self, offset: u64) -> Option<u32> {
        let within = offset.checked_sub(self.at.into())?;
        (within < self.size.into()).then(|| self.spot + within as u32)
    }
}

/// How one value travels.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Passing {
    pub(crate) parts: Vec<Part>,
    /// Whether the parts are those of a pointer to the value.
    pub(crate) is_indirect: bool,
}

impl Passing {
    pub(crate) fn direct(parts: Vec<Part>) -> Self {
        Passing {
            parts,
            is_indirect: false,
        }
    }

    pub(crate) fn behind(spot: u32) -> Self {
        Passing {
            parts: vec![Part::new(0, 8, spot)],
            is_indirect: true,
        }
    }

    /// A result that is written where the hidden first argument points.
    fn in_callers_memory() -> Self {
        Passing::behind(spot::KEPT)
    }
}

/// One way in which a function may be called.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Model {
    /// As far as they can be placed.
    pub(crate) arguments: Vec<Passing>,
    pub(crate) result: Option<Passing>,
    /// What is left for further arguments, unless they follow other rules.
    pub(crate) rest: Option<Allocator>,
}

/// Hands out argument registers and stack slots in order.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Allocator {
    integers: u32,
    vectors: u32,
    stack: u32,
}

impl Allocator {
    fn has(&self, integers: u32, vectors: u32) -> bool {
        self.integers + integers <= 6 && self.vectors + vectors <= 8
    }

    /// The spot of the next integer or pointer.
    pub(crate) fn integer(&mut self) -> u32 {
        if !self.has(1, 0) {
            return self.stack(8, 8);
        }
        self.integers += 1;
        spot::ARGUMENTS[self.integers as usize - 1]
    }

    /// The spot of the next floating-point number.
    pub(crate) fn float(&mut self, size: u32) -> u32 {
        if !self.has(0, 1) {
            return self.stack(size, size);
        }
        self.vectors += 1;
        spot::XMM + 16 * (self.vectors - 1)
    }

    pub(crate) fn stack(&mut self, size: u32, align: u32) -> u32 {
        // Beyond this nothing can be read anyway, and sums stay in range.
        const FAR: u32 = 1 << 28;
        let start = self.stack.next_multiple_of(align.clamp(8, FAR)).min(FAR);
        self.stack = start + size.min(FAR);
        spot::STACK + start
    }
}

/// Hands out result registers in order.
#[derive(Default)]
struct Results {
    integers: usize,
    vectors: u32,
}

impl Results {
    fn next(&mut self, is_float: bool) -> u32 {
        if is_float {
            self.vectors += 1;
            return spot::XMM + 16 * (self.vectors - 1);
        }
        self.integers += 1;
        spot::RESULTS[(self.integers - 1).min(1)]
    }
}

/// The models that fit a function's types, the likeliest first.
pub(crate) fn models<'a>(function: &Subprogram<'a>, nodes: &mut Nodes<'a>) -> Vec<Model> {
    let all = match function.language {
        Language::C => system_v::models(function, nodes),
        Language::Rust => rust::models(function, nodes),
    };
    let mut distinct = Vec::new();
    for model in all {
        if !distinct.contains(&model) {
            distinct.push(model);
        }
    }
    distinct
}
