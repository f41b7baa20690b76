//! The ELF files that the traced processes load, each analysed once.

use crate::file::{File, Identity};
use crate::plans::{ModuleValues, heap};
use crate::prepare::{Originals, Prepared, Role, Source, prepare};
use crate::savings::{Effects, Hiding};
use crate::selection::Selection;
use fntrace_filter::{Folders, Rules, is_main};
use fntrace_format::{self as format, FileAddress, ModuleId, Record};
use fntrace_symbols::{Elf, ElfError, Search, hex};
use std::collections::HashMap;
use std::fs;
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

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
    /// The file, and its bias.
    pub(crate) fn placed(&self) -> (&Elf, u64) {
        (&self.module.file.elf, self.bias)
    }

    pub(crate) fn range(&self) -> Range<u64> {
        let span = &self.module.file.span;
        self.bias.wrapping_add(span.start)..self.bias.wrapping_add(span.end)
    }
}

pub(crate) struct Catalog<'a> {
    pub(crate) selection: &'a Selection,
    pub(crate) filters: &'a Rules,
    search: Arc<Search>,
    files: HashMap<Identity, Arc<File>>,
    /// The version that was last seen of each device and inode.
    latest: HashMap<(u64, u64), Identity>,
    /// What is hooked in a library depends on the executable, which is the second key.
    modules: HashMap<(ModuleId, Option<ModuleId>), Arc<Module>>,
    /// What stands in for the files that are gone, by the inode and the address of their code.
    pub(crate) copies: HashMap<(u64, u64), Arc<fs::File>>,
    next_function: u32,
    /// Of the functions that were selected, over all files.
    pub(crate) selected: usize,
    pub(crate) unpatched: usize,
    /// Whether the filters have kept any function from being selected.
    pub(crate) has_hidden: bool,
}

impl<'a> Catalog<'a> {
    pub(crate) fn new(selection: &'a Selection, filters: &'a Rules, search: Arc<Search>) -> Self {
        let (files, latest, modules) = Default::default();
        Self {
            selection,
            filters,
            search,
            files,
            latest,
            modules,
            copies: HashMap::new(),
            next_function: 1,
            selected: 0,
            unpatched: 0,
            has_hidden: false,
        }
    }

    /// `executable` is that of the process, unless this is it. A module that is new is given to
    /// `announce`, with what the trace has yet to be told of its file.
    pub(crate) fn module(
        &mut self,
        open: &fs::File,
        path: &Path,
        role: Role,
        executable: Option<&Module>,
        announce: impl FnOnce(Arc<Module>, Option<Record>),
    ) -> Result<Arc<Module>, ElfError> {
        let about = open.metadata()?;
        let identity = Identity::of(&about);
        let earlier = self.latest.insert(identity.inode, identity);
        if let Some(earlier) = earlier.filter(|&it| identity.relabels(it))
            && !self.files.contains_key(&identity)
            && let Some(file) = self.files.remove(&earlier)
        {
            self.files.insert(identity, file);
        }
        let known = self.files.get(&identity).cloned();
        let is_new = known.is_none();
        let file = match known {
            Some(file) => file,
            None => {
                let id = ModuleId(self.files.len() as u32);
                Arc::new(File::read(id, open, path, &self.search)?)
            }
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
        if role == Role::Executable && self.filters.own_code {
            find_project(&file, &self.filters.folders);
        }
        let (elf, hiding) = (&file.elf, Hiding::new(self.filters, self.selection, &file));
        let mut prepared = prepare(
            elf,
            &source,
            role,
            self.selection,
            hiding.as_ref(),
            executable,
        );
        let is_executable = role == Role::Executable;
        let rules = (self.selection).rules_for(&file.path, file.elf.soname(), is_executable);
        prepared.prefer_written_names(&file.path, &rules, self.filters);
        // An executable's file can be opened for as long as its process lives.
        if self.selection.is_for_running_code && !is_executable {
            prepared.originals = Originals::encode(elf, &file.span, &prepared);
        }
        let mut values = ModuleValues::new(&self.selection.values, self.filters, &file, &prepared);
        heap::add_plans(&mut values, &file, &prepared);
        prepared.forget_indirect_aliases();
        let module = Arc::new(Module {
            effects: Effects::new(self.filters, self.selection, &file, &prepared),
            values,
            file,
            prepared,
            first_function: self.next_function,
        });
        self.next_function += module.prepared.hooks.len() as u32;
        self.modules.insert(key, Arc::clone(&module));
        if is_new {
            self.files.insert(identity, Arc::clone(&module.file));
            self.selected += module.prepared.selected;
            self.has_hidden |= !module.prepared.hidden.is_empty();
            self.unpatched += module.prepared.unpatched.len();
        }
        announce(Arc::clone(&module), is_new.then(|| describe(&module)));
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
            let now = fs::metadata(&file.path);
            let is_overwritten = now.is_ok_and(|now| Identity::of(&now).overwrites(*then));
            (!is_overwritten).then_some(&**file)
        })
    }
}

/// Views do the same with what the trace holds.
fn find_project(executable: &File, folders: &Folders) {
    folders.add_executable(&executable.path);
    executable.elf.recover_symbols();
    for (address, name) in (executable.elf.names_at(|_| true)).filter(|(_, name)| is_main(name)) {
        let debug_info = executable.elf.debug_info().ok();
        if let Some(line) = debug_info.and_then(|it| it.definition(address, &name)) {
            folders.add_main(&executable.path, &line.file);
        }
    }
}

fn describe(Module { file, prepared, .. }: &Module) -> Record {
    let unpatched = prepared.unpatched.iter().map(|missed| format::Unpatched {
        name: missed.function.name.clone(),
        address: FileAddress(missed.function.address),
        reason: missed.reason.clone(),
    });
    Record::Module(format::Module {
        id: file.id,
        path: file.path.clone(),
        build_id: file.elf.build_id().map(hex),
        selected: prepared.selected as u64,
        unpatched: unpatched.collect(),
    })
}
