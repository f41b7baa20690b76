//! DWARF's location of each parameter, traced back to the function's entry.

use fntrace_libmcount::plan::spot;

use crate::arch::abi::model::Model;
use crate::arch::prologue::{Prologue, unusual_register};
use crate::arch::usage::is_read_first;
use crate::body::Body;
use crate::dwarf::{Compiler, Convention, Fragment, Parameter, Subprogram, TypeNodes};
use crate::passing::{Part, Passing};

/// Only this many bytes of a value are traced.
const TRACED_BYTES: u64 = 32;

/// What DWARF shows of one parameter at the entry.
#[derive(Clone, Debug, Default)]
pub(crate) struct Evidence {
    /// Offsets in the value, each with its spot.
    bytes: Vec<(u64, u32)>,
    /// The spot of a pointer to the value.
    pointer: Option<u32>,
    /// Whether the value is given in pieces, as it is once LLVM has taken it apart.
    is_in_pieces: bool,
    /// The DWARF number of a register that it starts in, though no known convention uses that one.
    pub(crate) unusual_register: Option<usize>,
}

impl Evidence {
    /// Whether any of the value, or a pointer to it, starts at this spot.
    pub(crate) fn names(&self, spot: u32) -> bool {
        self.pointer == Some(spot) || self.bytes.iter().any(|&(_, origin)| origin == spot)
    }

    pub(super) fn contradicts(&self, passing: &Passing) -> bool {
        if passing.is_indirect {
            let is_about_pointer = self.bytes.is_empty() || self.lacks_deref(&passing.parts[0]);
            return !is_about_pointer
                || self
                    .pointer
                    .is_some_and(|spot| spot != passing.parts[0].spot);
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

    pub(super) fn stack_spot(&self) -> Option<u32> {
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
    pub(super) fn to_passing(&self) -> Passing {
        if let Some(pointer) = self.pointer {
            return Passing::behind(pointer);
        }
        let runs = self.bytes.chunk_by(|a, b| (a.0 + 1, a.1 + 1) == *b);
        let part = |run: &[(u64, u32)]| Part::new(run[0].0 as u32, run.len() as u32, run[0].1);
        Passing::direct(runs.map(part).collect())
    }
}

/// Whether the evidence for no parameter contradicts a model.
pub(crate) fn allows(evidence: &[Evidence], model: &Model) -> bool {
    let mut pairs = evidence.iter().zip(&model.arguments);
    !pairs.any(|(evidence, passing)| evidence.contradicts(passing))
}

/// Traces locations back to the entry.
pub(crate) struct LocationTracer<'f, 'a> {
    function: &'f Subprogram<'a>,
    body: Body<'f>,
    convention: Convention,
    /// The state after the whole prologue.
    after_prologue: Option<Prologue<'f>>,
}

impl<'f, 'a> LocationTracer<'f, 'a> {
    pub(crate) fn new(
        function: &'f Subprogram<'a>,
        body: Body<'f>,
        convention: Convention,
    ) -> Self {
        LocationTracer {
            function,
            body,
            convention,
            after_prologue: None,
        }
    }

    fn after_prologue(&mut self) -> &Prologue<'f> {
        let mut prologue = self.after_prologue.take().unwrap_or_else(|| self.start());
        prologue.run_to(u64::MAX);
        self.after_prologue.insert(prologue)
    }

    fn start(&self) -> Prologue<'f> {
        let may_call_mcount = self.function.compiler == Compiler::Gcc;
        let prologue = Prologue::new(self.body.code, self.body.entry, may_call_mcount);
        prologue.in_convention(self.convention)
    }

    /// Whether the function reads this part. LLVM's callers leave out what it does not.
    pub(super) fn is_used(&mut self, part: &Part) -> bool {
        if part.spot < spot::STACK {
            return is_read_first(self.body.code, part.spot);
        }
        self.after_prologue()
            .has_loaded(part.spot..part.spot.saturating_add(part.size))
    }

    /// The evidence for each parameter.
    pub(crate) fn gather(&mut self, nodes: &mut TypeNodes<'a>) -> Vec<Evidence> {
        let parameters = self.function.parameters.iter();
        let of = |parameter: &Parameter<'a>| self.evidence(parameter, nodes.get(parameter.of).size);
        parameters.map(of).collect()
    }

    fn evidence(&mut self, parameter: &Parameter, size: Option<u64>) -> Evidence {
        let frame_base = self.function.frame_base;
        let mut evidence = Evidence::default();
        let mut running = self.start();
        // A byte's later locations may be those of a value that it was assigned.
        let mut placed = [false; TRACED_BYTES as usize];
        for location in &parameter.locations {
            let in_frame = |fragment: &Fragment| fragment.storage.is_in_frame();
            let state = match location.from {
                Some(from) if !running.run_to(from) => break,
                // A frame base is good only once the frame has been made.
                Some(_) if !location.fragments.iter().any(in_frame) => &running,
                None if !location.is_in_stack() => &self.start(),
                _ => self.after_prologue(),
            };
            for fragment in &location.fragments {
                if fragment.at == 0 && !placed[0] {
                    evidence.pointer = state.pointer_origin(fragment.storage, frame_base);
                }
                evidence.is_in_pieces |= fragment.size.is_some() && !placed[0];
                let length = fragment.size.or(size).unwrap_or(1);
                let end = fragment.at.saturating_add(length).min(TRACED_BYTES);
                for offset in fragment.at..end {
                    let origin = state.origin(fragment.storage, offset - fragment.at, frame_base);
                    if !std::mem::replace(&mut placed[offset as usize], true) {
                        evidence.bytes.extend(origin.map(|spot| (offset, spot)));
                    }
                }
            }
        }
        evidence.bytes.sort_unstable();
        let first = evidence.bytes.first().filter(|&&(offset, _)| offset == 0);
        let start = evidence.pointer.or(first.map(|&(_, origin)| origin));
        evidence.unusual_register = start.and_then(unusual_register);
        (evidence.bytes).retain(|&(_, origin)| unusual_register(origin).is_none());
        evidence
            .pointer
            .take_if(|origin| unusual_register(*origin).is_some());
        evidence
    }
}
