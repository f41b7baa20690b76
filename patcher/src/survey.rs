//! What one pass over a module's code finds.

use crate::{Module, Plan, Refusal, Request};

/// Something that code calls.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Callee {
    /// Code in the module, called directly.
    Address(u64),
    /// An import by its GOT slot: through the PLT, the slot, or a register loaded from it.
    Import(u64),
}

/// One call instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct CallSite {
    /// The start of the body that holds the call.
    pub body: u64,
    /// The address of the call.
    pub address: u64,
}

/// The ways in which other code reaches a body's first byte.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Entered {
    /// By a direct call.
    pub by_call: bool,
    /// By an unconditional jump or a jump table.
    pub by_jump: bool,
    /// By a conditional jump.
    pub by_conditional_jump: bool,
    /// By running off the end of the body before it. A final call is taken not to return.
    pub by_falling_through: bool,
    /// Its address is computed by code, stored in data, or among the module's `landings`.
    pub address_taken: bool,
}

/// What one pass over a module's code finds.
pub struct Survey<'a>(Module<'a>);

impl<'a> Survey<'a> {
    /// Decodes the whole module, in parallel.
    pub fn new(module: Module<'a>) -> Self {
        Self(module)
    }

    /// Whether a function uses the GS segment or sets its base.
    pub fn uses_gs(&self) -> bool {
        false
    }

    /// The calls to `callee`, sorted by address.
    pub fn callers(&self, _callee: Callee) -> Vec<CallSite> {
        Vec::new()
    }

    /// How the body that starts at `start` is reached.
    pub fn entered(&self, _start: u64) -> Entered {
        Entered::default()
    }

    /// Whether the function at `entry`, or a cold part of it, touches its return address.
    pub fn reads_return_address(&self, _entry: u64) -> bool {
        false
    }

    /// Decides how to meet each request.
    pub fn plan(&self, requests: &[Request]) -> Plan {
        Plan {
            outcomes: vec![Err(Refusal::UnknownCode); requests.len()],
            stubs: vec![0; 8],
            ..Plan::default()
        }
    }
}

/// Whether the function made of `code` reads, writes, pops or takes the address of its return
/// address.
pub fn reads_return_address(_code: &[u8]) -> bool {
    false
}
