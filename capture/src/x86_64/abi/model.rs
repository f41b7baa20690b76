//! One way in which a function may be called, and the order in which registers are given out.

use fntrace_libmcount::plan::spot;

use crate::evidence::Evidence;
use crate::passing::Passing;

/// The size of the x87's floating-point numbers, without their padding.
pub(crate) const EXTENDED_FLOAT_SIZE: u8 = 10;
/// The register in which a caller says where a result in memory is to go.
pub(crate) const RESULT_POINTER: u32 = spot::ARGUMENTS[0];

/// Damaged types can contain themselves, or spread without end. No real one takes this many steps.
pub(super) const MAX_STEPS: u32 = 1 << 12;
pub(super) const MAX_NESTING: u32 = 64;

/// Where a function's values are under one set of assumptions about its convention and types.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Model {
    /// One for each parameter, up to the first that can't be placed.
    pub(crate) arguments: Vec<Passing>,
    pub(crate) result: Option<Passing>,
    /// What is left for further arguments, unless they follow other rules.
    pub(crate) rest: Option<Allocator>,
}

impl Model {
    /// Whether the evidence for no parameter contradicts it.
    pub(crate) fn fits(&self, evidence: &[Evidence]) -> bool {
        let mut pairs = evidence.iter().zip(&self.arguments);
        !pairs.any(|(evidence, passing)| evidence.contradicts(passing))
    }
    pub(crate) fn has_argument_at(&self, spot: u32) -> bool {
        let mut parts = self.arguments.iter().flat_map(|passing| &passing.parts);
        parts.any(|part| part.spot == spot)
    }

    pub(crate) fn result_spots(&self) -> impl Iterator<Item = u32> {
        let parts = self.result.iter().flat_map(|result| &result.parts);
        parts.map(|part| part.spot)
    }
}

/// Hands out argument registers and stack slots in order.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Allocator {
    pub(super) integers: u32,
    pub(super) vectors: u32,
    stack: u32,
}

impl Allocator {
    pub(super) fn has(&self, integers: u32, vectors: u32) -> bool {
        self.integers + integers <= 6 && self.vectors + vectors <= 8
    }

    /// The spot of the next integer or pointer.
    pub(super) fn integer(&mut self) -> u32 {
        if !self.has(1, 0) {
            return self.stack(8, 8);
        }
        self.integers += 1;
        spot::ARGUMENTS[self.integers as usize - 1]
    }

    /// The spot of the next floating-point number.
    pub(super) fn float(&mut self, size: u32) -> u32 {
        if size == EXTENDED_FLOAT_SIZE.into() {
            return self.stack(16, 16);
        }
        if !self.has(0, 1) {
            return self.stack(size, size);
        }
        self.vectors += 1;
        spot::XMM + 16 * (self.vectors - 1)
    }

    pub(crate) fn next(&mut self, is_float: bool, size: u32) -> u32 {
        match is_float {
            true => self.float(size),
            false => self.integer(),
        }
    }

    pub(super) fn stack(&mut self, size: u32, align: u32) -> u32 {
        // Beyond this nothing can be read anyway, and sums stay in range.
        const FAR: u32 = 1 << 28;
        let start = self.stack.next_multiple_of(align.clamp(8, FAR)).min(FAR);
        self.stack = start + size.min(FAR);
        spot::STACK + start
    }
}

/// Hands out result registers in order.
#[derive(Default)]
pub(super) struct Results {
    integers: usize,
    vectors: u32,
}

impl Results {
    pub(super) fn next(&mut self, is_float: bool) -> u32 {
        if is_float {
            self.vectors += 1;
            return spot::XMM + 16 * (self.vectors - 1);
        }
        self.integers += 1;
        spot::RESULTS[(self.integers - 1).min(1)]
    }
}

/// The spot of a floating-point result of this size.
pub(crate) fn float_result(size: u8) -> u32 {
    match size {
        EXTENDED_FLOAT_SIZE => spot::X87,
        _ => spot::XMM,
    }
}
