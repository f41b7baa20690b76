//! Why a file can't be read as a program or library.

use std::io;

use crate::arch::elf::MACHINE_NAME;

/// Why a file can't be read as a program or library for this processor. The caller names the file.
#[derive(Debug, thiserror::Error)]
pub enum ElfError {
    /// The file could not be mapped.
    #[error("it cannot be read: {0}")]
    Io(#[from] io::Error),
    /// The file does not begin with the ELF signature.
    #[error("it is not an ELF file")]
    NotElf,
    /// The file is for a 32-bit mode of this processor.
    #[error("it is a 32-bit file, and only {MACHINE_NAME} code can be traced")]
    ThirtyTwoBit,
    /// The file is for the named processor.
    #[error("it is built for {0}, and only {MACHINE_NAME} code can be traced")]
    OtherMachine(&'static str),
    /// The headers contradict themselves or the length of the file, in the way described.
    #[error("it is corrupt or truncated: {0}")]
    Corrupt(&'static str),
    /// The file is the named kind of ELF file, which no process loads.
    #[error("it is {0}, not an executable or library")]
    NotLoadable(&'static str),
}
