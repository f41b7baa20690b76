//! Shrinks the rings and the thunk pool to fit a `ulimit -v` or `-d` that we can't raise.

use crate::address_space::Installer;
use crate::address_space::runtime::SMALLEST_POOL;
use fntrace_drain::Geometry;
use fntrace_libmcount::layout::{POOL_SIZE, SLOTS, TABLES};
use fntrace_libmcount::plan;
use fntrace_process::LiftedLimits;
use nix::sys::resource::{Resource, getrlimit};

/// With a limit this high the pool is mapped whole, or the program's mappings might fill its holes.
const AMPLE: u64 = 1 << 30;

#[derive(Clone, Copy)]
pub(crate) struct Footprint {
    pub(crate) geometry: Geometry,
    /// How much of the thunks' pool is mapped, and of their slots.
    pub(crate) pool_size: u64,
}

impl Footprint {
    pub(crate) fn fitting(process: Option<&LiftedLimits>, installer: &Installer) -> Self {
        let has_values = installer.catalog.selection.needs_plans();
        let rings = Self::within([None; 2], installer).geometry.window_size();
        let address_space = rings + (TABLES + if has_values { plan::SIZE } else { 0 }) as u64;
        let needed = [address_space, (TABLES - SLOTS) as u64];
        let limits = process.map(|process| process.too_tight(needed));
        Self::within(limits.unwrap_or_default(), installer)
    }

    /// Takes about a sixteenth of the limits on address space and data, beyond what can't shrink.
    fn within(limits: [Option<u64>; 2], installer: &Installer) -> Self {
        let has_values = installer.catalog.selection.needs_plans();
        // We map each window too.
        let (ours, _) = getrlimit(Resource::RLIMIT_AS).unwrap_or((u64::MAX, u64::MAX));
        let room = limits[0].unwrap_or(u64::MAX).min(ours) / 32;
        let pool_size = match limits.into_iter().flatten().min() {
            Some(limit @ ..AMPLE) => 1 << (limit / 64).max(SMALLEST_POOL).ilog2(),
            _ => POOL_SIZE as u64,
        };
        Self {
            geometry: Geometry::new(installer.drain.ring_size(), has_values, room),
            pool_size,
        }
    }
}
