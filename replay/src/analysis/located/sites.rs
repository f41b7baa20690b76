//! Adds a function and a site to the metadata for each frame of a location.

use std::ops::Range;

use fntrace_format::{
    Activity, FileAddress, FrameKind, Function, FunctionId, LocatedFunction, LocatedSites,
    Metadata, ModuleId, ModuleLocations, SampledAddress, Site, SiteId, Wait,
};
use rustc_hash::{FxHashMap, FxHashSet};

use super::library_callees::LibraryCallees;

const HOOKS: &str = "<tracing overhead>";
/// What stands for frames that are missing from a stack.
pub(crate) const UNKNOWN_CALLERS: &str = "<unknown callers>";
const NOT_LOCATED: &str = "<unknown function>";

/// Makes every view of this metadata show the functions that samples have found, and with `inlined`
/// the inlined ones too. The trace's files stay as they are.
pub fn add_located_frames(metadata: &mut Metadata, inlined: bool) {
    let next = |last: Option<u32>| last.map_or(0, |last| u64::from(last) + 1);
    let function = next(metadata.functions.keys().last().map(|id| id.0));
    let site = next(metadata.sites.keys().last().map(|id| id.0));
    // Only a damaged trace has ids that leave no room for ours.
    if function.max(site) > u64::from(u32::MAX / 2) {
        return;
    }
    let mut adder = Adder {
        metadata,
        inlined,
        first_ids: (function as u32, site as u32),
        functions: Vec::new(),
        sites: Vec::new(),
        function_ids: FxHashMap::default(),
        chains: FxHashMap::default(),
        sampled: FxHashSet::default(),
    };
    let located = adder.add_all();
    let Adder {
        functions, sites, ..
    } = adder;
    (metadata.functions).extend(functions.into_iter().map(|added| (added.id, added)));
    (metadata.sites).extend(sites.into_iter().map(|added| (added.id, added)));
    metadata.located_sites = located;
    share_sources_with_library_calls(metadata);
}

/// A library call and the samples of its callee are then one row, even where rows go by their sources.
fn share_sources_with_library_calls(metadata: &mut Metadata) {
    let callees = LibraryCallees::new(metadata);
    let source_of = |call: &Function| Some((call.id, callees.of(call)?.1.source.clone()));
    for (id, source) in Vec::from_iter(metadata.functions.values().filter_map(source_of)) {
        (metadata.functions.entry(id)).and_modify(|call| call.source = source);
    }
}

struct Adder<'a> {
    metadata: &'a Metadata,
    inlined: bool,
    /// Of the first function and the first site that are added.
    first_ids: (u32, u32),
    functions: Vec<Function>,
    sites: Vec<Site>,
    /// By module and index in its locations.
    function_ids: FxHashMap<(ModuleId, u32), FunctionId>,
    chains: FxHashMap<(ModuleId, FileAddress), Range<u32>>,
    /// The functions that hold a sampled address, or that samples stand in for.
    sampled: FxHashSet<(ModuleId, u32)>,
}

