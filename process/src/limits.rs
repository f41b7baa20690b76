//! Keeps what we map from counting against a process's `ulimit -v` and `ulimit -d`.
//!
//! Its real limits are raised by the size of our mappings, as far as its hard limits allow. The
//! program is shown its *own* limits: those that it would have untraced.

use crate::memory::Memory;
use crate::tid::Tid;
use nix::errno::Errno;
use std::{io, ptr};

const RESOURCES: [(u32, &str); 2] = [(libc::RLIMIT_AS, "VmSize"), (libc::RLIMIT_DATA, "VmData")];

/// A resource limit in bytes. No limit is all ones.
#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(C)]
pub struct Limit {
    /// What the kernel enforces.
    pub soft: u64,
    /// How far the process may raise that.
    pub hard: u64,
}

impl Limit {
    /// Reads a `struct rlimit`.
    pub fn read(memory: &Memory, address: u64) -> io::Result<Self> {
        let [soft, hard] = memory.read_words(address)?;
        Ok(Self { soft, hard })
    }

    /// Writes a `struct rlimit`.
    pub fn write(self, memory: &Memory, address: u64) -> io::Result<()> {
        memory.write_words(address, &[self.soft, self.hard])
    }
}

/// A process's limit on its address space, and that on its data.
#[derive(Clone, Copy, Default)]
pub struct Limits([Share; 2]);

#[derive(Clone, Copy, Default)]
struct Share {
    /// How many of the bytes that count against the limit are ours.
    ours: u64,
    /// The limit that the program has asked for, and the raised one that we have set.
    raised: Option<(Limit, Limit)>,
    /// The same for a call that is under way, which may set the limit at any moment.
    expected: Option<(Limit, Limit)>,
}

/// The limits and the memory use of a process in which we are about to map something.
pub struct LiftedLimits {
    own: [Limit; 2],
    real: [Limit; 2],
    used: [u64; 2],
}

impl LiftedLimits {
    /// The limits on address space and data that can't be raised by so many bytes.
    pub fn too_tight(&self, needed: [u64; 2]) -> [Option<u64>; 2] {
        std::array::from_fn(|index| {
            let (soft, hard) = (self.own[index].soft, self.real[index].hard);
            (soft.saturating_add(needed[index]) > hard).then_some(soft)
        })
    }
}

impl Limits {
    fn index(resource: u32) -> Option<usize> {
        RESOURCES.iter().position(|known| known.0 == resource)
    }

    /// The limit as it would be untraced, and the real one. Returns `None` for other resources.
    pub fn own_and_real(&self, tid: Tid, resource: u32) -> Option<(Limit, Limit)> {
        let share = self.0[Self::index(resource)?];
        let real = tid.exchange_limit(resource, None).ok()?;
        // Another process may have set it since.
        let mut known = share.raised.into_iter().chain(share.expected);
        let raised = known.find(|raised| raised.1 == real);
        Some(raised.unwrap_or((real, real)))
    }

    /// The limit to set in the place of `wanted`, with a hard limit of `ceiling` at most.
    pub fn raise(&self, resource: u32, wanted: Limit, ceiling: u64) -> Limit {
        let ours = Self::index(resource).map_or(0, |index| self.0[index].ours);
        let raise = |bytes: u64| bytes.saturating_add(ours).min(ceiling);
        Limit {
            soft: raise(wanted.soft),
            hard: raise(wanted.hard),
        }
    }

    /// Notes that a call is about to set the limit `real` in the place of `own`.
    pub fn expect(&mut self, resource: u32, own: Limit, real: Limit) {
        if let Some(index) = Self::index(resource) {
            self.0[index].expected = Some((own, real));
        }
    }

    /// Notes that a call has set the limit, unless we have changed it again since.
    pub fn note_raised(&mut self, tid: Tid, resource: u32, own: Limit, real: Limit) {
        if let Some(index) = Self::index(resource)
            && tid.exchange_limit(resource, None).ok() == Some(real)
        {
            (self.0[index].raised, self.0[index].expected) = (Some((own, real)), None);
        }
    }

    /// Lifts the limits as far as they go, until [`Limits::charge`].
    pub fn lift(&self, tid: Tid) -> Option<LiftedLimits> {
        let [first, second] = RESOURCES.map(|(resource, _)| self.own_and_real(tid, resource));
        let limits = [first?, second?];
        for ((resource, _), (_, Limit { soft, hard })) in RESOURCES.into_iter().zip(limits) {
            if soft != hard {
                // The runtime is then mapped within the limit as it is, or not at all.
                let _ = tid.exchange_limit(resource, Some(Limit { soft: hard, hard }));
            }
        }
        Some(LiftedLimits {
            own: limits.map(|(own, _)| own),
            real: limits.map(|(_, real)| real),
            used: tid.used_memory(),
        })
    }

    /// Counts what was mapped since [`Limits::lift`] as ours, and raises the limits to match.
    pub fn charge(&mut self, tid: Tid, lifted: &LiftedLimits) {
        let used = tid.used_memory();
        for (index, (resource, _)) in RESOURCES.into_iter().enumerate() {
            self.0[index].ours = used[index].saturating_sub(lifted.used[index]);
            let (before, hard) = (lifted.real[index], lifted.real[index].hard);
            // Its parent may have set a limit meanwhile.
            let is_new = |real: Limit| real != before && real != Limit { soft: hard, hard };
            match self.own_and_real(tid, resource) {
                Some((own, real)) if is_new(real) => self.set(tid, index, own, real.hard),
                _ => self.set(tid, index, lifted.own[index], hard),
            }
        }
    }

    /// Follows a change in our share of the address space, by mappings that are not data.
    pub fn add(&mut self, tid: Tid, bytes: i64) {
        self.set_ours(tid, 0, self.0[0].ours.saturating_add_signed(bytes));
    }

    /// Gives the process the limits that it would have untraced.
    pub fn restore(&mut self, tid: Tid) {
        (0..RESOURCES.len()).for_each(|index| self.set_ours(tid, index, 0));
    }

    fn set_ours(&mut self, tid: Tid, index: usize, bytes: u64) {
        self.0[index].ours = bytes;
        let resource = RESOURCES[index].0;
        if let Some((own, real)) = self.own_and_real(tid, resource)
            && self.raise(resource, own, real.hard) != real
        {
            self.set(tid, index, own, real.hard);
        }
    }

    fn set(&mut self, tid: Tid, index: usize, own: Limit, ceiling: u64) {
        let resource = RESOURCES[index].0;
        let real = self.raise(resource, own, ceiling);
        if tid.exchange_limit(resource, Some(real)).is_ok() {
            self.0[index].raised = Some((own, real));
        }
    }
}

impl Tid {
    /// Gives its process's limit, and sets the new one if there is one.
    pub fn exchange_limit(self, resource: u32, new: Option<Limit>) -> io::Result<Limit> {
        let mut old = Limit { soft: 0, hard: 0 };
        let new = new.as_ref().map_or(ptr::null(), ptr::from_ref);
        // SAFETY: a `Limit` is a `struct rlimit64`, and the call reads one and writes one.
        Errno::result(unsafe {
            libc::syscall(libc::SYS_prlimit64, self.0, resource, new, &mut old)
        })?;
        Ok(old)
    }

    fn used_memory(self) -> [u64; 2] {
        let status = self.status();
        RESOURCES.map(|(_, key)| status.bytes(key).unwrap_or(0))
    }
}
