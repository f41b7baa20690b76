//! What a function's code says about its calls.

/// Where a call instruction leads.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CallTarget {
    /// To this address.
    Direct(u64),
    /// To the address that is stored at this one.
    Slot(u64),
    /// The instruction does not tell.
    Computed,
}

impl CallTarget {
    /// The address, if the call is a direct one.
    pub fn direct(self) -> Option<u64> {
        match self {
            Self::Direct(address) => Some(address),
            Self::Slot(_) | Self::Computed => None,
        }
    }
}

/// Where the stack pointer is at one call.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CallDepth {
    /// The call puts its return address this many bytes below the function's own.
    Fixed(u32),
    /// The function has just loaded the stack pointer, so the call runs on another stack.
    OtherStack,
    /// It differs from call to call, as after `alloca`.
    Varying,
}

/// The calls and exits of one function, without its cold parts.
#[derive(Clone, Debug, Default)]
pub struct CallSummary {
    /// The return address of each call, sorted.
    pub(crate) depths: Vec<(u64, CallDepth)>,
    /// Whether it was built with `-fsplit-stack`, so that its body may run on a new stack segment.
    pub splits_stack: bool,
    /// Whether it has a return instruction.
    pub returns: bool,
    /// Where it jumps to outside itself. For a jump through a slot that is the slot.
    pub jumps: Vec<u64>,
    /// Whether it has any other indirect jump.
    pub jumps_anywhere: bool,
}

impl CallSummary {
    /// The depth of the call with this return address.
    pub fn depth_at(&self, return_address: u64) -> CallDepth {
        let found = (self.depths).binary_search_by_key(&return_address, |&(address, _)| address);
        found.map_or(CallDepth::Varying, |index| self.depths[index].1)
    }
}
