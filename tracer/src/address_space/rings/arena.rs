//! The rings of a program and its forks, in the memory that they share with us.
//!
//! Each process maps a first window on that memory, which has rings for some thousands of threads,
//! and further windows if it must.

use fntrace_drain::{Clock, Geometry, Ring, Slabs};
use fntrace_libmcount::layout::MAX_WINDOWS;
use fntrace_process::{Remote, RobustFutex, SharedMemory, WindowSizes};
use std::io;
use std::sync::Arc;

pub(crate) struct Arena {
    /// Tells the runtime when we have died.
    _alive: RobustFutex,
    pub(crate) memory: SharedMemory,
    geometry: Geometry,
    clock: Clock,
    /// Never empty.
    windows: Vec<Arc<Slabs>>,
    /// How many rings have been taken and not given back.
    rings_in_use: usize,
}

impl Arena {
    /// Makes the memory, and maps it in a process whose threads are all stopped. Gives the address
    /// of the first window there.
    pub(crate) fn create(
        remote: &mut Remote,
        geometry: Geometry,
        clock: Clock,
    ) -> io::Result<(Self, u64)> {
        let sizes = WindowSizes {
            size: geometry.window_size(),
            stride: geometry.stride(),
            most: MAX_WINDOWS,
        };
        let (memory, start) = SharedMemory::create(remote, sizes)?;
        let arena = Self {
            _alive: RobustFutex::hold(memory.last_window())?,
            windows: vec![Slabs::new(Arc::clone(memory.last_window()), geometry)],
            memory,
            geometry,
            clock,
            rings_in_use: 0,
        };
        Ok((arena, start))
    }

    pub(crate) fn window_size(&self) -> u64 {
        self.geometry.window_size()
    }

    /// Gives a ring in the first window that has one, with that window's number.
    pub(crate) fn take_ring(&mut self) -> io::Result<(Ring, usize)> {
        for window in 0..MAX_WINDOWS {
            if window == self.windows.len() {
                self.memory.add_window()?;
                let mapping = Arc::clone(self.memory.last_window());
                self.windows.push(Slabs::new(mapping, self.geometry));
            }
            if let Some(ring) = Ring::take(&self.windows[window], self.clock) {
                self.rings_in_use += 1;
                return Ok((ring, window));
            }
        }
        Err(io::ErrorKind::OutOfMemory.into())
    }

    /// The ring's thread must be done with it.
    pub(crate) fn give_back(&mut self, ring: Ring) {
        self.rings_in_use -= 1;
        ring.give_back();
    }
}

impl Drop for Arena {
    /// Frees the pages, since a detached process would keep them all alive.
    fn drop(&mut self) {
        if self.rings_in_use == 0 {
            self.windows.iter().for_each(|slabs| slabs.empty());
        }
    }
}
