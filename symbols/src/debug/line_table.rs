//! One unit's line program, run once and kept as a table.

use std::ops::Range;
use std::sync::{Arc, OnceLock};

use gimli::UnitRef;

use super::address_map::AddressMap;
use super::sections::Reader;

/// What has been worked out from one unit's line program.
#[derive(Default)]
pub(super) struct LineCache {
    pub(super) files: OnceLock<Vec<OnceLock<Option<Arc<str>>>>>,
    table: OnceLock<Table>,
}

struct Table {
    rows: Vec<Row>,
    sequences: AddressMap<Range<usize>>,
}

#[derive(Clone, Copy)]
pub(super) struct Row {
    address: u64,
    pub(super) file: u32,
    pub(super) line: u32,
}

impl LineCache {
    /// The rows at the nearest address that is not above this one. The last describes the code.
    pub(super) fn rows_at(&self, unit: UnitRef<'_, Reader<'_>>, address: u64) -> Option<&[Row]> {
        let table = self.table.get_or_init(|| Table::read(unit));
        let rows = &table.rows[table.sequences.covering(address).next()?.1.clone()];
        let rows = &rows[..rows.partition_point(|row| row.address <= address)];
        let last = rows.last()?.address;
        Some(&rows[rows.partition_point(|row| row.address < last)..])
    }
}

impl Table {
    fn read(unit: UnitRef<'_, Reader<'_>>) -> Table {
        let (mut rows, mut sequences) = (Vec::<Row>::new(), Vec::new());
        if let Some(program) = unit.line_program.clone() {
            let (mut program, mut first) = (program.rows(), 0);
            while let Ok(Some((_, row))) = program.next_row() {
                if !row.end_sequence() {
                    let line = row.line().and_then(|line| line.get().try_into().ok());
                    rows.push(Row {
                        address: row.address(),
                        file: row.file_index().try_into().unwrap_or(u32::MAX),
                        line: line.unwrap_or(0),
                    });
                } else if let Some(start) = rows.get(first) {
                    let range = gimli::Range {
                        begin: start.address,
                        end: row.address(),
                    };
                    sequences.push((range, first..rows.len()));
                    first = rows.len();
                }
            }
        }
        Table {
            rows,
            sequences: AddressMap::new(sequences),
        }
    }
}
