//! Has a process's `ulimit -v` follow what we map and unmap after the runtime is in place.

use fntrace_process::{Limits, Tid};
use std::cell::{OnceCell, RefCell};
use std::rc::{Rc, Weak};

/// The limits of the process that an address space belongs to. They end with that process.
#[derive(Default)]
pub(crate) struct Account(OnceCell<(Tid, Weak<RefCell<Limits>>)>);

impl Account {
    /// Only the first process counts. A later one is a guest, as after `vfork`.
    pub(crate) fn open(&self, pid: Tid, limits: &Rc<RefCell<Limits>>) {
        self.0.get_or_init(|| (pid, Rc::downgrade(limits)));
    }

    pub(super) fn charge(&self, bytes: u64) {
        self.add(bytes as i64);
    }

    pub(super) fn refund(&self, bytes: u64) {
        self.add(-(bytes as i64));
    }

    fn add(&self, bytes: i64) {
        if let Some((pid, limits)) = self.0.get()
            && let Some(limits) = limits.upgrade()
        {
            limits.borrow_mut().add(*pid, bytes);
        }
    }
}
