//! What has been decided for one file: its hooks, and the patches that install them.

use std::collections::HashSet;

use fntrace_patcher::{OutOfReach, Patches, Placement, Plan};
use serde::{Deserialize, Serialize};

use crate::hook::{Function, Hook};

/// The decisions and patches for one file, good for every process that loads it in the same role
/// under the same executable.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct ModulePlan {
    /// The hooks that could be planned.
    pub hooks: Vec<Hook>,
    /// How many functions were selected, `unpatched` included. Imports don't count.
    pub(crate) selected: usize,
    /// The selected functions that will not be recorded, sorted by address, each with the reason.
    pub(crate) unpatched: Vec<(Function, String)>,
    /// The imports whose addresses the module keeps. Calls through those are not seen.
    pub stored_imports: HashSet<String>,
    /// The functions that would be selected, but for the filters.
    pub(crate) hidden: Vec<Function>,
    /// One line for the user.
    pub notice: Option<String>,
    /// Whether the module's functions must not be touched. If it is the executable, nothing in its
    /// process must be.
    pub left_alone: bool,
    /// Whether the module has an instruction that sets the register in which threads keep their state.
    pub takes_reserved_register: bool,
    /// The address of `_Unwind_GetIP`, if there is a [`Backtrace`](crate::Mode::Backtrace) hook.
    pub get_ip: Option<u64>,
    /// The names of the module's ifuncs, sorted. Their implementations have them as aliases.
    pub(crate) indirect_names: Vec<String>,
    /// The end of the stub area, as [`OriginalBytes::encode`] gives it, or nothing.
    #[serde(skip)]
    pub originals: Vec<u8>,
    /// `None` if there is nothing to write.
    pub patches: Option<Plan>,
    /// For each of the plan's requests that is a hook, its index in `hooks`.
    pub(crate) hook_of_request: Vec<u32>,
    /// The hooked functions and their parts, sorted.
    pub(crate) spans: Vec<Span>,
    /// Whether no return address may be replaced, here or in any library of this executable.
    pub(crate) entries_only: bool,
    /// The imports of an executable that can be reached with a thunk for a return address.
    pub(crate) timed_imports: HashSet<Box<[u8]>>,
}

/// The code of a hooked function, or of a part of one.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct Span {
    pub(crate) start: u64,
    pub(crate) end: u64,
    pub(crate) entry: u64,
    /// An index into `hooks`.
    pub(crate) hook: u32,
}

impl ModulePlan {
    /// The size of the stub area in bytes. It is 0 exactly if there is nothing to install: a
    /// module without hooks may still have calls to silence, or `syscall`s to watch.
    pub fn stub_size(&self) -> usize {
        self.patches.as_ref().map_or(0, Plan::stub_area_size) + self.originals.len()
    }

    /// The bytes for one placement. `stub_area` is the area's live address minus `load_bias`,
    /// `hook` is a live address, and `cookie` is asked once for each index into `hooks`.
    pub fn emit(
        &self,
        stub_area: u64,
        load_bias: u64,
        hook: u64,
        cookie: impl Fn(usize) -> u32,
    ) -> Result<Patches, OutOfReach> {
        let Some(plan) = &self.patches else {
            return Ok(Patches::default());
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
    pub fn divert(&self, patches: &mut Patches, hook: (u32, u64), which: impl Fn(usize) -> bool) {
        if let Some(plan) = &self.patches {
            plan.divert(patches, hook, |request| {
                which(self.hook_of_request[request] as usize)
            });
        }
    }

    /// Takes the answer to the patcher's next request: the hook that it installs, unless it was refused.
    pub fn add_hook(&mut self, hook: Option<Hook>) {
        self.hook_of_request.push(self.hooks.len() as u32);
        self.hooks.extend(hook);
    }

    /// The function that the hook with this index records.
    pub fn function(&self, hook: usize) -> Option<&Function> {
        self.hooks.get(hook)?.function.as_ref()
    }

    /// The functions that are recorded, each with the index of its hook.
    pub fn functions(&self) -> impl Iterator<Item = (usize, &Function)> {
        (self.hooks.iter().enumerate())
            .filter_map(|(index, hook)| Some((index, hook.function.as_ref()?)))
    }

    /// The offset in the stub area of each switch, with the index of its hook.
    pub fn switches(&self) -> impl Iterator<Item = (u32, u32)> {
        let switches = self.patches.iter().flat_map(Plan::switches);
        switches.filter_map(|(request, offset)| Some((offset, *self.hook_of_request.get(request)?)))
    }

    /// The entry of the hooked function that holds `address`, in its body or in a known part.
    pub fn function_at(&self, address: u64) -> Option<u64> {
        self.span_at(address).map(|span| span.entry)
    }

    /// The index of the hook that records that function, if one does.
    pub fn recorded_hook_at(&self, address: u64) -> Option<u32> {
        let hook = self.span_at(address)?.hook;
        self.function(hook as usize).map(|_| hook)
    }

    fn span_at(&self, address: u64) -> Option<&Span> {
        let after = self.spans.partition_point(|span| span.start <= address);
        self.spans[..after].last().filter(|span| address < span.end)
    }

    pub(crate) fn left_alone(notice: Option<String>) -> ModulePlan {
        ModulePlan {
            left_alone: true,
            notice,
            ..ModulePlan::default()
        }
    }
}
