//! Chooses the hooks of a decoded module, and has the patcher plan them.

use std::collections::HashSet;

use fntrace_libmcount::layout::Mode;
use fntrace_patcher::{CallSite, Callee, Outcome, Refusal, Request, Technique, is_empty_function};
use fntrace_symbols::{Demangle, Kind, Routine, demangle};
use rayon::prelude::*;

use super::decoded::Decoded;
use super::special_names::{self as names, Ban};
use super::symbol_scan::Scan;
use super::{syscalls, true_entries};
use crate::file::Role;
use crate::hook::{Function, Hook};
use crate::module_plan::{ModulePlan, Span};

/// What is to become of one function.
struct Decision<'a> {
    routine: &'a Routine<'a>,
    is_selected: bool,
    hook: Result<Mode, &'static str>,
}

/// Why a function, though hooked in `mode`, is missing from the trace.
fn why_unrecorded(mode: Mode) -> Option<&'static str> {
    match mode {
        Mode::ModulesChanged => Some("fntrace uses it to learn of loaded libraries"),
        Mode::Backtrace | Mode::FrameAddress | Mode::SanitizerStack => {
            Some("fntrace uses it to hide its own frames from the program")
        }
        Mode::Timed | Mode::Opens | Mode::Seals | Mode::EntryOnly | Mode::CallerModule => None,
    }
}

pub(super) struct HookChoice<'a> {
    scan: &'a Scan<'a>,
    module: &'a Decoded<'a>,
    entries_only: bool,
    /// Whether a function that no rule is about is selected.
    selects_by_default: bool,
    /// Whether the module's other code is decoded only for the sake of `syscall`s.
    only_supports: bool,
    mcount_calls: Vec<CallSite>,
    /// The entries of the functions that call a profiling function.
    pub(super) instrumented: HashSet<u64>,
    /// Those of them that pass their return address to a `__cyg_profile_func_enter` that is empty.
    harmless_readers: HashSet<u64>,
}

impl<'a> HookChoice<'a> {
    pub(super) fn new(scan: &'a Scan<'a>, module: &'a Decoded<'a>, entries_only: bool) -> Self {
        let callers = |callee| module.survey.callers(callee);
        let entry = |call: &CallSite| match module.routine_at(call.body) {
            Some(part) if part.kind == Kind::Part => part.owner.unwrap_or(call.body),
            _ => call.body,
        };
        let mcounts = names::MCOUNT.iter().flat_map(|name| scan.callees(name));
        let mut mcount_calls: Vec<_> = mcounts.flat_map(callers).collect();
        // `mcount` and `_mcount` are one function.
        mcount_calls.sort_unstable();
        mcount_calls.dedup();
        let mut instrumented: HashSet<_> = mcount_calls.iter().map(entry).collect();
        let cyg_calls = scan.callees(names::CYG_ENTER).flat_map(callers);
        let mut cyg_callers: HashSet<_> = cyg_calls.map(|call| entry(&call)).collect();
        instrumented.extend(&cyg_callers);
        // The C library's does nothing, but one of the program's own may print its arguments.
        let is_empty = |entry| is_empty_function(scan.elf.bytes_from(entry).unwrap_or_default());
        if !scan.definitions(names::CYG_ENTER).all(is_empty) {
            cyg_callers.clear();
        }
        HookChoice {
            scan,
            module,
            entries_only,
            selects_by_default: instrumented.is_empty() && scan.rules.defaults_to_everything,
            only_supports: scan.support_code().is_some(),
            mcount_calls,
            instrumented,
            harmless_readers: cyg_callers,
        }
    }

