//! Carries out a plan's ops. It may be abandoned at any instruction.

use super::memory::{Memory, is_plausible};
use super::{Event, Need};
use crate::arch::{STACK_ARGUMENTS, page_size};
use crate::layout::RECORD_SIZE;
use crate::plan::{Code, Op, block, spot};
use crate::ring;
use crate::slabs::Writer;

/// Each visit within another takes some of the program's stack.
const MAX_VISIT_DEPTH: u8 = 48;
/// Pointers that are being changed may lead anywhere, and in circles.
const MAX_VISITS: u16 = 512;

/// Memory that has been copied or is being visited, or with a `start` of 0 the registers and the
/// stack.
#[derive(Clone, Copy)]
struct Object {
    start: u64,
    size: u64,
}

struct Interpreter<'a> {
    event: &'a Event,
    memory: Memory,
    writer: Writer,
    /// Where the next word goes, counted as the ring's head is.
    position: u64,
    end: u64,
    /// Whether some of the first words could not be read, so that the rest would be out of place.
    is_incomplete: bool,
    /// How many visits there have been, how many are under way, and how many of those are marked.
    visits: u16,
    depth: u8,
    level: u8,
}

/// Writes a record and its bytes beyond the ring's head, and gives their size. Gives 0 if the ring
/// has no room, or the tracer must be asked first.
pub(crate) extern "C" fn interpret(event: &mut Event) -> u64 {
    let Some(head) = ring::head_with_room(event.budget) else {
        return 0;
    };
    let first = head + RECORD_SIZE as u64;
    let mut interpreter = Interpreter {
        memory: Memory::new(event),
        writer: Writer::new(head),
        position: first,
        end: head + event.budget,
        is_incomplete: false,
        visits: 0,
        depth: 0,
        level: 0,
        event,
    };
    let registers = Object { start: 0, size: 0 };
    let outcome = interpreter.run(event.first_op, registers);
    interpreter.memory.finish();
    if let Err(need) = outcome {
        event.need = need;
        return 0;
    }
    let size = if interpreter.is_incomplete {
        0
    } else {
        interpreter.position - first
    };
    let tag = (size / 8) << 4 | u64::from(event.kind);
    interpreter
        .writer
        .put(head, u64::from(event.function) | tag << 32);
    interpreter.writer.put(head + 8, event.stack);
    (RECORD_SIZE as u64 + size).next_multiple_of(RECORD_SIZE as u64)
}

