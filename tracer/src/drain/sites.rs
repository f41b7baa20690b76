//! Gives the trace's numbers to functions and call sites as they are first seen.

use super::filtering::Filtering;
use super::futures::FutureTypes;
use super::libraries::Libraries;
use super::signatures::Signatures;
use super::stack::{Call, Origin, Role};
use crate::call_sites::{direct_target, follows_call, is_sigreturn};
use crate::catalog::{Loaded, Module};
use crate::overhead::Calibration;
use crate::prepare;
use crate::probes::Probe;
use fntrace_capture::Planned;
use fntrace_filter::Policy;
use fntrace_format::{
    CallOp, FileAddress, FrameKind, Function, FunctionId, ModuleId, Record, Site, SiteId,
    TraceWriter, Wait,
};
use fntrace_libmcount::layout::{FUNCTION_MASK, UNTIMED};
use fntrace_process::PAGE;
use std::collections::{HashMap, HashSet};
use std::sync::Arc;

const UNKNOWN_CALLERS: &str = "<unknown callers>";

type Caller = Option<(ModuleId, FileAddress)>;

/// The functions, and the sites with their return addresses.
pub(crate) struct Called {
    pub(crate) functions: Vec<(ModuleId, FunctionId, prepare::Function)>,
    pub(crate) sites: Vec<(ModuleId, u64, SiteId)>,
}

pub(super) struct Sites {
    pub(super) filtering: Filtering,
    pub(super) calibration: Calibration,
    /// The numbers of the functions whose calls are no longer all recorded.
    pub(super) unpatched: HashSet<u32>,
    libraries: Libraries,
    /// In the order of their functions' numbers.
    modules: Vec<Arc<Module>>,
    functions: HashMap<(FrameKind, u64), FunctionId>,
    sites: HashMap<(FunctionId, Caller), SiteId>,
    /// The sites whose callers are generated code, by the function's number and that code's name.
    generated: HashMap<(u32, Arc<str>), SiteId>,
    signatures: Signatures,
    futures: FutureTypes,
}

impl Sites {
    pub(super) fn new(policy: Arc<Policy>) -> Self {
        Self {
            filtering: Filtering::new(policy),
            calibration: Calibration::default(),
            unpatched: HashSet::new(),
            libraries: Libraries::default(),
            signatures: Signatures::default(),
            futures: FutureTypes::default(),
            modules: Vec::new(),
            functions: HashMap::new(),
            sites: HashMap::new(),
            generated: HashMap::new(),
        }
    }

    pub(super) fn add_module(&mut self, module: Arc<Module>) {
        self.modules.push(module);
    }

    pub(super) fn has_calls(&self) -> bool {
        self.functions
            .keys()
            .any(|(kind, _)| kind.module().is_some())
    }

    pub(super) fn called(&self) -> Called {
        let mut functions = Vec::new();
        for Module { file, prepared, .. } in self.modules.iter().map(Arc::as_ref) {
            for function in prepared.hooks.iter().flat_map(|hook| &hook.function) {
                let id = self
                    .functions
                    .get(&(FrameKind::Function(file.id), function.address));
                functions.extend(id.map(|&id| (file.id, id, function.clone())));
            }
        }
        let sites = self.sites.iter().filter_map(|(&(_, caller), &id)| {
            caller.map(|(module, address)| (module, address.0, id))
        });
        Called {
            functions,
            sites: sites.collect(),
        }
    }

    /// The module of the function with this number, and the index of its hook there.
    pub(super) fn hook(&self, number: u32) -> Option<(&Arc<Module>, usize)> {
        let after = self
            .modules
            .partition_point(|module| module.first_function <= number);
        let module = self.modules[..after].last()?;
        Some((module, (number - module.first_function) as usize))
    }

    pub(super) fn function(&self, number: u32) -> Option<(&Arc<Module>, &prepare::Function)> {
        let (module, index) = self.hook(number)?;
        Some((module, module.prepared.hooks.get(index)?.function.as_ref()?))
    }

    fn planned(&self, number: u32) -> Option<&Planned> {
        let (module, index) = self.hook(number)?;
        module.values.of(index)
    }

