//! The bytes that patches overwrite in a library, kept in the process at the end of its stub area.
//!
//! After a tracer is killed, the code is restored from the library's file. An upgrade may have
//! deleted that, and then only these bytes tell what the code was.

use crate::file::File;
use crate::module_plan::ModulePlan;

/// Follows the list and its size.
const MAGIC: &[u8] = b"original";

/// Runs of bytes, each with its distance from the module's start.
#[derive(Default)]
pub struct OriginalBytes(Vec<(u64, Vec<u8>)>);

impl OriginalBytes {
    /// What to put at the end of the stub area of a module.
    pub(crate) fn encode(file: &File, plan: &ModulePlan, page_size: u64) -> Vec<u8> {
        let File { elf, span, .. } = file;
        // Where the stubs are changes what the edits write, but not where.
        let patches = plan.emit(span.end.next_multiple_of(page_size), 0, 0, |_| 0);
        let edits = patches.map(|patches| patches.edits).unwrap_or_default();
        let list = Vec::from_iter(edits.iter().filter_map(|edit| {
            let bytes = elf.bytes_at(edit.address, edit.bytes().len())?;
            Some((edit.address - span.start, bytes))
        }));
        match postcard::to_stdvec(&list) {
            Ok(bytes) if !list.is_empty() => {
                [&bytes, &bytes.len().to_le_bytes()[..], MAGIC].concat()
            }
            _ => Vec::new(),
        }
    }

    /// Takes all the bytes of a stub area.
    pub fn from_end(area: &[u8]) -> Option<OriginalBytes> {
        let (rest, size) = area.strip_suffix(MAGIC)?.split_last_chunk()?;
        let list = rest.get(rest.len().checked_sub(usize::from_le_bytes(*size))?..)?;
        postcard::from_bytes(list).ok().map(OriginalBytes)
    }

    /// Takes the patches out of `code`, which was read at this distance from the module's start.
    pub fn restore(&self, distance: u64, code: &mut [u8]) {
        for (place, bytes) in &self.0 {
            let from = code.get_mut(place.wrapping_sub(distance) as usize..);
            if let Some(patched) = from.and_then(|from| from.get_mut(..bytes.len())) {
                patched.copy_from_slice(bytes);
            }
        }
    }
}