impl Interpreter<'_> {
    fn run(&mut self, mut next: *const Op, object: Object) -> Result<(), Need> {
        loop {
            // SAFETY: the tracer ends every plan and routine with an `End`, and links within them.
            let op = unsafe { &*next };
            let mut step = 1;
            match op.code {
                Code::End => return Ok(()),
                Code::Begin | Code::Keep => {}
                Code::Words => self.words(op, object)?,
                Code::Skip => step += op.link,
                Code::Visit => {
                    let routine = next.wrapping_offset(-(op.link.cast_signed() as isize));
                    self.visit(op, routine, object)?;
                }
                Code::Mark if self.mark(op, object)? => {}
                Code::Mark => return Ok(()),
                Code::Unless => {
                    let Some(tag) = self.field(object, op.at, op.size.clamp(1, 8).into())? else {
                        return Ok(());
                    };
                    if tag != u64::from(op.other) | u64::from(op.skip) << 32 {
                        step += op.link;
                    }
                }
                Code::Name | Code::CString | Code::Object | Code::Elements => {
                    let copied = self.follow(op, object)?;
                    let routine = next.wrapping_sub(op.link as usize);
                    let mut offset = 0;
                    while op.link != 0 && offset < copied.size {
                        let element = Object {
                            start: copied.start + offset,
                            size: (copied.size - offset).min(op.stride.into()),
                        };
                        self.run(routine, element)?;
                        offset += u64::from(op.stride);
                    }
                }
            }
            next = next.wrapping_add(step as usize);
        }
    }

    #[inline(never)]
    fn field(&mut self, object: Object, at: u32, size: u64) -> Result<Option<u64>, Need> {
        let address = match object.start {
            0 if at < spot::STACK => {
                let word = self.event.registers.word(at);
                return Ok(word.map(|word| word >> (8 * (at % 8)) & u64::MAX >> (64 - 8 * size)));
            }
            0 => self.event.stack + STACK_ARGUMENTS + u64::from(at - spot::STACK),
            start if u64::from(at) + size <= object.size => start + u64::from(at),
            _ => return Ok(None),
        };
        let (value, count) = self.memory.read(address, size)?;
        Ok((count == size).then_some(value))
    }

    fn put(&mut self, word: u64) {
        self.writer.put(self.position, word);
        self.position += 8;
    }

    #[inline(never)]
    fn words(&mut self, op: &Op, object: Object) -> Result<(), Need> {
        for index in 0..u32::from(op.count) {
            match self.field(object, op.at + 8 * index, 8)? {
                Some(word) if self.position < self.end => self.put(word),
                _ => self.is_incomplete = true,
            }
        }
        Ok(())
    }

    fn visit(&mut self, op: &Op, routine: *const Op, object: Object) -> Result<(), Need> {
        let start = match op.size {
            0 => object.start + u64::from(op.at),
            _ => self.field(object, op.at, 8)?.unwrap_or(0),
        };
        if is_plausible(start) && self.depth < MAX_VISIT_DEPTH && self.visits < MAX_VISITS {
            let (size, level) = (u64::MAX, self.level);
            (self.visits, self.depth) = (self.visits + 1, self.depth + 1);
            self.run(routine, Object { start, size })?;
            (self.level, self.depth) = (level, self.depth - 1);
        }
        Ok(())
    }

    /// Gives whether the mark could be written.
    #[inline(never)]
    fn mark(&mut self, op: &Op, object: Object) -> Result<bool, Need> {
        let state = match op.size {
            0 => Some(0),
            size => self.field(object, op.at, size.min(4).into())?,
        };
        let Some(state) = state.filter(|_| self.position + 16 <= self.end) else {
            return Ok(false);
        };
        self.put(object.start | u64::from(self.level) << 56);
        self.put(u64::from(op.other) | state << 32);
        self.level += 1;
        Ok(true)
    }

    /// Writes the block that a pointer leads to, and gives what was copied.
    #[inline(never)]
    fn follow(&mut self, op: &Op, object: Object) -> Result<Object, Need> {
        const MAX_LENGTH: u64 = u64::MAX >> block::LENGTH_SHIFT;
        let pointer = self.field(object, op.at, 8)?;
        let start = pointer.map_or(0, |pointer| pointer.wrapping_add(op.skip.into()));
        let mut copied = Object { start, size: 0 };
        if !is_plausible(start) || self.position >= self.end {
            return Ok(copied);
        }
        let wanted = match op.code {
            Code::CString => op.count.into(),
            Code::Object => op.stride.into(),
            Code::Elements => {
                let count = self.field(object, op.other, 8)?.unwrap_or(0);
                count.min(op.count.into()) * u64::from(op.stride)
            }
            _ => 0,
        };
        if wanted == 0 && op.code != Code::Name {
            return Ok(copied);
        }

        let header = self.position;
        self.position += 8;
        let mut wanted = wanted.min(self.end - self.position).min(MAX_LENGTH);
        let mut kind = if op.code == Code::Name {
            block::NAME
        } else {
            0
        };
        while copied.size < wanted {
            let (address, mut size) = (start + copied.size, (wanted - copied.size).min(8));
            if op.code == Code::CString && address % page_size() + size > page_size() {
                // The string may not reach the next page.
                let (word, count) = self
                    .memory
                    .read(address, page_size() - address % page_size())?;
                size = through_zero(word, count).unwrap_or(size);
            }
            let (mut word, mut count) = self.memory.read(address, size)?;
            if let Some(last) = through_zero(word, count).filter(|_| op.code == Code::CString) {
                (word, count) = (word & u64::MAX >> (64 - 8 * last), last);
                wanted = 0;
            } else if count < size {
                (kind, wanted) = (block::UNREADABLE, 0);
            }
            if count != 0 {
                self.put(word);
            }
            copied.size += count;
        }
        let about = kind << block::KIND_SHIFT | copied.size << block::LENGTH_SHIFT;
        self.writer.put(header, start | about);
        Ok(copied)
    }
}

/// If one of the first `count` bytes is zero, how many there are up to and with the first such.
fn through_zero(word: u64, count: u64) -> Option<u64> {
    const ONES: u64 = u64::MAX / 255;
    let zeros = word.wrapping_sub(ONES) & !word & ONES << 7;
    let length = u64::from(zeros.trailing_zeros()) / 8 + 1;
    (length <= count).then_some(length)
}
