//! What the `meta` file says about a recording: everything but the events.
//!
//! The names of these types' variants and fields are the format. A new field needs a default,
//! and a new variant within a record is safe only where `unknown_records` allows for one.

use std::collections::BTreeMap;
use std::fmt::Write;

use fntrace_values::{FutureType, Role, Type, TypeId};
use serde::{Deserialize, Serialize};

use crate::model::function::Function;
use crate::model::locations::ModuleLocations;
use crate::model::overhead::{AutoUnpatched, Overhead};
use crate::model::sample::{SampledAddress, Sampling};
use crate::model::source_lines::{Source, Sources};
use crate::model::units::{AddressId, FileAddress, FunctionId, ModuleId, Nanos, SiteId, ThreadId};

/// One fact about a recording.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Record {
    /// The first record.
    Session(Session),
    /// Written once per file, however often it is mapped.
    Module(Module),
    /// Something else wrote over patches. The functions count as unpatched in their module.
    Overwritten {
        /// The module.
        module: ModuleId,
        /// The functions that no such record has named before.
        functions: Vec<Unpatched>,
    },
    /// A process loaded a module.
    Mapping(Mapping),
    /// A function was called for the first time.
    Function(Function),
    /// The types of some arguments and results, before the first function that needs them.
    Types(Vec<(TypeId, Type)>),
    /// A function does something with Rust's futures, and its events' values say with which.
    Futures {
        /// The function.
        function: FunctionId,
        /// What it does, unless that is something which only a later release knows.
        role: Option<Role>,
        /// The table of types that its ids are from.
        table: u32,
        /// The entries of that table that it is the first to need.
        types: Vec<(u32, FutureType)>,
    },
    /// A function was called from a new place.
    Site(Site),
    /// The calls of a site come from generated code. Written just after the site.
    GeneratedCaller {
        /// The site.
        site: SiteId,
        /// What the process's perf map calls that code.
        name: String,
    },
    /// Source lines for functions and sites that were described before.
    Sources(Sources),
    /// What lies at a module's call sites and sampled addresses. It replaces an earlier such record.
    Locations(ModuleLocations),
    /// Threads are sampled. It comes before the first sample.
    Sampling(Sampling),
    /// An instruction, before the first sample that has it.
    SampledAddress {
        /// Its id.
        id: AddressId,
        /// Where it is.
        at: SampledAddress,
    },
    /// A thread began.
    #[serde(rename = "task")]
    Thread(Thread),
    /// A thread changed its name.
    #[serde(rename = "task_name")]
    ThreadName {
        /// The thread.
        #[serde(rename = "task")]
        thread: ThreadId,
        /// Its new name.
        name: String,
        /// The earliest and the latest time at which it may have changed, if they are known.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        between: Option<(Nanos, Nanos)>,
    },
    /// A thread replaced its process's program.
    Exec {
        /// The thread, which keeps its id.
        #[serde(rename = "task")]
        thread: ThreadId,
        /// When.
        time: Nanos,
        /// The new executable, if it could be read.
        module: Option<ModuleId>,
        /// Its path.
        path: String,
    },
    /// A thread ended.
    #[serde(rename = "task_end")]
    ThreadEnd {
        /// The thread.
        #[serde(rename = "task")]
        thread: ThreadId,
        /// When.
        time: Nanos,
        /// How, if that is known.
        status: Option<Status>,
    },
    /// A stack of the kernel's, before the first event that needs it.
    KernelStack {
        /// Its id.
        id: u32,
        /// The names of its functions, innermost first.
        frames: Vec<String>,
    },
    /// What the hooks add to a call without values. It comes before the first function of code.
    Overhead(Overhead),
    /// A function's later calls are not recorded.
    AutoUnpatched(AutoUnpatched),
    /// Something the user was told while recording.
    Notice(String),
    /// The oldest chunks were dropped on purpose, so a thread may begin with any of its own.
    Dropped {
        /// How many of the dropped chunks had been written to this trace's files.
        chunks: u64,
    },
    /// The last record. A trace without it was cut, or is still being recorded.
    End(End),
}

/// How a recording was started.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Session {
    /// The version of fntrace.
    pub version: String,
    /// The recorder's command line.
    pub command_line: Vec<String>,
    /// Seconds since the Unix epoch.
    pub recorded_at: u64,
    /// When the program was started.
    pub started: Nanos,
    /// The program's path.
    pub executable: String,
    /// The clock that ticks were read from.
    pub clock: String,
    /// Shorter calls were not recorded.
    pub min_duration: Option<Nanos>,
    /// Deeper calls were not recorded.
    pub max_depth: Option<u32>,
    /// Whether filters may have left out hooked calls inside those that were recorded.
    pub filtered: bool,
    /// Whether the process was already running.
    pub attached: bool,
    /// Whether allocations were recorded.
    pub allocations: bool,
    /// The patterns of the probes whose hits were recorded, whether or not any matched.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub probes: Vec<String>,
    /// After `cargo fntrace`, the folders of the packages' sources, each with whether it is the user's.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub folders: BTreeMap<String, bool>,
    /// The machine.
    pub system: System,
}

