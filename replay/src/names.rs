//! From the site in an event to the name that is shown.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use fntrace_format::{Function, Metadata, SiteId, Source};
use fntrace_symbols::{Demangle, demangle};
use fntrace_values::Signature;
use rayon::prelude::*;
use rustc_hash::FxHashMap;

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
    names: Vec<Name<'a>>,
    /// Indices into `names`, by site.
    dense: Vec<u32>,
    /// By site too. Views ask for each event, which a search of the metadata is too slow for.
    functions: Vec<Option<&'a Function>>,
    /// Both, for ids so large that only a damaged trace has them.
    sparse: BTreeMap<SiteId, (u32, &'a Function)>,
    has_signatures: bool,
}

/// [`Names::index`] for a hot loop, with one load less on the way.
pub(crate) struct NameIndex<'a> {
    dense: &'a [u32],
    names: &'a Names<'a>,
}

impl NameIndex<'_> {
    #[inline(always)]
    pub(crate) fn of(&self, site: SiteId) -> usize {
        match self.dense.get(site.0 as usize) {
            Some(&index) => index as usize,
            None => self.names.sparse_index(site),
        }
    }
}

impl<'a> Names<'a> {
    pub(crate) fn new(metadata: &'a Metadata, style: Demangle) -> Self {
        let all = Vec::from_iter(metadata.functions.values());
        let spelt: Vec<String> = (all.par_iter().with_min_len(256))
            .map(|function| escape(&demangle(&function.name, style)).into_owned())
            .collect();
        let mut by_text = FxHashMap::with_capacity_and_hasher(all.len(), Default::default());
        let index_of = |text| {
            let next = 1 + by_text.len() as u32;
            *by_text.entry(text).or_insert(next)
        };
        let indices: Vec<u32> = spelt.iter().map(index_of).collect();
        drop(by_text);
        let name = |text, source| Name {
            text,
            size: 0,
            source,
            is_partial: false,
        };
        let mut names = vec![name("?".into(), None)];
        let mut has_signatures = false;
        for ((function, text), &index) in all.iter().zip(spelt).zip(&indices) {
            if index as usize == names.len() {
                names.push(name(text, function.source.as_ref()));
            }
            let name = &mut names[index as usize];
            name.size = name.size.max(function.size);
            name.is_partial |= metadata.auto_unpatched.contains_key(&function.id);
            has_signatures |= function.signature.is_some();
        }
        let ids = Vec::from_iter(metadata.functions.keys().copied());
        let mut dense = vec![UNKNOWN as u32; metadata.sites.len()];
        let mut functions = vec![None; dense.len()];
        let mut sparse = BTreeMap::new();
        for site in metadata.sites.values() {
            let Ok(place) = ids.binary_search(&site.function) else {
                continue;
            };
            match site.id.0 as usize {
                id if id < dense.len() => {
                    (dense[id], functions[id]) = (indices[place], Some(all[place]));
                }
                _ => drop(sparse.insert(site.id, (indices[place], all[place]))),
            }
        }
        Self {
            names,
            dense,
            functions,
            sparse,
            has_signatures,
        }
    }

    pub(crate) fn all(&self) -> &[Name<'a>] {
        &self.names
    }

    /// Where the name of a site's function is in [`all`](Self::all).
    #[inline(always)]
    pub(crate) fn index(&self, site: SiteId) -> usize {
        self.by_site().of(site)
    }

    #[inline(always)]
    pub(crate) fn by_site(&self) -> NameIndex<'_> {
        NameIndex {
            dense: &self.dense,
            names: self,
        }
    }

    #[cold]
    fn sparse_index(&self, site: SiteId) -> usize {
        self.sparse
            .get(&site)
            .map_or(UNKNOWN, |&(index, _)| index as usize)
    }

    #[inline]
    pub(crate) fn text(&self, site: SiteId) -> &str {
        &self.names[self.index(site)].text
    }

    #[inline]
    pub(crate) fn function(&self, site: SiteId) -> Option<&'a Function> {
        match self.functions.get(site.0 as usize) {
            Some(&function) => function,
            None => Some(self.sparse.get(&site)?.1),
        }
    }

    #[inline(always)]
    pub(crate) fn signature(&self, site: SiteId) -> Option<&'a Signature> {
        let function = self.has_signatures.then(|| self.function(site))??;
        function.signature.as_ref()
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

/// A frame of a stack in a report. Both parts are escaped.
pub(crate) struct StackLine {
    pub(crate) name: String,
    pub(crate) source: Option<String>,
}

impl StackLine {
    /// For people.
    pub(crate) fn text(&self) -> String {
        match &self.source {
            Some(source) => format!("{} [{source}]", self.name),
            None => self.name.clone(),
        }
    }

    /// For programs: the names, and their sources in the same order.
    pub(crate) fn split(stack: Vec<Self>) -> (Vec<String>, Vec<Option<String>>) {
        stack.into_iter().map(|it| (it.name, it.source)).unzip()
    }
}
