//! Chooses the hooks of a surveyed module, and has the patcher plan them.

use std::collections::HashSet;
use std::iter::once;

use fntrace_patcher::{CallSite, Callee, Plan, Refusal, Request, Technique};
use fntrace_symbols::{Kind, Routine};
use rayon::prelude::*;

use super::names::{self, Ban};
use super::outline::Outline;
use super::surveyed::Surveyed;
use super::{
    Allocator, AllocatorHook, Function, Hook, Mode, Prepared, Role, Span, Unpatched, entries,
    partial, syscalls,
};

/// What is to become of one function.
struct Verdict<'a> {
    routine: &'a Routine<'a>,
    is_selected: bool,
    hook: Result<Mode, &'static str>,
}

impl Verdict<'_> {
    /// Why the function, though hooked in `mode`, is missing from the trace.
    fn silence(mode: Mode) -> Option<&'static str> {
        match mode {
            Mode::ModulesChanged => Some("fntrace uses it to learn of loaded libraries"),
            Mode::Backtrace | Mode::FrameAddress | Mode::SanitizerStack => {
                Some("fntrace uses it to hide its own frames from the program")
            }
            Mode::Timed | Mode::EntryOnly | Mode::CallerModule => None,
        }
    }
}

pub(super) struct Choice<'a> {
    outline: &'a Outline<'a>,
    module: &'a Surveyed<'a>,
    entries_only: bool,
    /// Whether a function that no rule is about is selected.
    selects_by_default: bool,
    /// Whether the module's other code is decoded only for the sake of `syscall`s.
    only_serves: bool,
    mcount_calls: Vec<CallSite>,
    /// The entries of the functions that call a profiling function.
    instrumented: HashSet<u64>,
    /// Those of them that pass their return address to a `__cyg_profile_func_enter` that is empty.
    reading_in_vain: HashSet<u64>,
}

