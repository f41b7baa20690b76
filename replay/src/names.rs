//! From the site in an event to the name that is shown.

use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};

use fntrace_format::{Function, Metadata, SiteId, Source};
use fntrace_symbols::{Demangle, demangle};
use rayon::prelude::*;

use crate::escape::escape;

/// The name of whatever has lost its record.
const UNKNOWN: usize = 0;

/// One spelling. Functions that are spelt alike, such as the instances of a generic, share it.
pub(crate) struct Name<'a> {
    /// Demangled, and safe to print.
    pub(crate) text: String,
    /// The size of the largest function that has it.
    pub(crate) size: u64,
    /// Where the first of them is defined.
    pub(crate) source: Option<&'a Source>,
    /// Whether one of them was unpatched while recording.
    pub(crate) is_partial: bool,
}

pub(crate) struct Names<'a> {
    metadata: &'a Metadata,
    names: Vec<Name<'a>>,
    /// Indices into `names`, by site.
    dense: Vec<u32>,
    /// The same for ids so large that only a damaged trace has them.
    sparse: BTreeMap<SiteId, u32>,
}

impl<'a> Names<'a> {
    pub(crate) fn new(metadata: &'a Metadata, style: Demangle) -> Self {
        let spelt: Vec<(&Function, String)> = (metadata.functions.par_iter())
            .map(|(_, function)| {
                (
                    function,
                    escape(&demangle(&function.name, style)).into_owned(),
                )
            })
            .collect();
        let mut names = vec![Name {
            text: "?".into(),
            size: 0,
            source: None,
            is_partial: false,
        }];
        let mut by_text = HashMap::new();
        let mut by_function = HashMap::new();
        for (function, text) in &spelt {
            let index = *by_text.entry(text).or_insert_with(|| {
                names.push(Name {
                    text: text.clone(),
                    size: 0,
                    source: function.source.as_ref(),
                    is_partial: false,
                });
                names.len() - 1
            });
            names[index].size = names[index].size.max(function.size);
            names[index].is_partial |= metadata.auto_unpatched.contains_key(&function.id);
            by_function.insert(function.id, index as u32);
        }
        let mut dense = vec![UNKNOWN as u32; metadata.sites.len()];
        let mut sparse = BTreeMap::new();
        for site in metadata.sites.values() {
            let Some(&index) = by_function.get(&site.function) else {
                continue;
            };
            match dense.get_mut(site.id.0 as usize) {
                Some(slot) => *slot = index,
                None => drop(sparse.insert(site.id, index)),
            }
        }
        Self {
            metadata,
            names,
            dense,
            sparse,
        }
    }

    pub(crate) fn all(&self) -> &[Name<'a>] {
        &self.names
    }

    /// Where the name of a site's function is in [`all`](Self::all).
    #[inline(always)]
    pub(crate) fn index(&self, site: SiteId) -> usize {
        match self.dense.get(site.0 as usize) {
            Some(&index) => index as usize,
            None => self.sparse_index(site),
        }
    }

    #[cold]
    fn sparse_index(&self, site: SiteId) -> usize {
        self.sparse
            .get(&site)
            .map_or(UNKNOWN, |&index| index as usize)
    }

    #[inline]
    pub(crate) fn text(&self, site: SiteId) -> &str {
        &self.names[self.index(site)].text
    }

    pub(crate) fn function(&self, site: SiteId) -> Option<&'a Function> {
        self.metadata
            .functions
            .get(&self.metadata.sites.get(&site)?.function)
    }
}

/// Spells source lines, with paths below the working directory relative to it.
pub(crate) struct SourceText(PathBuf);

impl SourceText {
    pub(crate) fn new() -> Self {
        Self(std::env::current_dir().unwrap_or_default())
    }

    pub(crate) fn of(&self, source: &Source) -> String {
        let below = Path::new(&*source.file).strip_prefix(&self.0).ok();
        let file = below.and_then(Path::to_str).unwrap_or(&source.file);
        format!("{}:{}", escape(file), source.line)
    }
}
