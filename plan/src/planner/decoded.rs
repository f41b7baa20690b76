//! Hands a module's code to the patcher.

use fntrace_patcher::{Body, BodyKind, Module, Survey};
use fntrace_symbols::{IndirectFunction, Kind, Routine};

use super::decoding_scope::{Scope, sections};
use super::ifuncs;
use super::language_runtimes::Runtime;
use super::symbol_scan::Scan;

/// A module's routines, and what decoding them has shown.
pub(super) struct Decoded<'a> {
    /// Sorted by address.
    pub(super) routines: Vec<Routine<'a>>,
    /// Empty unless functions may be selected.
    pub(super) indirect: Vec<IndirectFunction<'a>>,
    pub(super) survey: Survey<'a>,
}

impl<'a> Decoded<'a> {
    /// Without a `scope` it decodes all of the code.
    pub(super) fn new(scan: &Scan<'a>, runtime: Option<Runtime>, scope: Option<Scope>) -> Self {
        let elf = scan.elf;
        let mut layout = scan.layout.clone();
        if let Some(scope) = &scope {
            layout.keep_code(&scope.decoded);
        }
        let (code, mut landings) = rayon::join(
            || elf.code(&layout),
            || elf.pointers(|address| layout.is_code(address)),
        );
        landings.extend(code.landing_pads);
        landings.extend(code.labels);

        let mut routines = code.routines;
        let indirect = match scan.selects_functions() {
            true => elf.indirect_functions(),
            false => Vec::new(),
        };
        ifuncs::name_implementations(&indirect, &mut routines);
        let is_owned = |routine: &&Routine| runtime.is_some_and(|runtime| runtime.owns(routine));
        let mut untouchable = routines.iter().filter(is_owned);
        if let Some(first) = untouchable.next() {
            let blob = first.address..untouchable.next_back().unwrap_or(first).end();
            layout.remove_code(&blob);
            routines.retain(|routine| !blob.contains(&routine.address));
        }

        let position_dependent = !elf.is_position_independent();
        let mut data = sections(elf, &layout.constants);
        if position_dependent {
            data.extend(sections(elf, &layout.variables));
        }
        let probes = scan.features.iter().flat_map(|feature| feature.probes());
        let survey = Survey::new(Module {
            code: sections(elf, &layout.code),
            plt: sections(elf, &layout.plt),
            data,
            bodies: routines.iter().map(body).collect(),
            landings,
            sleds: code.sleds,
            focus: scope.map(|scope| scope.focus),
            has_type_ids: elf.has_type_ids(),
            import_slots: scan.imports.iter().map(|import| import.slot).collect(),
            position_dependent,
            probes: probes.collect(),
        });
        Decoded {
            routines,
            indirect,
            survey,
        }
    }

    pub(super) fn routine_at(&self, address: u64) -> Option<&Routine<'a>> {
        let routines = &self.routines;
        let at = routines.binary_search_by_key(&address, |routine| routine.address);
        Some(&routines[at.ok()?])
    }
}

fn body(routine: &Routine<'_>) -> Body {
    Body {
        start: routine.address,
        size: routine.size,
        kind: match routine.kind {
            Kind::Function | Kind::Outermost => BodyKind::Function,
            Kind::Part => BodyKind::Part,
            Kind::Unproven if routine.has_unwind_info => BodyKind::Unknown,
            Kind::Unproven => BodyKind::Label,
        },
    }
}
