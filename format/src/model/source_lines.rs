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
    files: Vec<String>,
    /// An id, an index into `files`, and a line.
    functions: Vec<(FunctionId, usize, u32)>,
    sites: Vec<(SiteId, usize, u32)>,
    /// Functions that share their code with others, and the symbols of those.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub merged: Vec<(FunctionId, Vec<String>)>,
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
            merged: Vec::new(),
        }
    }

    /// Passes on the line of each function and of each site.
    pub(crate) fn unpack(
        self,
        mut of_function: impl FnMut(FunctionId, Option<Source>),
        mut of_site: impl FnMut(SiteId, Option<Source>),
    ) {
        let files: Vec<Arc<str>> = self.files.into_iter().map(Arc::from).collect();
        let source = |file: usize, line| {
            let file = Arc::clone(files.get(file)?);
            Some(Source { file, line })
        };
        for (id, file, line) in self.functions {
            of_function(id, source(file, line));
        }
        for (id, file, line) in self.sites {
            of_site(id, source(file, line));
        }
    }
}
