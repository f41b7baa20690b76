//! Functions, and the kinds of frame that they stand for.

use fntrace_values::Signature;
use serde::{Deserialize, Serialize};

use crate::model::overhead::Overhead;
use crate::model::source_lines::Source;
use crate::model::units::{FileAddress, FunctionId, ModuleId};

/// What the frames of a [`Function`] stand for.
///
/// Only `StoredFunction` knows how a kind is written. A new kind that is recorded needs a field there.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum FrameKind {
    /// Calls of a function in this module.
    Function(ModuleId),
    /// Calls out of this module into a library.
    LibraryCall(ModuleId),
    /// Hits of a probe in this module. A hit is a point, and a frame only where hits are weighed.
    /// Release 0.1.0 stored a probe as a `Function` of size 0.
    Probe(ModuleId),
    /// Time off the processor.
    Wait(Wait),
    /// Something that is not known, such as the callers of a fiber that can't be told from another.
    Unknown,
    /// A function that is inlined into one of this module. No record holds this kind or those below:
    /// readers add them.
    Inlined(ModuleId),
    /// A function in this module, where no hook has seen its calls.
    Untraced(ModuleId),
    /// fntrace's hooks, where samples have found a thread in them.
    Hooks,
    /// The whole life of an async task.
    AsyncTask,
    /// One poll of an async task.
    Poll,
    /// An `.await` at which an async task is parked between two polls.
    Await,
}

impl FrameKind {
    /// The module that holds the code, if the frames stand for code.
    pub fn module(self) -> Option<ModuleId> {
        match self {
            Self::Function(module)
            | Self::LibraryCall(module)
            | Self::Probe(module)
            | Self::Inlined(module)
            | Self::Untraced(module) => Some(module),
            Self::Wait(_)
            | Self::Unknown
            | Self::Hooks
            | Self::AsyncTask
            | Self::Poll
            | Self::Await => None,
        }
    }

    /// Why the thread was off the processor, if the frames are waits.
    #[inline]
    pub fn wait(self) -> Option<Wait> {
        match self {
            Self::Wait(wait) => Some(wait),
            _ => None,
        }
    }

    /// Whether the frames are of an inlined function.
    pub fn is_inlined(self) -> bool {
        matches!(self, Self::Inlined(_))
    }

    /// Whether the frames are known from a location, and not from a hook.
    pub fn is_located(self) -> bool {
        matches!(self, Self::Inlined(_) | Self::Untraced(_))
    }

    /// Whether the frames are calls into a library.
    pub fn is_library_call(self) -> bool {
        matches!(self, Self::LibraryCall(_))
    }
}

impl Default for FrameKind {
    fn default() -> Self {
        Self::Function(ModuleId::default())
    }
}

/// Why a thread was off the processor.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Wait {
    /// It slept, or waited for something.
    Blocked,
    /// It could have run, but another thread did.
    Preempted,
}

impl Wait {
    /// The name of the function that stands for it, which is uftrace's.
    pub fn name(self) -> &'static str {
        match self {
            Self::Blocked => "linux:schedule",
            Self::Preempted => "linux:schedule (pre-empted)",
        }
    }
}

/// A function that was called, or another [kind](FrameKind) of frame.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(from = "StoredFunction", into = "StoredFunction")]
pub struct Function {
    /// Its id.
    pub id: FunctionId,
    /// What its frames stand for.
    pub kind: FrameKind,
    /// Its symbol, not demangled.
    pub name: String,
    /// Its other symbols.
    pub aliases: Vec<String>,
    /// Its entry.
    pub address: FileAddress,
    /// Its size in bytes.
    pub size: u64,
    /// For a library call: whether the module also keeps a pointer to the library's function. Calls
    /// through the pointer are not recorded.
    pub pointed_to: bool,
    /// For a library call: the file name of the library, if that is known.
    pub library: Option<String>,
    /// How to read the bytes of its events, if its arguments or its result were recorded.
    pub signature: Option<Signature>,
    /// What the hooks add to its calls, if that is not what they add to others.
    pub overhead: Option<Overhead>,
    /// Where it is defined. On disk this is in a [`Sources`](crate::Sources) record.
    pub source: Option<Source>,
    /// The symbols of other functions whose calls count as its own, because the compiler or the
    /// linker has given them one body. On disk this is in a `Sources` record too.
    pub merged: Vec<String>,
    /// Whether code of the user's was inlined into it, though it is not the user's itself. On disk
    /// this is in a `Sources` record too.
    pub holds_own_code: bool,
}

impl Function {
    /// Whether a call in its body can return to this address of its module.
    pub fn holds_return_address(&self, address: FileAddress) -> bool {
        matches!(self.kind, FrameKind::Function(_))
            && (1..=self.size).contains(&address.0.wrapping_sub(self.address.0))
    }
}

/// The module of a stored function that stands for no code.
const NO_MODULE: ModuleId = ModuleId(u32::MAX);

/// A function as the `meta` file has it. The names and the order of the fields are the format.
#[derive(Serialize, Deserialize)]
struct StoredFunction {
    id: FunctionId,
    module: ModuleId,
    name: String,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    aliases: Vec<String>,
    address: FileAddress,
    size: u64,
    library_call: bool,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    probe: bool,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pointed_to: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    library: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    wait: Option<Wait>,
    #[serde(skip_serializing_if = "Option::is_none")]
    signature: Option<Signature>,
    #[serde(skip_serializing_if = "Option::is_none")]
    overhead: Option<Overhead>,
}

impl From<StoredFunction> for Function {
    fn from(stored: StoredFunction) -> Self {
        let kind = match (stored.wait, stored.module) {
            (Some(wait), _) => FrameKind::Wait(wait),
            (_, NO_MODULE) => FrameKind::Unknown,
            (_, module) if stored.library_call => FrameKind::LibraryCall(module),
            (_, module) if stored.probe => FrameKind::Probe(module),
            (_, module) => FrameKind::Function(module),
        };
        Self {
            id: stored.id,
            kind,
            name: stored.name,
            aliases: stored.aliases,
            address: stored.address,
            size: stored.size,
            pointed_to: stored.pointed_to,
            library: stored.library,
            signature: stored.signature,
            overhead: stored.overhead,
            ..Self::default()
        }
    }
}

impl From<Function> for StoredFunction {
    fn from(function: Function) -> Self {
        Self {
            id: function.id,
            module: function.kind.module().unwrap_or(NO_MODULE),
            name: function.name,
            aliases: function.aliases,
            address: function.address,
            size: function.size,
            library_call: function.kind.is_library_call(),
            probe: matches!(function.kind, FrameKind::Probe(_)),
            pointed_to: function.pointed_to,
            library: function.library,
            wait: function.kind.wait(),
            signature: function.signature,
            overhead: function.overhead,
        }
    }
}
