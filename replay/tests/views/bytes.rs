//! Takes a trace's files apart and puts them together again with the right checksums.
//!
//! It follows `docs/internals/trace-format.md` and shares no code with the reader, so it tests that page too.

use std::fs;

use crate::script::Recording;

const FILE_HEADER: &[u8] = b"\x89fntrace\x01\0\0\0";
const SYNC: &[u8] = b"\xf7FR\x9d";

#[derive(Clone)]
pub(crate) struct Frame {
    pub(crate) kind: u8,
    pub(crate) head: Vec<u64>,
    /// Tags and plain bytes.
    pub(crate) columns: Vec<(u64, Vec<u8>)>,
}

pub(crate) fn edit(recording: &Recording, file: &str, change: impl FnOnce(&mut Vec<Frame>)) {
    edit_packed(recording, file, change, |_| {});
}

/// `spoil` gets each compressed body before its checksum is taken.
pub(crate) fn edit_packed(
    recording: &Recording,
    file: &str,
    change: impl FnOnce(&mut Vec<Frame>),
    mut spoil: impl FnMut(&mut Vec<u8>),
) {
    let path = recording.0.path().join(file);
    let mut frames = parse(&fs::read(&path).unwrap());
    change(&mut frames);
    let mut out = FILE_HEADER.to_vec();
    for frame in frames {
        let head: Vec<u8> = frame.head.iter().copied().flat_map(varint).collect();
        let mut body = Vec::new();
        for (tag, plain) in frame.columns {
            let mut packed = zstd::bulk::compress(&plain, 1).unwrap();
            let column_head = [tag, plain.len() as u64, packed.len() as u64];
            body.extend(column_head.into_iter().flat_map(varint));
            packed.resize(packed.len().max(plain.len() / 256), 0);
            body.extend(packed);
        }
        spoil(&mut body);
        let len = (body.len() as u32).to_le_bytes();
        let crc = crc32fast::hash(&body).to_le_bytes();
        let fixed = [SYNC, &[frame.kind, head.len() as u8], &len, &crc].concat();
        let head_crc = crc32fast::hash(&[&fixed[..], &head].concat()).to_le_bytes();
        out.extend([&fixed[..], &head_crc, &head, &body].concat());
    }
    fs::write(path, out).unwrap();
}

fn parse(file: &[u8]) -> Vec<Frame> {
    let mut rest = file.strip_prefix(FILE_HEADER).unwrap();
    let mut frames = Vec::new();
    while let Some(fixed) = rest.split_off(..18) {
        let body_len = u32::from_le_bytes(fixed[6..10].try_into().unwrap());
        let mut head = rest.split_off(..fixed[5].into()).unwrap();
        let mut body = rest.split_off(..body_len as usize).unwrap();
        let head = std::iter::from_fn(|| take_varint(&mut head)).collect();
        let mut columns = Vec::new();
        while let Some(tag) = take_varint(&mut body) {
            let [plain_len, packed_len] =
                [(); 2].map(|()| take_varint(&mut body).unwrap() as usize);
            let stored = body.split_off(..packed_len.max(plain_len / 256)).unwrap();
            let plain = zstd::bulk::decompress(&stored[..packed_len], plain_len).unwrap();
            columns.push((tag, plain));
        }
        frames.push(Frame {
            kind: fixed[4],
            head,
            columns,
        });
    }
    frames
}

pub(crate) fn varint(value: u64) -> Vec<u8> {
    let low = value as u8 & 0x7f;
    if value < 0x80 {
        vec![low]
    } else {
        [vec![low | 0x80], varint(value >> 7)].concat()
    }
}

fn take_varint(bytes: &mut &[u8]) -> Option<u64> {
    let byte = u64::from(*bytes.split_off_first()?);
    match byte {
        ..0x80 => Some(byte),
        _ => Some(byte & 0x7f | take_varint(bytes)? << 7),
    }
}
