//! How the durations of one function are spread.

/// Each doubling of the duration is cut into `1 << STEP_BITS` bins.
const STEP_BITS: u32 = 2;
const STEPS: usize = 1 << STEP_BITS;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Histogram {
    pub(crate) count: u64,
    pub(crate) sum: u64,
    pub(crate) min: u64,
    pub(crate) max: u64,
    /// Only the bins from that of `min` to that of `max` are kept.
    first_bin: usize,
    bins: Vec<u64>,
}

impl Histogram {
    #[inline(always)]
    pub(super) fn add(&mut self, nanos: u64) {
        if nanos < self.min || nanos > self.max || self.count == 0 {
            self.widen(nanos, nanos);
        }
        self.bins[bin_of(nanos) - self.first_bin] += 1;
        self.count += 1;
        self.sum = self.sum.saturating_add(nanos);
    }

    pub(super) fn merge(&mut self, other: &Self) {
        if other.count == 0 {
            return;
        }
        self.widen(other.min, other.max);
        let bins = &mut self.bins[other.first_bin - self.first_bin..];
        for (bin, more) in bins.iter_mut().zip(&other.bins) {
            *bin += more;
        }
        self.count += other.count;
        self.sum = self.sum.saturating_add(other.sum);
    }

    #[cold]
    fn widen(&mut self, min: u64, max: u64) {
        if self.count == 0 {
            (self.min, self.max, self.first_bin) = (min, max, bin_of(min));
        }
        (self.min, self.max) = (self.min.min(min), self.max.max(max));
        let first_bin = bin_of(self.min);
        (self.bins).splice(..0, std::iter::repeat_n(0, self.first_bin - first_bin));
        self.bins.resize(bin_of(self.max) - first_bin + 1, 0);
        self.first_bin = first_bin;
    }

    pub(crate) fn mean(&self) -> u64 {
        self.sum.checked_div(self.count).unwrap_or(0)
    }

    /// At most `limit` bins on a logarithmic scale: the least duration of each, and its count.
    pub(crate) fn coarsened(&self, limit: usize) -> Vec<(u64, u64)> {
        let width = self.bins.len().div_ceil(limit.max(1)).max(1);
        let groups = self.bins.chunks(width).enumerate();
        groups
            .map(|(index, bins)| {
                let least = least_in(self.first_bin + index * width);
                (least.max(self.min), bins.iter().sum())
            })
            .collect()
    }
}

#[inline(always)]
fn bin_of(nanos: u64) -> usize {
    let shift = (nanos | STEPS as u64).ilog2() - STEP_BITS;
    shift as usize * STEPS + (nanos >> shift) as usize
}

fn least_in(bin: usize) -> u64 {
    let shift = (bin / STEPS).saturating_sub(1);
    ((bin - shift * STEPS) as u64) << shift
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn bins_follow_each_other_without_holes() {
        for bin in 1..=bin_of(u64::MAX) {
            let least = least_in(bin);
            assert_eq!((bin_of(least - 1), bin_of(least)), (bin - 1, bin));
        }
    }

    #[test]
    fn merging_is_like_adding() {
        let of = |durations: &[u64]| {
            let mut histogram = Histogram::default();
            durations.iter().for_each(|&nanos| histogram.add(nanos));
            histogram
        };
        let mut merged = of(&[1000, 40]);
        merged.merge(&of(&[0, 41, 70_000]));
        assert_eq!(merged, of(&[70_000, 41, 40, 0, 1000]));
        assert_eq!(merged.coarsened(3), [(0, 3), (80, 1), (3072, 1)]);
    }
}
