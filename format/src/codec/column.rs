//! The body of a frame: tagged columns, each compressed by itself.
//!
//! ```text
//! tag:varint  plain length:varint  packed length:varint  zstd frame  padding
//! ```

use std::cell::RefCell;
use std::io;

use zstd::bulk::Compressor;
use zstd::zstd_safe::{self, CParameter, DCtx, ParamSwitch};

use crate::varint;

/// A column is padded to at least this fraction of its plain length. That bounds the memory and
/// the time that a file of a given size can cost its reader.
const MAX_RATIO: usize = 256;

/// How a column is compressed, by the kind of data that it holds.
#[derive(Clone, Copy)]
pub(crate) enum Compression {
    /// Sequences recur, as calls and names do.
    Repeating,
    /// Some bytes are likelier than others, but a search for matches is wasted, as in times.
    Noisy,
    /// Either repeating or noisy, with time for only a quick search for matches.
    Quick,
    /// Compression would gain too little to be worth its time.
    Minimal,
}

pub(crate) struct Packer {
    repeating: Compressor<'static>,
    noisy: Compressor<'static>,
    quick: Compressor<'static>,
    minimal: Compressor<'static>,
    packed: Vec<u8>,
}

impl Packer {
    pub(crate) fn new() -> io::Result<Self> {
        // Negative levels search less, and would skip Huffman coding too. The lowest all but skips the search.
        let fast = |level| {
            let mut compressor = Compressor::new(level)?;
            compressor.set_parameter(CParameter::LiteralCompressionMode(ParamSwitch::Enable))?;
            io::Result::Ok(compressor)
        };
        Ok(Self {
            repeating: Compressor::new(1)?,
            noisy: fast(zstd_safe::min_c_level())?,
            quick: fast(-20)?,
            minimal: Compressor::new(zstd_safe::min_c_level())?,
            packed: Vec::new(),
        })
    }

    /// Appends a column to `body`, unless it is empty.
    pub(crate) fn put(
        &mut self,
        body: &mut Vec<u8>,
        tag: u64,
        plain: &[u8],
        compression: Compression,
    ) -> io::Result<()> {
        if plain.is_empty() {
            return Ok(());
        }
        let compressor = match compression {
            Compression::Repeating => &mut self.repeating,
            Compression::Noisy => &mut self.noisy,
            Compression::Quick => &mut self.quick,
            Compression::Minimal => &mut self.minimal,
        };
        self.packed.clear();
        self.packed.reserve(zstd_safe::compress_bound(plain.len()));
        compressor.compress_to_buffer(plain, &mut self.packed)?;
        for number in [tag, plain.len() as u64, self.packed.len() as u64] {
            varint::put(body, number);
        }
        let end = body.len() + stored_len(plain.len(), self.packed.len());
        body.extend_from_slice(&self.packed);
        body.resize(end, 0);
        Ok(())
    }
}

fn stored_len(plain_len: usize, packed_len: usize) -> usize {
    packed_len.max(plain_len / MAX_RATIO)
}

/// The plain bytes of the column `tag`, which are none if it is absent. `None` if `body` is malformed.
pub(crate) fn unpack(mut body: &[u8], tag: u64) -> Option<Vec<u8>> {
    thread_local! {
        // Creating a context costs more than decompressing a small chunk.
        static CONTEXT: RefCell<DCtx<'static>> = RefCell::new(DCtx::create());
    }
    while !body.is_empty() {
        let found = varint::take(&mut body)?;
        let plain_len = varint::take(&mut body)? as usize;
        let packed_len = varint::take(&mut body)? as usize;
        let stored = body.split_off(..stored_len(plain_len, packed_len))?;
        if found == tag {
            let mut plain = Vec::new();
            plain.try_reserve_exact(plain_len).ok()?;
            let packed = &stored[..packed_len];
            let len = CONTEXT.with_borrow_mut(|context| context.decompress(&mut plain, packed));
            return (len == Ok(plain_len)).then_some(plain);
        }
    }
    Some(Vec::new())
}

/// A column's plain bytes, and how far they have been read.
#[derive(Debug)]
pub(crate) struct Cursor {
    bytes: Vec<u8>,
    used: usize,
}

impl Cursor {
    pub(crate) fn new(bytes: Vec<u8>) -> Self {
        Self { bytes, used: 0 }
    }

    pub(crate) fn rest(&self) -> &[u8] {
        &self.bytes[self.used..]
    }

    pub(crate) fn leave(&mut self, left: usize) {
        self.used = self.bytes.len() - left;
    }

    pub(crate) fn take_number(&mut self) -> Option<u64> {
        let mut rest = self.rest();
        let number = varint::take(&mut rest)?;
        self.leave(rest.len());
        Some(number)
    }

    pub(crate) fn take_bytes(&mut self) -> Option<&[u8]> {
        let mut rest = &self.bytes[self.used..];
        let bytes = varint::take_bytes(&mut rest)?;
        self.used = self.bytes.len() - rest.len();
        Some(bytes)
    }
}
