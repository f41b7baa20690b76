//! Source lines. They follow the functions and sites in a record of their own, because finding them
//! must not hold up the events.

use std::collections::HashMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::model::units::{FunctionId, SiteId};

/// A line of source code.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Source {
    /// The path on the machine that compiled it: absolute, unless the compiler was told otherwise.
    pub file: Arc<str>,
    /// Counted from 1.
    pub line: u32,
}

/// The lines of many functions and sites, with each file spelt once.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Sources {
    pub(super) files: Vec<String>,
    /// An id, an index into `files`, and a line.
    pub(super) functions: Vec<(FunctionId, usize, u32)>,
    pub(super) sites: Vec<(SiteId, usize, u32)>,
    /// Functions that share their code with others, and the symbols of those.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub merged: Vec<(FunctionId, Vec<String>)>,
    /// Functions that are not the user's, into which code of the user's was inlined.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub hold_own_code: Vec<FunctionId>,
}

impl Sources {
    /// Packs the lines for writing.
    pub fn new(
        functions: impl IntoIterator<Item = (FunctionId, Source)>,
        sites: impl IntoIterator<Item = (SiteId, Source)>,
    ) -> Self {
        let mut files = Vec::new();
        let mut indices = HashMap::new();
        let mut index = |file: Arc<str>| {
            *indices.entry(file).or_insert_with_key(|file| {
                files.push(file.to_string());
                files.len() - 1
            })
        };
        let functions = (functions.into_iter())
            .map(|(id, source)| (id, index(source.file), source.line))
            .collect();
        let sites = (sites.into_iter())
            .map(|(id, source)| (id, index(source.file), source.line))
            .collect();
        Self {
            files,
            functions,
            sites,
            ..Self::default()
        }
    }
}
