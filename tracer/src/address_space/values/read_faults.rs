//! Recovers when a plan's read faults, as after an unmap by generated code, which has no hooks.
//!
//! If the signal is blocked or ignored, the kernel unblocks it and resets its handler before we
//! hear of it. It leaves the rest of the action as it was.

use super::Plans;
use crate::address_space::Space;
use crate::arch;
use fntrace_libmcount::DIRECTORY;
use fntrace_libmcount::plan::{Captures, FAULT_SIGNALS};
use fntrace_process::{Registers, Remote, Tid, page_size, signal_bit};
use std::io;
use std::mem::offset_of;

const DEFAULT: u64 = libc::SIG_DFL as u64;
const IGNORE: u64 = libc::SIG_IGN as u64;
const SIGSET_SIZE: u64 = 8;
/// The flags that every kernel keeps: `SA_SIGINFO`, `SA_RESTORER`, and `SA_ONSTACK` to `SA_RESETHAND`.
const KEPT_FLAGS: u64 = 0xdc00_0004;

impl Space {
    /// Whether the thread is about to read the program's memory for a plan.
    pub(crate) fn is_at_own_load(&self, registers: &Registers) -> bool {
        registers.pc() == self.region.at(DIRECTORY.load_word as usize)
    }

    /// Makes the faulting read fail. Returns true if the signal has lost its handler for good.
    pub(crate) fn skip_load(
        &self,
        tid: Tid,
        signal: i32,
        registers: &mut Registers,
    ) -> io::Result<bool> {
        registers.set_pc(self.region.at(DIRECTORY.load_failed as usize));
        let Some(plans) = &self.plans else {
            return Ok(false);
        };
        let is_handled = |signals: u64| signals & signal_bit(signal) != 0;
        let was_handled = {
            let mut scan = plans.last_scan.borrow_mut();
            let page = arch::load_word_address(registers) / page_size() * page_size();
            scan.faulted.push(page..page + page_size());
            is_handled(scan.handled)
        };
        self.publish(plans, &[], self.unmap_count(plans)?)?;
        if is_handled(tid.status().handled_signals()) {
            return Ok(false);
        }
        // Should we die during the remote calls, the thread must not read again.
        tid.set_registers(registers)?;
        let is_restored = self.restore_action(plans, tid, signal).unwrap_or(false);
        Ok(was_handled && !is_restored)
    }

    fn restore_action(&self, plans: &Plans, tid: Tid, signal: i32) -> io::Result<bool> {
        let noted = noted_action(plans.start, signal);
        let [handler, flags] = self.memory.read_words(noted)?;
        // A one-shot handler may have run, and so have been reset as the program intended.
        let is_for_once = flags & u64::from(libc::SA_RESETHAND as u32) != 0;
        if handler == DEFAULT || is_for_once {
            return Ok(false);
        }
        let mut remote = self.region.remote(tid)?;
        let (action, now) = read_action(plans.start, signal, &mut remote)?;
        // Other flags show that the action was set in a way that no hook has seen.
        if now[0] != DEFAULT || (now[1] ^ flags) & KEPT_FLAGS != 0 {
            return Ok(false);
        }
        self.memory.write_words(action, &[handler])?;
        let arguments = [signal as u64, action, 0, SIGSET_SIZE];
        remote.syscall(libc::SYS_rt_sigaction, &arguments)?;
        drop(remote);
        // A handler was reset only if the signal was blocked. For an ignored signal we can't tell.
        if handler != IGNORE {
            tid.set_signal_mask(tid.signal_mask()? | signal_bit(signal))?;
        }
        Ok(true)
    }
}

/// Notes the handlers that a process has had since before its system calls were hooked.
pub(super) fn note_actions(plans: u64, remote: &mut Remote) -> io::Result<()> {
    FAULT_SIGNALS.into_iter().try_for_each(|signal| {
        let (_, action) = read_action(plans, signal, remote)?;
        remote
            .memory()
            .write_words(noted_action(plans, signal), &action)
    })
}

fn noted_action(plans: u64, signal: i32) -> u64 {
    let index = usize::from(signal == FAULT_SIGNALS[1]);
    plans + (offset_of!(Captures, actions) + index * size_of::<[u64; 2]>()) as u64
}

/// Returns the address at which the kernel has written the action, and its handler and flags.
fn read_action(plans: u64, signal: i32, remote: &mut Remote) -> io::Result<(u64, [u64; 2])> {
    let place = plans + offset_of!(Captures, whole_action) as u64;
    let arguments = [signal as u64, 0, place, SIGSET_SIZE];
    remote.syscall(libc::SYS_rt_sigaction, &arguments)?;
    Ok((place, remote.memory().read_words(place)?))
}
