//! Gives the trace's ids to functions and call sites as they are first seen, and writes their
//! definitions.

mod filtering;
mod libraries;
mod signatures;

use crate::extension::{Extension, Modules};
use crate::overhead::Calibration;
use crate::stack::{Call, Origin, Role};
use filtering::Filtering;
use fntrace_capture::FunctionPlan;
use fntrace_filter::Policy;
use fntrace_format::{
    AddressId, CallOp, FileAddress, FrameKind, Function, FunctionId, ModuleId, Record,
    SampledAddress, Site, SiteId, TraceWriter, Wait,
};
use fntrace_libmcount::layout::{FUNCTION_MASK, UNTIMED};
use fntrace_patcher::{CallTarget, is_sigreturn};
use fntrace_plan::{self as plan, FunctionKind, Loaded, Module};
use fntrace_process::page_size;
use libraries::Libraries;
use signatures::Signatures;
use std::collections::{HashMap, HashSet};
use std::sync::Arc;

const UNKNOWN_CALLERS: &str = "<unknown callers>";

type Caller = Option<(ModuleId, FileAddress)>;

/// What has been called so far.
pub struct Called {
    /// The functions that modules define.
    pub functions: Vec<(ModuleId, FunctionId, plan::Function)>,
    /// The call sites, with their return addresses.
    pub sites: Vec<(ModuleId, u64, SiteId)>,
    /// The addresses in modules that samples have named.
    pub sampled: Vec<(ModuleId, u64)>,
}

pub(super) struct Definitions {
    /// The trace. A chunk may refer only to what has been defined in it.
    pub(super) writer: TraceWriter,
    pub(super) filtering: Filtering,
    pub(super) calibration: Calibration,
    /// The numbers of the functions whose calls are no longer all recorded.
    unpatched: HashSet<u32>,
    pub(super) extensions: Vec<Box<dyn Extension>>,
    libraries: Libraries,
    pub(super) modules: Modules,
    functions: HashMap<(FrameKind, u64), FunctionId>,
    sites: HashMap<(FunctionId, Caller), SiteId>,
    /// The sites whose callers are generated code, by the function's number and that code's name.
    generated: HashMap<(u32, Arc<str>), SiteId>,
    addresses: HashMap<SampledAddress, AddressId>,
    signatures: Signatures,
}

impl Definitions {
    pub(super) fn new(writer: TraceWriter, policy: Arc<Policy>, calibration: Calibration) -> Self {
        Self {
            writer,
            filtering: Filtering::new(policy),
            calibration,
            unpatched: HashSet::new(),
            libraries: Libraries::default(),
            signatures: Signatures::default(),
            extensions: Vec::new(),
            modules: Modules::default(),
            functions: HashMap::new(),
            sites: HashMap::new(),
            generated: HashMap::new(),
            addresses: HashMap::new(),
        }
    }

    /// Whether calls of the function with this number may go unrecorded, whatever the filters say.
    pub(crate) fn is_unpatched(&self, function: u32) -> bool {
        self.unpatched.contains(&function)
    }

    /// Gives the numbers of the functions whose calls may go unrecorded from now on.
    pub(super) fn end_pass(&mut self) -> Vec<u32> {
        let extensions = self.extensions.iter_mut();
        let numbers =
            Vec::from_iter(extensions.flat_map(|extension| extension.after_pass(&self.modules)));
        self.unpatched.extend(&numbers);
        numbers
    }

    pub(super) fn has_calls(&self) -> bool {
        self.functions.keys().any(|key| key.0.module().is_some())
    }

    pub(super) fn called(&self) -> Called {
        let mut functions = Vec::new();
        for Module { file, plan, .. } in self.modules.0.iter().map(Arc::as_ref) {
            for (_, function) in plan.functions() {
                let key = (frame_kind(file.id, function), function.address);
                let id = self.functions.get(&key).filter(|_| !function.is_import());
                functions.extend(id.map(|&id| (file.id, id, function.clone())));
            }
        }
        let sites = self.sites.iter().filter_map(|(&(_, caller), &id)| {
            caller.map(|(module, address)| (module, address.0, id))
        });
        let sampled = self.addresses.keys().filter_map(|at| match at {
            SampledAddress::Module(module, address) => Some((*module, address.0)),
            SampledAddress::Named(_) => None,
        });
        Called {
            functions,
            sites: sites.collect(),
            sampled: sampled.collect(),
        }
    }