    /// Names the functions that a call's arguments or its result point to.
    pub(super) fn add_names(
        &mut self,
        call: &Call,
        is_exit: bool,
        bytes: &mut Vec<u8>,
        code: &[Loaded],
    ) {
        if let Some(Planned { signature, .. }) = self.planned(call.function) {
            let size = if is_exit {
                signature.exit.size
            } else {
                signature.entry.size
            };
            self.signatures.add_names(bytes, size as usize, code);
        }
    }

    /// Whether a library call to `import` leads straight to `function`.
    pub(super) fn is_imported_as(&self, function: u32, import: u32) -> bool {
        let (Some((_, function)), Some((_, import))) =
            (self.function(function), self.function(import))
        else {
            return false;
        };
        function.name == import.name || function.aliases.contains(&import.name)
    }

    /// Describes the calls through a thunk. Gives nothing for a cookie that no stub holds.
    pub(super) fn define(
        &mut self,
        thunk: u32,
        cookie: u32,
        return_address: Option<u64>,
        code: &[Loaded],
        writer: &mut TraceWriter,
    ) -> Option<Call> {
        let number = cookie & FUNCTION_MASK;
        let (module, function) = self.function(number)?;
        // These end by unwinding, so there is no return whose time would have to be guessed.
        let is_throw = function.name.starts_with("_Unwind_R");
        let own = code
            .iter()
            .find(|loaded| Arc::ptr_eq(&loaded.module, module));
        let entry = own.filter(|_| !function.is_import);
        let entry = entry.map_or(0, |own| own.bias.wrapping_add(function.address));

        let from = return_address.and_then(|address| {
            let loaded = code
                .iter()
                .find(|loaded| loaded.range().contains(&address))?;
            Some((loaded, address.wrapping_sub(loaded.bias)))
        });
        let probe = module
            .prepared
            .probes
            .of((number - module.first_function) as usize);
        let (role, from) = match probe.map(Probe::place) {
            None => (Role::Function, from),
            Some(None) => (Role::Tracepoint, from),
            Some(place) => (Role::Probe, own.zip(place)),
        };
        let origin = match from {
            Some((loaded, address)) => origin(&loaded.module, address),
            // No code lies there: the function is never to return.
            None if return_address.is_some_and(|address| address < PAGE) => Origin::Fiber,
            None => Origin::Call,
        };
        let caller = from.and_then(|(loaded, address)| {
            // After a call that never returns, the return address is already the next function's.
            let (module, inside) = (&loaded.module, address.checked_sub(1)?);
            let caller = module.prepared.function_at(inside)?;
            let hook = module.prepared.recorded_hook_at(inside);
            let is_unpatched = |hook| self.unpatched.contains(&(module.first_function + hook));
            (!hook.is_some_and(is_unpatched)).then(|| loaded.bias.wrapping_add(caller))
        });

        // The gate may have passed over the call that holds a probe, and kept an outer one of that function.
        let caller = caller
            .filter(|_| probe.is_none() || self.filtering.policy().rules().levels().is_none());
        let mut site = Site::default();
        if let Some((Loaded { module, bias }, address)) = from {
            let callee = direct_target(&module.file.elf, address)
                .filter(|&target| module.prepared.function_at(target) == Some(target));
            site.caller = Some((module.file.id, FileAddress(address)));
            site.part_of = part_of(module, address);
            site.tail_call =
                probe.is_none() && callee.is_some_and(|callee| bias.wrapping_add(callee) != entry);
        }
        site.function = self.function_id(number, code, writer)?;
        let site = self.site_id(site, writer);
        Some(Call {
            site,
            op: CallOp::of(site),
            thunk,
            function: number,
            entry,
            caller: caller.unwrap_or(0),
            origin,
            role,
            timed: cookie & UNTIMED == 0 || is_throw,
            usual_distances: [Call::NO_DISTANCE; 2],
            result_layout: self.planned(number).map_or(0, |it| it.result_layout),
            has_names: self.planned(number).is_some_and(|it| it.has_names),
        })
    }

    /// Gives calls from generated code a site that names it.
    pub(super) fn name_caller(
        &mut self,
        call: &mut Call,
        name: Arc<str>,
        writer: &mut TraceWriter,
    ) {
        let Some(function) = self.function_id(call.function, &[], writer) else {
            return;
        };
        let site = self.next_site();
        let key = (call.function, Arc::clone(&name));
        call.site = *self.generated.entry(key).or_insert(site);
        call.op = CallOp::of(call.site);
        if call.site == site {
            let described = Site {
                id: site,
                function,
                ..Site::default()
            };
            self.describe_site(described, writer);
            writer.describe(&Record::GeneratedCaller {
                site,
                name: name.to_string(),
            });
        }
    }

