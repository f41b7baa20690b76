//! From addresses to lines of source code.
//!
//! The addr2line crate would not serve. Its context parses every unit before the first answer, and
//! can't be shared between threads. It lets the rows of discarded functions hide those of linked
//! ones, and has no line for a function's declaration.

use std::path::{Component, Path, PathBuf};
use std::sync::{Arc, OnceLock};

use gimli::{AttributeValue, DwAt};

use super::entry::Descendant;
use super::info::DebugInfo;
use super::line_table::Row;
use super::sections::as_path;
use super::unit::{Entry, Unit};

/// A line of source code.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Line {
    /// The path that the compiler saw, without `.` and `..` where they can be dropped.
    pub file: Arc<str>,
    /// Counted from 1.
    pub line: u32,
}

impl DebugInfo {
    /// Where the function that starts at `entry` is defined. Its symbol chooses among functions
    /// that were merged into one.
    pub fn definition(&self, entry: u64, symbol: &str) -> Option<Line> {
        let mut functions = self.functions_at(entry).peekable();
        let first = functions.peek().copied();
        let named = functions.find(|function| function.may_be_named(symbol));
        let function = named.or(first);
        // With line tables only, a function has no line of its own, and its first instruction may
        // have been inlined from far away.
        (function.and_then(Entry::declared_at))
            .or_else(|| function?.inlined_directly_at(entry)?.called_at())
            .or_else(|| {
                let (unit, rows) = self.rows_at(entry)?;
                rows.iter()
                    .find_map(|row| unit.line(row.file.into(), row.line.into(), unit))
            })
    }

    /// The line of the call that returns to this address, in the innermost function inlined there.
    pub fn call_site(&self, return_address: u64) -> Option<Line> {
        self.line_at(return_address.checked_sub(1)?)
    }

    /// The line of an instruction, in the innermost function inlined there.
    pub(super) fn line_at(&self, address: u64) -> Option<Line> {
        let (unit, rows) = self.rows_at(address)?;
        let row = rows.last()?;
        unit.line(row.file.into(), row.line.into(), unit)
    }

    fn rows_at(&self, address: u64) -> Option<(Unit<'_>, &[Row])> {
        self.units_at(address)
            .find_map(|unit| Some((unit, unit.line_cache().rows_at(unit.gimli(), address)?)))
    }
}

impl<'a> Entry<'a> {
    /// The line that declares it.
    pub fn declared_at(self) -> Option<Line> {
        self.line(gimli::DW_AT_decl_file, gimli::DW_AT_decl_line)
    }

    /// Clones such as `f.part.0` go by the name of their original.
    fn may_be_named(self, symbol: &str) -> bool {
        let name = (self.inherited(gimli::DW_AT_linkage_name))
            .or_else(|| self.inherited(gimli::DW_AT_name));
        let name = name.and_then(|(unit, name)| unit.gimli().attr_string(name).ok());
        let suffix = name.map(|name| symbol.as_bytes().strip_prefix(name.slice()));
        suffix.is_none_or(|suffix| matches!(suffix, Some([] | [b'.', ..])))
    }

    fn line(self, file: DwAt, line: DwAt) -> Option<Line> {
        let (unit, AttributeValue::FileIndex(file)) = self.inherited(file)? else {
            return None;
        };
        unit.line(file, self.inherited(line)?.1.udata_value()?, self.unit)
    }

    /// The line of an inlined call.
    pub(super) fn called_at(self) -> Option<Line> {
        self.line(gimli::DW_AT_call_file, gimli::DW_AT_call_line)
    }

    fn inlined_directly_at(self, address: u64) -> Option<Entry<'a>> {
        let is_call = |below: &Descendant| below.tag() == gimli::DW_TAG_inlined_subroutine;
        let covers = |range: gimli::Range| (range.begin..range.end).contains(&address);
        let mut calls = self.descendants().filter(is_call).map(|call| call.entry);
        calls.find(|call| call.code_ranges().any(covers))
    }
}

impl Unit<'_> {
    /// The files that its line table lists.
    pub(super) fn source_files(self) -> impl Iterator<Item = Arc<str>> {
        let program = self.skeleton_or_self().gimli().unit.line_program.as_ref();
        let count = program.map_or(0, |program| program.header().file_names().len());
        (0..=count as u64).filter_map(move |file| Some(self.line(file, 1, self)?.file))
    }

    /// `user` is the unit that led here: those that dwz makes have no folder of their own.
    fn line(self, file: u64, line: u64, user: Self) -> Option<Line> {
        let line = u32::try_from(line).ok().filter(|&line| line > 0)?;
        let owner = self.skeleton_or_self();
        let unit = owner.gimli();
        let header = unit.unit.line_program.as_ref()?.header();
        let make = || vec![OnceLock::new(); header.file_names().len() + 1];
        let files = owner.line_cache().files.get_or_init(make);
        let resolve = || {
            let is_listed = file > 0 || header.version() >= 5;
            let entry = header.file(file).filter(|_| is_listed)?;
            let text = |value| unit.attr_string(value).ok().map(as_path);
            let mut path = PathBuf::new();
            let own_folder = entry.directory(header).and_then(text);
            if entry.directory_index() != 0 || own_folder.is_none() {
                let users_folder = user.skeleton_or_self().gimli().comp_dir;
                path.extend(unit.comp_dir.or(users_folder).map(as_path));
            }
            path.extend(own_folder);
            path.push(text(entry.path_name())?);
            Some(normalize(&path).to_string_lossy().into())
        };
        let file = files.get(file as usize)?.get_or_init(resolve).clone()?;
        Some(Line { file, line })
    }
}

fn normalize(path: &Path) -> PathBuf {
    let mut normal = PathBuf::new();
    for part in path.components() {
        match (part, normal.components().next_back()) {
            (Component::CurDir, _) => {}
            (Component::ParentDir, Some(Component::Normal(_))) => drop(normal.pop()),
            _ => normal.push(part),
        }
    }
    normal
}
