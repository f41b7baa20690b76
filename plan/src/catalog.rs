//! The ELF files that the traced processes load, each analysed once.

use crate::file::{File, FileVersion, Role};
use crate::hook::Function;
use crate::module::Module;
use crate::original_bytes::OriginalBytes;
use crate::planner;
use crate::runtime_filters::Effects;
use crate::selection::Selection;
use crate::values::CapturePlans;
use fntrace_filter::{Folders, Rules, is_main, is_runtime_library};
use fntrace_format::{self as format, FileAddress, ModuleId, Record};
use fntrace_symbols::{ElfError, Search, hex};
use std::collections::HashMap;
use std::fs;
use std::path::Path;
use std::sync::Arc;

/// The modules of a recording.
pub struct Catalog<'a> {
    /// What is to be traced.
    pub selection: &'a Selection,
    /// Which calls are to be kept.
    pub filters: &'a Rules,
    search: Arc<Search>,
    files: HashMap<FileVersion, Arc<File>>,
    /// The version that was last seen of each device and inode.
    latest: HashMap<(u64, u64), FileVersion>,
    /// What is hooked in a library depends on the executable, which is the second key.
    modules: HashMap<(ModuleId, Option<ModuleId>), Arc<Module>>,
    /// Copies from memory of the files that were deleted or replaced, by the inode and the address of their code.
    pub copies: HashMap<(u64, u64), Arc<fs::File>>,
    next_function: u32,
    /// How many functions were selected, over all files.
    pub selected: usize,
    /// How many of those could not be patched.
    pub unpatched: usize,
    /// Whether the filters have kept any function from being selected.
    pub has_hidden: bool,
}

impl<'a> Catalog<'a> {
    /// `search` says where debug files are.
    pub fn new(selection: &'a Selection, filters: &'a Rules, search: Arc<Search>) -> Self {
        Self {
            selection,
            filters,
            search,
            files: HashMap::new(),
            latest: HashMap::new(),
            modules: HashMap::new(),
            copies: HashMap::new(),
            next_function: 1,
            selected: 0,
            unpatched: 0,
            has_hidden: false,
        }
    }

    /// `executable` is that of the process, unless this is it. A module that is new is given to
    /// `announce`, with what the trace has yet to be told of its file.
    pub fn module(
        &mut self,
        open: &fs::File,
        path: &Path,
        role: Role,
        executable: Option<&Module>,
        announce: impl FnOnce(Arc<Module>, Option<Record>),
    ) -> Result<Arc<Module>, ElfError> {
        let metadata = open.metadata()?;
        let version = FileVersion::of(&metadata);
        let earlier = self.latest.insert(version.inode, version);
        if let Some(earlier) = earlier.filter(|&earlier| version.relabels(earlier))
            && !self.files.contains_key(&version)
            && let Some(file) = self.files.remove(&earlier)
        {
            self.files.insert(version, file);
        }
        let is_new = !self.files.contains_key(&version);
        let next_id = ModuleId(self.files.len() as u32);
        let file = match self.files.get(&version) {
            Some(file) => Arc::clone(file),
            None => Arc::new(File::read(next_id, open, path, &self.search)?),
        };
        let key = (file.id, executable.map(|executable| executable.file.id));
        if let Some(module) = self.modules.get(&key) {
            return Ok(Arc::clone(module));
        }

        let (selection, is_executable) = (self.selection, role == Role::Executable);
        let executable = executable.map(|executable| &executable.plan);
        if is_executable && self.filters.own_code {
            find_project(&file, &self.filters.folders);
        }
        let (mut plan, mut features) =
            planner::plan(&file, &metadata, role, selection, self.filters, executable);
        let rules = selection.rules_for(&file.path, file.elf.soname(), is_executable);
        plan.prefer_written_names(&file.path, &rules, self.filters);
        // An executable's file can be opened for as long as its process lives.
        if let Some(page_size) = selection.live_page_size.filter(|_| !is_executable) {
            plan.originals = OriginalBytes::encode(&file, &plan, page_size);
        }
        let mut values = CapturePlans::new(&selection.values, self.filters, &file, &plan);
        for feature in &mut features {
            feature.plan_values(&file, &plan, &mut values);
        }
        plan.forget_indirect_aliases();
        let module = Arc::new(Module {
            effects: Effects::new(self.filters, selection, &file, &plan),
            values,
            file,
            plan,
            first_function: self.next_function,
            features,
        });
        self.next_function += module.plan.hooks.len() as u32;
        self.modules.insert(key, Arc::clone(&module));
        if is_new {
            self.files.insert(version, Arc::clone(&module.file));
            self.selected += module.plan.selected;
            self.has_hidden |= !module.plan.hidden.is_empty();
            self.unpatched += module.plan.unpatched.len();
        }
        announce(Arc::clone(&module), is_new.then(|| describe(&module)));
        Ok(module)
    }

    /// All modules so far.
    pub fn modules(&self) -> impl Iterator<Item = &Module> {
        self.modules.values().map(Arc::as_ref)
    }

    /// The files that have been run as programs.
    pub fn executables(&self) -> impl Iterator<Item = &File> {
        let modules = self.modules.iter().filter(|(key, _)| key.1.is_none());
        modules.map(|(_, module)| &*module.file)
    }

    /// The libraries that only [`Selection::libraries`] would have traced.
    pub fn untraced_libraries(&self) -> impl Iterator<Item = &File> {
        let libraries = self.modules.iter().filter(|(key, _)| key.1.is_some());
        let untraced =
            libraries.filter(|(_, module)| module.plan.selected == 0 && !module.plan.left_alone);
        let files = untraced.map(|(_, module)| &*module.file);
        files.filter(|file| {
            !self.selection.libraries
                && !is_runtime_library(file.common_name())
                && !is_runtime_library(&file.path)
        })
    }

    /// The files that are still as they were. One that was overwritten in place since its last
    /// process ended holds something else now, or ends before our mapping does.
    pub fn intact_files(&self) -> impl Iterator<Item = &File> {
        self.files.iter().filter_map(|(then, file)| {
            let now = fs::metadata(&file.path);
            let is_overwritten = now.is_ok_and(|now| FileVersion::of(&now).overwrites(*then));
            (!is_overwritten).then_some(&**file)
        })
    }
}

/// Finds the folders of the user's own code, for `--own-code`. Views do the same from the trace.
fn find_project(executable: &File, folders: &Folders) {
    folders.add_executable(&executable.path);
    executable.elf.recover_symbols();
    for (address, name) in (executable.elf.names_at(|_| true)).filter(|(_, name)| is_main(name)) {
        let debug_info = executable.elf.debug_info().ok();
        if let Some(line) = debug_info.and_then(|info| info.definition(address, &name)) {
            folders.add_main(&executable.path, &line.file);
        }
    }
}

fn describe(Module { file, plan, .. }: &Module) -> Record {
    let unpatched = |(function, reason): &(Function, String)| format::Unpatched {
        name: function.name.clone(),
        address: FileAddress(function.address),
        reason: reason.clone(),
    };
    Record::Module(format::Module {
        id: file.id,
        path: file.path.clone(),
        build_id: file.elf.build_id().map(hex),
        selected: plan.selected as u64,
        unpatched: plan.unpatched.iter().map(unpatched).collect(),
    })
}