impl Adder<'_> {
    fn add_all(&mut self) -> LocatedSites {
        let (metadata, mut located) = (self.metadata, LocatedSites::default());
        let unpatched = metadata
            .auto_unpatched
            .keys()
            .filter_map(|id| metadata.functions.get(id));
        let unpatched =
            FxHashSet::from_iter(unpatched.map(|function| (function.kind, function.address)));
        for all in metadata
            .locations
            .values()
            .filter(|_| metadata.sampling.is_some())
        {
            let is_unpatched = |(_, function): &(u32, &LocatedFunction)| {
                unpatched.contains(&(FrameKind::Function(all.module), function.address))
            };
            let functions = (0..).zip(&all.functions).filter(is_unpatched);
            self.sampled
                .extend(functions.map(|(index, _)| (all.module, index)));
        }
        for (&id, address) in &metadata.sampled_addresses {
            let chain = match *address {
                SampledAddress::Named(ref name) => self.without_code(name, FrameKind::Unknown),
                SampledAddress::Module(module, address) => self.sampled_chain(module, address),
            };
            located.of_samples.insert(id, chain);
        }
        for site in metadata.sites.values() {
            if let Some((module, FileAddress(return_address @ 1..))) = site.caller {
                let chain = self.chain(module, FileAddress(return_address - 1));
                (located.of_calls).extend((!chain.is_empty()).then_some((site.id, chain)));
            }
        }
        let mut stand_ins = vec![
            (Activity::InHooks, HOOKS, FrameKind::Hooks),
            (Activity::RunningCut, UNKNOWN_CALLERS, FrameKind::Unknown),
        ];
        if metadata.sampling.is_some() {
            let waits = [Wait::Blocked, Wait::Preempted].into_iter();
            stand_ins.extend(
                waits.map(|wait| (Activity::Waiting(wait), wait.name(), FrameKind::Wait(wait))),
            );
        }
        for (activity, name, kind) in stand_ins {
            let site = match kind {
                FrameKind::Wait(_) => self.recorded_site(kind),
                _ => Some(SiteId(self.without_code(name, kind).start)),
            };
            located
                .of_activities
                .extend(site.map(|site| (activity, site)));
        }
        located
    }

    fn recorded_site(&self, kind: FrameKind) -> Option<SiteId> {
        let mut functions = self.metadata.functions.values();
        let function = functions.find(|function| function.kind == kind)?;
        let mut sites = self.metadata.sites.values();
        Some(sites.find(|site| site.function == function.id)?.id)
    }

    fn sampled_chain(&mut self, module: ModuleId, address: FileAddress) -> Range<u32> {
        let frames = (self.metadata.locations.get(&module)).map(|all| all.at(address));
        match frames.and_then(<[_]>::first) {
            Some(outermost) => {
                self.sampled.insert((module, outermost.function));
                self.chain(module, address)
            }
            None => self.without_code(NOT_LOCATED, FrameKind::Untraced(module)),
        }
    }

    /// The function that holds the address is among the frames only if it is one of `sampled`.
    fn chain(&mut self, module: ModuleId, address: FileAddress) -> Range<u32> {
        if let Some(known) = self.chains.get(&(module, address)) {
            return known.clone();
        }
        let (first, metadata) = (self.next_site(), self.metadata);
        let Some(all) = metadata.locations.get(&module) else {
            return first..first;
        };
        for (index, frame) in all.at(address).iter().enumerate() {
            let (kind, is_shown) = match index {
                0 => (
                    FrameKind::Untraced(module),
                    self.sampled.contains(&(module, frame.function)),
                ),
                _ => (FrameKind::Inlined(module), self.inlined),
            };
            if is_shown {
                let site = Site {
                    id: SiteId(self.next_site()),
                    function: self.located_function(all, frame.function, kind),
                    caller: Some((module, FileAddress(address.0.wrapping_add(1)))),
                    source: frame.line.clone(),
                    ..Site::default()
                };
                self.sites.push(site);
            }
        }
        let chain = first..self.next_site();
        self.chains.insert((module, address), chain.clone());
        chain
    }

    fn located_function(
        &mut self,
        all: &ModuleLocations,
        index: u32,
        kind: FrameKind,
    ) -> FunctionId {
        if let Some(&id) = self.function_ids.get(&(all.module, index)) {
            return id;
        }
        let LocatedFunction {
            name,
            address,
            size,
            source,
        } = all.functions[index as usize].clone();
        let id = self.add_function(Function {
            kind,
            name,
            address,
            size,
            source,
            ..Function::default()
        });
        self.function_ids.insert((all.module, index), id);
        id
    }

    fn without_code(&mut self, name: &str, kind: FrameKind) -> Range<u32> {
        let function = self.add_function(Function {
            kind,
            name: name.to_owned(),
            ..Function::default()
        });
        let id = SiteId(self.next_site());
        self.sites.push(Site {
            id,
            function,
            ..Site::default()
        });
        id.0..id.0 + 1
    }

    fn add_function(&mut self, function: Function) -> FunctionId {
        let id = FunctionId(self.first_ids.0 + self.functions.len() as u32);
        self.functions.push(Function { id, ..function });
        id
    }

    fn next_site(&self) -> u32 {
        self.first_ids.1 + self.sites.len() as u32
    }
}
