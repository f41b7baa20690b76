//! Follows pointers through all of a function, to learn which memory it reads, writes and hands on.
//!
//! Where two paths meet with different pointers in a register, one is kept. So every event can
//! happen, but some that can happen are missed.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use iced_x86::{Decoder, FlowControl, Instruction, InstructionInfoFactory, Mnemonic};

use super::effects::{Event, State};
use super::pointer::{Pointer, Root};
use super::{CALLEE_SAVED, RSP};

/// Compilers give up on a function long before it is this large.
const MAX_BYTES: usize = 1 << 18;

/// The events of a function by their addresses, in that order. `parts` are its pieces of code with
/// their addresses, the entry's first. `keeps_registers` gives a bit for each register that a call
/// leaves alone, though the convention does not demand that.
pub(crate) fn events(
    parts: &[(u64, &[u8])],
    constants: &[Range<u64>],
    keeps_registers: impl Fn(&Instruction) -> u16,
) -> Option<Vec<(u64, Event)>> {
    if parts.iter().map(|(_, code)| code.len()).sum::<usize>() > MAX_BYTES {
        return None;
    }
    let decode = |&(address, code)| Decoder::with_ip(64, code, address, 0);
    let mut code: Vec<Instruction> = parts.iter().flat_map(decode).collect();
    code.sort_by_key(Instruction::ip);
    let mut flow = Flow {
        starts: BTreeSet::new(),
        code: &code,
        constants,
        keeps_registers: &keeps_registers,
        info: InstructionInfoFactory::new(),
        states: BTreeMap::new(),
        pending: BTreeSet::new(),
    };
    let targets = code
        .iter()
        .filter_map(|it| flow.index_of(it.near_branch_target()));
    flow.starts = targets.collect();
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
    keeps_registers: &'a dyn Fn(&Instruction) -> u16,
    info: InstructionInfoFactory,
    /// The targets of jumps.
    starts: BTreeSet<usize>,
    states: BTreeMap<usize, State>,
    pending: BTreeSet<usize>,
}

impl Flow<'_> {
    fn index_of(&self, address: u64) -> Option<usize> {
        self.code
            .binary_search_by_key(&address, Instruction::ip)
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
            if instruction.mnemonic() == Mnemonic::Nop {
                continue;
            }
            if is_cut_off && !self.starts.contains(&index) {
                self.reach(index, state);
            }
            is_cut_off = matches!(
                instruction.flow_control(),
                FlowControl::Return
                    | FlowControl::UnconditionalBranch
                    | FlowControl::IndirectBranch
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
            let mut note = |event| note(instruction.ip(), event);
            let flow = instruction.flow_control();
            let has_frame = state.registers[RSP].is_none_or(|top| top.offset != -8);
            match flow {
                FlowControl::Next => {
                    state.step(instruction, &mut self.info, self.constants, &mut note)
                }
                FlowControl::Call | FlowControl::IndirectCall => {
                    note(state.call(instruction, 8));
                    let kept = (self.keeps_registers)(instruction);
                    for register in
                        (0..16).filter(|it| kept >> it & 1 == 0 && !CALLEE_SAVED.contains(it))
                    {
                        state.registers[register] = None;
                    }
                    state.registers[0] = Some(Pointer::to(Root::Result(instruction.ip())));
                }
                FlowControl::ConditionalBranch | FlowControl::UnconditionalBranch => {
                    match self.index_of(instruction.near_branch_target()) {
                        Some(target) => self.reach(target, &state),
                        None => note(state.call(instruction, 0)),
                    }
                    note(Event::Branch);
                }
                FlowControl::IndirectBranch => {
                    if !has_frame {
                        note(state.call(instruction, 0));
                    }
                    self.reach_cases(&state);
                }
                FlowControl::Return => state.registers[0]
                    .map(Event::Return)
                    .into_iter()
                    .for_each(&mut note),
                _ => {}
            }
            let goes_on = matches!(
                flow,
                FlowControl::Next
                    | FlowControl::Call
                    | FlowControl::IndirectCall
                    | FlowControl::ConditionalBranch
            );
            let next = self.code.get(index + 1).map(Instruction::ip);
            if !goes_on || next != Some(instruction.next_ip()) {
                return note(Event::Jump);
            }
        }
    }
}
