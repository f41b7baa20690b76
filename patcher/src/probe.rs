//! Probes: places inside a function where the hook is to run.

/// The most operands that a probe has.
pub const MAX_OPERANDS: usize = 12;

/// How far below the program's stack pointer a probe's stub has its own when it calls the hook.
///
/// ```text
/// rsp + 112   the program's red zone
/// rsp + 104   rax, while the stub uses it
/// rsp + 8     a word for each operand
/// rsp         an address in the stub, which the hook takes for a return address
/// ```
pub const PROBE_FRAME: u8 = 128 + 8 * (MAX_OPERANDS as u8 + 2);

/// A NOP at which every register, the flags and the red zone may be live.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Probe {
    /// The NOP's file address.
    pub address: u64,
    /// The hook finds these on the stack, as if they were arguments. Any beyond
    /// [`MAX_OPERANDS`] are left out.
    pub operands: Vec<Operand>,
}

/// One word for the hook. None reads memory, so none can fault.
///
/// General registers have the processor's numbers, from 0 for rax to 15.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operand {
    /// The word is left as it is.
    Nothing,
    /// The low half of one of xmm0 to xmm15.
    Vector(u8),
    /// The live address for this file address.
    Address(u64),
    /// What `lea` would give.
    Sum {
        /// A register.
        base: Option<u8>,
        /// A register other than rsp, and by how many bits, up to 3, it is shifted.
        index: Option<(u8, u8)>,
        /// A number.
        displacement: i32,
    },
}

impl Operand {
    /// The value of a general register.
    pub const fn register(number: u8) -> Self {
        Self::Sum {
            base: Some(number),
            index: None,
            displacement: 0,
        }
    }
}