    /// Also gives each feature's outcomes, for which there are no hooks yet.
    pub(super) fn plan(self) -> (ModulePlan, Vec<Vec<Outcome>>) {
        let (scan, survey) = (self.scan, &self.module.survey);
        let gmon_start = self.gmon_start();
        let hidden = self.hidden();
        let decisions = self.decisions(gmon_start, &hidden);
        let selected = decisions.iter().filter(|decision| decision.is_selected);
        let mut plan = ModulePlan {
            selected: selected.clone().count(),
            entries_only: self.entries_only,
            hidden,
            ..ModulePlan::default()
        };
        if scan.elf.has_text_relocations() {
            const REASON: &str = "the module has text relocations, so the loader rewrites its code";
            let unpatched = selected.map(|decision| self.unpatched(decision.routine, REASON));
            plan.unpatched = unpatched.collect();
            plan.notice = Some(format!(
                "{} is not traced: it has text relocations; build it with -fPIC",
                scan.name
            ));
            return (plan, vec![Vec::new(); scan.features.len()]);
        }

        let hookable = decisions.iter().filter(|decision| decision.hook.is_ok());
        let entries = hookable.map(|decision| decision.routine.address);
        let slots = scan.library_calls().map(|import| import.slot);
        let of_features = Vec::from_iter(scan.features.iter().map(|feature| feature.requests()));
        let mut requests = Vec::from_iter(entries.map(|entry| Request::Function { entry }));
        requests.extend(slots.map(|slot| Request::Import { slot }));
        requests.extend(of_features.iter().flatten());
        if !scan.selection.is_for_running_code() {
            let calls = self.mcount_calls.iter();
            requests.extend(calls.map(|call| Request::Silence { call: call.address }));
        }
        requests.extend(gmon_start.map(|entry| Request::ReturnAtOnce { entry }));
        requests.extend(syscalls::requests(scan, survey));
        let patches = survey.plan_with(scan.plan_options(), &requests);
        let mut outcomes = patches.outcomes().iter();
        self.collect_hooks(&decisions, &mut outcomes, &mut plan);
        let take = |requests: &Vec<_>| outcomes.by_ref().take(requests.len()).copied().collect();
        let of_features = of_features.iter().map(take).collect();

        let has_hook = |mode| plan.hooks.iter().any(|hook| hook.mode == mode);
        if scan.role == Role::Executable && has_hook(Mode::Timed) {
            let imports = scan.imports.iter().map(|import| import.name);
            let called = imports.filter(|name| !names::is_hidden_import(name));
            plan.timed_imports = called.map(Box::from).collect();
        }
        if has_hook(Mode::Backtrace) || has_hook(Mode::FrameAddress) {
            plan.get_ip = scan.definitions(names::GET_IP).next();
        }
        let has_any = patches.outcomes().iter().any(Result::is_ok);
        plan.patches = has_any.then_some(patches);
        (plan, of_features)
    }

    /// The function that starts `-pg`'s timer.
    fn gmon_start(&self) -> Option<u64> {
        if self.scan.role != Role::Executable {
            return None;
        }
        self.scan.definitions(names::GMON_START).next().or_else(|| {
            // A program that calls `monstartup` itself uses the name without underscores.
            let mut imported = self.scan.callees(names::MONSTARTUP);
            let callee = imported.find(|callee| matches!(callee, Callee::Import(_)))?;
            match self.module.survey.callers(callee)[..] {
                [only] if !self.instrumented.contains(&only.body) => Some(only.body),
                _ => None,
            }
        })
    }

    /// Whether `-P` or the defaults select it.
    fn is_asked_for(&self, routine: &Routine<'a>) -> bool {
        let unasked = || self.selects_by_default || self.instrumented.contains(&routine.address);
        !self.only_supports && self.scan.verdict(routine).unwrap_or_else(unasked)
    }

    /// The functions that are asked for, and that the filters hide, by address.
    fn hidden(&self) -> Vec<Function> {
        let Some(hiding) = self.scan.hiding else {
            return Vec::new();
        };
        (self.module.routines.par_iter())
            .filter(|routine| self.is_asked_for(routine))
            .map(|routine| Function::of_routine(routine, self.scan.name))
            .filter(|function| hiding.hides(function))
            .collect()
    }

