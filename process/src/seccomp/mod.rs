//! The seccomp filters that threads have beyond our own, and which system calls those let through.
//!
//! The kernel shows an ordinary user only how many there are, so we note each as it is installed.
//! The notes are global because remote calls are made from every layer, by a thread's id alone.

mod bpf;
mod request;

pub use request::Request;

use crate::arch::AUDIT_ARCH;
use crate::memory::Memory;
use crate::tid::Tid;
use bpf::Instruction;
use libc::c_long;
use parking_lot::Mutex;
use std::collections::BTreeMap;
use std::io;
use std::sync::{Arc, LazyLock};

/// A seccomp filter's program.
#[derive(Clone, PartialEq, Eq)]
pub struct Filter(Arc<[Instruction]>);

impl Filter {
    /// Reads a `struct sock_fprog`.
    pub fn read(memory: &Memory, address: u64) -> io::Result<Self> {
        let [length, instructions] = memory.read_words(address)?;
        let bytes = memory.read(instructions, 8 * usize::from(length as u16))?;
        Ok(Self(bytes.as_chunks().0.into()))
    }
}

/// Each thread's filters, the oldest first. The last may be one that is being installed.
static NOTED: Mutex<BTreeMap<Tid, Vec<Filter>>> = Mutex::new(BTreeMap::new());

/// The filters that a thread has and we don't.
pub enum ThreadFilters {
    /// All of them, the oldest first.
    Known(Vec<Filter>),
    /// Strict mode, or a filter that we have not seen.
    Unknown,
}

impl ThreadFilters {
    /// Whether the call would just be made. `end` is the address after its instruction.
    pub fn allows(&self, number: c_long, arguments: [u64; 6], end: u64) -> bool {
        let Self::Known(filters) = self else {
            return false;
        };
        let mut words = [0; 8];
        (words[0], words[1]) = (number as u64 | AUDIT_ARCH << 32, end);
        words[2..].copy_from_slice(&arguments);
        let data = std::array::from_fn(|half| (words[half / 2] >> (half % 2 * 32)) as u32);
        let mut results = filters.iter().map(|filter| bpf::run(&filter.0, &data));
        results.all(|result| {
            let action = result.map(|result| result & libc::SECCOMP_RET_ACTION_FULL);
            action == Some(libc::SECCOMP_RET_ALLOW) || action == Some(libc::SECCOMP_RET_LOG)
        })
    }
}

/// Whether the kernel will let us set another thread's filter aside.
pub fn may_suspend() -> bool {
    const CAP_SYS_ADMIN: u32 = 21;
    let ours = Tid::ours().status();
    ours.has_capability(CAP_SYS_ADMIN) && ours.get("Seccomp") == Some("0")
}

impl Tid {
    /// How many filters it has. Returns `None` in strict mode, or if the kernel does not count them.
    fn filter_count(self) -> Option<usize> {
        let status = self.status();
        match status.get("Seccomp") {
            None | Some("0") => Some(0),
            Some("2") => status.get("Seccomp_filters")?.parse().ok(),
            Some(_) => None,
        }
    }

    /// How many filters it has not inherited from us.
    fn own_filter_count(self) -> Option<usize> {
        static OURS: LazyLock<Option<usize>> = LazyLock::new(|| Tid::ours().filter_count());
        match (self.filter_count(), *OURS) {
            (Some(0), _) => Some(0),
            (Some(theirs), Some(ours)) => theirs.checked_sub(ours),
            // Before Linux 5.9, the filter of a container hides any others.
            (None, None) => (!self.has_own_seccomp_filter()).then(|| self.noted_filters().len()),
            _ => None,
        }
    }

    fn noted_filters(self) -> Vec<Filter> {
        NOTED.lock().get(&self).cloned().unwrap_or_default()
    }

    /// The thread's own filters, as far as we know them.
    pub fn seccomp_filters(self) -> ThreadFilters {
        let noted = self.noted_filters();
        match self.own_filter_count() {
            Some(count) if count <= noted.len() => ThreadFilters::Known(noted),
            _ => ThreadFilters::Unknown,
        }
    }

    /// Notes a filter that the thread is about to install, for itself and for `others`.
    /// [`Tid::confirm_filters`] must follow for each.
    pub fn expect_filter(self, filter: Filter, others: &[Tid]) {
        let ThreadFilters::Known(mut filters) = self.seccomp_filters() else {
            return;
        };
        filters.push(filter);
        for &tid in others.iter().chain([&self]) {
            // The kernel refuses to spread filters to a thread that has different ones.
            if matches!(tid.seccomp_filters(), ThreadFilters::Known(own) if filters.starts_with(&own))
            {
                NOTED.lock().insert(tid, filters.clone());
            }
        }
    }

    /// Forgets a filter that the thread turns out not to have got.
    pub fn confirm_filters(self) {
        if NOTED.lock().contains_key(&self) {
            let count = self.own_filter_count().unwrap_or(0);
            (NOTED.lock().entry(self)).and_modify(|filters| filters.truncate(count));
        }
    }

    /// Notes that the thread has the filters of the one that it comes from.
    pub fn inherit_filters(self, parent: Tid) {
        let mut noted = NOTED.lock();
        match noted.get(&parent).cloned() {
            Some(filters) => noted.insert(self, filters),
            None => noted.remove(&self),
        };
    }

    /// Forgets the filters of a thread that has ended or been detached.
    pub fn forget_filters(self) {
        NOTED.lock().remove(&self);
    }

    /// Whether the thread has a seccomp filter that we don't. It might die of a call of ours.
    pub fn has_own_seccomp_filter(self) -> bool {
        let theirs = self.status();
        theirs.has_seccomp() && !theirs.agrees_with_ours(&["Seccomp", "Seccomp_filters"])
    }
}