/// The machine, as it was when recording began.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct System {
    /// The processor's model name.
    pub cpu: String,
    /// Processors in use.
    pub cpus_online: u32,
    /// Processors that could be brought into use.
    pub cpus_possible: u32,
    /// In bytes.
    pub memory_free: u64,
    /// In bytes.
    pub memory_total: u64,
    /// Load averages over 1, 5 and 15 minutes.
    pub load: [f64; 3],
    /// The kernel's name and release.
    pub kernel: String,
    /// The host's name.
    pub hostname: String,
    /// The distribution's name.
    pub distro: String,
}

/// An executable or library file, and how much of it was patched.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Module {
    /// Its id.
    pub id: ModuleId,
    /// Where it was on the recording machine.
    pub path: String,
    /// Its GNU build id, in hexadecimal.
    pub build_id: Option<String>,
    /// How many of its functions were selected for tracing, the unpatched ones included.
    pub selected: u64,
    /// The selected functions that were left alone.
    pub unpatched: Vec<Unpatched>,
}

/// A function that was selected but could not be traced.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Unpatched {
    /// Its symbol, not demangled.
    pub name: String,
    /// Its entry.
    pub address: FileAddress,
    /// Why it was left alone.
    pub reason: String,
}

/// Where a process loaded a module.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Mapping {
    /// The process.
    pub pid: u32,
    /// The module.
    pub module: ModuleId,
    /// What to add to a file address to get the live one.
    pub bias: u64,
    /// When it was loaded.
    pub time: Nanos,
}

/// A function together with one place that calls it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Site {
    /// Its id.
    pub id: SiteId,
    /// The function called.
    pub function: FunctionId,
    /// The return address, if it lies in a module.
    pub caller: Option<(ModuleId, FileAddress)>,
    /// The entry of the function that makes the call, if it does so outside its body, as from a cold part.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub part_of: Option<FileAddress>,
    /// Whether the call there is known to be of another function, which has jumped to this one.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub tail_call: bool,
    /// The line of the call, in the innermost function inlined there; after `--own-code`, in the
    /// innermost that is the user's. On disk this is in a [`Sources`] record.
    #[serde(skip)]
    pub source: Option<Source>,
}

/// A thread. It keeps its id across exec.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Thread {
    /// Its id.
    pub id: ThreadId,
    /// Its process.
    pub pid: u32,
    /// Its number in the kernel.
    pub tid: u32,
    /// The thread that created it.
    pub parent: Option<ThreadId>,
    /// Its name at birth.
    pub name: String,
    /// When it began.
    pub started: Nanos,
}

/// How a thread or the program ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    /// With this exit code.
    Exited(i32),
    /// By this signal.
    Signalled(i32),
}

/// How a recording ended.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct End {
    /// When.
    pub time: Nanos,
    /// The program's status, unless it was still running.
    pub status: Option<Status>,
    /// What the program used.
    pub usage: Usage,
}

/// The resources that the program used, from `getrusage`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Usage {
    /// Processor time in user mode.
    pub user: Nanos,
    /// Processor time in the kernel.
    pub system: Nanos,
    /// Context switches to wait for something.
    pub voluntary_switches: u64,
    /// Context switches by pre-emption.
    pub involuntary_switches: u64,
    /// The peak resident set, in KiB.
    pub max_rss_kb: u64,
    /// Page faults that needed I/O.
    pub major_faults: u64,
    /// Page faults that did not.
    pub minor_faults: u64,
    /// Blocks read from file systems.
    pub blocks_read: u64,
    /// Blocks written to file systems.
    pub blocks_written: u64,
}

/// A name or path as text for a record. Each byte that is not valid UTF-8 becomes `\xNN`.
pub fn text(bytes: &[u8]) -> String {
    let mut text = String::with_capacity(bytes.len());
    for part in bytes.utf8_chunks() {
        text.push_str(part.valid());
        for byte in part.invalid() {
            // Writing to a `String` can't fail.
            let _ = write!(text, "\\x{byte:02x}");
        }
    }
    text
}

#[cfg(test)]
mod tests {
    #[test]
    fn invalid_bytes_become_escapes() {
        assert_eq!(super::text(b"caf\xc3\xa9 \xff\xc3"), "café \\xff\\xc3");
    }
}
