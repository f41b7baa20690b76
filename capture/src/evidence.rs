//! Where DWARF shows a parameter to be at the entry, against which calling conventions are checked.

use fntrace_libmcount::plan::spot;

use crate::passing::{Part, Passing};

#[derive(Clone, Debug, Default)]
pub(crate) struct Evidence {
    /// Offsets in the value, each with its spot.
    pub(crate) bytes: Vec<(u64, u32)>,
    /// The spot of a pointer to the value.
    pub(crate) pointer: Option<u32>,
    /// Whether the value is given in pieces, as it is once LLVM has taken it apart.
    pub(crate) is_in_pieces: bool,
    /// The DWARF number of a register that it starts in, though no known convention uses that one.
    pub(crate) unusual_register: Option<usize>,
}

impl Evidence {
    /// Whether any of the value, or a pointer to it, starts at this spot.
    pub(crate) fn names(&self, spot: u32) -> bool {
        self.pointer == Some(spot) || self.bytes.iter().any(|&(_, origin)| origin == spot)
    }

    pub(crate) fn contradicts(&self, passing: &Passing) -> bool {
        if passing.is_indirect {
            let pointer = &passing.parts[0];
            let is_about_pointer = self.bytes.is_empty() || self.lacks_deref(pointer);
            return !is_about_pointer || self.pointer.is_some_and(|spot| spot != pointer.spot);
        }
        // Padding is copied about with whatever lies next to it.
        let differs = |&(offset, spot): &(u64, u32)| {
            let mut expected = passing.parts.iter().filter_map(|part| part.spot_of(offset));
            expected.next().is_some_and(|expected| expected != spot)
        };
        self.pointer.is_some() || self.bytes.iter().any(differs)
    }

    /// Where a pointer to the value is passed on the stack, LLVM may say that the value is there.
    fn lacks_deref(&self, pointer: &Part) -> bool {
        self.stack_spot() == Some(pointer.spot)
    }

    pub(crate) fn stack_spot(&self) -> Option<u32> {
        let &(offset, spot) = self.bytes.first()?;
        (offset == 0 && spot >= spot::STACK && !self.is_in_pieces).then_some(spot)
    }

    pub(crate) fn confirms(&self, passing: &Passing, part: &Part) -> bool {
        let agrees = |&(offset, spot): &(u64, u32)| part.spot_of(offset) == Some(spot);
        match passing.is_indirect {
            true => self.pointer == Some(part.spot) || self.lacks_deref(part),
            false => self.bytes.iter().any(agrees),
        }
    }

    /// The passing that this evidence shows without any model.
    pub(crate) fn to_passing(&self) -> Passing {
        if let Some(pointer) = self.pointer {
            return Passing::behind(pointer);
        }
        let runs = self.bytes.chunk_by(|a, b| (a.0 + 1, a.1 + 1) == *b);
        let part = |run: &[(u64, u32)]| Part::new(run[0].0 as u32, run.len() as u32, run[0].1);
        Passing::direct(runs.map(part).collect())
    }
}
