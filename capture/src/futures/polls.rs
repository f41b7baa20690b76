//! Plans for the functions that poll a future.

use std::collections::HashSet;

use fntrace_libmcount::plan::{Code, spot};
use fntrace_symbols::Entry;
use fntrace_values::Role;

use super::planner::{Candidate, FutureHook, Planner};
use super::routines::{Reach, visit};
use super::scopes;
use crate::arch::state_load::pointer_to_state;
use crate::arch::usage::is_read_first;
use crate::ops::{op, words};

impl<'a> Planner<'a> {
    pub(super) fn plan_poll(&mut self, candidate: &Candidate<'a>) -> Option<FutureHook> {
        let is_body = scopes::is_async_body(candidate.subprogram.name);
        let mut inlined = HashSet::new();
        let (register, target, is_pinned) = if is_body {
            let future = self.routines.future_of(candidate.entry)?;
            (self.pointer_to_future(candidate, future)?, future, true)
        } else if let Some((register, future)) = self.promoted_future(candidate) {
            inlined.extend(self.routines.future_id(future));
            (register, future, true)
        } else {
            let (register, target) = self.pointer(candidate)?;
            let first = candidate.subprogram.parameters.first()?.of;
            let is_pinned = self.routines.nodes.get(first).name.starts_with("Pin<&mut ");
            let callees = scopes::inlined(candidate.entry, "poll").into_iter();
            let (bodies, polls): (Vec<_>, Vec<_>) =
                callees.partition(|callee| scopes::is_async_body(callee.name));
            for body in bodies {
                let future = self.routines.future_of(body.entry);
                inlined.extend(future.and_then(|of| self.routines.future_id(of)));
            }
            let task = self.task_with_header(&polls, target).filter(|_| !is_pinned);
            (register, task.unwrap_or(target), is_pinned)
        };
        let (routine, futures) = self.routines.routine(target, Reach::Borrowed)?;
        let is_own = is_body || matches!(futures[..], [only] if inlined.contains(&only));
        let arguments = spot::ARGUMENTS.into_iter();
        let context = arguments.skip_while(|&other| other != register).nth(1);
        let context = context.filter(|_| candidate.returns_poll);
        let role = match (is_own, is_pinned) {
            (true, true) => Role::Poll {
                is_waker_sure: !candidate.subprogram.is_rewritten
                    && context.is_some_and(|context| is_read_first(candidate.body.code, context)),
            },
            (true, false) => Role::Run {
                lets_go: !candidate.returns_poll,
            },
            (false, true) if candidate.returns_poll => Role::Relay,
            (false, _) => return None,
        };

        let mut entry = vec![op(Code::Keep, register), words(register, 1)];
        if role != Role::Relay {
            entry.push(visit(register, routine));
            let waker = context.zip(self.routines.waker_routine(candidate.entry.unit));
            entry.extend(waker.map(|(context, routine)| visit(context, routine)));
        }
        let exit = [words(spot::KEPT, 1), visit(spot::KEPT, routine)];
        Some(self.hook(role, futures, &entry, &exit))
    }

    /// The register and the future, if this is the poll of a box with its future's body inlined, and the
    /// optimiser passes it the box's target in place of the box.
    fn promoted_future(&mut self, candidate: &Candidate<'a>) -> Option<(u32, Entry<'a>)> {
        self.pointer(candidate).is_none().then_some(())?;
        let boxed = self.first_pointee(candidate)?;
        let future = self.routines.pointee(boxed)?;
        let register = pointer_to_state(candidate.body, self.routines.state(future)?)?;
        Some((register, future))
    }
}