impl<'a> Choice<'a> {
    pub(super) fn new(
        outline: &'a Outline<'a>,
        module: &'a Surveyed<'a>,
        entries_only: bool,
    ) -> Choice<'a> {
        let callers = |callee| module.survey.callers(callee);
        let entry = |call: &CallSite| match module.routine_at(call.body) {
            Some(part) if part.kind == Kind::Part => part.owner.unwrap_or(call.body),
            _ => call.body,
        };
        let mcounts = names::MCOUNT.iter().flat_map(|name| outline.callees(name));
        let mut mcount_calls: Vec<_> = mcounts.flat_map(callers).collect();
        // `mcount` and `_mcount` are one function.
        mcount_calls.sort_unstable();
        mcount_calls.dedup();
        let mut instrumented: HashSet<_> = mcount_calls.iter().map(entry).collect();
        let cyg_callers: HashSet<_> = outline
            .callees(names::CYG_ENTER)
            .flat_map(callers)
            .map(|call| entry(&call))
            .collect();
        instrumented.extend(&cyg_callers);
        // The C library's does nothing, but one of the program's own may print its arguments.
        let is_empty = |entry| {
            let code = outline.elf.bytes_from(entry).unwrap_or_default();
            matches!(
                code,
                [0xc3, ..] | [0xf3, 0xc3, ..] | [0xf3, 0x0f, 0x1e, 0xfa, 0xc3, ..]
            )
        };
        let ignores_arguments = outline.definitions(names::CYG_ENTER).all(is_empty);
        Choice {
            outline,
            module,
            entries_only,
            selects_by_default: outline.role == Role::Executable
                && instrumented.is_empty()
                && outline.selection.defaults_to_everything(),
            only_serves: outline.served_code().is_some(),
            mcount_calls,
            instrumented,
            reading_in_vain: if ignores_arguments {
                cyg_callers
            } else {
                HashSet::new()
            },
        }
    }

    pub(super) fn plan(self) -> Prepared {
        let gmon_start = self.gmon_start();
        let hidden = self.hidden();
        let verdicts = self.verdicts(gmon_start, &hidden);
        let mut prepared = Prepared {
            selected: verdicts
                .iter()
                .filter(|verdict| verdict.is_selected)
                .count(),
            entries_only: self.entries_only,
            hidden,
            ..Prepared::default()
        };
        if self.outline.elf.has_text_relocations() {
            const REASON: &str = "the module has text relocations, so the loader rewrites its code";
            let selected = verdicts.iter().filter(|verdict| verdict.is_selected);
            prepared.unpatched = selected
                .map(|verdict| self.unpatched(verdict.routine, REASON))
                .collect();
            prepared.notice = Some(format!(
                "{} is not traced: it has text relocations; build it with -fPIC",
                self.outline.name
            ));
            return prepared;
        }

        let is_running = self.outline.selection.is_for_running_code;
        let hookable = verdicts.iter().filter(|verdict| verdict.hook.is_ok());
        let requests: Vec<_> = hookable
            .map(|verdict| Request::Function {
                entry: verdict.routine.address,
            })
            .chain(
                self.outline
                    .library_calls()
                    .map(|import| Request::Import { slot: import.slot }),
            )
            .chain(super::probes::requests(self.outline))
            .chain(
                self.mcount_calls
                    .iter()
                    .filter(|_| !is_running)
                    .map(|call| Request::Silence { call: call.address }),
            )
            .chain(gmon_start.map(|entry| Request::ReturnAtOnce { entry }))
            .chain(syscalls::requests(self.outline, &self.module.survey))
            .collect();
        let plan = self.module.survey.plan_in(self.outline.manner(), &requests);
        self.collect_hooks(&verdicts, &plan, &mut prepared);

        let is_timed = |hook: &Hook| hook.mode == Mode::Timed;
        if self.outline.role == Role::Executable && prepared.hooks.iter().any(is_timed) {
            let called = self
                .outline
                .imports
                .iter()
                .filter(|import| !names::is_hidden_import(import.name));
            prepared.timed_imports = called.map(|import| import.name.into()).collect();
        }
        if prepared
            .hooks
            .iter()
            .any(|hook| matches!(hook.mode, Mode::Backtrace | Mode::FrameAddress))
        {
            prepared.get_ip = self.outline.definitions(names::GET_IP).next();
        }
        prepared.notice = (prepared.notice.take())
            .or_else(|| partial::notice(self.outline, self.module, &self.instrumented));
        prepared.plan = plan.outcomes().iter().any(Result::is_ok).then_some(plan);
        prepared
    }

    /// The function that starts `-pg`'s timer.
    fn gmon_start(&self) -> Option<u64> {
        if self.outline.role != Role::Executable {
            return None;
        }
        self.outline
            .definitions(names::GMON_START)
            .next()
            .or_else(|| {
                // A program that calls `monstartup` itself uses the name without underscores.
                let mut imported = self.outline.callees(names::MONSTARTUP);
                let callee = imported.find(|callee| matches!(callee, Callee::Import(_)))?;
                match self.module.survey.callers(callee)[..] {
                    [only] if !self.instrumented.contains(&only.body) => Some(only.body),
                    _ => None,
                }
            })
    }

    /// Whether `-P` or the defaults select it.
    fn is_asked_for(&self, routine: &Routine<'a>) -> bool {
        let outline = self.outline;
        let names = || once(routine.name(outline.name)).chain(routine.other_names());
        let unasked = || self.selects_by_default || self.instrumented.contains(&routine.address);
        !self.only_serves && outline.rules.verdict(names).unwrap_or_else(unasked)
    }

    /// The functions that are asked for, and that the filters hide, by address.
    fn hidden(&self) -> Vec<Function> {
        let Some(hiding) = self.outline.hiding else {
            return Vec::new();
        };
        (self.module.routines.par_iter())
            .filter(|routine| self.is_asked_for(routine))
            .map(|routine| Function::of_routine(routine, self.outline.name))
            .filter(|function| hiding.hides(function))
            .collect()
    }

    /// The verdict on each function that is selected or needs a hook all the same, by address.
    fn verdicts(&self, gmon_start: Option<u64>, hidden: &[Function]) -> Vec<Verdict<'a>> {
        let outline = self.outline;
        let is_asked_for = |routine: &Routine<'a>| {
            let place = hidden.binary_search_by_key(&routine.address, |function| function.address);
            place.is_err() && self.is_asked_for(routine)
        };
        let others = self.module.routines.iter();
        let others = others.filter(|it| !is_asked_for(it));
        let needed = match outline.selects_functions() {
            true => (outline.selection.values).needed_for_futures(outline.elf, others),
            false => HashSet::new(),
        };
        let functions: Vec<_> = (self.module.routines.par_iter())
            .filter(|routine| Some(routine.address) != gmon_start)
            .filter_map(|routine| {
                let objection = match entries::objection(outline, &self.module.survey, routine) {
                    Some(Ban::NotAFunction) => return None,
                    Some(Ban::Because(reason)) => Some(reason),
                    None => None,
                };
                let is_wanted = is_asked_for(routine) || needed.contains(&routine.address);
                Some((
                    routine,
                    objection,
                    is_wanted && routine.size >= outline.selection.min_size,
                ))
            })
            .collect();

        // Under `-l`, another module's timed import can lead to any export of this one.
        let has_thunks = !self.entries_only
            && (functions.iter().any(|function| function.2)
                || outline.has_allocators
                || outline.library_calls().next().is_some());
        let verdict =
            |(routine, objection, is_selected): (&'a Routine<'a>, Option<&'static str>, bool)| {
                let service = outline
                    .services
                    .get(&routine.address)
                    .copied()
                    .filter(|&mode| {
                        mode != Mode::EntryOnly || !self.reading_in_vain.contains(&routine.address)
                    });
                let hook = match (objection, service) {
                    (Some(reason), _) => is_selected.then_some(Err(reason))?,
                    (None, Some(Mode::CallerModule)) if is_selected && self.entries_only => {
                        Ok(Mode::EntryOnly)
                    }
                    (None, Some(mode)) => Ok(mode),
                    (None, None) if is_selected || Allocator::of(outline, routine).is_some() => {
                        Ok(self.recording_mode(routine))
                    }
                    (None, None) => (has_thunks && self.may_see_a_thunk(routine))
                        .then_some(Ok(Mode::EntryOnly))?,
                };
                Some(Verdict {
                    routine,
                    is_selected,
                    hook,
                })
            };
        functions.into_par_iter().filter_map(verdict).collect()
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
        let is = |test: fn(&[u8]) -> bool| {
            routine
                .symbol
                .iter()
                .chain(&routine.aliases)
                .any(|name| test(name))
        };
        is(names::starts_unwinding)
            || (self.module.survey.reads_return_address(routine.address)
                && !is(names::returns_twice)
                && !self.reading_in_vain.contains(&routine.address))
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
    fn collect_hooks(&self, verdicts: &[Verdict<'_>], plan: &Plan, prepared: &mut Prepared) {
        let mut outcomes = plan.outcomes().iter();
        let mut hooked = Vec::new();
        for &Verdict {
            routine,
            is_selected,
            hook,
        } in verdicts
        {
            let mut miss = |reason: &str| {
                if is_selected {
                    prepared.unpatched.push(self.unpatched(routine, reason));
                }
            };
            let mode = match hook {
                Ok(mode) => mode,
                Err(reason) => {
                    miss(reason);
                    continue;
                }
            };
            prepared.hook_of_request.push(prepared.hooks.len() as u32);
            if let Some(&Err(refusal)) = outcomes.next() {
                miss(&refusal.to_string());
                prepared.notice = prepared
                    .notice
                    .take()
                    .or_else(|| self.lost_service(routine, mode, refusal));
                continue;
            }
            let silence = Verdict::silence(mode).inspect(|reason| miss(reason));
            let allocator = Allocator::of(self.outline, routine);
            prepared
                .allocators
                .extend(allocator.map(|allocator| AllocatorHook {
                    hook: prepared.hooks.len(),
                    allocator,
                    is_selected,
                }));
            let is_recorded = is_selected || allocator.is_some();
            let function = (is_recorded && silence.is_none())
                .then(|| Function::of_routine(routine, self.outline.name));
            prepared.hooks.push(Hook { mode, function });
            hooked.push(routine.address);
        }
        prepared.spans = self.spans(verdicts, &hooked);

        let mut in_data = None;
        for (import, outcome) in self.outline.library_calls().zip(&mut outcomes) {
            let in_data = in_data
                .get_or_insert_with(|| HashSet::<_>::from_iter(self.outline.elf.imports_in_data()));
            let escapes = matches!(
                outcome,
                Ok(Technique::Import { missed: 1.., .. }) | Err(Refusal::AddressEscapes)
            );
            if escapes || in_data.contains(import.name) {
                prepared
                    .stored_imports
                    .insert(String::from_utf8_lossy(import.name).into_owned());
            }
            prepared.hook_of_request.push(prepared.hooks.len() as u32);
            prepared.hooks.extend(outcome.is_ok().then(|| Hook {
                mode: self.import_mode(import.name),
                function: Some(Function::of_import(import)),
            }));
        }
        super::probes::collect_hooks(self.outline, outcomes, prepared);
    }

    fn spans(&self, verdicts: &[Verdict<'_>], hooked: &[u64]) -> Vec<Span> {
        let is_hooked = |entry: &u64| hooked.binary_search(entry).is_ok();
        let span = |routine: &Routine<'_>| {
            let is_part = || {
                verdicts
                    .binary_search_by_key(&routine.address, |verdict| verdict.routine.address)
                    .is_err()
                    && (routine.kind == Kind::Part
                        || entries::objection(self.outline, &self.module.survey, routine).is_some())
            };
            let entry = Some(routine.address)
                .filter(is_hooked)
                .or_else(|| routine.owner.filter(|owner| is_hooked(owner) && is_part()))?;
            Some(Span {
                start: routine.address,
                end: routine.end(),
                entry,
                hook: hooked.binary_search(&entry).ok()? as u32,
            })
        };
        self.module.routines.par_iter().filter_map(span).collect()
    }

    /// What the user loses when a hook that only serves is refused.
    fn lost_service(&self, routine: &Routine<'_>, mode: Mode, refusal: Refusal) -> Option<String> {
        let loss = match mode {
            Mode::Timed => return None,
            Mode::EntryOnly if self.entries_only => return None,
            Mode::EntryOnly | Mode::CallerModule | Mode::FrameAddress => {
                "it may see a wrong caller; -e prevents that"
            }
            Mode::ModulesChanged => "no library can be traced",
            Mode::Backtrace | Mode::SanitizerStack => {
                "backtraces may show frames of fntrace; -e prevents that"
            }
        };
        let module = self.outline.name;
        let raw = routine.name(module);
        let name = fntrace_symbols::demangle(&raw, fntrace_symbols::Demangle::Simple);
        Some(format!(
            "cannot hook {name} in {module} ({refusal}), so {loss}"
        ))
    }

    fn unpatched(&self, routine: &Routine<'_>, reason: &str) -> Unpatched {
        Unpatched {
            function: Function::of_routine(routine, self.outline.name),
            reason: reason.to_owned(),
        }
    }
}
