//! The hooks beside system call instructions.
