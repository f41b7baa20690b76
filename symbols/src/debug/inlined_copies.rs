//! Where functions were inlined, and which functions hold code that was inlined from certain files.

use std::sync::Arc;

use rayon::prelude::*;
use rustc_hash::FxHashMap;

use super::info::DebugInfo;
use super::lines::Line;
use super::object::Hosts;
use super::unit::{Entry, Unit};

/// One place where a function was inlined.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct InlinedCopy {
    /// The function's symbol, or else its qualified name.
    pub name: String,
    /// The same for the function whose code holds the copy.
    pub host: String,
    /// The line of the call.
    pub line: Option<Line>,
}

/// Chooses inlined functions by where they are defined.
pub trait Origins {
    /// Whether a function in this source file may be among them.
    fn may_be_in(&self, file: &str) -> bool;
    /// Whether the function with this raw name is, which lies in such a file.
    fn include(&self, name: &str, file: &str) -> bool;
}

/// The entries of an inlined call that has code.
struct Instance<'a> {
    host: Entry<'a>,
    call: Entry<'a>,
    origin: Entry<'a>,
}

impl DebugInfo {
    /// The copies of the functions whose raw names are wanted. This reads every unit.
    pub fn inlined_copies(&self, is_wanted: impl Fn(&str) -> bool + Sync) -> Vec<InlinedCopy> {
        let units = Vec::from_iter(self.units()).into_par_iter();
        let copies = units.flat_map_iter(|unit| unit.inlined_copies(&is_wanted));
        copies.collect()
    }

    /// The same for only the unit of the function that starts at `entry`, and only if that
    /// function is described as one that may have copies.
    pub fn inlined_copies_beside(
        &self,
        entry: u64,
        is_wanted: impl Fn(&str) -> bool,
    ) -> Vec<InlinedCopy> {
        let mut functions = self.functions_at(entry);
        let found =
            functions.find(|function| function.link(gimli::DW_AT_abstract_origin).is_some());
        found.map_or(Vec::new(), |found| found.unit.inlined_copies(&is_wanted))
    }

    /// Whether one of `origins` was inlined into the function that starts at `entry`.
    ///
    /// A whole unit is judged at once and the answers are kept, so `origins` must always be the same.
    pub fn holds_inlined(&self, entry: u64, origins: &impl Origins) -> bool {
        self.functions_at(entry).any(|Entry { unit, offset }| {
            let hosts = (unit.host_cache()).get_or_init(|| self.hosts(unit, origins));
            hosts.binary_search(&offset).is_ok()
        })
    }

    fn hosts(&self, unit: Unit<'_>, origins: &impl Origins) -> Hosts {
        // This spares the units of dependencies, which are most.
        if !unit.source_files().any(|file| origins.may_be_in(&file)) {
            return Vec::new();
        }
        let mut files = FxHashMap::<Arc<str>, bool>::default();
        let mut is_included = |origin: Entry<'_>, Line { file, .. }| {
            let known = files.entry(Arc::clone(&file));
            *known.or_insert_with(|| origins.may_be_in(&file))
                && origins.include(&origin.function_name(), &file)
        };
        let (mut hosts, mut verdicts) = (Vec::new(), FxHashMap::default());
        for Instance { host, call, origin } in unit.instances() {
            if hosts.last() == Some(&host.offset) {
                continue;
            }
            let judge = || origin.defined_at().map(|line| is_included(origin, line));
            // With line tables only, a function has no line of its own.
            let verdict = (*verdicts.entry(origin).or_insert_with(judge)).or_else(|| {
                let line = self.line_at(call.code_ranges().next()?.begin)?;
                Some(is_included(origin, line))
            });
            hosts.extend((verdict == Some(true)).then_some(host.offset));
        }
        hosts.sort_unstable();
        hosts
    }
}

impl<'a> Unit<'a> {
    #[expect(clippy::mutable_key_type, reason = "an entry hashes by its place")]
    fn inlined_copies(self, is_wanted: &impl Fn(&str) -> bool) -> Vec<InlinedCopy> {
        let mut names = FxHashMap::default();
        let copy = |Instance { host, call, origin }: Instance<'a>| {
            let name = || Some(origin.function_name()).filter(|name| is_wanted(name));
            let name = names.entry(origin).or_insert_with(name).clone()?;
            // The linker leaves the entries of a function that it has discarded, at address 0.
            host.code_ranges().find(|range| range.begin > 0)?;
            Some(InlinedCopy {
                name,
                host: host.function_name(),
                line: call.called_at(),
            })
        };
        self.instances().filter_map(copy).collect()
    }

    fn instances(self) -> impl Iterator<Item = Instance<'a>> {
        let origin =
            |tag| (tag == gimli::DW_TAG_inlined_subroutine).then_some(gimli::DW_AT_abstract_origin);
        // g++ describes the methods of a local class inside their function.
        let mut functions: Vec<(isize, Entry<'a>)> = Vec::new();
        let entries = self.root().descendants_with(origin);
        entries.filter_map(move |below| {
            while functions.pop_if(|outer| outer.0 >= below.depth).is_some() {}
            if below.tag() == gimli::DW_TAG_subprogram {
                functions.push((below.depth, below.entry));
            }
            let origin = below.value?;
            (below.has(gimli::DW_AT_low_pc) || below.has(gimli::DW_AT_ranges)).then_some(())?;
            Some(Instance {
                host: functions.last()?.1,
                call: below.entry,
                origin: self.follow(origin)?,
            })
        })
    }
}
