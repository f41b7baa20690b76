//! What can be learnt of a module from its symbols alone, before any code is decoded.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use fntrace_filter::Rules;
use fntrace_libmcount::layout::Mode;
use fntrace_patcher::{Callee, JUMP_LEN, PlanOptions, reads_return_address};
use fntrace_symbols::{Import, Layout, LocatedElf, Routine};

use super::language_runtimes;
use super::special_names as names;
use super::start_up::LeftOut;
use crate::feature::ModuleFeature;
use crate::file::{File, Role};
use crate::hook::Function;
use crate::module_plan::ModulePlan;
use crate::runtime_filters::Hiding;
use crate::selection::{Libcalls, ModuleRules, Selection};

pub(super) struct Scan<'a> {
    pub(super) file: &'a File,
    pub(super) elf: &'a LocatedElf,
    pub(super) layout: Layout,
    /// The file name without its folder.
    pub(super) name: &'a str,
    pub(super) role: Role,
    pub(super) selection: &'a Selection,
    pub(super) rules: ModuleRules<'a>,
    pub(super) start_up: LeftOut,
    pub(super) hiding: Option<Hiding<'a>>,
    pub(super) imports: Vec<Import<'a>>,
    /// The slots of those whose calls would be recorded, but for the filters.
    pub(super) hidden_imports: BTreeSet<u64>,
    /// The functions that are hooked whether or not they are selected, by entry.
    pub(super) support_hooks: BTreeMap<u64, Mode>,
    pub(super) features: Vec<Box<dyn ModuleFeature>>,
    /// Where the module defines the functions that we know by name.
    defined: Vec<(&'static str, u64)>,
}

