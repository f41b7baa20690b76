//! The ELF files that the traced processes load, each analysed once.

use crate::drain::Drain;
use crate::prepare::{Prepared, Role, Source, prepare};
use crate::savings::Effects;
use crate::selection::Selection;
use crate::values::ModuleValues;
use fntrace_filter::Rules;
use fntrace_format::{self as format, FileAddress, ModuleId, Record, text};
use fntrace_symbols::{Elf, ElfError, Search, hex, program_header::PT_LOAD};
use std::collections::HashMap;
use std::ffi::OsStr;
use std::fs;
use std::ops::Range;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::sync::Arc;

pub(crate) struct File {
    pub(crate) id: ModuleId,
    pub(crate) path: String,
    pub(crate) elf: Elf,
    /// The file addresses that it takes up when loaded.
    span: Range<u64>,
}

impl File {
    pub(crate) fn name(&self) -> &str {
        self.path.rsplit('/').next().unwrap_or_default()
    }
}

/// A file, and what to hook in it.
pub(crate) struct Module {
    pub(crate) file: Arc<File>,
    pub(crate) prepared: Prepared,
    pub(crate) values: ModuleValues,
    pub(crate) effects: Effects,
    /// The runtime's number for the function of the first hook. No two modules share a number.
    pub(crate) first_function: u32,
}

/// A module in an address space.
#[derive(Clone)]
pub(crate) struct Loaded {
    pub(crate) module: Arc<Module>,
    pub(crate) bias: u64,
}

impl Loaded {
    pub(crate) fn range(&self) -> Range<u64> {
        let span = &self.module.file.span;
        self.bias.wrapping_add(span.start)..self.bias.wrapping_add(span.end)
    }
}

/// Device, inode, size and time of change: a build may put another file in the same inode.
type Identity = (u64, u64, u64, i64, i64);

fn identity(about: &fs::Metadata) -> Identity {
    (
        about.dev(),
        about.ino(),
        about.len(),
        about.mtime(),
        about.mtime_nsec(),
    )
}

pub(crate) struct Catalog<'a> {
    pub(crate) selection: &'a Selection,
    pub(crate) filters: &'a Rules,
    search: Arc<Search>,
    files: HashMap<Identity, Arc<File>>,
    /// What is hooked in a library depends on the executable, which is the second key.
    modules: HashMap<(ModuleId, Option<ModuleId>), Arc<Module>>,
    next_function: u32,
    /// Of the functions that were selected, over all files.
    pub(crate) selected: usize,
    pub(crate) unpatched: usize,
}

impl<'a> Catalog<'a> {
    pub(crate) fn new(selection: &'a Selection, filters: &'a Rules, search: Arc<Search>) -> Self {
        let (files, modules) = Default::default();
        Self {
            selection,
            filters,
            search,
            files,
            modules,
            next_function: 1,
            selected: 0,
            unpatched: 0,
        }
    }

    /// `executable` is that of the process, unless this is it.
    pub(crate) fn module(
        &mut self,
        open: &fs::File,
        path: &Path,
        role: Role,
        executable: Option<&Module>,
        drain: &Drain,
    ) -> Result<Arc<Module>, ElfError> {
        let about = open.metadata()?;
        let identity = identity(&about);
        let known = self.files.get(&identity).cloned();
        let is_new = known.is_none();
        let file = match known {
            Some(file) => file,
            None => Arc::new(self.read(open, path)?),
        };
        let key = (file.id, executable.map(|executable| executable.file.id));
        if let Some(module) = self.modules.get(&key) {
            return Ok(Arc::clone(module));
        }

        let executable = executable.map(|executable| &executable.prepared);
        let source = Source {
            path: &file.path,
            about: &about,
        };
        let prepared = prepare(&file.elf, &source, role, self.selection, executable);
        let mut values = self.selection.values.plan(&file, &prepared);
        crate::heap::add_plans(&mut values, &file, &prepared);
        let module = Arc::new(Module {
            effects: Effects::new(self.filters, &file, &prepared),
            values,
            file,
            prepared,
            first_function: self.next_function,
        });
        self.next_function += module.prepared.hooks.len() as u32;
        self.modules.insert(key, Arc::clone(&module));
        let mut recorder = drain.recorder();
        recorder.add_module(Arc::clone(&module));
        if is_new {
            self.files.insert(identity, Arc::clone(&module.file));
            self.selected += module.prepared.selected;
            self.unpatched += module.prepared.unpatched.len();
            recorder.describe(&describe(&module));
        }
        Ok(module)
    }

    /// Whether any module so far has code for futures, whether or not they can be read.
    pub(crate) fn has_futures(&self) -> bool {
        (self.modules.values()).any(|module| module.values.futures.are_present)
    }

    /// The files that are still as they were. One that was overwritten in place since its last
    /// process ended holds something else now, or ends before our mapping does.
    pub(crate) fn intact_files(&self) -> impl Iterator<Item = &File> {
        self.files.iter().filter_map(|(then, file)| {
            let now = fs::metadata(&file.path).ok().map(|about| identity(&about));
            let is_overwritten =
                now.is_some_and(|now| (now.0, now.1) == (then.0, then.1) && now != *then);
            (!is_overwritten).then_some(&**file)
        })
    }

    fn read(&self, open: &fs::File, path: &Path) -> Result<File, ElfError> {
        let path = path.as_os_str().as_bytes();
        let path = path.strip_suffix(b" (deleted)").unwrap_or(path);
        let elf = Elf::open(open)?.located(Path::new(OsStr::from_bytes(path)), &self.search);
        let loads = || {
            elf.program_headers()
                .iter()
                .filter(|header| header.p_type == PT_LOAD)
        };
        let start = loads().map(|load| load.p_vaddr).min().unwrap_or(0);
        let end = loads()
            .map(|load| load.p_vaddr + load.p_memsz)
            .max()
            .unwrap_or(0);
        Ok(File {
            id: ModuleId(self.files.len() as u32),
            path: text(path),
            elf,
            span: start..end,
        })
    }
}

fn describe(Module { file, prepared, .. }: &Module) -> Record {
    let unpatched = prepared.unpatched.iter().map(|function| format::Unpatched {
        name: function.name.clone(),
        address: FileAddress(function.address),
        reason: function.reason.clone(),
    });
    Record::Module(format::Module {
        id: file.id,
        path: file.path.clone(),
        build_id: file.elf.build_id().map(hex),
        selected: prepared.selected as u64,
        unpatched: unpatched.collect(),
    })
}
