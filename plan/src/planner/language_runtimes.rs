//! Language runtimes that walk or move their own stacks, and would fail at a return thunk.

use fntrace_symbols::program_header::PT_LOAD;
use fntrace_symbols::{Elf, Routine};

use crate::arch::VALGRIND_TOOL_SUFFIX;
use crate::file::File;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Runtime {
    Go,
    Ghc,
    /// OCaml 5 runs on small stacks in its heap, with no room for a hook's frame.
    Ocaml5,
    Ocaml,
    V8,
    Jvm,
    /// It runs parts of its own code on its simulated processor.
    Valgrind,
}

/// What a runtime's code can be made to do without harm.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Tolerance {
    Nothing,
    /// Hooks may run, but every return address must stay true.
    Entries,
}

/// A module that defines or imports one of these functions has that runtime. The first match counts.
pub(super) const MARKERS: [(&str, Runtime); 15] = [
    ("stg_returnToStackTop", Runtime::Ghc),
    ("hs_init_ghc", Runtime::Ghc),
    ("hs_init", Runtime::Ghc),
    ("hs_main", Runtime::Ghc),
    ("caml_try_realloc_stack", Runtime::Ocaml5),
    ("caml_call_realloc_stack", Runtime::Ocaml5),
    ("caml_start_program", Runtime::Ocaml),
    ("caml_call_gc", Runtime::Ocaml),
    ("caml_garbage_collection", Runtime::Ocaml),
    ("_ZN4node5StartEiPPc", Runtime::V8),
    ("_ZN2v87Isolate3NewERKNS0_12CreateParamsE", Runtime::V8),
    (
        "_ZN2v87Isolate10InitializeEPS0_RKNS0_12CreateParamsE",
        Runtime::V8,
    ),
    ("v8__Isolate__New", Runtime::V8),
    ("JLI_Launch", Runtime::Jvm),
    ("JNI_CreateJavaVM", Runtime::Jvm),
];

impl Runtime {
    /// `mentions` tells whether the file defines or imports a function.
    pub(super) fn detect(file: &File, mentions: impl Fn(&str) -> bool) -> Option<Runtime> {
        if is_go(&file.elf) {
            return Some(Runtime::Go);
        }
        if file.name().ends_with(VALGRIND_TOOL_SUFFIX) && file.elf.interpreter().is_none() {
            return Some(Runtime::Valgrind);
        }
        let found = MARKERS.iter().find(|(name, _)| mentions(name));
        found.map(|&(_, runtime)| runtime)
    }

    pub(super) fn tolerance(self) -> Tolerance {
        match self {
            Runtime::Go | Runtime::Ghc | Runtime::Ocaml5 | Runtime::Valgrind => Tolerance::Nothing,
            Runtime::Ocaml | Runtime::V8 | Runtime::Jvm => Tolerance::Entries,
        }
    }

    pub(super) fn notice(self, module: &str) -> String {
        let name = match self {
            Runtime::Go => "the Go runtime",
            Runtime::Ghc => "the GHC runtime",
            Runtime::Ocaml5 => "the OCaml 5 runtime",
            Runtime::Ocaml => "the OCaml runtime",
            Runtime::V8 => "V8, the engine of node",
            Runtime::Jvm => "the JVM",
            Runtime::Valgrind => "valgrind",
        };
        match self.tolerance() {
            Tolerance::Nothing => format!(
                "{module} is left alone and not traced: it uses {name}, which manages its own stacks"
            ),
            Tolerance::Entries => format!(
                "{module} uses {name}, which walks its own stack: only entries are recorded, and returns are estimated (-e)"
            ),
        }
    }

    /// Whether the routine is in V8's embedded blob, which V8 checksums and maps a second time.
    pub(super) fn owns(self, routine: &Routine<'_>) -> bool {
        self == Runtime::V8
            && routine.symbol.is_some_and(|name| {
                name.starts_with(b"Builtins_") || name.starts_with(b"v8_Default_embedded_blob_")
            })
    }
}

/// Go's marks survive `strip`, and the last of them also the loss of section headers and build id.
fn is_go(elf: &Elf) -> bool {
    const BUILD_ID_NOTE: u32 = 4;
    const BUILD_INFO: &[u8] = b"\xff Go buildinf:";
    // `go version` looks this far into the data.
    const WINDOW: u64 = 64 << 10;
    let has_build_info = || {
        let mut data = elf.segments(PT_LOAD).filter(|segment| segment.is_write());
        data.any(|segment| {
            let end = segment.p_vaddr + segment.p_filesz.min(WINDOW);
            let mut places = (segment.p_vaddr.next_multiple_of(16)..end).step_by(16);
            places.any(|place| elf.bytes_at(place, BUILD_INFO.len()) == Some(BUILD_INFO))
        })
    };
    let has_section = |name| elf.section_range(name).is_some();
    has_section(".gopclntab")
        || has_section(".go.buildinfo")
        || elf.note(b"Go", BUILD_ID_NOTE).is_some()
        || (!has_section(".text") && has_build_info())
}
