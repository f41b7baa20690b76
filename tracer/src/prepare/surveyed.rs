//! Hands a module's code to the patcher.

use std::ops::Range;

use fntrace_patcher::{Body, BodyKind, Module, Section, Survey};
use fntrace_symbols::{Elf, IndirectFunction, Kind, Routine};

use super::indirect;
use super::outline::Outline;
use super::runtime::Runtime;
use super::scope::Scope;
use crate::probes::Probe;

/// A module's routines, and what decoding them has shown.
pub(super) struct Surveyed<'a> {
    /// Sorted by address.
    pub(super) routines: Vec<Routine<'a>>,
    /// Empty unless functions may be selected.
    pub(super) indirect: Vec<IndirectFunction<'a>>,
    pub(super) survey: Survey<'a>,
}

impl<'a> Surveyed<'a> {
    /// Without a `scope` it decodes all of the code.
    pub(super) fn new(
        outline: &Outline<'a>,
        runtime: Option<Runtime>,
        scope: Option<Scope>,
    ) -> Surveyed<'a> {
        let elf = outline.elf;
        let mut layout = outline.layout.clone();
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
        let indirect = match outline.selects_functions() {
            true => elf.indirect_functions(),
            false => Vec::new(),
        };
        indirect::name_implementations(&indirect, &mut routines);
        let mut untouchable = routines
            .iter()
            .filter(|routine| runtime.is_some_and(|runtime| runtime.owns(routine)));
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
        let survey = Survey::new(Module {
            code: sections(elf, &layout.code),
            plt: sections(elf, &layout.plt),
            data,
            bodies: routines.iter().map(body).collect(),
            landings,
            sleds: code.sleds,
            focus: scope.map(|scope| scope.focus),
            has_type_ids: elf.has_type_ids(),
            import_slots: outline.imports.iter().map(|import| import.slot).collect(),
            position_dependent,
            probes: outline
                .probes
                .iter()
                .filter_map(Probe::for_survey)
                .collect(),
        });
        Surveyed {
            routines,
            indirect,
            survey,
        }
    }

    pub(super) fn routine_at(&self, address: u64) -> Option<&Routine<'a>> {
        let at = self
            .routines
            .binary_search_by_key(&address, |routine| routine.address);
        Some(&self.routines[at.ok()?])
    }
}

pub(super) fn sections<'a>(elf: &'a Elf, ranges: &[Range<u64>]) -> Vec<Section<'a>> {
    let section = |range: &Range<u64>| {
        Some(Section {
            address: range.start,
            bytes: elf.bytes_at(range.start, (range.end - range.start) as usize)?,
        })
    };
    ranges.iter().filter_map(section).collect()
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
