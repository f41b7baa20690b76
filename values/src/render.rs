//! Writes one value as text.

use crate::captured::{Bytes, Captured, Missing, sign_extend};
use crate::signature::{Language, Limits, Signature, Value};
use crate::types::{Constant, Field, Notation, Span, Tag, Type, TypeId, Types, Variant};
use crate::{float, quote};

/// Types come from a file, so they may be circular or enormous. These bound the stack and the time.
const MAX_RECURSION: u32 = 128;
const MAX_PARTS: u32 = 1 << 14;

type Rendered = Result<(), Missing>;

pub(crate) struct Renderer<'a> {
    language: Language,
    limits: Limits,
    types: &'a Types,
    captured: Captured<'a>,
    out: &'a mut String,
    /// How many brackets are open.
    depth: u8,
    recursion: u32,
    parts: u32,
}

impl<'a> Renderer<'a> {
    pub(crate) fn new(
        signature: &Signature,
        types: &'a Types,
        captured: Captured<'a>,
        out: &'a mut String,
    ) -> Self {
        Renderer {
            language: signature.language,
            limits: signature.limits,
            types,
            captured,
            out,
            depth: 0,
            recursion: 0,
            parts: 0,
        }
    }

    pub(crate) fn value(&mut self, value: &'a Value) {
        self.part(value.of, self.captured.bytes_of(value));
    }

    fn put(&mut self, text: &str) {
        self.out.push_str(text);
    }

    fn part(&mut self, id: TypeId, bytes: Bytes<'_>) {
        self.parts += 1;
        self.recursion += 1;
        let written = match self.types.get(&id) {
            _ if self.parts > MAX_PARTS || self.recursion > MAX_RECURSION => Err(Missing::Cut),
            Some(found) => self.try_part(found, bytes),
            None => Err(Missing::Unknown),
        };
        self.recursion -= 1;
        if let Err(why) = written {
            self.put(why.mark());
        }
    }

    fn try_part(&mut self, of: &Type, bytes: Bytes<'_>) -> Rendered {
        match *of {
            Type::Unknown => return Err(Missing::Unknown),
            Type::Omitted => return Err(Missing::Cut),
            Type::Integer(size, notation) => self.integer(bytes.unsigned(size)?, size, notation),
            Type::Float(size) => {
                self.put(&float::text(bytes.unsigned(size)?, size).ok_or(Missing::Unknown)?);
            }
            Type::Bool => match bytes.byte(0)? {
                0 => self.put("false"),
                1 => self.put("true"),
                _ => return Err(Missing::Unknown),
            },
            Type::Char(1) => quote::byte(bytes.byte(0)?, self.out),
            Type::Char(size) => {
                let c = char::from_u32(bytes.unsigned(size)? as u32).ok_or(Missing::Unknown)?;
                quote::character(c, self.language, self.out);
            }
            Type::Address => self.address(bytes.word(0)?),
            Type::Code => self.function(bytes.word(0)?),
            Type::CString => return self.c_string(bytes.word(0)?),
            Type::CharArray(count) => return self.char_array(bytes, count, true),
            Type::Chars(count) => return self.char_array(bytes, count, false),
            Type::Text(span) => return self.text(bytes, span),
            Type::Reference(target, offset) => {
                let (memory, why) = self.captured.memory(bytes.word(0)?, offset);
                if memory.is_empty() && why == Missing::Unknown && !self.is_empty(target) {
                    return Err(why);
                }
                self.part(target, Bytes::Contiguous(memory, why));
            }
            Type::Inner(inner, offset) => self.part(inner, bytes.skip(offset)),
            Type::BigEndian(number, size) => self.bits(number, reversed(bytes, size)?, 128),
            Type::LowBits(integer, count) => {
                self.bits(integer, bytes.unsigned(count.div_ceil(8))?, count)
            }
            Type::Array {
                element,
                stride,
                count,
            } => self.elements(element, stride, count, bytes),
            Type::Slice {
                element,
                stride,
                span,
            } => {
                let count = bytes.word(span.length)?;
                let (memory, why) = self.captured.memory(bytes.word(span.pointer)?, span.skip);
                if memory.is_empty() && why == Missing::Unknown && count != 0 && stride != 0 {
                    return Err(why);
                }
                self.elements(element, stride, count, Bytes::Contiguous(memory, why));
            }
            Type::Struct {
                ref name,
                ref fields,
            } => self.structure(name, fields, bytes),
            Type::Enum {
                size,
                notation,
                ref constants,
            } => return self.constant(bytes.unsigned(size)?, size, notation, constants),
            Type::Variants { tag, ref variants } => self.part(choose(tag, variants, bytes)?, bytes),
        }
        Ok(())
    }

