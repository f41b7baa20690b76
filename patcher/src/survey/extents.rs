//! Divides the executable sections into extents, one for each body, and finds the one at an address.

use std::ops::Deref;

use rayon::prelude::*;

use crate::arch::{Decoder, Instruction, decoder, entry_data};
use crate::module::{Body, BodyKind, Section};
use crate::reference::HEAD_LEN;

/// A body, and the gap between it and the next.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Extent<'a> {
    pub(crate) start: u64,
    /// Where its instructions start: behind any data at the entry, which control passes over.
    pub(crate) code_start: u64,
    /// The end of the body. Equal to `start` when a section opens with a gap.
    pub(crate) end: u64,
    pub(crate) kind: BodyKind,
    /// How many bytes from its start may be moved.
    pub(crate) movable: u64,
    /// The body's bytes, then the gap's.
    pub(crate) bytes: &'a [u8],
}

impl<'a> Extent<'a> {
    /// An extent with no data at its entry, of which only the head may be moved.
    pub(crate) fn new(start: u64, end: u64, kind: BodyKind, bytes: &'a [u8]) -> Self {
        Self {
            start,
            code_start: start,
            end,
            kind,
            movable: HEAD_LEN,
            bytes,
        }
    }

    /// The end of the gap.
    pub(crate) fn limit(&self) -> u64 {
        self.start + self.bytes.len() as u64
    }

    pub(crate) fn slice(&self, from: u64, to: u64) -> &'a [u8] {
        &self.bytes[(from - self.start) as usize..(to - self.start) as usize]
    }

    pub(crate) fn body(&self) -> &'a [u8] {
        self.slice(self.start, self.end)
    }

    /// The body's bytes, without any data at the entry.
    pub(crate) fn code(&self) -> &'a [u8] {
        self.slice(self.code_start, self.end)
    }

    pub(crate) fn instructions(&self) -> Decoder<'a> {
        self.instructions_from(self.code_start)
    }

    /// Decodes from `address` to the end of the body.
    pub(crate) fn instructions_from(&self, address: u64) -> Decoder<'a> {
        decoder(self.slice(address, self.end), address)
    }

    /// Only from the body's start can an instruction be told from the inside of another.
    pub(crate) fn instruction_at(&self, address: u64) -> Option<Instruction> {
        let mut code = self.instructions().into_iter();
        code.find(|instruction| instruction.ip() >= address)
            .filter(|instruction| instruction.ip() == address)
    }

    pub(crate) fn holds(&self, address: u64) -> bool {
        (self.start..self.end).contains(&address)
    }
}

/// All extents, sorted by address.
pub(crate) struct Extents<'a> {
    list: Vec<Extent<'a>>,
    /// The starts again, packed for searching.
    starts: Vec<u64>,
    /// For each block of `1 << shift` bytes from `low`, how many extents start before it. Millions of
    /// calls are looked up, and a plain binary search would take as long as decoding them.
    blocks: Vec<u32>,
    shift: u32,
    low: u64,
    high: u64,
}

impl<'a> Extents<'a> {
    /// `code` is sorted and free of overlaps.
    pub(crate) fn new(code: &[Section<'a>], bodies: &mut Vec<Body>) -> Self {
        bodies.sort_by_key(|body| (body.start, std::cmp::Reverse(body.size)));
        bodies.dedup_by_key(|body| body.start);
        let mut list = Vec::with_capacity(bodies.len() + code.len());
        for section in code {
            let from = bodies.partition_point(|body| body.start < section.address);
            let to = bodies.partition_point(|body| body.start < section.end());
            tile(section, &bodies[from..to], &mut list);
        }
        list.par_iter_mut().with_min_len(4096).for_each(|extent| {
            // A part is entered anywhere, so what its first jump passes over may be code.
            if extent.kind != BodyKind::Part {
                let data = entry_data::data_len(extent.body()) as u64;
                extent.code_start += data;
                extent.movable += data;
            }
        });
        let starts: Vec<u64> = list.iter().map(|extent| extent.start).collect();
        let low = starts.first().copied().unwrap_or(0);
        let high = list.last().map_or(0, Extent::limit);
        let block_size = (high - low) / (2 * list.len() as u64 + 1);
        let shift = block_size.max(1).ilog2();
        let mut before = 0;
        let blocks = (0..((high - low) >> shift) + 2)
            .map(|block| {
                let address = low.saturating_add(block << shift);
                let rest = starts[before..].iter();
                before += rest.take_while(|&&start| start < address).count();
                before as u32
            })
            .collect();
        Self {
            list,
            starts,
            blocks,
            shift,
            low,
            high,
        }
    }

    /// Lets any bytes be moved of the body that holds `address`.
    pub(crate) fn make_movable(&mut self, address: u64) {
        if let Some(index) = self.body_around(address) {
            self.list[index].movable = u64::MAX;
        }
    }

    /// Whether `address` is between the first and the last byte of code, or just past it.
    pub(crate) fn spans(&self, address: u64) -> bool {
        (self.low..=self.high).contains(&address)
    }

    /// The extent whose body or gap holds `address`.
    pub(crate) fn find(&self, address: u64) -> Option<usize> {
        if !self.spans(address) {
            return None;
        }
        let block = ((address - self.low) >> self.shift) as usize;
        let (from, to) = (self.blocks[block] as usize, self.blocks[block + 1] as usize);
        let after = from + self.starts[from..to].partition_point(|&start| start <= address);
        let index = after.checked_sub(1)?;
        (self.starts[index] == address || address < self.list[index].limit()).then_some(index)
    }

    pub(crate) fn starts_at(&self, index: usize, address: u64) -> bool {
        self.starts[index] == address
    }

    /// The extent whose body starts at `address`.
    pub(crate) fn body_at(&self, address: u64) -> Option<usize> {
        self.body_around(address)
            .filter(|&index| self.starts_at(index, address))
    }

    /// The extent whose body holds `address`.
    pub(crate) fn body_around(&self, address: u64) -> Option<usize> {
        self.find(address)
            .filter(|&index| self.list[index].holds(address))
    }
}

impl<'a> Deref for Extents<'a> {
    type Target = [Extent<'a>];

    fn deref(&self) -> &Self::Target {
        &self.list
    }
}

fn tile<'a>(section: &Section<'a>, bodies: &[Body], list: &mut Vec<Extent<'a>>) {
    let offset = |address: u64| (address - section.address) as usize;
    let start_of = |index: usize| bodies.get(index).map_or(section.end(), |body| body.start);
    if start_of(0) > section.address {
        let (start, gap) = (section.address, &section.bytes[..offset(start_of(0))]);
        list.push(Extent::new(start, start, BodyKind::Part, gap));
    }
    for (index, body) in bodies.iter().enumerate() {
        let limit = start_of(index + 1);
        let end = if body.size == 0 { limit } else { body.end() };
        let bytes = &section.bytes[offset(body.start)..offset(limit)];
        list.push(Extent::new(body.start, end.min(limit), body.kind, bytes));
    }
}
