//! All the files that hold a module's DWARF, and the way from a skeleton unit to the real one, in a
//! `.dwp` package or a `.dwo` file.

use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use gimli::{DebugTuIndex, DebugTypeSignature, DwarfPackage, DwoId, LittleEndian, SectionId};

use super::debug_file::open;
use super::object::{Object, Parsed};
use super::search::Search;
use super::sections::{Reader, Sections, as_path};
use crate::Elf;

pub(super) struct Files {
    pub(super) main: Object,
    /// What dwz moved out.
    pub(super) supplement: Option<Object>,
    package: OnceLock<Option<Package>>,
    module: PathBuf,
    search: Arc<Search>,
}

struct Package {
    sections: Arc<Sections>,
    /// By row of the index.
    types: Vec<OnceLock<Option<Object>>>,
}

impl Files {
    /// `file`, at `path`, is the one with the DWARF of `module`.
    pub(super) fn new(file: &Elf, path: &Path, module: &Path, search: &Arc<Search>) -> Files {
        let supplement =
            (search.supplement(file, path)).map(|found| Sections::read(&found.elf, false));
        Files {
            main: Object::of_file(Sections::read(file, false), supplement.clone()),
            supplement: supplement.map(|sections| Object::of_file(sections, None)),
            package: OnceLock::new(),
            module: module.to_owned(),
            search: Arc::clone(search),
        }
    }

    /// The object that holds the skeleton's unit, and its index there.
    pub(super) fn load_split(&self, skeleton: &Parsed) -> Option<(Object, usize)> {
        let id = skeleton.unit.dwo_id?;
        let with_index = |object: Object| {
            let has_id = |&index: &usize| {
                (object.parsed(index, Some(skeleton)))
                    .is_some_and(|parsed| parsed.unit.dwo_id == Some(id))
            };
            let index = object.indices().rfind(has_id)?;
            Some((object, index))
        };
        let found = self.packaged(id).and_then(with_index).or_else(|| {
            let mut files = self.dwo_places(skeleton)?.into_iter();
            files.find_map(|path| with_index(self.read_dwo(&path)?))
        });
        if found.is_none() {
            self.search.warn(format!(
                "the split debug info of {} is missing or from another build\n  \
                 keep its .dwo files where they were built, or its .dwp file beside it",
                self.module.display()
            ));
        }
        found
    }

    /// The member of the package that defines a type.
    pub(super) fn packaged_type(&self, signature: DebugTypeSignature) -> Option<&Object> {
        let package = self.package()?;
        let type_index = DebugTuIndex::from(package.sections.get(SectionId::DebugTuIndex));
        let row = type_index.index().ok()?.find(signature.0)?;
        let load = || {
            (self.main).with_split(package.sections.clone(), |sections, main| {
                members(sections)?.tu_sections(row, main).ok()
            })
        };
        package.types.get(row as usize)?.get_or_init(load).as_ref()
    }

    fn packaged(&self, id: DwoId) -> Option<Object> {
        let sections = self.package()?.sections.clone();
        self.main.with_split(sections, |sections, main| {
            members(sections)?.find_cu(id, main).ok()?
        })
    }

    fn package(&self) -> Option<&Package> {
        let read = |path: PathBuf| {
            let sections = Sections::read(&open(&path)?.ok()?, true);
            let index = members(&sections)?.tu_index;
            let rows = 0..=index.unit_count().min(index.slot_count());
            let types = rows.map(|_| OnceLock::new()).collect();
            Some(Package { sections, types })
        };
        let find = || {
            let name = Path::new(self.module.file_name()?).with_added_extension("dwp");
            let places = self.search.split_places(&name, &self.module);
            places.into_iter().find_map(read)
        };
        self.package.get_or_init(find).as_ref()
    }

    fn dwo_places(&self, Parsed { unit, .. }: &Parsed) -> Option<Vec<PathBuf>> {
        let name = unit.dwo_name().ok()??;
        let name = as_path(self.main.dwarf().attr_string(unit, name).ok()?);
        let mut places = Vec::from_iter(unit.comp_dir.map(|folder| as_path(folder).join(name)));
        places.extend(self.search.split_places(name, &self.module));
        Some(places)
    }

    fn read_dwo(&self, path: &Path) -> Option<Object> {
        let sections = Sections::read(&open(path)?.ok()?, true);
        self.main.with_split(sections, |sections, main| {
            let mut dwarf = sections.dwarf();
            dwarf.make_dwo(main);
            Some(dwarf)
        })
    }
}

/// It parses only the headers of the package's indices.
fn members(sections: &Sections) -> Option<DwarfPackage<Reader<'_>>> {
    let section = |id| Ok::<_, gimli::Error>(sections.get(id));
    DwarfPackage::load(section, Reader::new(&[], LittleEndian)).ok()
}
