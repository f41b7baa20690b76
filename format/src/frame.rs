//! The container that both kinds of file use: a file header, then checksummed frames.
//!
//! ```text
//! sync:4  kind:1  head length:1  body length:4  body CRC:4  head CRC:4  head  body
//! ```
//!
//! The head has a checksum of its own so that a file can be indexed without reading the bodies.

use std::io;

pub(crate) const MAGIC: &[u8; 8] = b"\x89fntrace";
pub(crate) const VERSION: u32 = 1;
const SYNC: [u8; 4] = [0xf7, b'F', b'R', 0x9d];
const HEAD_CRC_AT: usize = 14;

pub(crate) const RECORDS: u8 = 1;
pub(crate) const CHUNK: u8 = 2;

pub(crate) fn file_header() -> Vec<u8> {
    [&MAGIC[..], &VERSION.to_le_bytes()].concat()
}

/// Appends a frame to `out`.
pub(crate) fn put(out: &mut Vec<u8>, kind: u8, head: &[u8], body: &[u8]) -> io::Result<()> {
    let head_len = u8::try_from(head.len()).map_err(io::Error::other)?;
    let body_len = u32::try_from(body.len()).map_err(io::Error::other)?;
    let start = out.len();
    out.extend_from_slice(&SYNC);
    out.extend_from_slice(&[kind, head_len]);
    out.extend_from_slice(&body_len.to_le_bytes());
    out.extend_from_slice(&crc32fast::hash(body).to_le_bytes());
    let crc = head_crc(&out[start..start + HEAD_CRC_AT], head);
    out.extend_from_slice(&crc.to_le_bytes());
    out.extend_from_slice(head);
    out.extend_from_slice(body);
    Ok(())
}

fn head_crc(prefix: &[u8], head: &[u8]) -> u32 {
    let mut crc = crc32fast::Hasher::new();
    crc.update(prefix);
    crc.update(head);
    crc.finalize()
}
