//! For each site: in which function its calls are made, and which frames lie between the two.

use std::ops::Range;

use fntrace_format::{
    Activity, FileAddress, FrameKind, Function, LocatedFrame, Metadata, ModuleId, Sample,
    SampledFrames, Site, SiteId, Source,
};
use rustc_hash::FxHashMap;

use super::library_callees::LibraryCallees;
use super::unpatched_callers::UnpatchedCallers;

/// A function's code: its module and its entry.
type Body = (ModuleId, FileAddress);

/// What is known of one site, with a number from 1 for each [`Body`].
#[derive(Clone, Default)]
struct Chain {
    /// The body that its frames run.
    body: u32,
    /// The body that its return address is in.
    host: u32,
    /// The sites of the frames at its return address.
    frames: Range<u32>,
    /// Whether the first of those is the host's own.
    has_host_frame: bool,
    is_tail_call: bool,
}

impl Chain {
    fn inlined(&self) -> Range<u32> {
        self.frames.start + u32::from(self.has_host_frame)..self.frames.end
    }
}

pub(crate) struct Chains<'a> {
    metadata: &'a Metadata,
    /// By site.
    chains: Vec<Chain>,
    unpatched: UnpatchedCallers<SiteId>,
}

/// The frames between a recorded frame and a call inside it, outermost first.
pub(super) enum Between {
    Frames(Range<u32>),
    /// [`Chains::through_unpatched`] finds them.
    Unpatched,
}

fn frames_at<'a>(metadata: &'a Metadata, site: &Site) -> Option<(Body, &'a [LocatedFrame])> {
    let (module, return_address) = site.caller?;
    let all = metadata.locations.get(&module)?;
    let frames = all.at(FileAddress(return_address.0.checked_sub(1)?));
    let host = &all.functions[frames.first()?.function as usize];
    Some(((module, host.address), frames))
}

impl<'a> Chains<'a> {
    /// `None` if the metadata has no such frames to show.
    pub(crate) fn new(metadata: &'a Metadata) -> Option<Self> {
        let located = &metadata.located_sites;
        let is_sampled = metadata.sampling.is_some() && !located.of_activities.is_empty();
        if located.of_calls.is_empty() && !is_sampled {
            return None;
        }
        let callees = LibraryCallees::new(metadata);
        let body_of = |function: &Function| match function.kind {
            FrameKind::Function(module) => Some((module, function.address)),
            FrameKind::LibraryCall(_) => callees
                .of(function)
                .map(|(module, callee)| (module, callee.address)),
            _ => None,
        };
        let mut numbers = FxHashMap::default();
        let mut number = |body: Option<Body>| {
            let next = numbers.len() as u32 + 1;
            body.map_or(0, |body| *numbers.entry(body).or_insert(next))
        };
        let function = |site: &Site| metadata.functions.get(&site.function);
        let is_untraced = |site: &Site| function(site).is_some_and(|own| !own.kind.is_inlined());
        // Lost records leave holes among the ids, but a damaged id must not size the table.
        let ids = metadata.sites.keys().map(|id| id.0 as usize + 1);
        let count = (ids.take_while(|&count| count < 16 * metadata.sites.len() + 4096)).last();
        let mut chains = vec![Chain::default(); count.unwrap_or(0)];
        let mut unpatched = UnpatchedCallers::default();
        for site in metadata.sites.values() {
            let frames = located.of_calls.get(&site.id).cloned().unwrap_or_default();
            let first = (metadata.sites.get(&SiteId(frames.start))).filter(|_| !frames.is_empty());
            if let Some(chain) = chains.get_mut(site.id.0 as usize) {
                *chain = Chain {
                    body: number(function(site).and_then(body_of)),
                    host: number(frames_at(metadata, site).map(|(host, _)| host)),
                    has_host_frame: first.is_some_and(is_untraced),
                    is_tail_call: site.tail_call,
                    frames,
                };
                if chain.body != 0 && metadata.auto_unpatched.contains_key(&site.function) {
                    unpatched.add(chain.body, site.id, chain.host);
                }
            }
        }
        Some(Self {
            metadata,
            chains,
            unpatched,
        })
    }

    #[inline]
    fn get(&self, site: SiteId) -> Option<&Chain> {
        self.chains.get(site.0 as usize)
    }

    #[inline]
    fn is_host(&self, caller: SiteId, chain: &Chain) -> bool {
        chain.host != 0 && self.get(caller).is_some_and(|own| own.body == chain.host)
    }

