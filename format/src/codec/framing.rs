//! The container that both kinds of file use: a file header, then checksummed frames. A frame here
//! is a block of bytes, and has nothing to do with the stack.
//!
//! ```text
//! sync:4  kind:1  head length:1  body length:4  body CRC:4  head CRC:4  head  body
//! ```
//!
//! The head has a checksum of its own so that a file can be indexed without reading the bodies.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;

pub(crate) const MAGIC: &[u8; 8] = b"\x89fntrace";
pub(crate) const VERSION: u32 = 1;
const SYNC: [u8; 4] = [0xf7, b'F', b'R', 0x9d];
const FILE_HEADER_LEN: usize = MAGIC.len() + 4;
const HEAD_CRC_AT: usize = 14;
const HEAD_AT: usize = 18;
/// How much the scanner reads at once: more than a frame can have before its body.
const WINDOW: usize = 4096;

pub(crate) const RECORDS: u8 = 1;
pub(crate) const CHUNK: u8 = 2;
/// The tag of the one column in a frame of records.
pub(crate) const LINES: u64 = 1;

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

/// What the first bytes of a file say.
pub(crate) enum FileHeader {
    Version(u32),
    /// The file ends inside its header.
    Cut,
    Foreign,
}

/// A frame whose head is sound and whose body is present, but not yet checked.
pub(crate) struct Frame {
    pub(crate) kind: u8,
    pub(crate) head: Vec<u8>,
    pub(crate) body: Body,
}

/// Where the body of a frame is.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Body {
    offset: u64,
    len: u32,
    crc: u32,
}

impl Body {
    /// Writes a body without a frame, for a file that nobody will scan.
    pub(crate) fn write(file: &File, offset: u64, bytes: &[u8]) -> io::Result<Self> {
        let len = u32::try_from(bytes.len()).map_err(io::Error::other)?;
        file.write_all_at(bytes, offset)?;
        let crc = crc32fast::hash(bytes);
        Ok(Self { offset, len, crc })
    }

    /// How many bytes it takes on disk.
    pub(crate) fn size(&self) -> u64 {
        self.len.into()
    }

    /// The bytes, if they can be read and are the ones that were written.
    pub(crate) fn read(&self, file: &File) -> Option<Vec<u8>> {
        let mut bytes = vec![0; self.len as usize];
        file.read_exact_at(&mut bytes, self.offset).ok()?;
        (crc32fast::hash(&bytes) == self.crc).then_some(bytes)
    }
}

/// Finds the frames of a file, searching for the next sync word wherever there is none.
///
/// It reads rather than maps, because a mapped file that shrinks kills its reader.
pub(crate) struct Scanner<'a> {
    file: &'a File,
    len: u64,
    position: u64,
    window: Vec<u8>,
    window_start: u64,
    /// Bytes that were passed over on the way to a frame.
    pub(crate) skipped: u64,
    /// Whether the file ends in something other than a whole frame.
    pub(crate) ends_mid_frame: bool,
}

impl<'a> Scanner<'a> {
    /// Scans as much of `file` as there is now.
    pub(crate) fn new(file: &'a File) -> io::Result<Self> {
        Ok(Self {
            file,
            len: file.metadata()?.len(),
            position: 0,
            window: Vec::new(),
            window_start: 0,
            skipped: 0,
            ends_mid_frame: false,
        })
    }

    pub(crate) fn file_header(&mut self) -> io::Result<FileHeader> {
        let bytes = self.peek()?;
        let header = match bytes.strip_prefix(MAGIC).map(<[u8]>::first_chunk) {
            Some(Some(version)) => FileHeader::Version(u32::from_le_bytes(*version)),
            Some(None) => FileHeader::Cut,
            None if MAGIC.starts_with(bytes) => FileHeader::Cut,
            None => FileHeader::Foreign,
        };
        match header {
            FileHeader::Version(_) => self.position = FILE_HEADER_LEN as u64,
            FileHeader::Cut => self.ends_mid_frame = true,
            FileHeader::Foreign => {}
        }
        Ok(header)
    }

    pub(crate) fn next_frame(&mut self) -> io::Result<Option<Frame>> {
        let start = self.position;
        while self.position < self.len {
            let position = self.position;
            let bytes = self.peek()?;
            let Some(frame) = parse(bytes, position) else {
                let candidate = bytes.iter().skip(1).position(|&byte| byte == SYNC[0]);
                self.position += candidate.map_or(bytes.len().max(1), |at| at + 1) as u64;
                continue;
            };
            self.position = frame.body.offset + u64::from(frame.body.len);
            if self.position <= self.len {
                self.skipped += position - start;
                return Ok(Some(frame));
            }
        }
        self.ends_mid_frame |= self.position != start;
        Ok(None)
    }

    /// The bytes from the position on: enough for any head, unless the file ends first.
    fn peek(&mut self) -> io::Result<&[u8]> {
        let window_end = self.window_start + self.window.len() as u64;
        let head_end = self.position + (HEAD_AT + usize::from(u8::MAX)) as u64;
        if window_end < head_end.min(self.len) {
            let size = (self.len - self.position).min(WINDOW as u64);
            self.window.resize(size as usize, 0);
            self.window_start = self.position;
            self.file.read_exact_at(&mut self.window, self.position)?;
        }
        Ok(&self.window[(self.position - self.window_start) as usize..])
    }
}

fn parse(bytes: &[u8], offset: u64) -> Option<Frame> {
    let (fixed, rest) = bytes.split_first_chunk::<HEAD_AT>()?;
    let word = |at: usize| u32::from_le_bytes(std::array::from_fn(|byte| fixed[at + byte]));
    let head = rest.get(..fixed[5].into())?;
    if !fixed.starts_with(&SYNC) || head_crc(&fixed[..HEAD_CRC_AT], head) != word(HEAD_CRC_AT) {
        return None;
    }
    let body = Body {
        offset: offset + (HEAD_AT + head.len()) as u64,
        len: word(6),
        crc: word(10),
    };
    Some(Frame {
        kind: fixed[4],
        head: head.to_vec(),
        body,
    })
}
