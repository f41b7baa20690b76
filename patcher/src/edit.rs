//! Changes to a module's own code.

use serde::{Deserialize, Serialize};

/// A few bytes to write over the module's code.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Edit {
    /// The file address of the first byte.
    pub address: u64,
    len: u8,
    pub(crate) bytes: [u8; 15],
}

impl Edit {
    /// `bytes` is at most one instruction long.
    pub(crate) fn new(address: u64, bytes: &[u8]) -> Self {
        let mut edit = Self {
            address,
            len: bytes.len() as u8,
            bytes: [0; 15],
        };
        edit.bytes[..bytes.len()].copy_from_slice(bytes);
        edit
    }

    /// The new bytes.
    pub fn bytes(&self) -> &[u8] {
        &self.bytes[..usize::from(self.len)]
    }
}

/// An edit, and where in it a displacement to the stub area starts.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct Draft {
    pub(crate) edit: Edit,
    pub(crate) to_stubs: Option<u8>,
}
