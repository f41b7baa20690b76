//! What the code that follows a function's paths needs of an instruction, on any processor.

/// Where control goes after an instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Control {
    /// To the next instruction.
    Next,
    /// To a function or the kernel, and back to the next instruction.
    Call,
    /// The same, to an address in a register or in memory.
    IndirectCall,
    /// To the target.
    Jump,
    /// To the target or the next instruction.
    ConditionalJump,
    /// To an address in a register or in memory.
    IndirectJump,
    /// To the caller.
    Return,
    /// Nowhere: the instruction is a trap, or is invalid.
    Trap,
    /// Somewhere else, as after a hardware transaction.
    Other,
}

/// An instruction's place in the flow of control.
pub trait ControlFlow {
    /// The address of its first byte.
    fn address(&self) -> u64;
    /// The address after its last byte.
    fn end(&self) -> u64;
    /// Where control goes next.
    fn control(&self) -> Control;
    /// The address that a direct call or jump goes to, and otherwise 0.
    fn target(&self) -> u64;
}
