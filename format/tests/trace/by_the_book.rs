//! A second reader, written from `docs/internals/trace-format.md` and sharing no code with the crate.
//!
//! It insists on every byte, and names what it meets as the page's tables do: `Op 13`, `Key site`.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

use serde_json::Value;

pub(crate) type Kinds = BTreeSet<String>;

/// What some files hold.
#[derive(Default)]
pub(crate) struct Contents {
    pub(crate) kinds: Kinds,
    /// The JSON of their records.
    pub(crate) lines: String,
}

fn varint(bytes: &mut &[u8]) -> u64 {
    let length = 1 + bytes.iter().position(|&byte| byte < 0x80).unwrap();
    let digits = take(bytes, length as u64).iter().rev();
    digits.fold(0, |high, byte| high << 7 | u64::from(byte & 0x7f))
}

fn take<'a>(bytes: &mut &'a [u8], count: u64) -> &'a [u8] {
    bytes.split_off(..count as usize).unwrap()
}

fn counted<'a>(bytes: &mut &'a [u8]) -> &'a [u8] {
    let count = varint(bytes);
    take(bytes, count)
}

fn varints(mut bytes: &[u8]) -> Vec<u64> {
    std::iter::from_fn(|| (!bytes.is_empty()).then(|| varint(&mut bytes))).collect()
}

/// Adds what one file of a trace holds.
pub(crate) fn read(path: &Path, Contents { kinds, lines }: &mut Contents) {
    let file = fs::read(path).unwrap();
    let mut rest = file.strip_prefix(b"\x89fntrace\x01\0\0\0").unwrap();
    while !rest.is_empty() {
        let fixed = take(&mut rest, 18);
        let word = |at: usize| u32::from_le_bytes(*fixed[at..].first_chunk().unwrap());
        let head = take(&mut rest, fixed[5].into());
        let body = take(&mut rest, word(6).into());
        assert_eq!(fixed[..4], [0xf7, 0x46, 0x52, 0x9d]);
        assert_eq!(word(10), crc32fast::hash(body));
        assert_eq!(word(14), crc32fast::hash(&[&fixed[..14], head].concat()));
        match (fixed[4], &varints(head)[..]) {
            (1, [_, _]) => {
                let columns = columns(body);
                let text = str::from_utf8(&columns[1]).unwrap();
                records(text, kinds);
                lines.push_str(text);
            }
            (2, &[_, _, events, _, ticks, _, _, _]) => chunk(&columns(body), events, ticks, kinds),
            other => panic!("a frame {other:?}"),
        }
    }
}

/// By tag.
fn columns(mut body: &[u8]) -> [Vec<u8>; 9] {
    let mut columns = [const { Vec::new() }; 9];
    while !body.is_empty() {
        let [tag, plain, packed] = [(); 3].map(|()| varint(&mut body));
        let column = zstd::decode_all(take(&mut body, packed)).unwrap();
        let zeros = take(&mut body, (plain / 256).saturating_sub(packed));
        assert!(column.len() as u64 == plain && zeros.iter().all(|&byte| byte == 0));
        columns[tag as usize] = column;
    }
    columns
}

fn variant(value: &Value) -> &str {
    let key = || value.as_object().unwrap().keys().next().unwrap().as_str();
    value.as_str().unwrap_or_else(key)
}

fn records(lines: &str, kinds: &mut Kinds) {
    for line in lines.lines() {
        let record: Value = serde_json::from_str(line).unwrap();
        kinds.insert(format!("Key {}", variant(&record)));
        for pair in record["types"].as_array().into_iter().flatten() {
            kinds.insert(format!("Type {}", variant(&pair[1])));
        }
        if let Some(role) = record["futures"].get("role") {
            kinds.insert(format!("role {}", variant(role)));
        }
    }
}

fn chunk(columns: &[Vec<u8>; 9], events: u64, ticks: u64, kinds: &mut Kinds) {
    let tags = (0..columns.len()).filter(|&tag| !columns[tag].is_empty());
    kinds.extend(tags.map(|tag| format!("Tag {tag}")));
    let [
        _,
        stack,
        mut ops,
        deltas,
        long,
        mut notes,
        mut values,
        mut widths,
        mut differences,
    ] = columns.each_ref().map(Vec::as_slice);

    let (stack, long) = (varints(stack), varints(long));
    assert_eq!((stack.len() % 4, deltas.len() as u64), (0, events));
    assert_eq!(
        long.len(),
        deltas.iter().filter(|&&delta| delta == 255).count()
    );
    let deltas = deltas.iter().map(|&delta| u64::from(delta));
    assert_eq!(deltas.chain(long).sum::<u64>(), ticks);

    for _ in 0..events {
        let op = varint(&mut ops);
        kinds.insert(format!("Op {}", if op < 8 { 0 } else { op.min(16) }));
        if let 11 | 12 = op {
            counted(&mut values);
        } else if let 13 | 14 = op {
            let count = take(&mut ops, 2)[1];
            for &width in take(&mut widths, count.into()) {
                take(&mut differences, width.into());
            }
        }
        if let 9 | 11 | 13 = op {
            let _site = varint(&mut ops);
        }
        match op {
            0..8 => _ = kinds.insert(format!("Ending {op}")),
            8 => note(varint(&mut notes), counted(&mut notes), kinds),
            9 => _ = kinds.insert(format!("Reason {}", varint(&mut ops))),
            12 | 14 => _ = kinds.insert(format!("Ending {}", varint(&mut ops))),
            _ => {}
        }
    }
    assert_eq!([ops, notes, values, widths, differences].concat(), [0; 0]);
}

fn note(kind: u64, bytes: &[u8], kinds: &mut Kinds) {
    kinds.insert(format!("Note {kind}"));
    let numbers = |from: usize| varints(&bytes[from..]).len();
    let is_as_documented = match kind {
        1 => matches!(bytes, [0..=3]),
        2 | 25 => bytes.is_empty(),
        16 => bytes[0] <= 1 && numbers(1) == 4,
        17 => bytes[0] <= 1 && numbers(1) == 3,
        24 => numbers(0) == 2,
        48 => {
            kinds.insert(format!("Action {}", bytes[0] & 15));
            kinds.insert(format!("Interface {}", bytes[0] >> 4));
            (3..=4).contains(&numbers(1))
        }
        _ => true,
    };
    assert!(is_as_documented, "note {kind}: {bytes:?}");
}
