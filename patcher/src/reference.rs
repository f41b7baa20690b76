//! The ways in which one place in a module names another.

/// How many bytes from a body's start may be moved. A body's branches to its own later bytes, which
/// are most of all branches, need not be kept.
pub(crate) const HEAD_LEN: u64 = 96;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    Jump,
    ConditionalJump,
    Call,
    /// An entry of a jump table. The source is the start of the body that uses the table.
    Table,
    /// The address is computed, stored or given by the caller.
    Pointer,
    /// The bytes are read or written.
    Data,
}

/// Whether a reference can be pointed elsewhere.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Form {
    /// A branch that reaches only nearby code.
    Short,
    /// A branch or a call that reaches the stub area.
    Near,
    /// Anything else, and any instruction that might really be data.
    Fixed,
}

/// One place where control can land, with the reason.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Reference {
    pub(crate) target: u64,
    pub(crate) source: u64,
    /// The length of the instruction at `source`.
    pub(crate) len: u8,
    pub(crate) kind: Kind,
    pub(crate) form: Form,
}

impl Reference {
    pub(crate) fn fixed(kind: Kind, source: u64, target: u64) -> Self {
        Self {
            target,
            source,
            len: 0,
            kind,
            form: Form::Fixed,
        }
    }

    pub(crate) fn source_end(&self) -> u64 {
        self.source + u64::from(self.len)
    }

    pub(crate) fn is_jump(&self) -> bool {
        matches!(self.kind, Kind::Jump | Kind::ConditionalJump | Kind::Table)
    }
}

/// An address that an instruction names, other than as the target of a direct branch.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Mention {
    /// It may be the GOT slot of an import.
    Slot(Access),
    /// It is computed from the instruction's own address, and may be that of a jump table.
    Computed,
    /// Its bytes are read or written.
    Data,
    /// It stands in the instruction as a plain number.
    Absolute,
    /// It is indexed like a table of addresses.
    AbsoluteTable,
}

/// What an instruction does with an import's GOT slot.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Access {
    Call,
    Jump,
    /// A load into a register.
    Load,
    /// The jump of the PLT entry that starts this many bytes earlier.
    Plt(u8),
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct SlotUse {
    pub(crate) slot: u64,
    pub(crate) address: u64,
    pub(crate) len: u8,
    pub(crate) access: Access,
}