    /// Whether a type plainly has no bytes, so that any pointer to it will do.
    fn is_empty(&self, id: TypeId) -> bool {
        match self.types.get(&id) {
            Some(Type::Struct { fields, .. }) => fields.is_empty(),
            Some(&Type::Array { stride, count, .. }) => stride == 0 || count == 0,
            _ => false,
        }
    }

    fn integer(&mut self, value: u128, size: u8, notation: Notation) {
        const LARGEST_GUESSED: u128 = 100_000;
        let signed = sign_extend(value, 8 * u32::from(size));
        self.put(&match notation {
            _ if value == 0 => "0".to_owned(),
            Notation::Signed => signed.to_string(),
            Notation::Guessed if signed.unsigned_abs() <= LARGEST_GUESSED => signed.to_string(),
            Notation::GuessedUnsigned if value <= LARGEST_GUESSED => value.to_string(),
            Notation::Unsigned => value.to_string(),
            Notation::Hex | Notation::Guessed | Notation::GuessedUnsigned => format!("{value:#x}"),
            Notation::Octal => format!("0{value:o}"),
        });
    }

    fn address(&mut self, address: u64) {
        match (address, self.language) {
            (0, Language::C) => self.put("0"),
            _ => self.put(&format!("{address:#x}")),
        }
    }

    fn function(&mut self, address: u64) {
        match self.captured.function_name(address) {
            Some(name) => {
                self.put("&");
                quote::name(&String::from_utf8_lossy(name), self.out);
            }
            None => self.address(address),
        }
    }

    /// Writes the start of a string. `rest` says why there is no more of it, if it goes on.
    fn string(&mut self, bytes: &[u8], mut rest: Option<Missing>) -> Rendered {
        let shown = &bytes[..bytes.len().min(self.limits.string.into())];
        if shown.len() < bytes.len() {
            rest = Some(Missing::Cut);
        }
        if !shown.is_empty() || rest.is_none() {
            quote::string(shown, rest.is_some(), self.language, self.out);
        }
        rest.map_or(Ok(()), Err)
    }

    fn c_string(&mut self, pointer: u64) -> Rendered {
        if pointer == 0 {
            self.put("NULL");
            return Ok(());
        }
        let (memory, why) = self.captured.memory(pointer, 0);
        match memory.iter().position(|&byte| byte == 0) {
            Some(end) => self.string(&memory[..end], None),
            None => self.string(memory, Some(why)),
        }
    }

    fn char_array(&mut self, bytes: Bytes<'_>, count: u64, ends_at_zero: bool) -> Rendered {
        let mut text = Vec::new();
        for index in 0..count.min(u64::from(self.limits.string) + 1) {
            match bytes.byte(index) {
                Ok(0) if ends_at_zero => break,
                Ok(byte) => text.push(byte),
                Err(why) => return self.string(&text, Some(why)),
            }
        }
        self.string(&text, None)
    }

    fn text(&mut self, bytes: Bytes<'_>, span: Span) -> Rendered {
        let length = bytes.word(span.length)? as usize;
        let (memory, why) = self.captured.memory(bytes.word(span.pointer)?, span.skip);
        match memory.get(..length) {
            Some(whole) => self.string(whole, None),
            None => self.string(memory, Some(why)),
        }
    }

    /// Writes `count` items between brackets, as far as the limits allow and `item` gives true.
    fn list(
        &mut self,
        [open, close]: [&str; 2],
        count: u64,
        mut item: impl FnMut(&mut Self, u64) -> bool,
    ) {
        self.put(open);
        let is_too_deep = self.depth >= self.limits.depth;
        let outer = self.depth;
        self.depth = outer.saturating_add(1);
        for index in 0..count {
            if index > 0 {
                self.put(", ");
            }
            if is_too_deep || self.parts > MAX_PARTS || !item(self, index) {
                self.put(Missing::Cut.mark());
                break;
            }
        }
        self.depth = outer;
        self.put(close);
    }

    fn elements(&mut self, element: TypeId, stride: u64, count: u64, bytes: Bytes<'_>) {
        let brackets = match self.language {
            Language::C => ["{", "}"],
            Language::Rust => ["[", "]"],
        };
        self.list(brackets, count, |this, index| {
            let bytes = bytes.skip(index.saturating_mul(stride));
            let is_cut = stride != 0 && bytes.byte(0) == Err(Missing::Cut);
            let is_shown = index < this.limits.elements.into() && !is_cut;
            if is_shown {
                this.part(element, bytes);
            }
            is_shown
        });
    }

