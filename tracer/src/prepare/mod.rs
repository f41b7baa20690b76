//! Decides what to hook in one ELF file, and plans the patches. Nothing here touches a process.
//!
//! All addresses are file addresses. Most libraries are dismissed on their symbols and a search for
//! `syscall`, and only a module in which something is to be hooked has its code decoded.

mod aliases;
mod allocators;
mod cache;
mod choice;
mod entries;
mod indirect;
mod names;
mod originals;
mod outline;
mod partial;
mod probes;
mod runtime;
mod scope;
mod surveyed;
mod syscalls;

use std::collections::HashSet;

use fntrace_patcher::{OutOfReach, Patches, Place, Placement, Plan};
use fntrace_symbols::{Import, LocatedElf, Routine};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use crate::probes::Probes;
use crate::savings::Hiding;
use crate::selection::Selection;
pub(crate) use allocators::{Allocator, AllocatorHook};
use cache::Entry;
pub(crate) use cache::Source;
use choice::Choice;
pub(crate) use originals::Originals;
use outline::Outline;
use runtime::{Runtime, Tolerance};
use scope::Scope;
use surveyed::Surveyed;

/// The part that a module plays in its process.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Role {
    Executable,
    /// The file that the executable's `PT_INTERP` names.
    Loader,
    Library,
}

/// What a hook does.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) enum Mode {
    /// Records the entry and, through a thunk, the return.
    Timed,
    /// Records the entry, and leaves or puts back the true return address.
    EntryOnly,
    /// For `dlopen` and its relatives, which ask what module their return address lies in.
    CallerModule,
    /// For `_dl_debug_state`, which the loader calls around each change. Never records.
    ModulesChanged,
    /// For `_Unwind_Backtrace`, which would report thunks as frames. Never records.
    Backtrace,
    /// For `_Unwind_GetCFA`, which a thunk would put off by 4. Never records.
    FrameAddress,
    /// For a sanitizer's store of stacks, which it has walked by frame pointers. Never records.
    SanitizerStack,
}

/// What a hook records.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Function {
    /// The raw symbol, or `module+0xADDRESS`.
    pub(crate) name: String,
    pub(crate) aliases: Vec<String>,
    /// The entry, or an import's GOT slot.
    pub(crate) address: u64,
    /// In bytes, without cold parts. An import counts as a PLT entry, and a probe as 0.
    pub(crate) size: u64,
    pub(crate) is_import: bool,
}

impl Function {
    fn of_routine(routine: &Routine<'_>, module: &str) -> Self {
        Self {
            name: routine.name(module).into_owned(),
            aliases: routine.other_names().map(String::from).collect(),
            address: routine.address,
            size: routine.size,
            is_import: false,
        }
    }

