//! What a plan is asked for, and what it answers.

use serde::{Deserialize, Serialize};

/// One change to a module.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Request {
    /// Run the hook whenever this function is entered.
    Function {
        /// The start of a body. The caller guarantees that the top stack word is a return address
        /// there, and that neither the flags nor the red zone are live.
        entry: u64,
    },
    /// Run the hook whenever the module calls this import.
    Import {
        /// One of the module's `import_slots`.
        slot: u64,
    },
    /// Run the hook whenever a probe's NOP would run.
    Probe {
        /// An index into the module's `probes`.
        probe: usize,
    },
    /// Run a hook just before a `syscall`, by whichever way control comes to it.
    BeforeSyscall {
        /// As [`Survey::syscalls`](crate::Survey::syscalls) gives it.
        address: u64,
    },
    /// Run a hook just after a `syscall`. It is refused unless the `syscall` has a hook before it.
    AfterSyscall {
        /// The address of the `syscall`.
        address: u64,
    },
    /// Make a function that does nothing but run the hook. The module is not changed.
    Callback,
    /// Turn a call into a NOP.
    Silence {
        /// The address of the call instruction, as [`Survey::callers`](crate::Survey::callers)
        /// gives it.
        call: u64,
    },
    /// Make a function return without doing anything. It can't be hooked as well.
    ReturnAtOnce {
        /// The function's first byte.
        entry: u64,
    },
}

/// How a request is met, or why it is not.
pub type Outcome = Result<Technique, Refusal>;

/// How a request is met.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Technique {
    /// A jump at the entry.
    Jump,
    /// A short jump at the entry, to a long one in dead bytes nearby.
    ShortJump,
    /// A jump at the entry, with the branches into the moved bytes pointed at their copy.
    RetargetedBranches,
    /// The function is untouched, and every call and jump to it is pointed at the stub.
    RetargetedCalls,
    /// A lone return became an instruction that sets a flag and runs into the next function's jump.
    DirectionFlag,
    /// The uses of an import are pointed at the stub.
    Import {
        /// The PLT entries, calls, jumps and loads that now lead to the stub.
        sites: u32,
        /// The loads left alone because the address may be stored or compared. Calls through
        /// those are not seen.
        missed: u32,
    },
    /// The probe's NOP is among some moved instructions, and their copy calls the hook.
    Probe,
    /// The instructions on one side of the `syscall` are moved, and their copy has the hook.
    Syscall,
    /// The function is in the stub area.
    Callback {
        /// The offset there of its live address, which three words of 0 follow.
        table: u32,
    },
    /// The call is a NOP.
    Silenced,
    /// The function starts with a return.
    ReturnsAtOnce,
}

/// Why a request is not met. The module is left as it was in that place.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, thiserror::Error)]
pub enum Refusal {
    /// No body starts at the address.
    #[error("no known code starts at its address")]
    UnknownCode,
    /// The first bytes are no instructions, or the program reads them as data.
    #[error("its first bytes are data, or are read as data")]
    NotInstructions,
    /// One of the first instructions only works where it is.
    #[error("one of its first instructions cannot be moved")]
    Unmovable,
    /// There is no room for a jump, and not every call can be retargeted.
    #[error("too small for a jump, and not all of its callers are known")]
    TooSmall,
    /// Control lands inside the bytes that a jump would cover, and can't be led elsewhere.
    #[error("other code jumps into its first bytes")]
    LandingInside,
    /// A loop goes back to the entry and can't be led past the hook.
    #[error("a loop goes back to its first byte and would count as calls")]
    LoopToEntry,
    /// The patch would have to change two pages at once.
    #[error("its patch would span two pages, which is unsafe in a running process")]
    AcrossPages,
    /// Another request changes the same place.
    #[error("another patch changes the same place")]
    Conflict,
    /// Nothing in the module calls the import.
    #[error("the module has no call to it")]
    NeverCalled,
    /// The import's address is loaded, but may be stored or compared.
    #[error("called only through a pointer that may be stored or compared")]
    AddressEscapes,
    /// The instruction to silence is not a call.
    #[error("the instruction is not a call")]
    NotACall,
    /// A probe's address is not that of a NOP.
    #[error("there is no NOP at its address")]
    NotANop,
    /// The address is not that of a `syscall`.
    #[error("there is no system call at its address")]
    NotASyscall,
    /// A probe or a `syscall` lies between places that can't be moved.
    #[error("there is no room for a jump among the instructions around it")]
    Crowded,
    /// Its function holds data, or computes jumps that may land anywhere.
    #[error("its function holds data, or computes where it jumps")]
    UnknownLandings,
}
