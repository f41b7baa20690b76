//! What the program's code says about the calls through each thunk.
//!
//! A function is decoded only when the place of an event is in doubt, and then once.

mod excerpt;
mod perf_map;
mod samples;
mod unwinder;

pub(crate) use excerpt::Excerpt;
pub(crate) use perf_map::PerfMap;
pub(crate) use samples::Unwound;
pub use samples::{StackCopy, UnfiledCode};
pub use unwinder::{UnwindTables, Words};

use crate::stack::{Call, CallerFrame, Jump, Untimed};
use fntrace_patcher::{CallDepth, CallSummary, CallTarget, plt_slot};
use fntrace_plan::{Function, Loaded};
use parking_lot::Mutex;
use std::collections::{HashMap, HashSet};
use std::sync::Arc;

/// What is kept of a thunk beside its [`Call`], which the hot loops want small.
#[derive(Clone, Copy, Default)]
struct CallSite {
    return_address: u64,
    /// The live address of the function, or of a library call's GOT slot.
    callee: u64,
    jump: Option<Jump>,
}

/// The code of one address space.
#[derive(Clone, Default)]
pub(super) struct Code {
    loaded: Vec<Loaded>,
    unfiled: UnfiledCode,
    /// By thunk.
    sites: Vec<CallSite>,
    /// By the function's live address.
    summaries: HashMap<u64, Arc<CallSummary>>,
    /// The functions that have called `setjmp`, as `Call::caller` names them.
    setjmp_callers: HashSet<u64>,
    /// Made on first use. Forks share them.
    tables: Arc<Mutex<Option<UnwindTables>>>,
    /// The thunks of an untimed frame and of a call, and their distance, where unwinding has shown
    /// that the frame had returned.
    returned: HashSet<(u32, u32, u64)>,
}

impl Code {
    pub(super) fn loaded(&self) -> &[Loaded] {
        &self.loaded
    }

    pub(super) fn set_loaded(&mut self, loaded: Vec<Loaded>, unfiled: UnfiledCode) {
        (self.loaded, self.unfiled) = (loaded, unfiled);
        self.summaries.clear();
        self.tables = Arc::default();
    }

    fn new_tables(&self) -> UnwindTables {
        UnwindTables::new(self.loaded.iter()).with_vdso(self.unfiled.vdso.clone())
    }

    /// Whether one of the modules is known to copy fibers out of threads' own stacks.
    pub(super) fn copies_stacks(&self) -> bool {
        (self.loaded.iter()).any(|loaded| loaded.module.file.name().starts_with("_greenlet."))
    }

    /// Takes note of a new thunk. `callee` is a live address.
    pub(super) fn add(&mut self, call: &Call, return_address: u64, name: &str, callee: u64) {
        let (index, name) = (call.thunk as usize, name.trim_start_matches('_'));
        let length = self.sites.len().max(index + 1);
        self.sites.resize(length, CallSite::default());
        let jump = match name {
            "longjmp" | "siglongjmp" | "longjmp_chk" | "libc_siglongjmp" => Some(Jump::Long),
            "cxa_throw" | "cxa_rethrow" => Some(Jump::Throw),
            name => name.starts_with("Unwind_R").then_some(Jump::Throw),
        };
        if matches!(name, "setjmp" | "sigsetjmp") {
            self.setjmp_callers.insert(call.caller);
        }
        self.sites[index] = CallSite {
            return_address,
            callee,
            jump,
        };
    }

    fn site(&self, thunk: u32) -> CallSite {
        self.sites.get(thunk as usize).copied().unwrap_or_default()
    }

    /// 0 if it is not known.
    pub(super) fn return_address(&self, thunk: u32) -> u64 {
        self.site(thunk).return_address
    }

    pub(super) fn jump(&self, thunk: u32) -> Option<Jump> {
        self.site(thunk).jump
    }

    pub(super) fn has_called_setjmp(&self, entry: u64) -> bool {
        self.setjmp_callers.contains(&entry)
    }

