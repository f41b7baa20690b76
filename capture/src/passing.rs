//! Which registers and stack slots hold a value, as the runtime's [`spot`]s.

use fntrace_libmcount::plan::spot;

/// Some bytes of a value that are passed in one register, or together on the stack.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Part {
    /// The offset in the value.
    pub(crate) at: u32,
    pub(crate) size: u32,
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
        spot::VECTORS.contains(&self.spot)
    }

    /// The spot of the value's byte at this offset, if it is in this part.
    pub(crate) fn spot_of(&self, offset: u64) -> Option<u32> {
        let within = offset.checked_sub(self.at.into())?;
        (within < self.size.into()).then(|| self.spot + within as u32)
    }
}

/// How one value is passed.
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

    pub(crate) fn whole(size: u32, spot: u32) -> Self {
        Passing::direct(vec![Part::new(0, size, spot)])
    }

    pub(crate) fn behind(spot: u32) -> Self {
        Passing {
            parts: vec![Part::new(0, 8, spot)],
            is_indirect: true,
        }
    }

    /// A result that is written where the hidden first argument points.
    pub(crate) fn in_callers_memory() -> Self {
        Passing::behind(spot::KEPT)
    }
}