    fn structure(&mut self, name: &str, fields: &[Field], bytes: Bytes<'_>) {
        let is_tuple = fields.iter().all(|field| field.name.is_empty());
        let (brackets, separator) = match (self.language, fields.len()) {
            (Language::C, _) => (["{", "}"], " = "),
            (Language::Rust, 0) if !name.is_empty() => (["", ""], ""),
            (Language::Rust, 1) if is_tuple && name.is_empty() => (["(", ",)"], ""),
            (Language::Rust, _) if is_tuple => (["(", ")"], ""),
            (Language::Rust, _) => ([" { ", " }"], ": "),
        };
        if self.language == Language::Rust {
            quote::name(name, self.out);
        }
        self.list(brackets, fields.len() as u64, |this, index| {
            let field = &fields[index as usize];
            if !field.name.is_empty() {
                quote::name(&field.name, this.out);
                this.put(separator);
            }
            this.field(field, bytes.skip(field.at));
            true
        });
    }

    fn field(&mut self, field: &Field, bytes: Bytes<'_>) {
        let Some((first, count)) = field.bits else {
            return self.part(field.of, bytes);
        };
        if let Err(why) = self.bit_field(field.of, bytes, first.into(), count.max(1)) {
            self.put(why.mark());
        }
    }

    fn bit_field(&mut self, id: TypeId, bytes: Bytes<'_>, first: u32, count: u8) -> Rendered {
        let end = first + u32::from(count);
        let size = end.div_ceil(8) as u8;
        let (id, raw, shift) = match self.types.get(&id) {
            Some(&Type::BigEndian(number, _)) => {
                (number, reversed(bytes, size)?, end.wrapping_neg() % 8)
            }
            _ => (id, bytes.unsigned(size)?, first),
        };
        self.bits(id, raw >> shift, count);
        Ok(())
    }

    /// Writes the lowest `count` bits as a number of this type. `count` is from 1 to 128.
    fn bits(&mut self, id: TypeId, raw: u128, count: u8) {
        let value = match self.types.get(&id) {
            Some(Type::Integer(_, notation) | Type::Enum { notation, .. })
                if *notation == Notation::Signed =>
            {
                sign_extend(raw, count.into()) as u128
            }
            _ => raw & u128::MAX >> (128 - count),
        };
        let bytes = value.to_le_bytes();
        self.part(id, Bytes::Contiguous(&bytes, Missing::Unknown));
    }

    fn constant(
        &mut self,
        value: u128,
        size: u8,
        notation: Notation,
        constants: &[Constant],
    ) -> Rendered {
        let is_whole =
            |constant: &&Constant| constant.mask == 0 && u128::from(constant.value) == value;
        if let Some(whole) = constants.iter().find(is_whole) {
            quote::name(&whole.name, self.out);
            return Ok(());
        }
        if self.language == Language::Rust {
            return Err(Missing::Unknown);
        }
        let mut named = 0;
        for part in constants {
            if part.mask != 0 && part.mask & named == 0 && value as u64 & part.mask == part.value {
                self.put(if named == 0 { "" } else { "|" });
                quote::name(&part.name, self.out);
                named |= part.mask;
            }
        }
        match value & !u128::from(named) {
            _ if named == 0 => self.integer(value, size, notation),
            0 => {}
            rest => self.put(&format!("|{rest:#x}")),
        }
        Ok(())
    }
}

/// The number in the first `size` bytes, of which the first is the highest.
fn reversed(bytes: Bytes<'_>, size: u8) -> Result<u128, Missing> {
    Ok(bytes.unsigned(size)?.swap_bytes() >> (128 - 8 * u32::from(size)))
}

/// The variant that a Rust enum holds.
fn choose(tag: Option<Tag>, variants: &[Variant], bytes: Bytes<'_>) -> Result<TypeId, Missing> {
    let tag = tag.map(|tag| bytes.skip(tag.at).unsigned(tag.size));
    let with = |tag| variants.iter().filter(move |variant| variant.tag == tag);
    let tag = tag.transpose()?;
    let mut fitting = with(with(tag).next().and(tag));
    match (fitting.next(), fitting.next()) {
        (Some(only), None) => Ok(only.of),
        _ => Err(Missing::Unknown),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_tag_that_two_variants_share_chooses_neither() {
        let variants = [(Some(1), 0), (Some(2), 1), (Some(1), 2), (None, 3)];
        let variants = variants.map(|(tag, id)| Variant {
            tag,
            of: TypeId(id),
        });
        let tag = Some(Tag { at: 0, size: 1 });
        let chosen = |byte| choose(tag, &variants, Bytes::Contiguous(&[byte], Missing::Cut));
        assert_eq!(chosen(1), Err(Missing::Unknown));
        assert_eq!(chosen(2), Ok(TypeId(1)));
        assert_eq!(chosen(9), Ok(TypeId(3)));
    }
}
