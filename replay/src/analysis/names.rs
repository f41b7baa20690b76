//! From the site in an event to the name that is shown.

use std::collections::BTreeMap;

use fntrace_format::{FrameKind, Function, Metadata, Site, SiteId, Source};
use fntrace_symbols::{Demangle, demangle};
use fntrace_values::Signature;
use rayon::prelude::*;
use rustc_hash::FxHashMap;

use super::escape::escape;

/// An index into [`View::names`](crate::View::names).
pub type NameId = usize;

/// The name of a function whose record is lost.
const UNKNOWN: usize = 0;

/// A name as it is shown. Functions that are spelt alike, such as the instances of a generic, share
/// it, unless `--srcline` separates them by their sources. Inlined functions have names of their own.
#[derive(Clone)]
pub(crate) struct Name<'a> {
    /// Demangled, and safe to print.
    pub(crate) text: String,
    /// The size of the largest function that has it.
    pub(crate) size: u64,
    /// Where all of them are defined, if they are separated by source.
    pub(crate) source: Option<&'a Source>,
    /// Whether one of them was unpatched while recording.
    pub(crate) is_partial: bool,
    /// One of them: the first that is no library call, if there is such.
    pub(crate) function: Option<&'a Function>,
    /// Whether a hook counts calls of one of them, and whether that hook is in the function itself.
    is_hooked: bool,
    is_patched: bool,
    /// For an inlined function, the text with its mark.
    marked: Option<String>,
}

impl Name<'_> {
    pub(crate) fn is_inlined(&self) -> bool {
        self.marked.is_some()
    }

    /// The count of calls that goes with its times. Samples have none: they find the calls of a
    /// function after it was unpatched, and those of a library's that no hooked import leads to.
    pub(crate) fn count(&self, calls: u64, is_sampled: bool) -> Option<u64> {
        let is_absent = match is_sampled {
            true => calls == 0 || self.is_partial || !self.is_patched,
            false => self.function.is_some() && !self.is_hooked,
        };
        (!is_absent).then_some(calls)
    }

    /// For people, and for formats that have no other place for the mark.
    pub(crate) fn label(&self) -> &str {
        self.marked.as_ref().unwrap_or(&self.text)
    }
}

/// Stands for the functions that have one spelling and one source line.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Definition(pub(crate) u32);

/// A value for each site. Views ask at every event, which a search of the metadata is too slow for.
struct SiteTable<T> {
    dense: Vec<T>,
    /// For ids so large that only a damaged trace has them.
    sparse: BTreeMap<SiteId, T>,
}

pub(crate) struct Names<'a> {
    names: Vec<Name<'a>>,
    /// Indices into `names`.
    indices: SiteTable<u32>,
    /// The first definition of a name has the name's index. All others follow the last name.
    definitions: SiteTable<u32>,
    /// The names of the definitions that are not the first of theirs.
    further_definitions: Vec<u32>,
    functions: SiteTable<Option<&'a Function>>,
    /// Apart from `functions`, so that they lie side by side in the cache.
    kinds: SiteTable<FrameKind>,
    has_signatures: bool,
}

/// A number for each site, for a hot loop, with one load less on the way.
pub(crate) struct NameIndex<'a> {
    dense: &'a [u32],
    sparse: &'a BTreeMap<SiteId, u32>,
}

impl NameIndex<'_> {
    #[inline(always)]
    pub(crate) fn of(&self, site: SiteId) -> usize {
        match self.dense.get(site.0 as usize) {
            Some(&index) => index as usize,
            None => sparse_index(self.sparse, site),
        }
    }
}

#[cold]
fn sparse_index(sparse: &BTreeMap<SiteId, u32>, site: SiteId) -> usize {
    sparse.get(&site).map_or(UNKNOWN, |&index| index as usize)
}

impl<T: Copy> SiteTable<T> {
    /// `sites` has each site with the index that `value_of` takes. Any other site has `missing`.
    fn new(
        count: usize,
        sites: &[(SiteId, usize)],
        missing: T,
        value_of: impl Fn(usize) -> T,
    ) -> Self {
        let (mut dense, mut sparse) = (vec![missing; count], BTreeMap::new());
        for &(site, function) in sites {
            match dense.get_mut(site.0 as usize) {
                Some(slot) => *slot = value_of(function),
                None => _ = sparse.insert(site, value_of(function)),
            }
        }
        Self { dense, sparse }
    }

    #[inline]
    fn get(&self, site: SiteId) -> Option<T> {
        let dense = self.dense.get(site.0 as usize);
        dense.or_else(|| self.sparse.get(&site)).copied()
    }
}

impl SiteTable<u32> {
    #[inline(always)]
    fn index(&self) -> NameIndex<'_> {
        NameIndex {
            dense: &self.dense,
            sparse: &self.sparse,
        }
    }
}

/// The last part of a path.
pub fn file_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

/// A function's source, unless others share its code, in which case no single line is right.
pub(crate) fn shown_source(function: &Function) -> Option<&Source> {
    let is_alone = function.merged.is_empty();
    function.source.as_ref().filter(|_| is_alone)
}

