//! Bounds-checked reads of little-endian data. Offsets come from the file, so any may be wrong.

use std::ffi::CStr;

/// Without a limit, a string table that lacks its NULs would make every name as long as the file.
const LONGEST_STRING: usize = 1 << 16;

pub(crate) fn slice(bytes: &[u8], offset: u64, len: u64) -> Option<&[u8]> {
    bytes.get(offset as usize..)?.get(..len as usize)
}

pub(crate) fn u16_at(bytes: &[u8], offset: usize) -> Option<u16> {
    Some(u16::from_le_bytes(*bytes.get(offset..)?.first_chunk()?))
}

pub(crate) fn u32_at(bytes: &[u8], offset: usize) -> Option<u32> {
    Some(u32::from_le_bytes(*bytes.get(offset..)?.first_chunk()?))
}

pub(crate) fn u64_at(bytes: &[u8], offset: usize) -> Option<u64> {
    Some(u64::from_le_bytes(*bytes.get(offset..)?.first_chunk()?))
}

/// The whole 8-byte words of `bytes`.
pub(crate) fn words(bytes: &[u8]) -> impl Iterator<Item = u64> {
    let (words, _) = bytes.as_chunks();
    words.iter().map(|word| u64::from_le_bytes(*word))
}

/// The string at `offset`, without its NUL.
pub(crate) fn c_string(bytes: &[u8], offset: usize) -> Option<&[u8]> {
    let rest = bytes.get(offset..)?;
    let rest = &rest[..rest.len().min(LONGEST_STRING)];
    Some(CStr::from_bytes_until_nul(rest).ok()?.to_bytes())
}

/// The contents of the ELF notes in `bytes` that have this owner and type.
pub(crate) fn notes<'a>(
    mut bytes: &'a [u8],
    alignment: u64,
    owner: &[u8],
    kind: u32,
) -> impl Iterator<Item = &'a [u8]> {
    let alignment = if alignment == 8 { 8 } else { 4 };
    let all = std::iter::from_fn(move || {
        let name_end = 12 + u32_at(bytes, 0)? as usize;
        let start = name_end.next_multiple_of(alignment);
        let end = start + u32_at(bytes, 4)? as usize;
        let name = c_string(bytes.get(12..name_end)?, 0);
        let is_match = u32_at(bytes, 8)? == kind && name == Some(owner);
        let content = bytes.get(start..end)?;
        let next = end.next_multiple_of(alignment);
        bytes = bytes.get(next..).unwrap_or_default();
        Some(is_match.then_some(content))
    });
    all.flatten()
}