impl<'a> Scan<'a> {
    pub(super) fn new(
        file: &'a File,
        role: Role,
        selection: &'a Selection,
        filters: &Rules,
        hiding: Option<Hiding<'a>>,
        executable: Option<&ModulePlan>,
    ) -> Scan<'a> {
        let elf = &file.elf;
        let mut wanted = names::LOOKED_UP.concat();
        wanted.extend(language_runtimes::MARKERS.iter().map(|marker| marker.0));
        let rules = selection.rules_for(&file.path, elf.soname(), role == Role::Executable);
        let mut scan = Scan {
            file,
            elf,
            layout: elf.layout(),
            name: file.name(),
            role,
            selection,
            start_up: LeftOut::new(&rules, filters, &selection.values),
            rules,
            hiding,
            imports: elf.imports(),
            hidden_imports: BTreeSet::new(),
            support_hooks: BTreeMap::new(),
            features: Vec::new(),
            defined: elf.functions_named(&wanted),
        };
        // A stripped module that is only passed through is not worth a search, let alone a download.
        if scan.selects_functions() && elf.recover_symbols() {
            scan.defined = elf.functions_named(&wanted);
        }
        let features = selection.features.iter();
        scan.features = features
            .filter_map(|feature| feature.for_module(file, role))
            .collect();
        if let Some(hiding) = hiding {
            let calls = scan.library_calls();
            let hidden = calls.filter(|import| hiding.hides(&Function::of_import(import)));
            scan.hidden_imports = hidden.map(|import| import.slot).collect();
        }
        scan.support_hooks = scan.find_support_hooks(executable);
        scan
    }

    /// What to tell the user of a module that does not go well with tracing.
    pub(super) fn advice(&self) -> Option<String> {
        let name = self.name;
        (self.role == Role::Executable && self.elf.is_loader()).then(|| {
            format!("{name} is the program here; trace what it loads directly, or with -P .@NAME")
        })
    }

    /// Whether anything but its `syscall`s is to be hooked.
    pub(super) fn has_work(&self) -> bool {
        self.records_calls() || !self.support_hooks.is_empty()
    }

    pub(super) fn plan_options(&self) -> PlanOptions {
        PlanOptions {
            page_size: self.selection.live_page_size,
            has_switches: self.selection.has_switches,
        }
    }

    /// Whether it may get hooks other than the support hooks and those of `syscall`s.
    fn records_calls(&self) -> bool {
        let mut features = self.features.iter();
        self.selects_functions()
            || features.any(|feature| feature.requires_any() || !feature.requests().is_empty())
            || self.library_calls().next().is_some()
    }

    /// What the last `-P` or `-U` that matches one of the routine's names says, if there is one.
    /// A start-up function is refused, unless a pattern spells its name.
    pub(super) fn verdict(&self, routine: &Routine) -> Option<bool> {
        if let Some(name) = self.start_up.name_of(routine) {
            self.rules.note_left_out(name);
            return Some(false);
        }
        let names = || std::iter::once(routine.name(self.name)).chain(routine.other_names());
        self.rules.verdict(names)
    }

    /// The only code that needs decoding for the sake of functions, if that is not all of it.
    ///
    /// Every process has a C library, which nearly always needs hooks on `dlopen` and its relatives
    /// and no others. Nothing outside those few ordinary functions jumps into their prologues.
    pub(super) fn support_code(&self) -> Option<Vec<Range<u64>>> {
        let mut modes = self.support_hooks.values();
        if self.records_calls() || modes.any(|&mode| mode != Mode::CallerModule) {
            return None;
        }
        let entries: BTreeSet<_> = self.support_hooks.keys().collect();
        let ranges: BTreeMap<_, _> = (self.elf.exports())
            .filter(|export| entries.contains(&export.address) && export.size >= JUMP_LEN)
            .map(|export| (export.address, export.address.saturating_add(export.size)))
            .collect();
        let has_all = ranges.len() == entries.len();
        has_all.then(|| ranges.into_iter().map(|(entry, end)| entry..end).collect())
    }

    /// Whether any of the module's own functions can turn out to be selected.
    pub(super) fn selects_functions(&self) -> bool {
        // A C library defines the profiling functions for others to call.
        let is_c_library = self.definitions(names::START_MAIN).next().is_some();
        let mut profilers = names::MCOUNT.iter().chain(&[names::CYG_ENTER]);
        self.role == Role::Executable
            || self.rules.may_select()
            || (!is_c_library && profilers.any(|name| self.mentions(name)))
    }

    /// The imports whose calls are recorded.
    pub(super) fn library_calls(&self) -> impl Iterator<Item = &Import<'a>> {
        let is_wanted = match self.selection.libcalls {
            Libcalls::Off => false,
            Libcalls::Executable => self.role == Role::Executable,
            Libcalls::Nested => true,
        };
        let imports = if is_wanted { &self.imports[..] } else { &[] };
        imports.iter().filter(|import| {
            let mut features = self.features.iter();
            !names::is_hidden_import(import.name)
                && features.all(|feature| feature.reserved_import() != Some(import.slot))
                && !self.hidden_imports.contains(&import.slot)
        })
    }

    /// Where the module defines `name`, which is one of those in `names` or a runtime's marker.
    pub(super) fn definitions(&self, name: &str) -> impl Iterator<Item = u64> {
        let named = self.defined.iter().filter(move |entry| entry.0 == name);
        named.map(|entry| entry.1)
    }

    /// The ways in which the module can call `name`.
    pub(super) fn callees(&self, name: &str) -> impl Iterator<Item = Callee> {
        let imports = self.imports.iter();
        let imported = imports.filter(move |import| import.name == name.as_bytes());
        let imported = imported.map(|import| Callee::Import(import.slot));
        imported.chain(self.definitions(name).map(Callee::Address))
    }

    /// Whether the module defines or imports `name`.
    pub(super) fn mentions(&self, name: &str) -> bool {
        self.callees(name).next().is_some()
    }

    fn find_support_hooks(&self, executable: Option<&ModulePlan>) -> BTreeMap<u64, Mode> {
        let mut support_hooks = BTreeMap::new();
        let timed_imports = executable.map(|executable| &executable.timed_imports);
        if let Some(timed_imports) = timed_imports.filter(|imports| !imports.is_empty()) {
            let readers = self.elf.exports().filter(|export| {
                let code = || self.elf.bytes_at(export.address, export.size as usize);
                timed_imports.contains(export.name)
                    && !names::returns_twice(export.name)
                    && code().is_some_and(reads_return_address)
            });
            support_hooks.extend(readers.map(|export| (export.address, Mode::EntryOnly)));
        }
        let mut add =
            |name, mode| support_hooks.extend(self.definitions(name).map(|entry| (entry, mode)));
        if self.role != Role::Executable {
            for name in names::CALLER_MODULE {
                add(name, Mode::CallerModule);
            }
        }
        // The loader has a soname, and is the executable when a user runs it by name.
        let loads_modules = self.elf.interpreter().is_none()
            && (self.mentions("dlopen") || self.elf.soname().is_some());
        if self.role == Role::Loader || (self.role == Role::Executable && loads_modules) {
            add(names::DEBUG_STATE, Mode::ModulesChanged);
        }
        if self.definitions(names::GET_IP).next().is_some() {
            add(names::BACKTRACE, Mode::Backtrace);
            add(names::GET_CFA, Mode::FrameAddress);
        }
        for name in names::STACK_DEPOT {
            add(name, Mode::SanitizerStack);
        }
        support_hooks
    }
}
