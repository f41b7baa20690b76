//! What can be learnt of a module from its symbols alone, which is enough to dismiss most.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use fntrace_patcher::{Callee, Manner, reads_return_address};
use fntrace_symbols::{Import, Layout, LocatedElf};

use super::allocators::RustLayer;
use super::{Function, Mode, Prepared, Role, allocators, names, runtime};
use crate::probes::{self, Probe};
use crate::savings::Hiding;
use crate::selection::{Libcalls, ModuleRules, Selection};
use fntrace_process::PAGE;

pub(super) struct Outline<'a> {
    pub(super) elf: &'a LocatedElf,
    pub(super) layout: Layout,
    /// The file name without its folder.
    pub(super) name: &'a str,
    pub(super) role: Role,
    pub(super) selection: &'a Selection,
    pub(super) rules: ModuleRules<'a>,
    pub(super) hiding: Option<&'a Hiding<'a>>,
    pub(super) imports: Vec<Import<'a>>,
    /// The slots of those whose calls would be recorded, but for the filters.
    pub(super) hidden_imports: BTreeSet<u64>,
    /// The functions that are hooked whether or not they are selected, by entry.
    pub(super) services: BTreeMap<u64, Mode>,
    /// Whether allocations are recorded, and the module defines an allocator.
    pub(super) has_allocators: bool,
    pub(super) rust_layer: RustLayer,
    /// The probes that are wanted.
    pub(super) probes: Vec<Probe>,
    /// The slot of an import at whose calls tracepoints must be switched on again.
    pub(super) update_signal: Option<u64>,
    /// Where the module defines the functions that we know by name.
    defined: Vec<(&'static str, u64)>,
}

impl<'a> Outline<'a> {
    pub(super) fn new(
        elf: &'a LocatedElf,
        file_name: &'a str,
        role: Role,
        selection: &'a Selection,
        hiding: Option<&'a Hiding<'a>>,
        executable: Option<&Prepared>,
    ) -> Outline<'a> {
        let singles = [
            names::CYG_ENTER,
            names::GMON_START,
            names::DEBUG_STATE,
            names::BACKTRACE,
            names::GET_CFA,
            names::GET_IP,
            names::START_MAIN,
        ];
        let mut wanted = [
            &singles[..],
            &names::MCOUNT,
            &names::CALLER_MODULE,
            &names::STACK_DEPOT,
        ]
        .concat();
        wanted.extend(runtime::MARKERS.iter().map(|marker| marker.0));
        let mut outline = Outline {
            elf,
            layout: elf.layout(),
            name: file_name.rsplit('/').next().unwrap_or(file_name),
            role,
            selection,
            rules: selection.rules_for(file_name, elf.soname(), role == Role::Executable),
            hiding,
            imports: elf.imports(),
            hidden_imports: BTreeSet::new(),
            services: BTreeMap::new(),
            probes: probes::wanted(elf, &selection.probes),
            update_signal: None,
            has_allocators: false,
            rust_layer: RustLayer::default(),
            defined: elf.functions_named(&wanted),
        };
        // A stripped module that is only passed through is not worth a search, let alone a download.
        if outline.selects_functions() && elf.recover_symbols() {
            outline.defined = elf.functions_named(&wanted);
        }
        outline.has_allocators = selection.allocators && allocators::are_in(elf, role);
        if outline.has_allocators {
            outline.rust_layer = RustLayer::of(elf);
        }
        if !selection.probes.is_empty() {
            let signal = outline
                .imports
                .iter()
                .find(|it| probes::is_update_signal(elf, it));
            outline.update_signal = signal.map(|import| import.slot);
        }
        if let Some(hiding) = hiding {
            let calls = outline.library_calls();
            let hidden = calls.filter(|import| hiding.hides(&Function::of_import(import)));
            outline.hidden_imports = hidden.map(|import| import.slot).collect();
        }
        outline.services = outline.find_services(executable);
        outline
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
        self.selects_functions()
            || !self.services.is_empty()
            || self.serves_probes()
            || self.has_allocators
            || self.library_calls().next().is_some()
    }

    pub(super) fn manner(&self) -> Manner {
        Manner {
            page_size: self.selection.is_for_running_code.then_some(PAGE),
            has_switches: self.selection.auto_unpatch,
        }
    }

    fn serves_probes(&self) -> bool {
        !self.probes.is_empty() || self.update_signal.is_some()
    }

    /// The only code that needs decoding for the sake of functions, if that is not all of it.
    ///
    /// Every process has a C library, which nearly always needs hooks on `dlopen` and its relatives
    /// and no others. Nothing outside those few ordinary functions jumps into their prologues.
    pub(super) fn served_code(&self) -> Option<Vec<Range<u64>>> {
        const ROOM_FOR_A_JUMP: u64 = 5;
        if self.selects_functions()
            || self.serves_probes()
            || self.has_allocators
            || self.library_calls().next().is_some()
            || self
                .services
                .values()
                .any(|&mode| mode != Mode::CallerModule)
        {
            return None;
        }
        let entries: BTreeSet<_> = self.services.keys().collect();
        let sizes: BTreeMap<_, _> = (self.elf.exports())
            .filter(|export| entries.contains(&export.address) && export.size >= ROOM_FOR_A_JUMP)
            .map(|export| (export.address, export.size))
            .collect();
        let ranges = sizes
            .iter()
            .map(|(&entry, &size)| entry..entry.saturating_add(size));
        (sizes.len() == entries.len()).then(|| ranges.collect())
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
        imports
            .iter()
            .filter(|import| !names::is_hidden_import(import.name))
            .filter(|import| Some(import.slot) != self.update_signal)
            .filter(|import| !self.hidden_imports.contains(&import.slot))
    }

    /// Where the module defines `name`, which is one of those in `names` or a runtime's marker.
    pub(super) fn definitions(&self, name: &str) -> impl Iterator<Item = u64> {
        self.defined
            .iter()
            .filter(move |entry| entry.0 == name)
            .map(|entry| entry.1)
    }

    /// The ways in which the module can call `name`.
    pub(super) fn callees(&self, name: &str) -> impl Iterator<Item = Callee> {
        let imported = self
            .imports
            .iter()
            .filter(move |import| import.name == name.as_bytes());
        let imported = imported.map(|import| Callee::Import(import.slot));
        imported.chain(self.definitions(name).map(Callee::Address))
    }

    /// Whether the module defines or imports `name`.
    pub(super) fn mentions(&self, name: &str) -> bool {
        self.callees(name).next().is_some()
    }

    fn find_services(&self, executable: Option<&Prepared>) -> BTreeMap<u64, Mode> {
        let mut services = BTreeMap::new();
        if let Some(executable) =
            executable.filter(|executable| !executable.timed_imports.is_empty())
        {
            let readers = self.elf.exports().filter(|export| {
                executable.timed_imports.contains(export.name)
                    && !names::returns_twice(export.name)
                    && self
                        .elf
                        .bytes_at(export.address, export.size as usize)
                        .is_some_and(reads_return_address)
            });
            services.extend(readers.map(|export| (export.address, Mode::EntryOnly)));
        }
        let mut add =
            |name, mode| services.extend(self.definitions(name).map(|entry| (entry, mode)));
        if self.role != Role::Executable {
            names::CALLER_MODULE
                .iter()
                .for_each(|name| add(name, Mode::CallerModule));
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
        services
    }
}