    /// The traced function that holds a live address.
    fn function_at(&self, address: u64) -> Option<(&Loaded, &Function)> {
        let loaded = Loaded::holding(&self.loaded, address)?;
        let plan = &loaded.module.plan;
        let hook = plan.recorded_hook_at(address.wrapping_sub(loaded.bias))?;
        Some((loaded, plan.function(hook as usize)?))
    }

    /// The live entry of the traced function that holds a live address.
    fn entry_of(&self, address: u64) -> Option<u64> {
        let (loaded, function) = self.function_at(address)?;
        Some(loaded.bias.wrapping_add(function.address))
    }

    /// Of the traced function at a live address. Its addresses are live too.
    fn summary(&mut self, entry: u64) -> Option<Arc<CallSummary>> {
        if let Some(known) = self.summaries.get(&entry) {
            return Some(Arc::clone(known));
        }
        let (loaded, function) = self.function_at(entry)?;
        let code = (loaded.module.file.elf).bytes_at(function.address, function.size as usize)?;
        let mut summary = CallSummary::new(code, entry);
        (summary.jumps.iter_mut()).for_each(|target| *target = self.past_plt(*target));
        let summary = Arc::new(summary);
        self.summaries.insert(entry, Arc::clone(&summary));
        Some(summary)
    }

    /// The GOT slot if a branch to this live address leads to an entry of the PLT.
    fn past_plt(&self, target: u64) -> u64 {
        let slot = |loaded: &Loaded| plt_slot(target, loaded.bytes_from(target));
        let is_traced = self.function_at(target).is_some();
        let module = Loaded::holding(&self.loaded, target).filter(|_| !is_traced);
        module.and_then(slot).unwrap_or(target)
    }

    pub(super) fn splits_stack(&mut self, entry: u64) -> bool {
        self.summary(entry)
            .is_some_and(|summary| summary.splits_stack)
    }

    pub(super) fn caller_frame(&mut self, call: &Call) -> CallerFrame {
        let Some(summary) = self.summary(call.caller) else {
            return CallerFrame::default();
        };
        let depth = summary.depth_at(self.return_address(call.thunk));
        CallerFrame {
            depth: match depth {
                CallDepth::Fixed(depth) => Some(depth),
                CallDepth::OtherStack | CallDepth::Varying => None,
            },
            splits_stack: summary.splits_stack,
            switches_stack: depth == CallDepth::OtherStack,
        }
    }

    /// Whether an entry at `stack` surely is a tail call from the innermost of the `untimed` frames.
    ///
    /// Without thunks, it looks just like the next call from the place that called that frame.
    pub(super) fn is_tail_call(
        &mut self,
        call: &Call,
        stack: u64,
        mut untimed: impl Iterator<Item = Untimed>,
        is_same_call: bool,
    ) -> bool {
        let site = self.site(call.thunk);
        let is_replaced = |top: &Untimed| {
            top.stack == stack
                && top.thunk != call.thunk
                && site.return_address != 0
                && self.return_address(top.thunk) == site.return_address
        };
        let Some(top) = untimed.next().filter(is_replaced) else {
            return false;
        };
        if is_same_call {
            return true;
        }
        let first = untimed.take(top.chain.into()).last().unwrap_or(top);
        let caller = Loaded::holding(&self.loaded, site.return_address);
        let target = match caller.and_then(|caller| caller.call_before(site.return_address)) {
            Some(CallTarget::Direct(target) | CallTarget::Slot(target)) => {
                Some(self.past_plt(target))
            }
            Some(CallTarget::Computed) | None => None,
        };
        // The next call from there would have shown as another call of its target.
        if target == Some(self.site(first.thunk).callee) && target != Some(site.callee) {
            return true;
        }
        self.summary(top.entry).is_some_and(|summary| {
            let has_no_other_way = !summary.returns
                && !summary.jumps_anywhere
                && summary.jumps.iter().all(|&jump| jump == site.callee);
            // A library call through a pointer is not seen, so this one was jumped to.
            let is_import = call.entry == 0 && target != Some(site.callee);
            summary.jumps.contains(&site.callee) && (has_no_other_way || is_import)
        })
    }
}
