//! Traces DWARF's location of each parameter back to the function's entry.

use fntrace_libmcount::plan::spot;

use crate::arch::prologue::{Prologue, unusual_register};
use crate::arch::usage::is_read_first;
use crate::body::Body;
use crate::dwarf::{Compiler, Convention, Fragment, Parameter, Subprogram, TypeNodes};
use crate::evidence::Evidence;
use crate::passing::Part;

/// Only this many bytes of a value are traced.
const TRACED_BYTES: u64 = 32;

pub(super) struct LocationTracer<'f, 'a> {
    function: &'f Subprogram<'a>,
    body: Body<'f>,
    convention: Convention,
    /// The state after the whole prologue.
    after_prologue: Option<Prologue<'f>>,
}

impl<'f, 'a> LocationTracer<'f, 'a> {
    pub(super) fn new(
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
    pub(super) fn gather(&mut self, nodes: &mut TypeNodes<'a>) -> Vec<Evidence> {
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
        (evidence.pointer).take_if(|origin| unusual_register(*origin).is_some());
        evidence
    }
}
