//! The records of a trace, arranged for look-up.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use fntrace_values::{FutureType, Role, Types};

use crate::model::function::Function;
use crate::model::locations::{LocatedSites, ModuleLocations};
use crate::model::overhead::{AutoUnpatched, Overhead};
use crate::model::record::{End, Mapping, Module, Record, Session, Site, Status, Thread};
use crate::model::sample::{SampledAddress, Sampling};
use crate::model::source_lines::{Source, Sources};
use crate::model::thread_names::ThreadNames;
use crate::model::units::{AddressId, FileAddress, FunctionId, ModuleId, Nanos, SiteId, ThreadId};

/// All that is known of a trace apart from its events. In a damaged trace any part may be missing.
#[derive(Debug, Default)]
pub struct Metadata {
    /// How the recording began.
    pub session: Option<Session>,
    /// How the recording ended.
    pub end: Option<End>,
    /// The executables and libraries.
    pub modules: BTreeMap<ModuleId, Module>,
    /// Where the modules were loaded, in the order written.
    pub mappings: Vec<Mapping>,
    /// The functions that were called.
    pub functions: BTreeMap<FunctionId, Function>,
    /// The types that signatures name.
    pub types: Types,
    /// The functions that handle futures, each with its role and its table of types.
    pub roles: BTreeMap<FunctionId, (Role, u32)>,
    /// The types of futures, by table and id.
    pub futures: BTreeMap<(u32, u32), FutureType>,
    /// The places that called the functions.
    pub sites: BTreeMap<SiteId, Site>,
    /// For sites in generated code, the name of that code.
    pub generated_callers: BTreeMap<SiteId, String>,
    /// What lies at the call sites and the sampled addresses of each module.
    pub locations: BTreeMap<ModuleId, ModuleLocations>,
    /// How threads were sampled, if they were.
    pub sampling: Option<Sampling>,
    /// The instructions that samples name.
    pub sampled_addresses: BTreeMap<AddressId, SampledAddress>,
    /// The threads.
    pub threads: BTreeMap<ThreadId, ThreadInfo>,
    /// When each thread replaced its program, and the new one's path, in order of time.
    pub execs: BTreeMap<ThreadId, Vec<(Nanos, String)>>,
    /// The kernel's stacks at waits and wake-ups, innermost first.
    pub kernel_stacks: BTreeMap<u32, Vec<String>>,
    /// What the hooks add to a call without values.
    pub overhead: Option<Overhead>,
    /// The functions whose later calls were not recorded.
    pub auto_unpatched: BTreeMap<FunctionId, AutoUnpatched>,
    /// The functions whose patches something else wrote over, so that calls of them may be missing.
    pub overwritten: BTreeSet<(ModuleId, FileAddress)>,
    /// What the user was told while recording.
    pub notices: Vec<String>,
    /// Set if only the latest events were kept: how many chunks were deleted from the files.
    pub dropped: Option<u64>,
    /// The sites of inlined and untraced functions. No record holds this or what follows.
    pub located_sites: LocatedSites,
    /// Whether `threads` are async tasks and not threads.
    pub has_async_tasks: bool,
    /// With async tasks, the name of each process by its pid.
    pub process_names: BTreeMap<u32, String>,
}

/// What the records say of one thread.
#[derive(Clone, Debug)]
pub struct ThreadInfo {
    /// The thread, under the last name that it had.
    pub thread: Thread,
    /// Its names over time.
    pub names: ThreadNames,
    /// When it ended.
    pub ended: Option<Nanos>,
    /// How it ended.
    pub status: Option<Status>,
}

impl Metadata {
    pub(crate) fn add(&mut self, record: Record) {
        match record {
            Record::Session(session) => self.session = Some(session),
            Record::End(end) => self.end = Some(end),
            Record::Module(module) => drop(self.modules.insert(module.id, module)),
            Record::Overwritten { module, functions } => {
                (self.overwritten)
                    .extend(functions.iter().map(|function| (module, function.address)));
                if let Some(module) = self.modules.get_mut(&module) {
                    module.unpatched.extend(functions);
                }
            }
            Record::Mapping(mapping) => self.mappings.push(mapping),
            Record::Function(function) => drop(self.functions.insert(function.id, function)),
            Record::Types(types) => self.types.extend(types),
            Record::Futures {
                function,
                role,
                table,
                types,
            } => {
                let role = role.map(|role| (function, (role, table)));
                self.roles.extend(role);
                (self.futures).extend(types.into_iter().map(|(id, future)| ((table, id), future)));
            }
            Record::Site(site) => drop(self.sites.insert(site.id, site)),
            Record::GeneratedCaller { site, name } => _ = self.generated_callers.insert(site, name),
            Record::Sources(sources) => self.add_sources(sources),
            Record::Locations(all) => drop(self.locations.insert(all.module, all)),
            Record::Sampling(sampling) => self.sampling = Some(sampling),
            Record::SampledAddress { id, at } => drop(self.sampled_addresses.insert(id, at)),
            Record::Dropped { chunks } => self.dropped = Some(chunks),
            Record::KernelStack { id, frames } => drop(self.kernel_stacks.insert(id, frames)),
            Record::Overhead(overhead) => self.overhead = Some(overhead),
            Record::AutoUnpatched(first) => {
                _ = self.auto_unpatched.entry(first.function).or_insert(first)
            }
            Record::Notice(notice) => self.notices.push(notice),
            Record::Thread(thread) => {
                let mut names = ThreadNames::default();
                names.add(&thread.name, (Nanos(0), Nanos(0)));
                let info = ThreadInfo {
                    thread,
                    names,
                    ended: None,
                    status: None,
                };
                self.threads.insert(info.thread.id, info);
            }
            Record::ThreadName {
                thread,
                name,
                between,
            } => self.rename(thread, &name, between),
            // The kernel names a thread after the file that it executes.
            Record::Exec {
                thread, time, path, ..
            } => {
                let name = path.rsplit('/').next().unwrap_or_default();
                self.rename(thread, name, Some((time, time)));
                self.execs.entry(thread).or_default().push((time, path));
            }
            Record::ThreadEnd {
                thread,
                time,
                status,
            } => {
                if let Some(info) = self.threads.get_mut(&thread) {
                    (info.ended, info.status) = (Some(time), status);
                }
            }
        }
    }

    fn add_sources(&mut self, sources: Sources) {
        let (functions, sites) = (&mut self.functions, &mut self.sites);
        let files: Vec<Arc<str>> = sources.files.into_iter().map(Arc::from).collect();
        let source = |file: usize, line| files.get(file).cloned().map(|file| Source { file, line });
        for (id, merged) in sources.merged {
            (functions.entry(id)).and_modify(|function| function.merged = merged);
        }
        for id in sources.hold_own_code {
            (functions.entry(id)).and_modify(|function| function.holds_own_code = true);
        }
        for (id, file, line) in sources.functions {
            (functions.entry(id)).and_modify(|function| function.source = source(file, line));
        }
        for (id, file, line) in sources.sites {
            (sites.entry(id)).and_modify(|site| site.source = source(file, line));
        }
    }

    fn rename(&mut self, thread: ThreadId, name: &str, between: Option<(Nanos, Nanos)>) {
        let Some(ThreadInfo { thread, names, .. }) = self.threads.get_mut(&thread) else {
            return;
        };
        match between.filter(|_| !names.is_empty()) {
            Some(between) => names.add(name, between).clone_into(&mut thread.name),
            None => (thread.name, *names) = (name.to_owned(), ThreadNames::default()),
        }
    }
}
