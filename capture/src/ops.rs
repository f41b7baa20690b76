//! Builds the ops that the runtime follows. [`Code`] says what each does with its fields.

use fntrace_libmcount::plan::{Code, Op};

pub(crate) fn op(code: Code, at: u32) -> Op {
    Op {
        code,
        at,
        ..Op::default()
    }
}

/// Starts a plan that may write `budget` bytes.
pub(crate) fn begin(budget: u32, needs_spill: bool) -> Op {
    Op {
        size: needs_spill.into(),
        other: budget,
        ..op(Code::Begin, 0)
    }
}

pub(crate) fn words(at: u32, count: u16) -> Op {
    Op {
        count,
        ..op(Code::Words, at)
    }
}

pub(crate) fn skip(count: usize) -> Op {
    Op {
        link: count as u32,
        ..op(Code::Skip, 0)
    }
}

/// Skips `count` ops unless the tag with this offset and size has this value.
pub(crate) fn unless((at, size): (u32, u8), value: u128, count: usize) -> Op {
    Op {
        size,
        other: value as u32,
        skip: (value >> 32) as u32,
        link: count as u32,
        ..op(Code::Unless, at)
    }
}
