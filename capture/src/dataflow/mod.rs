//! Follows pointers through all of a function, to learn which memory it reads, writes and hands on.
//!
//! Where two paths meet with different pointers in a register, one is kept. So every event can
//! happen, but some that can happen are missed.

pub(crate) mod event;
pub(crate) mod pointer;

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use fntrace_symbols::{Control, ControlFlow, Instruction, decode};

use crate::arch::calls::RegisterSet;
use crate::arch::effects::{InstructionInfoFactory, State, is_nop};
use event::Event;

/// Compilers give up on a function long before it is this large.
const MAX_BYTES: usize = 1 << 18;

/// The events of a function by their addresses, in that order. `parts` are its pieces of code with
/// their addresses, the entry's first. `keeps_registers` gives the registers that a call
/// leaves alone, though the convention does not demand that.
pub(crate) fn events(
    parts: &[(u64, &[u8])],
    constants: &[Range<u64>],
    keeps_registers: impl Fn(&Instruction) -> RegisterSet,
) -> Option<Vec<(u64, Event)>> {
    if parts.iter().map(|(_, code)| code.len()).sum::<usize>() > MAX_BYTES {
        return None;
    }
    let decode = |&(address, code)| decode(code, address);
    let mut code: Vec<Instruction> = parts.iter().flat_map(decode).collect();
    code.sort_by_key(Instruction::address);
    let mut flow = Flow {
        starts: BTreeSet::new(),
        code: &code,
        constants,
        keeps_registers: &keeps_registers,
        info: InstructionInfoFactory::new(),
        states: BTreeMap::new(),
        pending: BTreeSet::new(),
    };
    let targets = code.iter().map(Instruction::target);
    flow.starts = BTreeSet::from_iter(targets.filter_map(|target| flow.index_of(target)));
    let entry = flow.index_of(parts.first()?.0)?;
    flow.reach(entry, &State::at_entry());
    while let Some(start) = flow.pending.pop_first() {
        flow.run(start, &mut |_, _| {});
    }
    let mut events = Vec::new();
    for start in flow.states.keys().copied().collect::<Vec<_>>() {
        flow.run(start, &mut |address, event| events.push((address, event)));
    }
    Some(events)
}

/// Instructions are named by their indices in `code`.
struct Flow<'a> {
    code: &'a [Instruction],
    /// The module's read-only data.
    constants: &'a [Range<u64>],
    keeps_registers: &'a dyn Fn(&Instruction) -> RegisterSet,
    info: InstructionInfoFactory,
    /// The targets of jumps.
    starts: BTreeSet<usize>,
    states: BTreeMap<usize, State>,
    pending: BTreeSet<usize>,
}

impl Flow<'_> {
    fn index_of(&self, address: u64) -> Option<usize> {
        self.code
            .binary_search_by_key(&address, Instruction::address)
            .ok()
    }

    fn reach(&mut self, start: usize, state: &State) {
        let is_new = !self.states.contains_key(&start);
        if (self.states.entry(start).or_insert_with(|| state.clone())).merge(state) || is_new {
            self.pending.insert(start);
        }
    }

    /// The table of a `switch` is not read. Its cases are the code that nothing else leads to.
    fn reach_cases(&mut self, state: &State) {
        let mut is_cut_off = false;
        for (index, instruction) in self.code.iter().enumerate() {
            if is_nop(instruction) {
                continue;
            }
            if is_cut_off && !self.starts.contains(&index) {
                self.reach(index, state);
            }
            is_cut_off = matches!(
                instruction.control(),
                Control::Return | Control::Jump | Control::IndirectJump
            );
        }
    }

    /// Runs from one start to the next.
    fn run(&mut self, start: usize, note: &mut impl FnMut(u64, Event)) {
        let mut state = self.states[&start].clone();
        for (index, instruction) in self.code.iter().enumerate().skip(start) {
            if index != start && self.starts.contains(&index) {
                return self.reach(index, &state);
            }
            let mut note = |event| note(instruction.address(), event);
            let control = instruction.control();
            match control {
                Control::Next => state.step(instruction, &mut self.info, self.constants, &mut note),
                Control::Call | Control::IndirectCall => {
                    note(state.call(instruction, (self.keeps_registers)(instruction)))
                }
                Control::ConditionalJump | Control::Jump => {
                    match self.index_of(instruction.target()) {
                        Some(target) => self.reach(target, &state),
                        None => note(state.tail_call(instruction)),
                    }
                    note(Event::Branch);
                }
                Control::IndirectJump => {
                    if !state.has_frame() {
                        note(state.tail_call(instruction));
                    }
                    self.reach_cases(&state);
                }
                Control::Return if let Some(pointer) = state.returned() => {
                    note(Event::Return(pointer))
                }
                _ => {}
            }
            let goes_on = matches!(
                control,
                Control::Next | Control::Call | Control::IndirectCall | Control::ConditionalJump
            );
            let next = self.code.get(index + 1).map(Instruction::address);
            if !goes_on || next != Some(instruction.end()) {
                return note(Event::Jump);
            }
        }
    }
}