    fn of_import(import: &Import<'_>) -> Self {
        Self {
            name: String::from_utf8_lossy(import.name).into_owned(),
            aliases: Vec::new(),
            address: import.slot,
            // That of an entry of the PLT, which is what `-Z` compares in uftrace too.
            size: 16,
            is_import: true,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Hook {
    pub(crate) mode: Mode,
    /// `None` for a hook that records nothing and is there only for what its mode does.
    pub(crate) function: Option<Function>,
}

/// A selected function that will not be recorded.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Unpatched {
    pub(crate) function: Function,
    pub(crate) reason: String,
}

/// The decisions and patches for one file, good for every process that loads it in the same role
/// under the same executable.
#[derive(Debug, Default, Serialize, Deserialize)]
pub(crate) struct Prepared {
    /// The hooks that could be planned.
    pub(crate) hooks: Vec<Hook>,
    /// How many functions were selected, `unpatched` included. Imports don't count.
    pub(crate) selected: usize,
    /// Sorted by address.
    pub(crate) unpatched: Vec<Unpatched>,
    /// The imports whose addresses the module keeps. Calls through those are not seen.
    pub(crate) stored_imports: HashSet<String>,
    /// The functions that would be selected, but for the filters.
    pub(crate) hidden: Vec<Function>,
    /// One line for the user.
    pub(crate) notice: Option<String>,
    /// Whether the module's functions must not be touched. If it is the executable, nothing in its
    /// process must be.
    pub(crate) left_alone: bool,
    /// Whether the module has an instruction that replaces the GS base.
    pub(crate) takes_gs: bool,
    /// The address of `_Unwind_GetIP`, if there is a [`Mode::Backtrace`] hook.
    pub(crate) get_ip: Option<u64>,
    /// In the order of their hooks. Empty unless allocations are recorded.
    #[serde(skip)]
    pub(crate) allocators: Vec<AllocatorHook>,
    /// Why some allocations will be missing, for the user.
    pub(crate) allocators_notice: Option<String>,
    /// Their hooks come last.
    #[serde(skip)]
    pub(crate) probes: Probes,
    /// The names of the module's ifuncs, sorted. Their implementations have them as aliases.
    indirect_names: Vec<String>,
    /// The end of the stub area, as [`Originals::encode`] gives it, or nothing.
    #[serde(skip)]
    pub(crate) originals: Vec<u8>,
    /// `None` if there is nothing to write.
    plan: Option<Plan>,
    /// For each of the plan's requests that is a hook, its index in `hooks`.
    hook_of_request: Vec<u32>,
    /// The hooked functions and their parts, sorted.
    spans: Vec<Span>,
    /// Whether no return address may be replaced, here or in any library of this executable.
    entries_only: bool,
    /// The imports of an executable that can be reached with a thunk for a return address.
    timed_imports: HashSet<Box<[u8]>>,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
struct Span {
    start: u64,
    end: u64,
    entry: u64,
    /// An index into `hooks`.
    hook: u32,
}

impl Prepared {
    /// The size of the stub area in bytes. It is 0 exactly if there is nothing to install: a
    /// module without hooks may still have calls to silence, or `syscall`s to watch.
    pub(crate) fn stub_size(&self) -> usize {
        self.plan.as_ref().map_or(0, Plan::stub_area_size) + self.originals.len()
    }

    /// The bytes for one placement. `stub_area` is the area's live address minus `load_bias`,
    /// `hook` is a live address, and `cookie` is asked once for each index into `hooks`.
    pub(crate) fn emit(
        &self,
        stub_area: u64,
        load_bias: u64,
        hook: u64,
        cookie: impl Fn(usize) -> u32,
    ) -> Result<Patches, OutOfReach> {
        let Some(plan) = &self.plan else {
            return Ok(Patches {
                stubs: Vec::new(),
                edits: Vec::new(),
            });
        };
        let placement = Placement {
            stub_area,
            load_bias,
            hook,
        };
        plan.emit(placement, |request| {
            cookie(self.hook_of_request[request] as usize)
        })
    }

    /// Has the stubs of some of `hooks`, by index, call another live address, as [`Plan::divert`] does.
    pub(crate) fn divert(
        &self,
        patches: &mut Patches,
        hook: (u32, u64),
        which: impl Fn(usize) -> bool,
    ) {
        if let Some(plan) = &self.plan {
            plan.divert(patches, hook, |request| {
                which(self.hook_of_request[request] as usize)
            });
        }
    }

    /// What a hook does to the heap, if allocations are recorded.
    pub(crate) fn allocator(&self, hook: usize) -> Option<&AllocatorHook> {
        self.allocators.iter().find(|it| it.hook == hook)
    }

    /// The offset in the stub area of each switch, with the index of its hook.
    pub(crate) fn switches(&self) -> impl Iterator<Item = (u32, u32)> {
        let switches = self.plan.iter().flat_map(Plan::switches);
        switches.filter_map(|(request, offset)| Some((offset, *self.hook_of_request.get(request)?)))
    }

    /// Where a thread at `address` really is, if that is code of ours.
    pub(crate) fn locate(&self, stub_area: u64, address: u64) -> Option<Place> {
        self.plan.as_ref()?.locate(stub_area, address)
    }

    /// The entry of the hooked function that holds `address`, in its body or in a known part.
    pub(crate) fn function_at(&self, address: u64) -> Option<u64> {
        self.span_at(address).map(|span| span.entry)
    }

    /// The index of the hook that records that function, if one does.
    pub(crate) fn recorded_hook_at(&self, address: u64) -> Option<u32> {
        let hook = self.span_at(address)?.hook;
        self.hooks[hook as usize].function.as_ref().map(|_| hook)
    }

    fn span_at(&self, address: u64) -> Option<&Span> {
        let after = self.spans.partition_point(|span| span.start <= address);
        self.spans[..after].last().filter(|span| address < span.end)
    }

    /// The offset in the stub area of the copy of the instruction at `address`, if it is moved.
    pub(crate) fn copy_of(&self, address: u64) -> Option<u32> {
        self.plan.as_ref()?.copy_of(address)
    }

    /// Whether this offset in the stub area is among the moved instructions that lead up to a hook
    /// before a `syscall`. The hook's own first instruction is not.
    pub(crate) fn leads_to_syscall(&self, offset: u32) -> bool {
        (self.plan.as_ref()).is_some_and(|plan| plan.leads_to_syscall(offset))
    }

    /// Whether these filters hide just the functions that those did which it was made with.
    fn suits(&self, hiding: &Hiding) -> bool {
        let hooked = self
            .hooks
            .par_iter()
            .filter_map(|hook| hook.function.as_ref());
        let missed = self.unpatched.par_iter().map(|missed| &missed.function);
        self.hidden
            .par_iter()
            .all(|function| hiding.hides(function))
            && !hooked.chain(missed).any(|function| hiding.hides(function))
    }

    fn left_alone(notice: Option<String>) -> Prepared {
        Prepared {
            left_alone: true,
            notice,
            ..Prepared::default()
        }
    }
}

/// Decides what to hook in `elf`. A library needs what was prepared for its `executable`.
pub(crate) fn prepare(
    elf: &LocatedElf,
    source: &Source,
    role: Role,
    selection: &Selection,
    hiding: Option<&Hiding>,
    executable: Option<&Prepared>,
) -> Prepared {
    if executable.is_some_and(|executable| executable.left_alone) {
        return Prepared::left_alone(None);
    }
    let outline = Outline::new(elf, source.path, role, selection, hiding, executable);
    let advice = outline.advice();
    let inherited = executable.is_some_and(|executable| executable.entries_only);
    let entry = Entry::of(&outline, source, inherited);
    let kept = entry.as_ref().and_then(Entry::load);
    let kept = kept.filter(|(prepared, _)| hiding.is_none_or(|hiding| prepared.suits(hiding)));
    let mut prepared = match kept {
        Some((prepared, matched)) => {
            outline.rules.note_matched(&matched);
            prepared
        }
        None => {
            let prepared = decide(&outline, inherited);
            entry.and_then(|entry| entry.store(&prepared, &outline.rules.matched()));
            prepared
        }
    };
    prepared.notice = prepared.notice.or(advice);
    prepared
}

/// Decodes the module. `inherited` says whether its executable has only entries recorded.
fn decide(outline: &Outline, inherited: bool) -> Prepared {
    let runtime = Runtime::detect(outline);
    let tolerance = runtime.map(Runtime::tolerance);
    let notice = runtime
        .filter(|_| outline.selects_functions())
        .map(|runtime| runtime.notice(outline.name));
    if tolerance == Some(Tolerance::Nothing) {
        return Prepared::left_alone(notice);
    }

    let scope = Scope::of(outline);
    if scope.as_ref().is_some_and(|scope| scope.focus.is_empty()) {
        return Prepared::default();
    }
    let module = Surveyed::new(outline, runtime, scope);
    let takes_gs = module.survey.sets_gs();
    let for_syscalls_only = || Prepared {
        takes_gs,
        plan: syscalls::plan(outline, &module.survey),
        ..Prepared::default()
    };
    if !outline.has_work() {
        return for_syscalls_only();
    }
    // The few functions that only serve are hooked whatever the rest of their module does.
    if module.survey.uses_gs() && outline.served_code().is_none() {
        let name = outline.name;
        let notice = Some(format!(
            "{name} is not traced: it uses the GS segment, where fntrace keeps each thread's state"
        ));
        let mut prepared = for_syscalls_only();
        prepared.plan.take_if(|_| outline.role == Role::Executable);
        (prepared.left_alone, prepared.notice) = (true, notice);
        return prepared;
    }
    let entries_only = outline.selection.estimate_returns || inherited || tolerance.is_some();
    let mut prepared = Choice::new(outline, &module, entries_only).plan();
    prepared.takes_gs = takes_gs;
    prepared.allocators_notice = allocators::shortfall(outline, &module, &prepared);
    // The executable's notice speaks for its libraries.
    prepared.notice = notice.filter(|_| !inherited).or(prepared.notice);
    prepared.indirect_names = indirect::names(&module.indirect);
    let of_indirect = indirect::notice(outline, &module.indirect);
    prepared.notice = prepared.notice.or(of_indirect);
    prepared
}
