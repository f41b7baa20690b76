//! The frames that no recorder writes: those of tasks, of polls and of awaits.

use fntrace_format::{FrameKind, Function, FunctionId, Metadata, Site, SiteId, Source};
use rustc_hash::FxHashMap;

use super::await_stacks::{self, FutureId, Stack};
use crate::analysis::file_name;

/// Adds a function and a site for each type of task, for polls, and for each await.
pub(super) struct TaskFrames<'a> {
    pub(super) metadata: &'a Metadata,
    pub(super) added: Vec<(Function, Site)>,
    sites: FxHashMap<(String, Option<Source>), SiteId>,
    stacks: FxHashMap<(FutureId, Stack), Vec<SiteId>>,
}

impl<'a> TaskFrames<'a> {
    pub(super) fn new(metadata: &'a Metadata) -> Self {
        TaskFrames {
            metadata,
            added: Vec::new(),
            sites: FxHashMap::default(),
            stacks: FxHashMap::default(),
        }
    }

    pub(super) fn site(&mut self, kind: FrameKind, name: String, source: Option<Source>) -> SiteId {
        let entry = self.sites.entry((name, source));
        *entry.or_insert_with_key(|(name, source)| {
            let after =
                |last: Option<u32>| last.unwrap_or(0).wrapping_add(1 + self.added.len() as u32);
            let function = Function {
                id: FunctionId(after(self.metadata.functions.keys().last().map(|id| id.0))),
                kind,
                name: name.clone(),
                source: source.clone(),
                ..Function::default()
            };
            let id = SiteId(after(self.metadata.sites.keys().last().map(|id| id.0)));
            let site = Site {
                id,
                function: function.id,
                ..Site::default()
            };
            self.added.push((function, site));
            id
        })
    }

    pub(super) fn root(&mut self, future: FutureId) -> SiteId {
        let line = self.metadata.futures.get(&future);
        let source = await_stacks::source(line.and_then(|future| future.source.as_ref()));
        let name = await_stacks::name(self.metadata, future);
        self.site(FrameKind::AsyncTask, name.into(), source)
    }

    /// Each frame is one await: its name says what is awaited, and where.
    pub(super) fn awaits(&mut self, root: FutureId, stack: &Stack) -> &[SiteId] {
        let key = (root, stack.clone());
        if !self.stacks.contains_key(&key) {
            let common_path =
                await_stacks::common_path(&await_stacks::branches(self.metadata, root, stack));
            let pairs = common_path.iter().zip(common_path.iter().skip(1));
            let sites = pairs.map(|(outer, inner)| {
                let mut name = format!("await {}", inner.name);
                if let Some((file, line)) = &outer.line {
                    name += &format!(" at {}:{line}", file_name(file));
                }
                self.site(FrameKind::Await, name, outer.source())
            });
            let sites = sites.collect();
            self.stacks.insert(key.clone(), sites);
        }
        &self.stacks[&key]
    }
}
