//! Just enough of an assembler: bytes, labels, and branches that are short where they can be.

pub(crate) type Label = usize;

#[derive(Clone, Debug)]
pub(crate) enum Item {
    Bytes(Vec<u8>),
    Label(Label),
    /// `jmp`, or `jcc` with this condition code; its target; and whether it may be short.
    Branch(Option<u8>, Label, bool),
    /// Bytes, a displacement to a label, and an immediate.
    Relative(Vec<u8>, Label, Vec<u8>),
    /// Adds one to the counter at this label, but only in the counting build.
    Count(Label),
}

/// `labels` has the addresses of labels outside the code, and gets the others.
pub(crate) fn assemble(items: &[Item], start: u64, labels: &mut [u64], counting: bool) -> Vec<u8> {
    let mut long = vec![false; items.len()];
    // The first pass only learns the labels. Later ones lengthen branches until nothing moves.
    for pass in 0.. {
        let mut code = Vec::new();
        let mut settled = pass > 0;
        let known = labels.to_vec();
        for (item, long) in items.iter().zip(&mut long) {
            let here = start + code.len() as u64;
            let mut relative = |before: &[u8], label: Label, after: &[u8]| {
                let end = here + (before.len() + 4 + after.len()) as u64;
                let displacement = (known[label].wrapping_sub(end) as u32).to_le_bytes();
                code.extend([before, &displacement, after].concat());
            };
            match *item {
                Item::Bytes(ref bytes) => code.extend(bytes),
                Item::Label(label) => labels[label] = here,
                Item::Relative(ref before, label, ref after) => relative(before, label, after),
                Item::Count(counter) if counting => relative(&[0x48, 0xff, 0x05], counter, &[]),
                Item::Count(_) => {}
                Item::Branch(condition, target, short) if short && !*long => {
                    let distance = known[target].wrapping_sub(here + 2) as i64;
                    code.extend([condition.map_or(0xeb, |code| 0x70 + code), distance as u8]);
                    *long = pass > 0 && i8::try_from(distance).is_err();
                    settled &= !*long;
                }
                Item::Branch(None, target, _) => relative(&[0xe9], target, &[]),
                Item::Branch(Some(code), target, _) => relative(&[0x0f, 0x80 + code], target, &[]),
            }
        }
        if settled && known == labels {
            return code;
        }
    }
    unreachable!()
}
