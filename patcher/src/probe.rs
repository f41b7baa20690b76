//! Probes: places inside a function where the hook is to run.

/// The most operands that a probe has.
pub const MAX_OPERANDS: usize = 12;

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
/// Registers have the numbers that encode them in instructions.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operand {
    /// The word is left as it is.
    Nothing,
    /// The low half of a vector register.
    Vector(u8),
    /// The live address for this file address.
    Address(u64),
    /// An address as a memory operand computes it.
    Sum {
        /// A register.
        base: Option<u8>,
        /// A register other than the stack pointer, and by how many bits, up to 3, it is shifted.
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
