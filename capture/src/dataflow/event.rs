//! What instructions do to memory, in terms that are the same on every processor.

use std::collections::BTreeMap;

use fntrace_libmcount::plan::spot;

use super::pointer::{Pointer, Root};

/// What an instruction does that bears on memory.
#[derive(Clone, Debug)]
pub(crate) enum Event {
    /// The place that is read, and the number of bytes.
    Read(Pointer, u64),
    Write(Pointer, u64),
    /// The write before this event is of zeros or of other memory, as when a whole struct is set.
    Fill(Pointer, u64),
    /// The pointer itself is put in memory.
    Store(Pointer),
    /// An address in the frame is worked out.
    Address(Pointer),
    /// A call, or a jump out of the function.
    Call(Box<Call>),
    /// A jump within the function, which may or may not be taken.
    Branch,
    /// Control never reaches the next instruction from this one.
    Jump,
    /// A return, with the pointer in the first result register.
    Return(Pointer),
}

#[derive(Clone, Debug)]
pub(crate) struct Call {
    /// Only a direct call has one.
    pub(crate) target: Option<u64>,
    /// Whether its target is in a register, or in memory other than the module's own.
    pub(crate) is_computed: bool,
    /// The address after the instruction.
    pub(crate) end: u64,
    /// The offset in the frame of the callee's arguments on the stack.
    pub(crate) stack: Option<i64>,
    pub(crate) registers: [Option<Pointer>; spot::ARGUMENTS.len()],
    pub(crate) slots: FrameSlots,
}

impl Call {
    /// The pointers in the argument registers, by their spots. The callee may take fewer.
    pub(crate) fn arguments(&self) -> impl Iterator<Item = (u32, Pointer)> {
        let pairs = spot::ARGUMENTS.into_iter().zip(self.registers);
        pairs.filter_map(|(spot, pointer)| Some((spot, pointer?)))
    }

    /// Whether the caller's stack pointer is known. It is not after `alloca`.
    pub(crate) fn is_frame_known(&self) -> bool {
        self.stack.is_some()
    }

    /// The pointer that the callee finds at this spot.
    pub(crate) fn argument(&self, spot: u32) -> Option<Pointer> {
        match spot.checked_sub(spot::STACK) {
            Some(offset) => (self.slots).load(Pointer::in_frame(self.stack?).plus(offset.into())),
            None => Some(self.arguments().find(|&(own, _)| own == spot)?.1),
        }
    }
}

/// The pointers that have been put in the frame, by their offsets there.
#[derive(Clone, Debug, Default)]
pub(crate) struct FrameSlots(BTreeMap<i64, Pointer>);

impl FrameSlots {
    /// The pointer that lies where `from` points.
    pub(crate) fn load(&self, from: Pointer) -> Option<Pointer> {
        if !from.is_in_frame() {
            return from.load();
        }
        let offset = u32::try_from(from.offset).ok();
        let offset = offset.filter(|&offset| offset < spot::STACK);
        let given = offset.map(|offset| Pointer::to(Root::Argument(spot::STACK + offset)));
        self.0.get(&from.offset).copied().or(given)
    }

    pub(crate) fn write(&mut self, to: Pointer, size: u64, value: Option<Pointer>) {
        if to.is_in_frame() && !to.varies {
            self.0.retain(|offset, _| !to.bytes(size).contains(offset));
            self.0.extend(value.map(|value| (to.offset, value)));
        }
    }
}
