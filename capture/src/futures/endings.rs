//! Plans for the functions that end a future's life: those that drop it, and those that free its memory.

use fntrace_libmcount::plan::{Code, Op, spot};
use fntrace_values::Role;

use super::scopes::{self, DROP_GLUE};
use super::shapes::{Reach, Shapes};
use super::{Handler, Planner, Subject, handler, step, word};
use crate::code::is_read_first;
use crate::dwarf::bare;

/// How executors' names begin for the functions, other than polls, in which they drop a task's future.
pub(super) const CANCELLERS: [&str; 4] = ["cancel", "shutdown", "set_stage", "drop_future"];

impl<'a> Planner<'a, '_> {
    pub(super) fn dropper(&mut self, subject: &Subject<'a>) -> Option<Handler> {
        let target = scopes::type_arguments(subject.entry).next()?;
        let (routine, futures) = self.shapes.routine(target, Reach::Owned)?;
        let first = spot::ARGUMENTS[0];
        let register = match self.shapes.future_id(target) {
            // A drop with nothing to do is called only through a vtable, in the usual way.
            Some(_) if !is_read_first(subject.body.code, first) => {
                Some(first).filter(|_| !subject.subprogram.is_rewritten)
            }
            Some(_) => self.pointer_to_future(subject, target),
            None => self.pointer(subject).map(|(register, _)| register),
        }?;
        let entry = self.plan(vec![word(register), Shapes::visit(register, routine)]);
        Some(handler(Role::Drop, futures, [Some(entry), None]))
    }

    /// An executor's function that has a future's drop inlined. What it leaves of the task tells whether it dropped it.
    pub(super) fn canceller(&mut self, subject: &Subject<'a>) -> Option<Handler> {
        let drops = DROP_GLUE.map(|name| scopes::inlined(subject.entry, name));
        let mut drops = drops.iter().flatten();
        let is_of_future = |name: &str| !scopes::is_async_body(name) && name.contains("{async_");
        drops.find(|callee| is_of_future(callee.name))?;
        let (register, header) = self.pointer(subject)?;
        let namesakes = scopes::inlined(subject.entry, bare(subject.subprogram.name));
        let task = self.task_with_header(&namesakes, header).unwrap_or(header);
        let (routine, futures) = self.shapes.routine(task, Reach::Owned)?;
        let keep = step(Code::Keep, register);
        let entry = vec![keep, word(register), Shapes::visit(register, routine)];
        let exit = vec![word(spot::KEPT), Shapes::visit(spot::KEPT, routine)];
        let plans = [entry, exit].map(|ops| Some(self.plan(ops)));
        Some(handler(Role::Cancel, futures, plans))
    }

    /// An executor's function that frees a task. It tells that the task is over even where its future's drop is inlined.
    pub(super) fn freer(&mut self, subject: &Subject<'a>) -> Option<Handler> {
        self.generic_future(subject)?;
        let (register, header) = self.pointer(subject)?;
        let names = ["dealloc"].iter().chain(&DROP_GLUE);
        let callees = Vec::from_iter(names.flat_map(|name| scopes::inlined(subject.entry, name)));
        let task = self.task_with_header(&callees, header)?;
        let size = self.shapes.nodes.get(task).size?;
        let entry = self.plan(vec![word(register)]);
        Some(handler(
            Role::Free { size },
            Vec::new(),
            [Some(entry), None],
        ))
    }

    /// `__rust_dealloc`, which does the same for a future in a `Box`, a `Vec` or an `Arc`.
    pub(super) fn deallocator(&mut self, subject: Option<&Subject<'a>>) -> Option<Handler> {
        let [address, size, ..] = spot::ARGUMENTS;
        // Callers may leave out a size that the program's own allocator ignores. rustc's stub has no types.
        let lacks_size = |subject: &Subject| {
            subject.subprogram.is_rewritten || !is_read_first(subject.body.code, size)
        };
        if subject.is_some_and(lacks_size) {
            return None;
        }
        let both = Op {
            count: 2,
            ..word(address)
        };
        let entry = self.plan(vec![both]);
        Some(handler(Role::Dealloc, Vec::new(), [Some(entry), None]))
    }
}
