//! Plans for the functions that end a future's life: those that drop it, and those that free its memory.

use fntrace_libmcount::plan::{Code, spot};
use fntrace_values::Role;

use super::planner::{Candidate, FutureHook, Planner};
use super::routines::{Reach, visit};
use super::scopes::{self, DROP_GLUE};
use crate::arch::usage::is_read_first;
use crate::dwarf::bare;
use crate::ops::{op, words};

/// Besides its polls, an executor drops a task's future in functions whose names begin with these.
pub(super) const CANCELLERS: [&str; 4] = ["cancel", "shutdown", "set_stage", "drop_future"];

impl<'a> Planner<'a> {
    pub(super) fn plan_drop(&mut self, candidate: &Candidate<'a>) -> Option<FutureHook> {
        let target = scopes::type_arguments(candidate.entry).next()?;
        let (routine, futures) = self.routines.routine(target, Reach::Owned)?;
        let first = spot::ARGUMENTS[0];
        let register = match self.routines.future_id(target) {
            // A drop with nothing to do is called only through a vtable, in the usual way.
            Some(_) if !is_read_first(candidate.body.code, first) => {
                Some(first).filter(|_| !candidate.subprogram.is_rewritten)
            }
            Some(_) => self.pointer_to_future(candidate, target),
            None => self.pointer(candidate).map(|(register, _)| register),
        }?;
        let entry = [words(register, 1), visit(register, routine)];
        Some(self.hook(Role::Drop, futures, &entry, &[]))
    }

    /// Plans an executor's function that has a future's drop inlined. The task's state at the return
    /// shows whether the future was dropped.
    pub(super) fn plan_cancel(&mut self, candidate: &Candidate<'a>) -> Option<FutureHook> {
        let drops = DROP_GLUE.map(|name| scopes::inlined(candidate.entry, name));
        let mut drops = drops.iter().flatten();
        let is_of_future = |name: &str| !scopes::is_async_body(name) && name.contains("{async_");
        drops.find(|callee| is_of_future(callee.name))?;
        let (register, header) = self.pointer(candidate)?;
        let same_named = scopes::inlined(candidate.entry, bare(candidate.subprogram.name));
        let task = self.task_with_header(&same_named, header).unwrap_or(header);
        let (routine, futures) = self.routines.routine(task, Reach::Owned)?;
        let keep = op(Code::Keep, register);
        let entry = [keep, words(register, 1), visit(register, routine)];
        let exit = [words(spot::KEPT, 1), visit(spot::KEPT, routine)];
        Some(self.hook(Role::Cancel, futures, &entry, &exit))
    }

    /// Plans an executor's function that frees a task. Its call shows that the task is over, even where
    /// the future's drop is inlined.
    pub(super) fn plan_free(&mut self, candidate: &Candidate<'a>) -> Option<FutureHook> {
        self.generic_future(candidate)?;
        let (register, header) = self.pointer(candidate)?;
        let names = ["dealloc"].iter().chain(&DROP_GLUE);
        let callees = Vec::from_iter(names.flat_map(|name| scopes::inlined(candidate.entry, name)));
        let task = self.task_with_header(&callees, header)?;
        let size = self.routines.nodes.get(task).size?;
        Some(self.hook(Role::Free { size }, Vec::new(), &[words(register, 1)], &[]))
    }

    /// Plans `__rust_dealloc`, which does the same for a future in a `Box`, a `Vec` or an `Arc`.
    pub(super) fn plan_dealloc(&mut self, candidate: Option<&Candidate<'a>>) -> Option<FutureHook> {
        let [address, size, ..] = spot::ARGUMENTS;
        // Callers may leave out a size that the program's own allocator ignores. rustc's stub has no types.
        let lacks_size = |candidate: &Candidate| {
            candidate.subprogram.is_rewritten || !is_read_first(candidate.body.code, size)
        };
        if candidate.is_some_and(lacks_size) {
            return None;
        }
        Some(self.hook(Role::Dealloc, Vec::new(), &[words(address, 2)], &[]))
    }
}