    #[inline]
    pub(super) fn between(&self, caller: SiteId, site: SiteId) -> Between {
        let Some(chain) = self.get(site).filter(|chain| !chain.frames.is_empty()) else {
            return Between::Frames(0..0);
        };
        if self.is_host(caller, chain) {
            return Between::Frames(chain.inlined());
        }
        // A tail call has the return address, and so the frames, of the call that it has replaced.
        let is_replaced = |own: &Chain| {
            own.frames == chain.frames && (chain.is_tail_call || own.body != chain.body)
        };
        match chain.has_host_frame && !self.get(caller).is_some_and(is_replaced) {
            true if self.unpatched.is_unpatched(chain.host) => Between::Unpatched,
            true => Between::Frames(chain.frames.clone()),
            false => Between::Frames(0..0),
        }
    }

    /// The frames between a recorded frame and a call that an unpatched function makes. Where several
    /// ways lead there, it keeps the frames that they share, and a stand-in marks further functions.
    pub(super) fn through_unpatched(&self, caller: SiteId, site: SiteId) -> Vec<SiteId> {
        let (Some(top), Some(chain)) = (self.get(caller), self.get(site)) else {
            return Vec::new();
        };
        let frames_of = |way: Vec<SiteId>| {
            let chains = way.into_iter().filter_map(|site| self.get(site));
            let frames = |(index, chain): (_, &Chain)| {
                if index == 0 {
                    chain.inlined()
                } else {
                    chain.frames.clone()
                }
            };
            Vec::from_iter(chains.enumerate().flat_map(frames).map(SiteId))
        };
        let ways = (top.body != 0).then(|| self.unpatched.ways(top.body, chain.host));
        let ways = Vec::from_iter(ways.into_iter().flatten().map(frames_of));
        let function = |site: &SiteId| self.metadata.sites.get(site).map(|site| site.function);
        let is_shared = |&(index, site): &(usize, &SiteId)| {
            (ways.iter()).all(|way| way.get(index).and_then(function) == function(site))
        };
        let first = ways.first().into_iter().flatten().enumerate();
        let mut frames = Vec::from_iter(first.take_while(is_shared).map(|(_, &site)| site));
        let is_call = |site: &SiteId| {
            let function = function(site).and_then(|id| self.metadata.functions.get(&id));
            function.is_some_and(|function| !function.kind.is_inlined())
        };
        if ways.is_empty()
            || ways
                .iter()
                .any(|way| way[frames.len()..].iter().any(is_call))
        {
            frames.extend(self.stand_in(Activity::RunningCut));
        }
        frames.extend(chain.frames.clone().map(SiteId));
        frames
    }

    fn stand_in(&self, activity: Activity) -> Option<SiteId> {
        let mut stand_ins = self.metadata.located_sites.of_activities.iter();
        stand_ins
            .find(|found| found.0 == activity)
            .map(|found| found.1)
    }

    /// The line of a recorded frame's own function from which the frames of a location are reached.
    pub(crate) fn line_in(&self, caller: SiteId, located: SiteId) -> Option<&'a Source> {
        let is_inside = self.is_host(caller, self.get(located)?);
        let (_, frames) = frames_at(self.metadata, self.metadata.sites.get(&located)?)?;
        frames.first()?.line.as_ref().filter(|_| is_inside)
    }

    /// What a sample has found inside the recorded frame `caller`. `None` for a kind of wait that was
    /// not recorded.
    pub(super) fn frames_of(
        &self,
        sample: &Sample,
        caller: Option<SiteId>,
    ) -> Option<SampledFrames> {
        let located = &self.metadata.located_sites;
        let mut found = SampledFrames {
            time: sample.time,
            ..SampledFrames::default()
        };
        if sample.activity != Activity::Running {
            found.frames.push(self.stand_in(sample.activity)?);
        }
        let chains = (sample.stack.iter()).filter_map(|address| located.of_samples.get(address));
        found.frames.extend(chains.cloned().flatten().map(SiteId));
        let is_own = |site: &SiteId| {
            let both = caller.zip(self.get(*site));
            both.is_some_and(|(caller, chain)| self.is_host(caller, chain))
        };
        if found.frames.first().is_some_and(is_own) {
            found.position = Some(found.frames.remove(0));
        }
        Some(found)
    }
}