/// Gives [`UNKNOWN`] and then each distinct name, with the source of its first function. Also gives
/// the index of each function's name.
fn distinct_names<'a>(functions: &[&'a Function], style: Demangle) -> (Vec<Name<'a>>, Vec<u32>) {
    let spelt: Vec<String> = (functions.par_iter().with_min_len(256))
        .map(|function| escape(&demangle(&function.name, style)).into_owned())
        .collect();
    let mut by_text = FxHashMap::with_capacity_and_hasher(functions.len(), Default::default());
    let index_of = |(text, function): (_, &&Function)| {
        let next = 1 + by_text.len() as u32;
        *by_text
            .entry((text, function.kind.is_inlined()))
            .or_insert(next)
    };
    let indices: Vec<u32> = spelt.iter().zip(functions).map(index_of).collect();
    drop(by_text);
    let name = |text: String, source, is_inlined: bool| Name {
        marked: is_inlined.then(|| format!("{text} (inlined)")),
        text,
        size: 0,
        function: None,
        is_hooked: false,
        is_patched: false,
        source,
        is_partial: false,
    };
    let mut names = vec![name("?".into(), None, false)];
    for ((function, text), &index) in functions.iter().zip(spelt).zip(&indices) {
        if index as usize == names.len() {
            names.push(name(
                text,
                shown_source(function),
                function.kind.is_inlined(),
            ));
        }
    }
    (names, indices)
}

impl<'a> Names<'a> {
    pub(crate) fn new(metadata: &'a Metadata, style: Demangle, separates_by_source: bool) -> Self {
        let all = Vec::from_iter(metadata.functions.values());
        let (mut names, mut indices) = distinct_names(&all, style);
        let (mut further, mut numbers) = (Vec::new(), FxHashMap::default());
        let definition = |(function, &index): (&&'a Function, &u32)| {
            let source = shown_source(function);
            if source == names[index as usize].source {
                return index;
            }
            *numbers.entry((index, source)).or_insert_with(|| {
                further.push((index, source));
                (names.len() + further.len() - 1) as u32
            })
        };
        let definitions = Vec::from_iter(all.iter().zip(&indices).map(definition));
        if separates_by_source {
            indices.clone_from(&definitions);
            for (index, source) in further.drain(..) {
                let first = names[index as usize].clone();
                names.push(Name { source, ..first });
            }
        } else {
            names.iter_mut().for_each(|name| name.source = None);
        }
        for (function, &index) in all.iter().zip(&indices) {
            let name = &mut names[index as usize];
            if name
                .function
                .is_none_or(|first| first.kind.is_library_call())
            {
                name.function = Some(function);
            }
            name.is_patched |= matches!(function.kind, FrameKind::Function(_));
            name.is_hooked |= !function.kind.is_located();
            name.size = name.size.max(function.size);
            name.is_partial |= metadata.auto_unpatched.contains_key(&function.id);
        }

        let ids = Vec::from_iter(metadata.functions.keys().copied());
        let placed = |site: &Site| Some((site.id, ids.binary_search(&site.function).ok()?));
        let sites = Vec::from_iter(metadata.sites.values().filter_map(placed));
        let count = metadata.sites.len();
        let numbers = |by_function: &[u32]| {
            SiteTable::new(count, &sites, UNKNOWN as u32, |index| by_function[index])
        };
        Self {
            names,
            indices: numbers(&indices),
            definitions: numbers(&definitions),
            further_definitions: further.into_iter().map(|(name, _)| name).collect(),
            functions: SiteTable::new(count, &sites, None, |index| Some(all[index])),
            kinds: SiteTable::new(count, &sites, FrameKind::Unknown, |index| all[index].kind),
            has_signatures: all.iter().any(|function| function.signature.is_some()),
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
        self.indices.index()
    }

    /// Like [`by_site`](Self::by_site), for the numbers of [`Definition`]s.
    pub(crate) fn definitions(&self) -> NameIndex<'_> {
        self.definitions.index()
    }

    /// Whether some name has several definitions.
    pub(crate) fn has_ambiguous(&self) -> bool {
        !self.further_definitions.is_empty()
    }

    /// The index of a definition's name.
    pub(crate) fn name_of(&self, Definition(number): Definition) -> u32 {
        match (number as usize).checked_sub(self.names.len()) {
            Some(further) => self.further_definitions[further],
            None => number,
        }
    }

    #[inline]
    pub(crate) fn function(&self, site: SiteId) -> Option<&'a Function> {
        self.functions.get(site)?
    }

    #[inline]
    pub(crate) fn kind(&self, site: SiteId) -> FrameKind {
        self.kinds.get(site).unwrap_or(FrameKind::Unknown)
    }

    #[inline(always)]
    pub(crate) fn signature(&self, site: SiteId) -> Option<&'a Signature> {
        let function = self.has_signatures.then(|| self.function(site))??;
        function.signature.as_ref()
    }
}
