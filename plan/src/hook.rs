//! A hook: what it does, and which function it records.

use fntrace_filter::{Name, Rules, Subject, holds_own_code};
use fntrace_libmcount::layout::Mode;
use fntrace_symbols::{Import, Routine};
use serde::{Deserialize, Serialize};

use crate::file::File;

/// What kind of place a hook is in.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum FunctionKind {
    /// The entry of a function that the module defines.
    Defined,
    /// The module's calls of another module's function.
    Import,
    /// An SDT probe. Its stub has a frame of its own, and no return address.
    Probe,
    /// An LTTng tracepoint, which calls its stub.
    Tracepoint,
}

/// What a hook records.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Function {
    /// The raw symbol, or `module+0xADDRESS`.
    pub name: String,
    /// Its other raw symbols.
    pub aliases: Vec<String>,
    /// The entry, an import's GOT slot, an address inside an SDT probe, or a tracepoint's struct.
    pub address: u64,
    /// In bytes, without cold parts. An import counts as a PLT entry, and a probe as 0.
    pub size: u64,
    /// Where the hook is.
    pub kind: FunctionKind,
}

impl Function {
    pub(crate) fn of_routine(routine: &Routine<'_>, module: &str) -> Self {
        Self {
            name: routine.name(module).into_owned(),
            aliases: routine.other_names().map(String::from).collect(),
            address: routine.address,
            size: routine.size,
            kind: FunctionKind::Defined,
        }
    }

    pub(crate) fn of_import(import: &Import<'_>) -> Self {
        Self {
            name: String::from_utf8_lossy(import.name).into_owned(),
            aliases: Vec::new(),
            address: import.slot,
            // That of an entry of the PLT, which is what `-Z` compares in uftrace too.
            size: 16,
            kind: FunctionKind::Import,
        }
    }

    /// Whether it stands for library calls.
    pub fn is_import(&self) -> bool {
        self.kind == FunctionKind::Import
    }

    /// Whether it is a probe of either kind.
    pub fn is_probe(&self) -> bool {
        matches!(self.kind, FunctionKind::Probe | FunctionKind::Tracepoint)
    }

    /// Its name, then its aliases.
    pub fn names(&self) -> impl Iterator<Item = &String> {
        std::iter::once(&self.name).chain(&self.aliases)
    }

    /// Describes the function as the filters see it. Its source is looked up only if they need it.
    pub fn with_subject<T>(&self, rules: &Rules, file: &File, ask: impl Fn(&Subject) -> T) -> T {
        let needs_source = rules.needs_sources() && !self.is_import();
        let info = needs_source.then(|| file.elf.debug_info().ok()).flatten();
        let line = info.and_then(|info| info.definition(self.address, &self.name));
        let mut subject = Subject {
            file: line.as_ref().map(|line| &*line.file),
            ..self.subject(&file.path)
        };
        subject.holds_own_code = (info.filter(|_| rules.own_code))
            .is_some_and(|info| holds_own_code(&subject, self.address, info, &rules.folders));
        ask(&subject)
    }

    /// The same, without its source.
    pub fn subject<'a>(&'a self, module: &'a str) -> Subject<'a> {
        Subject {
            name: Name::new(self.name.as_str().into()),
            aliases: &self.aliases,
            module,
            file: None,
            size: self.size,
            is_library_call: self.is_import(),
            holds_own_code: false,
        }
    }
}

/// One place that calls the runtime.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Hook {
    /// What the runtime does there. The filters may later turn `Timed` into `Opens` or `Seals`.
    pub mode: Mode,
    /// `None` for a hook that records nothing and is there only for what its mode does.
    pub function: Option<Function>,
    /// Whether the user's options select it.
    pub is_selected: bool,
    /// Whether a feature requires it, selected or not.
    pub is_required: bool,
}

impl Hook {
    /// A hook that is there because the user's options ask for it.
    pub fn selected(mode: Mode, function: Option<Function>) -> Self {
        Self {
            mode,
            function,
            is_selected: true,
            is_required: false,
        }
    }
}
