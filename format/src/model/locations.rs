//! Locations: the function that holds an instruction, the functions inlined there, and the line in each.
//!
//! Like source lines they come at the end of a recording, so that the program never waits for DWARF.

use std::collections::{BTreeMap, HashMap};
use std::ops::Range;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::model::sample::Activity;
use crate::model::source_lines::Source;
use crate::model::units::{AddressId, FileAddress, ModuleId, SiteId};

/// A function that a location lies in. It need not have been traced.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct LocatedFunction {
    /// Its symbol, not demangled. An inlined function without one has its qualified name.
    pub name: String,
    /// Its entry, or 0 if it is inlined.
    pub address: FileAddress,
    /// Its size in bytes, or 0 if it is inlined.
    pub size: u64,
    /// Where it is defined.
    pub source: Option<Source>,
}

/// One function of a location, and the line that it is at.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LocatedFrame {
    /// An index into [`ModuleLocations::functions`].
    pub function: u32,
    /// The line of the instruction, or that of the inlined call which holds the instruction.
    pub line: Option<Source>,
}

/// The locations of some of a module's instructions.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(from = "Stored", into = "Stored")]
pub struct ModuleLocations {
    /// The module.
    pub module: ModuleId,
    /// Each function once.
    pub functions: Vec<LocatedFunction>,
    /// In order of address. The first frame is of the function that holds the instruction, and each
    /// further one is inlined into the one before. A call has the address of its last byte.
    pub locations: Vec<(FileAddress, Vec<LocatedFrame>)>,
}

impl ModuleLocations {
    /// Takes the locations in order of address: each frame's function, and the line that it is at.
    pub fn new(
        module: ModuleId,
        locations: impl Iterator<Item = (u64, Vec<(LocatedFunction, Option<Source>)>)>,
    ) -> Self {
        let (mut functions, mut indices) = (Vec::new(), HashMap::new());
        let mut frame = |(function, line): (LocatedFunction, _)| {
            let function = *indices.entry(function).or_insert_with_key(|function| {
                functions.push(function.clone());
                functions.len() as u32 - 1
            });
            LocatedFrame { function, line }
        };
        let location = |(address, frames): (u64, Vec<_>)| {
            let frames = frames.into_iter().map(&mut frame);
            (FileAddress(address), frames.collect())
        };
        let locations = locations.map(location).collect();
        Self {
            module,
            functions,
            locations,
        }
    }

    /// The frames of an instruction, outermost first. There are none if it was not looked up.
    pub fn at(&self, address: FileAddress) -> &[LocatedFrame] {
        let found = (self.locations).binary_search_by_key(&address, |location| location.0);
        found.map_or(&[], |index| &self.locations[index].1)
    }
}

/// The sites that a reader has added for the frames of locations. The `source` of such a site is the
/// line that its own frame is at.
#[derive(Clone, Debug, Default)]
pub struct LocatedSites {
    /// For a recorded site: the ids of the frames at its return address, outermost first.
    pub of_calls: BTreeMap<SiteId, Range<u32>>,
    /// The same for each sampled address.
    pub of_samples: BTreeMap<AddressId, Range<u32>>,
    /// For a sample that is not of the program's code, or whose stack is cut: what stands for that.
    pub of_activities: Vec<(Activity, SiteId)>,
}

/// An index into `files` and a line. Line 0 stands for none.
type StoredLine = (usize, u32);

/// The record as the `meta` file has it, with each file spelt once.
#[derive(Serialize, Deserialize)]
struct Stored {
    module: ModuleId,
    files: Vec<String>,
    functions: Vec<(String, FileAddress, u64, StoredLine)>,
    addresses: Vec<(FileAddress, Vec<(u32, StoredLine)>)>,
}

impl From<ModuleLocations> for Stored {
    fn from(all: ModuleLocations) -> Self {
        let (mut files, mut indices) = (Vec::new(), HashMap::new());
        let mut pack = |source: Option<Source>| {
            source.map_or((0, 0), |Source { file, line }| {
                let index = indices.entry(file).or_insert_with_key(|file| {
                    files.push(file.to_string());
                    files.len() - 1
                });
                (*index, line)
            })
        };
        let mut functions = Vec::new();
        for function in all.functions {
            let source = pack(function.source);
            functions.push((function.name, function.address, function.size, source));
        }
        let mut addresses = Vec::new();
        for (address, frames) in all.locations {
            let frames = frames.into_iter();
            let frames = frames.map(|frame| (frame.function, pack(frame.line)));
            addresses.push((address, frames.collect()));
        }
        Self {
            module: all.module,
            files,
            functions,
            addresses,
        }
    }
}

impl From<Stored> for ModuleLocations {
    fn from(stored: Stored) -> Self {
        let files = Vec::from_iter(stored.files.into_iter().map(Arc::<str>::from));
        let unpack = |(file, line): StoredLine| {
            let file = files.get(file).filter(|_| line > 0)?.clone();
            Some(Source { file, line })
        };
        let function = |(name, address, size, source)| LocatedFunction {
            name,
            address,
            size,
            source: unpack(source),
        };
        let functions = Vec::from_iter(stored.functions.into_iter().map(function));
        let frame = |(function, line): (u32, _)| {
            let line = unpack(line);
            ((function as usize) < functions.len()).then_some(LocatedFrame { function, line })
        };
        let location = |(address, frames): (_, Vec<_>)| {
            Some((
                address,
                frames.into_iter().map(frame).collect::<Option<_>>()?,
            ))
        };
        let mut locations = Vec::from_iter(stored.addresses.into_iter().filter_map(location));
        locations.sort_by_key(|(address, _)| *address);
        Self {
            module: stored.module,
            functions,
            locations,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn locations_come_back_as_they_were_but_for_those_with_unknown_functions() {
        let json = r#"{"module":2,"files":["/a.c"],"functions":[["f",64,9,[0,3]],["g",0,0,[0,0]]],
            "addresses":[[70,[[0,[0,4]],[1,[0,0]]]],[66,[[0,[0,3]]]],[68,[[2,[0,1]]]]]}"#;
        let read: ModuleLocations = serde_json::from_str(json).unwrap();
        let lines = |address| {
            let frames = read.at(FileAddress(address)).iter();
            Vec::from_iter(frames.map(|frame| frame.line.as_ref().map(|source| source.line)))
        };
        assert_eq!(
            [70, 66, 68].map(lines),
            [&[Some(4), None][..], &[Some(3)], &[]]
        );
        let written = serde_json::to_string(&read).unwrap();
        assert_eq!(
            serde_json::from_str::<ModuleLocations>(&written).unwrap(),
            read
        );
    }
}