    pub(super) fn function_id(
        &mut self,
        number: u32,
        code: &[Loaded],
        writer: &mut TraceWriter,
    ) -> Option<FunctionId> {
        let (module, hook) = self
            .hook(number)
            .map(|(module, hook)| (Arc::clone(module), hook))?;
        let function = module.prepared.hooks.get(hook)?.function.as_ref()?;
        let kind = match function.is_import {
            true => FrameKind::LibraryCall(module.file.id),
            false => FrameKind::Function(module.file.id),
        };
        let key = (kind, function.address);
        if let Some(&id) = self.functions.get(&key) {
            return Some(id);
        }
        let id = FunctionId(self.functions.len() as u32);
        let signature = match self.futures.describe((&module, hook), id, writer) {
            true => None,
            false => self.signatures.describe(&module, hook, writer),
        };
        self.filtering.add_function(&module, hook, function);
        let library = function
            .is_import
            .then(|| self.libraries.providing(&function.name, code));
        let overhead = self.calibration.with_values(module.values.of(hook), writer);
        writer.describe(&Record::Function(Function {
            overhead,
            id,
            kind,
            name: function.name.clone(),
            aliases: function.aliases.clone(),
            address: FileAddress(function.address),
            size: function.size,
            pointed_to: function.is_import
                && module.prepared.stored_imports.contains(&function.name),
            library: library.flatten(),
            signature,
            ..Function::default()
        }));
        self.functions.insert(key, id);
        Some(id)
    }

    pub(super) fn wait_site(&mut self, wait: Wait, writer: &mut TraceWriter) -> SiteId {
        self.site_without_code(wait.name(), FrameKind::Wait(wait), writer)
    }

    /// The site whose frames stand for the callers of a fiber that can't be told from another.
    pub(super) fn unknown_callers(&mut self, writer: &mut TraceWriter) -> SiteId {
        self.site_without_code(UNKNOWN_CALLERS, FrameKind::Unknown, writer)
    }

    fn site_without_code(
        &mut self,
        name: &str,
        kind: FrameKind,
        writer: &mut TraceWriter,
    ) -> SiteId {
        let id = FunctionId(self.functions.len() as u32);
        let function = *self.functions.entry((kind, 0)).or_insert_with(|| {
            self.filtering.add_unruled();
            writer.describe(&Record::Function(Function {
                id,
                kind,
                name: name.into(),
                ..Function::default()
            }));
            id
        });
        let site = Site {
            function,
            ..Site::default()
        };
        self.site_id(site, writer)
    }

    /// Takes a site that has no id yet.
    fn site_id(&mut self, site: Site, writer: &mut TraceWriter) -> SiteId {
        let next = self.next_site();
        let id = *self
            .sites
            .entry((site.function, site.caller))
            .or_insert(next);
        if id == next {
            self.describe_site(Site { id, ..site }, writer);
        }
        id
    }

    fn next_site(&self) -> SiteId {
        SiteId((self.sites.len() + self.generated.len()) as u32)
    }

    fn describe_site(&mut self, site: Site, writer: &mut TraceWriter) {
        self.filtering.add_site(site.function);
        writer.describe(&Record::Site(site));
    }
}

/// The entry of the recorded function that has the return address in a part outside its body.
fn part_of(module: &Module, return_address: u64) -> Option<FileAddress> {
    let inside = return_address.checked_sub(1)?;
    let hook = &module.prepared.hooks[module.prepared.recorded_hook_at(inside)? as usize];
    let function = hook.function.as_ref()?;
    (inside.wrapping_sub(function.address) >= function.size)
        .then_some(FileAddress(function.address))
}

/// Tells from the code around a return address how it came to be one.
fn origin(module: &Module, return_address: u64) -> Origin {
    let elf = &module.file.elf;
    let after = elf.bytes_from(return_address).unwrap_or_default();
    if is_sigreturn(after) {
        return Origin::Signal;
    }
    if follows_call(elf, return_address) {
        Origin::Call
    } else {
        Origin::Fiber
    }
}
