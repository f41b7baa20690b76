//! The seccomp filters that threads have beyond our own, and which system calls those let through.
//!
//! The kernel shows an ordinary user only how many there are, so we note each as it is installed.
//! The notes are global because remote calls are made from every layer, by a thread's id alone.

use super::Tid;
use super::bpf::{self, Instruction};
use libc::c_long;
use parking_lot::Mutex;
use std::collections::BTreeMap;
use std::sync::{Arc, LazyLock};

const AUDIT_ARCH_X86_64: u64 = 0xc000_003e;

pub(crate) type Filter = Arc<[Instruction]>;

/// Each thread's filters, the oldest first. The last may be one that is being installed.
static NOTED: Mutex<BTreeMap<Tid, Vec<Filter>>> = Mutex::new(BTreeMap::new());

/// What stands between a thread and the kernel, and does not between us and the kernel.
pub(crate) enum Confinement {
    Known(Vec<Filter>),
    /// Strict mode, or a filter that we have not seen.
    Unknown,
}

impl Confinement {
    /// Whether the call would just be made. `end` is the address after its instruction.
    pub(crate) fn allows(&self, number: c_long, arguments: [u64; 6], end: u64) -> bool {
        let Self::Known(filters) = self else {
            return false;
        };
        let mut words = [
            number as u64 | AUDIT_ARCH_X86_64 << 32,
            end,
            0,
            0,
            0,
            0,
            0,
            0,
        ];
        words[2..].copy_from_slice(&arguments);
        let data = std::array::from_fn(|half| (words[half / 2] >> (half % 2 * 32)) as u32);
        filters.iter().all(|filter| {
            let action = bpf::run(filter, &data).map(|it| it & libc::SECCOMP_RET_ACTION_FULL);
            matches!(
                action,
                Some(libc::SECCOMP_RET_ALLOW | libc::SECCOMP_RET_LOG)
            )
        })
    }
}

impl Tid {
    /// How many filters it has. Gives nothing in strict mode, or if the kernel does not count them.
    fn filter_count(self) -> Option<usize> {
        let status = self.status();
        match status.get("Seccomp") {
            None | Some("0") => Some(0),
            Some("2") => status.get("Seccomp_filters")?.parse().ok(),
            Some(_) => None,
        }
    }

    /// How many of those it has not inherited from us.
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

    pub(crate) fn confinement(self) -> Confinement {
        let noted = self.noted_filters();
        match self.own_filter_count() {
            Some(count) if count <= noted.len() => Confinement::Known(noted),
            _ => Confinement::Unknown,
        }
    }

    /// Notes a filter that the thread is about to install, for itself and for `others`.
    /// [`Tid::settle_filters`] must follow for each.
    pub(crate) fn expect_filter(self, filter: Filter, others: &[Tid]) {
        let Confinement::Known(mut filters) = self.confinement() else {
            return;
        };
        filters.push(filter);
        for &tid in others.iter().chain([&self]) {
            // The kernel refuses to spread filters to a thread that has different ones.
            if matches!(tid.confinement(), Confinement::Known(own) if filters.starts_with(&own)) {
                NOTED.lock().insert(tid, filters.clone());
            }
        }
    }

    /// Forgets a filter that the thread turns out not to have got.
    pub(crate) fn settle_filters(self) {
        if NOTED.lock().contains_key(&self) {
            let count = self.own_filter_count().unwrap_or(0);
            (NOTED.lock().entry(self)).and_modify(|filters| filters.truncate(count));
        }
    }

    pub(crate) fn inherit_filters(self, parent: Tid) {
        let mut noted = NOTED.lock();
        match noted.get(&parent).cloned() {
            Some(filters) => noted.insert(self, filters),
            None => noted.remove(&self),
        };
    }

    pub(crate) fn forget_filters(self) {
        NOTED.lock().remove(&self);
    }
}
