//! What code says about one call.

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
