//! The pool of return thunks, which the tracer fills ahead of the runtime's need.

use super::Region;
use fntrace_libmcount::layout::{self, State};
use fntrace_libmcount::thunks;
use fntrace_process::Memory;
use std::io;
use std::mem::offset_of;

/// Room for some 30,000 call sites.
pub(crate) const SMALLEST_POOL: u64 = 512 << 10;
/// Enough for most programs, and quick to write.
const FIRST_THUNKS: usize = 4096;

impl Region {
    /// Writes thunks well beyond those handed out. Returns false once the pool is at its full size.
    pub(crate) fn grow_pool(self, memory: &Memory) -> io::Result<bool> {
        let most = self.pool_size as usize;
        let size = |field| Ok::<_, io::Error>((self.get(memory, field)? as usize).min(most));
        let used = size(offset_of!(State, pool_used))?;
        let ready = size(offset_of!(State, pool_ready))?;
        let wanted = (2 * used).clamp(FIRST_THUNKS * layout::THUNK_SIZE, most);
        if wanted > ready {
            let in_pairs = self.get(memory, offset_of!(State, pairs_thunks))? != 0;
            let code = thunks(ready..wanted, in_pairs);
            memory.write(self.at(layout::POOL + ready), &code)?;
            self.set(memory, offset_of!(State, pool_ready), &[wanted as u64])?;
        }
        Ok(wanted < most)
    }

    /// Makes the runtime forget the thunks in `slots`, unless they were made under the same `mark`.
    pub(crate) fn keep_thunks_if(
        self,
        memory: &Memory,
        slots: &[(u64, u32)],
        mark: u64,
    ) -> io::Result<()> {
        if self.get(memory, offset_of!(State, thunk_options_hash))? != mark {
            for &(return_address, cookie) in slots {
                let bucket = layout::BUCKETS + 4 * layout::bucket(return_address, cookie);
                memory.write(self.at(bucket), &[0; 4])?;
            }
        }
        self.set(memory, offset_of!(State, thunk_options_hash), &[mark])
    }

    /// Each thunk's return address and cookie, by its number.
    pub(crate) fn slots(self, memory: &Memory) -> io::Result<Vec<(u64, u32)>> {
        let used = self.get(memory, offset_of!(State, pool_used))? as usize;
        let bytes = memory.read(self.at(layout::SLOTS), used.min(self.pool_size as usize))?;
        let slots = bytes.as_chunks().0.iter().copied().map(u128::from_le_bytes);
        let fields = |slot: u128| (slot as u64, (slot >> 64) as u32);
        Ok(slots.map(fields).collect())
    }

    /// The real return address that `address` stands for, if `address` is in a thunk.
    pub(crate) fn return_address_behind(self, memory: &Memory, address: u64) -> Option<u64> {
        let offset = address.wrapping_sub(self.at(layout::POOL)) as usize;
        let is_thunks = offset < layout::POOL_SIZE
            && offset % layout::THUNK_SIZE == layout::THUNK_RETURN as usize;
        let slot =
            layout::SLOTS + offset % layout::POOL_SIZE / layout::THUNK_SIZE * layout::THUNK_SIZE;
        let real = is_thunks.then(|| memory.read_word(self.at(slot)).ok())?;
        real.filter(|&real| real != 0)
    }
}