    fn planned(&self, number: u32) -> Option<&FunctionPlan> {
        let (module, index) = self.modules.hook(number)?;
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
        if let Some(FunctionPlan { signature, .. }) = self.planned(call.function) {
            let size = match is_exit {
                true => signature.exit.size,
                false => signature.entry.size,
            };
            self.signatures.add_names(bytes, size as usize, code);
        }
    }

    /// Whether a library call to `import` leads straight to `function`, and can stand for its call.
    pub(super) fn is_imported_as(&self, function: u32, import: u32) -> bool {
        let Some((_, import)) = self.modules.function(import) else {
            return false;
        };
        let hook = self.modules.hook(function);
        let hook = hook.and_then(|(module, hook)| module.plan.hooks.get(hook));
        // A feature needs the function's own arguments, whatever the library call has recorded.
        let function = hook.and_then(|hook| hook.function.as_ref().filter(|_| !hook.is_required));
        function.is_some_and(|function| function.names().any(|name| *name == import.name))
    }

    /// Describes the calls through a thunk. Gives nothing for a cookie that no stub holds.
    pub(super) fn define(
        &mut self,
        thunk: u32,
        cookie: u32,
        return_address: Option<u64>,
        code: &[Loaded],
    ) -> Option<Call> {
        let number = cookie & FUNCTION_MASK;
        let (module, function) = self.modules.function(number)?;
        // These end by unwinding, so there is no return whose time would have to be guessed.
        let is_throw = function.name.starts_with("_Unwind_R");
        let own = Loaded::of(code, module);
        let entry = own.filter(|_| !function.is_import());
        let entry = entry.map_or(0, |own| own.bias.wrapping_add(function.address));

        let from = return_address.and_then(|address| {
            let loaded = Loaded::holding(code, address)?;
            Some((loaded, address.wrapping_sub(loaded.bias)))
        });
        let is_probe = function.is_probe();
        let (role, from) = match function.kind {
            FunctionKind::Defined | FunctionKind::Import => (Role::Function, from),
            FunctionKind::Tracepoint => (Role::Tracepoint, from),
            FunctionKind::Probe => (Role::Probe, own.map(|own| (own, function.address))),
        };
        let origin = match from {
            Some((loaded, address)) => origin(loaded, loaded.bias.wrapping_add(address)),
            // No code lies there: the function is never to return.
            None if return_address.is_some_and(|address| address < page_size()) => Origin::Fiber,
            None => Origin::Call,
        };
        let caller = from.and_then(|(loaded, address)| {
            // After a call that never returns, the return address is already the next function's.
            let (module, inside) = (&loaded.module, address.checked_sub(1)?);
            let caller = module.plan.function_at(inside)?;
            let hook = module.plan.recorded_hook_at(inside);
            let is_unpatched = |hook| self.unpatched.contains(&(module.first_function + hook));
            (!hook.is_some_and(is_unpatched)).then(|| loaded.bias.wrapping_add(caller))
        });

        // The runtime may have skipped the call that holds a probe, and kept an outer one of that function.
        let caller =
            caller.filter(|_| !is_probe || self.filtering.policy().rules().levels().is_none());
        let mut site = Site::default();
        if let Some((loaded @ Loaded { module, bias }, address)) = from {
            let call = loaded.call_before(bias.wrapping_add(address));
            let callee = call.and_then(CallTarget::direct);
            let is_entry = |target| module.plan.function_at(target) == Some(target);
            let callee = callee.filter(|callee| is_entry(callee.wrapping_sub(*bias)));
            site.caller = Some((module.file.id, FileAddress(address)));
            site.part_of = part_of(module, address);
            site.tail_call = !is_probe && callee.is_some_and(|callee| callee != entry);
        }
        site.function = self.function_id(number, code)?;
        let site = self.site_id(site);
        let planned = self.planned(number);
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
            result_layout: planned.map_or(0, |planned| planned.result_layout),
            has_names: planned.is_some_and(|planned| planned.has_names),
        })
    }

    /// Gives calls from generated code a site that names it.
    pub(super) fn name_caller(&mut self, call: &mut Call, name: Arc<str>) {
        let Some(function) = self.function_id(call.function, &[]) else {
            return;
        };
        let site = self.next_site();
        let key = (call.function, Arc::clone(&name));
        call.site = *self.generated.entry(key).or_insert(site);
        call.op = CallOp::of(call.site);
        if call.site == site {
            self.describe_site(Site {
                id: site,
                function,
                ..Site::default()
            });
            let name = name.to_string();
            self.writer
                .describe(&Record::GeneratedCaller { site, name });
        }
    }

    pub(super) fn function_id(&mut self, number: u32, code: &[Loaded]) -> Option<FunctionId> {
        let (module, hook) = self.modules.hook(number)?;
        let function = module.plan.function(hook)?;
        let kind = frame_kind(module.file.id, function);
        let key = (kind, function.address);
        if let Some(&id) = self.functions.get(&key) {
            return Some(id);
        }
        let id = FunctionId(self.functions.len() as u32);
        let writer = &mut self.writer;
        for extension in &mut self.extensions {
            extension.add_function(id, Some((module, hook)), writer);
        }
        let signature = self.signatures.describe(module, hook, writer);
        self.filtering.add_function(module, hook, function);
        let import = function.is_import().then_some(&function.name);
        let library = import.and_then(|name| self.libraries.providing(name, code));
        let overhead = self.calibration.with_values(module.values.of(hook), writer);
        writer.describe(&Record::Function(Function {
            overhead,
            id,
            kind,
            name: function.name.clone(),
            aliases: function.aliases.clone(),
            address: FileAddress(function.address),
            size: function.size,
            pointed_to: import.is_some_and(|name| module.plan.stored_imports.contains(name)),
            library,
            signature,
            ..Function::default()
        }));
        self.functions.insert(key, id);
        Some(id)
    }

    pub(super) fn address_id(&mut self, at: SampledAddress) -> AddressId {
        let id = AddressId(self.addresses.len() as u32);
        *self.addresses.entry(at).or_insert_with_key(|at| {
            let at = at.clone();
            self.writer.describe(&Record::SampledAddress { id, at });
            id
        })
    }

    pub(super) fn wait_site(&mut self, wait: Wait) -> SiteId {
        self.site_without_code(wait.name(), FrameKind::Wait(wait))
    }

    /// The site whose frames stand for the callers of a fiber that can't be told from another.
    pub(super) fn unknown_callers(&mut self) -> SiteId {
        self.site_without_code(UNKNOWN_CALLERS, FrameKind::Unknown)
    }

    fn site_without_code(&mut self, name: &str, kind: FrameKind) -> SiteId {
        let id = FunctionId(self.functions.len() as u32);
        let function = *self.functions.entry((kind, 0)).or_insert_with(|| {
            for extension in &mut self.extensions {
                extension.add_function(id, None, &mut self.writer);
            }
            self.filtering.add_frame_without_code();
            self.writer.describe(&Record::Function(Function {
                id,
                kind,
                name: name.into(),
                ..Function::default()
            }));
            id
        });
        self.site_id(Site {
            function,
            ..Site::default()
        })
    }

    /// Takes a site that has no id yet.
    fn site_id(&mut self, site: Site) -> SiteId {
        let (key, next) = ((site.function, site.caller), self.next_site());
        let id = *self.sites.entry(key).or_insert(next);
        if id == next {
            self.describe_site(Site { id, ..site });
        }
        id
    }

    fn next_site(&self) -> SiteId {
        SiteId((self.sites.len() + self.generated.len()) as u32)
    }

    fn describe_site(&mut self, site: Site) {
        for extension in &mut self.extensions {
            extension.add_site(site.function);
        }
        self.filtering.add_site(site.function);
        self.writer.describe(&Record::Site(site));
    }
}

fn frame_kind(module: ModuleId, function: &plan::Function) -> FrameKind {
    match function.kind {
        FunctionKind::Defined => FrameKind::Function(module),
        FunctionKind::Import => FrameKind::LibraryCall(module),
        FunctionKind::Probe | FunctionKind::Tracepoint => FrameKind::Probe(module),
    }
}

/// The entry of the recorded function that has the return address in a part outside its body.
fn part_of(module: &Module, return_address: u64) -> Option<FileAddress> {
    let inside = return_address.checked_sub(1)?;
    let hook = module.plan.recorded_hook_at(inside)?;
    let function = module.plan.function(hook as usize)?;
    let is_outside = inside.wrapping_sub(function.address) >= function.size;
    is_outside.then_some(FileAddress(function.address))
}

/// Tells from the code around a live return address how it came to be one.
fn origin(loaded: &Loaded, return_address: u64) -> Origin {
    if is_sigreturn(loaded.bytes_from(return_address)) {
        Origin::Signal
    } else if loaded.call_before(return_address).is_some() {
        Origin::Call
    } else {
        Origin::Fiber
    }
}
