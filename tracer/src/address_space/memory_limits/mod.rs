//! Keeps our mappings from counting against the program's limits on memory.

mod footprint;
mod mlockall;

pub(crate) use footprint::Footprint;

use fntrace_process::{Limits, Tid};
use std::cell::{OnceCell, RefCell};
use std::rc::{Rc, Weak};

/// Adjusts `ulimit -v` as we map and unmap, for as long as the address space's process lives.
#[derive(Default)]
pub(crate) struct LimitShare(OnceCell<(Tid, Weak<RefCell<Limits>>)>);

impl LimitShare {
    /// Only the first process counts. A later one borrows the memory, as a `vfork` child does.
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
