//! Starts the recording of a running process whose threads `attach` has stopped.

use super::Supervisor;
use crate::address_space::{Footprint, Space};
use crate::error::Error;
use crate::os_text::thread_name;
use fntrace_format::{Draft, ThreadId};
use fntrace_process::{Change, Frozen, Limits, Tid};
use std::cell::RefCell;
use std::io;
use std::rc::Rc;

impl Supervisor<'_> {
    /// Patches the process and publishes the trace. On an error, it is restored and detached.
    pub(crate) fn attach(&mut self, frozen: Frozen, draft: Draft) -> Result<(), Error> {
        let pid = self.job.program;
        let taken = self.take_over(pid, &frozen.into_stops());
        let taken = taken.map_err(|error| Error::Attach {
            pid: pid.0,
            cause: error.into(),
        });
        (taken.and_then(|()| Ok(draft.publish()?))).inspect_err(|_| self.detach_all())
    }

    /// Patches the process, and resumes its threads from `stops`. On an error, the caller detaches.
    fn take_over(&mut self, pid: Tid, stops: &[(Tid, Change)]) -> io::Result<()> {
        let mut tids: Vec<Tid> = stops.iter().map(|stop| stop.0).collect();
        tids.sort_by_key(|&tid| tid != pid);
        let limits = Rc::new(RefCell::new(Limits::default()));
        for (index, &tid) in tids.iter().enumerate() {
            let parent = (index > 0).then_some(ThreadId(0));
            self.add_thread(tid, pid, parent, thread_name(tid));
            self.update(tid, |thread| {
                (thread.detach.is_frozen, thread.limits) = (true, Rc::clone(&limits))
            });
        }
        tids.iter().try_for_each(|tid| tid.follow_children())?;
        let module = self.executable(tids[0])?;
        let fresh = limits.borrow().lift(tids[0]);
        let footprint = Footprint::fitting(fresh.as_ref(), &self.installer);
        let attached = Space::attach(pid, &tids, module, footprint, &mut self.installer);
        (fresh.iter()).for_each(|fresh| limits.borrow_mut().charge(tids[0], fresh));
        let (space, beginnings) = attached?;
        let space = Rc::new(RefCell::new(space));
        for (&tid, beginning) in tids.iter().zip(beginnings) {
            let started = self.start_recording(tid, Rc::clone(&space), beginning);
            self.note_failure(tid, started);
        }
        space.borrow_mut().apply_edits(self.drain);
        for &(tid, change) in stops {
            self.update(tid, |thread| thread.detach.is_frozen = false);
            // These fail only for a thread that has been killed.
            if change == Change::Paused {
                let _ = self.after_pause(tid);
            }
            let _ = self.release(tid, change);
        }
        Ok(())
    }
}
