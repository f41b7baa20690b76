//! The pool of return thunks, which the tracer fills ahead of the runtime's need.

use super::Region;
use fntrace_libmcount::layout::{self, State};
use fntrace_libmcount::thunks;
use fntrace_process::structs_of;
use std::io;
use std::mem::offset_of;

/// Room for some 30,000 call sites.
pub(crate) const SMALLEST_POOL: u64 = 512 << 10;
/// Enough for most programs, and quick to write.
const FIRST_THUNKS: usize = 4096;

impl Region {
    /// Writes thunks well beyond those handed out. Returns false once the pool is at its full size.
    pub(crate) fn grow_pool(&self) -> io::Result<bool> {
        let most = self.pool_size as usize;
        let size = |field| Ok::<_, io::Error>((self.get(field)? as usize).min(most));
        let used = size(offset_of!(State, pool_used))?;
        let ready = size(offset_of!(State, pool_ready))?;
        let wanted = (2 * used).clamp(FIRST_THUNKS * layout::THUNK_SIZE, most);
        if wanted > ready {
            let in_pairs = self.get(offset_of!(State, pairs_thunks))? != 0;
            let code = thunks(ready..wanted, in_pairs);
            self.memory.write(self.at(layout::POOL + ready), &code)?;
            self.set(offset_of!(State, pool_ready), wanted as u64)?;
        }
        Ok(wanted < most)
    }

    /// Makes the runtime forget the thunks in `slots`, unless they were made under the same `mark`.
    pub(crate) fn keep_thunks_if(&self, slots: &[(u64, u32)], mark: u64) -> io::Result<()> {
        if self.get(offset_of!(State, thunk_options_hash))? != mark {
            for &(return_address, cookie) in slots {
                let bucket = layout::BUCKETS + 4 * layout::bucket(return_address, cookie);
                self.memory.write(self.at(bucket), &[0; 4])?;
            }
        }
        self.set(offset_of!(State, thunk_options_hash), mark)
    }

    /// Each thunk's return address and cookie, by its number.
    pub(crate) fn slots(&self) -> io::Result<Vec<(u64, u32)>> {
        let used = self.get(offset_of!(State, pool_used))?.min(self.pool_size);
        let bytes = self.memory.read(self.at(layout::SLOTS), used as usize)?;
        let slots = structs_of(&bytes).map(|[address, cookie]| (address, cookie as u32));
        Ok(slots.collect())
    }

    /// The real return address that `address` stands for, if `address` is in a thunk.
    pub(crate) fn return_address_behind(&self, address: u64) -> Option<u64> {
        let offset = address.wrapping_sub(self.at(layout::POOL)) as usize;
        let is_thunks = offset < layout::POOL_SIZE
            && offset % layout::THUNK_SIZE == layout::THUNK_RETURN as usize;
        let slot =
            layout::SLOTS + offset % layout::POOL_SIZE / layout::THUNK_SIZE * layout::THUNK_SIZE;
        let real = is_thunks.then(|| self.memory.read_word(self.at(slot)).ok())?;
        real.filter(|&real| real != 0)
    }
}
