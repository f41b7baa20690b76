//! All the files that hold a module's DWARF, and the way from a skeleton unit to the real one, in a
//! `.dwp` package or a `.dwo` file.

use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use gimli::{DebugTypeSignature, DwarfPackage, DwoId, LittleEndian};

use super::Reader;
use super::object::{Object, Parsed};
use super::proof::open;
use super::search::Search;
use super::sections::{Sections, as_path};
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
    members: DwarfPackage<Reader<'static>>,
    /// By row of the index.
    types: Vec<OnceLock<Option<Box<Object>>>>,
    memory: Arc<Sections>,
}

impl Files {
    /// `file`, at `path`, is the one with the DWARF of `module`.
    pub(super) fn new(file: &Elf, path: &Path, module: &Path, search: &Arc<Search>) -> Files {
        let sections = Arc::new(Sections::read(file, false));
        let mut dwarf = sections.dwarf();
        let supplement = search.supplement(file, path).map(|found| {
            let sections = Arc::new(Sections::read(&found.elf, false));
            dwarf.set_sup(sections.dwarf());
            Object::new(sections.dwarf(), sections)
        });
        Files {
            main: Object::new(dwarf, sections),
            supplement,
            package: OnceLock::new(),
            module: module.to_owned(),
            search: Arc::clone(search),
        }
    }

    /// The object that holds the skeleton's unit, and its index there.
    pub(super) fn load_split(&self, skeleton: &Parsed) -> Option<(Object, usize)> {
        let id = skeleton.unit.dwo_id?;
        let with_index = |object: Object| {
            let is_it = |&index: &usize| {
                (object.parsed(index, Some(skeleton))).is_some_and(|it| it.unit.dwo_id == Some(id))
            };
            let index = object.indices().rfind(is_it)?;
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
        let row = package.members.tu_index.find(signature.0)?;
        let load = || {
            let dwarf = package.members.tu_sections(row, &self.main.dwarf).ok()?;
            Some(Box::new(Object::new(dwarf, Arc::clone(&package.memory))))
        };
        package
            .types
            .get(row as usize)?
            .get_or_init(load)
            .as_deref()
    }

    fn packaged(&self, id: DwoId) -> Option<Object> {
        let package = self.package()?;
        let dwarf = package.members.find_cu(id, &self.main.dwarf).ok()??;
        Some(Object::new(dwarf, Arc::clone(&package.memory)))
    }

    fn package(&self) -> Option<&Package> {
        let read = |path: PathBuf| {
            let memory = Arc::new(Sections::read(&open(&path)?.ok()?, true));
            let section = |id| Ok::<_, gimli::Error>(memory.get(id));
            let members = DwarfPackage::load(section, Reader::new(&[], LittleEndian)).ok()?;
            let index = &members.tu_index;
            let rows = 0..=index.unit_count().min(index.slot_count());
            let types = rows.map(|_| OnceLock::new()).collect();
            Some(Package {
                members,
                types,
                memory,
            })
        };
        let find = || {
            let name = Path::new(self.module.file_name()?).with_added_extension("dwp");
            self.search
                .split_places(&name, &self.module)
                .into_iter()
                .find_map(read)
        };
        self.package.get_or_init(find).as_ref()
    }

    fn dwo_places(&self, Parsed { unit, .. }: &Parsed) -> Option<Vec<PathBuf>> {
        let name = as_path(
            self.main
                .dwarf
                .attr_string(unit, unit.dwo_name().ok()??)
                .ok()?,
        );
        let mut places = Vec::from_iter(unit.comp_dir.map(|folder| as_path(folder).join(name)));
        places.extend(self.search.split_places(name, &self.module));
        Some(places)
    }

    fn read_dwo(&self, path: &Path) -> Option<Object> {
        let sections = Arc::new(Sections::read(&open(path)?.ok()?, true));
        let mut dwarf = sections.dwarf();
        dwarf.make_dwo(&self.main.dwarf);
        Some(Object::new(dwarf, sections))
    }
}