    /// The decision on each function that is selected or needs a hook all the same, by address.
    fn decisions(&self, gmon_start: Option<u64>, hidden: &[Function]) -> Vec<Decision<'a>> {
        let scan = self.scan;
        let is_asked_for = |routine: &Routine<'a>| {
            let place = hidden.binary_search_by_key(&routine.address, |function| function.address);
            place.is_err() && self.is_asked_for(routine)
        };
        let routines = &self.module.routines;
        let asked_for: Vec<_> = routines.par_iter().map(is_asked_for).collect();
        let mut needed = HashSet::new();
        if scan.selects_functions() && !scan.features.is_empty() {
            let others = routines
                .iter()
                .zip(&asked_for)
                .filter(|(_, asked)| !**asked);
            let others = Vec::from_iter(others.map(|(routine, _)| routine));
            for feature in &scan.features {
                needed.extend(feature.also_selects(scan.elf, &others));
            }
        }
        let functions: Vec<_> = (routines.par_iter().zip(asked_for))
            .filter(|(routine, _)| Some(routine.address) != gmon_start)
            .filter_map(|(routine, is_asked_for)| {
                let objection = match true_entries::objection(scan, &self.module.survey, routine) {
                    Some(Ban::NotAFunction) => return None,
                    Some(Ban::Because(reason)) => Some(reason),
                    None => None,
                };
                let is_wanted = is_asked_for || needed.contains(&routine.address);
                let is_selected = is_wanted && routine.size >= scan.selection.min_size;
                Some((routine, objection, is_selected))
            })
            .collect();

        // Under `-l`, another module's timed import can lead to any export of this one.
        let has_thunks = !self.entries_only
            && (functions.iter().any(|function| function.2)
                || scan.features.iter().any(|feature| feature.requires_any())
                || scan.library_calls().next().is_some());
        let decision = |(routine, objection, is_selected): (&'a Routine<'a>, _, bool)| {
            let is_harmless = || self.harmless_readers.contains(&routine.address);
            let support = scan.support_hooks.get(&routine.address).copied();
            let support = support.filter(|&mode| mode != Mode::EntryOnly || !is_harmless());
            let hook = match (objection, support) {
                (Some(reason), _) => is_selected.then_some(Err(reason))?,
                (None, Some(Mode::CallerModule)) if is_selected && self.entries_only => {
                    Ok(Mode::EntryOnly)
                }
                (None, Some(mode)) => Ok(mode),
                _ if is_selected || self.is_required(routine) => Ok(self.recording_mode(routine)),
                _ if has_thunks && self.may_see_a_thunk(routine) => Ok(Mode::EntryOnly),
                _ => return None,
            };
            Some(Decision {
                routine,
                is_selected,
                hook,
            })
        };
        functions.into_par_iter().filter_map(decision).collect()
    }

    fn is_required(&self, routine: &Routine<'_>) -> bool {
        (self.scan.features.iter()).any(|feature| feature.requires(self.scan.elf, routine))
    }

    fn recording_mode(&self, routine: &Routine<'_>) -> Mode {
        if self.entries_only || self.needs_true_return_address(routine) {
            Mode::EntryOnly
        } else {
            Mode::Timed
        }
    }

    /// Whether a tail call from a timed function could make this untraced one misbehave.
    fn may_see_a_thunk(&self, routine: &Routine<'_>) -> bool {
        let entered = self.module.survey.entered(routine.address);
        (entered.by_jump
            || entered.by_conditional_jump
            || entered.by_falling_through
            || entered.address_taken)
            && self.needs_true_return_address(routine)
    }

    fn needs_true_return_address(&self, routine: &Routine<'_>) -> bool {
        let symbols = || routine.symbol.iter().chain(&routine.aliases);
        let is = |test: fn(&[u8]) -> bool| symbols().any(|name| test(name));
        is(names::starts_unwinding)
            || (self.module.survey.reads_return_address(routine.address)
                && !is(names::returns_twice)
                && !self.harmless_readers.contains(&routine.address))
    }

    fn import_mode(&self, name: &[u8]) -> Mode {
        if self.entries_only || names::starts_unwinding(name) {
            Mode::EntryOnly
        } else if names::is_among(name, &names::CALLER_MODULE) {
            Mode::CallerModule
        } else {
            Mode::Timed
        }
    }

    /// Pairs the plan's outcomes with the functions and imports, which were requested in that order.
    fn collect_hooks(
        &self,
        decisions: &[Decision<'_>],
        outcomes: &mut std::slice::Iter<Outcome>,
        plan: &mut ModulePlan,
    ) {
        let mut hooked = Vec::new();
        for decision in decisions {
            let (routine, is_selected) = (decision.routine, decision.is_selected);
            let mut miss = |reason: &str| {
                if is_selected {
                    plan.unpatched.push(self.unpatched(routine, reason));
                }
            };
            let Ok(mode) = decision.hook.inspect_err(|reason| miss(reason)) else {
                continue;
            };
            if let Some(&Err(refusal)) = outcomes.next() {
                miss(&refusal.to_string());
                plan.add_hook(None);
                let lost = || self.lost_support(routine, mode, refusal);
                plan.notice = plan.notice.take().or_else(lost);
                continue;
            }
            let why_unrecorded = why_unrecorded(mode).inspect(|reason| miss(reason));
            let is_required = self.is_required(routine);
            let is_recorded = is_selected || is_required;
            let function = (is_recorded && why_unrecorded.is_none())
                .then(|| Function::of_routine(routine, self.scan.name));
            plan.add_hook(Some(Hook {
                mode,
                function,
                is_selected,
                is_required,
            }));
            hooked.push(routine.address);
        }
        plan.spans = self.spans(decisions, &hooked);

        let mut in_data = None;
        for (import, outcome) in self.scan.library_calls().zip(outcomes) {
            let in_data = in_data
                .get_or_insert_with(|| HashSet::<_>::from_iter(self.scan.elf.imports_in_data()));
            let escapes = matches!(
                outcome,
                Ok(Technique::Import { missed: 1.., .. }) | Err(Refusal::AddressEscapes)
            );
            let function = Function::of_import(import);
            if escapes || in_data.contains(import.name) {
                plan.stored_imports.insert(function.name.clone());
            }
            let hook = Hook::selected(self.import_mode(import.name), Some(function));
            plan.add_hook(outcome.is_ok().then_some(hook));
        }
    }

    fn spans(&self, decisions: &[Decision<'_>], hooked: &[u64]) -> Vec<Span> {
        let is_hooked = |entry: &u64| hooked.binary_search(entry).is_ok();
        let span = |routine: &Routine<'_>| {
            let is_part = || {
                let entry_of = |decision: &Decision| decision.routine.address;
                let decided = decisions.binary_search_by_key(&routine.address, entry_of);
                let objection = || true_entries::objection(self.scan, &self.module.survey, routine);
                decided.is_err() && (routine.kind == Kind::Part || objection().is_some())
            };
            let owner = || routine.owner.filter(|owner| is_hooked(owner) && is_part());
            let entry = Some(routine.address).filter(is_hooked).or_else(owner)?;
            Some(Span {
                start: routine.address,
                end: routine.end(),
                entry,
                hook: hooked.binary_search(&entry).ok()? as u32,
            })
        };
        self.module.routines.par_iter().filter_map(span).collect()
    }

    /// What the user loses when a hook that only supports the tracing is refused.
    fn lost_support(&self, routine: &Routine<'_>, mode: Mode, refusal: Refusal) -> Option<String> {
        let loss = match mode {
            Mode::Timed | Mode::Opens | Mode::Seals => return None,
            Mode::EntryOnly if self.entries_only => return None,
            Mode::EntryOnly | Mode::CallerModule | Mode::FrameAddress => {
                "it may see a wrong caller; -e prevents that"
            }
            Mode::ModulesChanged => "no library can be traced",
            Mode::Backtrace | Mode::SanitizerStack => {
                "backtraces may show frames of fntrace; -e prevents that"
            }
        };
        let module = self.scan.name;
        let raw = routine.name(module);
        let name = demangle(&raw, Demangle::Simple);
        Some(format!(
            "cannot hook {name} in {module} ({refusal}), so {loss}"
        ))
    }

    fn unpatched(&self, routine: &Routine<'_>, reason: &str) -> (Function, String) {
        (Function::of_routine(routine, self.scan.name), reason.into())
    }
}
