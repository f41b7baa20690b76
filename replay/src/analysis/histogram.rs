//! Histograms of durations in bounded memory, for the report's percentiles and the browser's chart.

/// For percentiles: exact for up to 4096 durations, and good to 0.4% beyond that.
pub(crate) type FineHistogram = Histogram<7, 4096>;
/// For a chart, and small enough to keep for every function.
pub type CoarseHistogram = Histogram<2, 0>;

/// Counts durations in bins, of which each doubling of the duration has `1 << STEP_BITS`. While there
/// are at most `MAX_EXACT` durations, it keeps them as they are instead.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Histogram<const STEP_BITS: u32, const MAX_EXACT: usize> {
    /// How many durations it has.
    pub count: u64,
    /// The shortest, or 0 if there is none.
    pub min: u64,
    /// The longest, or 0 if there is none.
    pub max: u64,
    sum: u64,
    exact: Vec<u64>,
    /// The bins from that of `min` to that of `max`. While there are none, `exact` has everything.
    bins: Vec<u64>,
    first_bin: usize,
}

impl<const STEP_BITS: u32, const MAX_EXACT: usize> Histogram<STEP_BITS, MAX_EXACT> {
    const STEPS: usize = 1 << STEP_BITS;

    #[inline(always)]
    pub(crate) fn add(&mut self, nanos: u64) {
        if nanos < self.min || nanos > self.max || self.count <= MAX_EXACT as u64 {
            self.make_room(nanos, nanos, 1);
        }
        self.count += 1;
        self.sum = self.sum.saturating_add(nanos);
        self.store(nanos);
    }

    pub(crate) fn merge(&mut self, other: &Self) {
        if other.count == 0 {
            return;
        }
        self.make_room(other.min, other.max, other.count);
        self.count += other.count;
        self.sum = self.sum.saturating_add(other.sum);
        other.exact.iter().for_each(|&nanos| self.store(nanos));
        for (bin, count) in (other.first_bin..).zip(&other.bins) {
            self.bins[bin - self.first_bin] += count;
        }
    }

    #[inline(always)]
    fn store(&mut self, nanos: u64) {
        match self.bins.get_mut(Self::bin_of(nanos) - self.first_bin) {
            Some(count) => *count += 1,
            None => self.exact.push(nanos),
        }
    }

    /// Prepares for `more` durations from `min` to `max`.
    #[cold]
    fn make_room(&mut self, min: u64, max: u64, more: u64) {
        let least = if self.count == 0 { min } else { self.min };
        (self.min, self.max) = (least.min(min), self.max.max(max));
        if self.count + more <= MAX_EXACT as u64 {
            return;
        }
        let first_bin = Self::bin_of(self.min);
        let missing = self.first_bin.saturating_sub(first_bin);
        self.bins.splice(..0, std::iter::repeat_n(0, missing));
        self.bins.resize(Self::bin_of(self.max) - first_bin + 1, 0);
        self.first_bin = first_bin;
        for nanos in std::mem::take(&mut self.exact) {
            self.store(nanos);
        }
    }

    /// 0 if there is no duration.
    pub fn mean(&self) -> u64 {
        self.sum.checked_div(self.count).unwrap_or(0)
    }

    /// The least duration that `percent` of all do not exceed, or else the middle of its bin.
    pub(crate) fn percentile(&mut self, percent: u64) -> u64 {
        let mut rank = (self.count * percent).div_ceil(100).saturating_sub(1);
        if !self.exact.is_empty() {
            return *self.exact.select_nth_unstable(rank as usize).1;
        }
        for (bin, &count) in (self.first_bin..).zip(&self.bins) {
            if rank < count {
                let (least, width) = Self::extent_of(bin);
                return least + width / 2;
            }
            rank -= count;
        }
        0
    }

    #[inline(always)]
    fn bin_of(nanos: u64) -> usize {
        let shift = (nanos | Self::STEPS as u64).ilog2() - STEP_BITS;
        shift as usize * Self::STEPS + (nanos >> shift) as usize
    }

    /// The least duration in a bin, and the bin's width.
    fn extent_of(bin: usize) -> (u64, u64) {
        let shift = (bin / Self::STEPS).saturating_sub(1);
        (((bin - shift * Self::STEPS) as u64) << shift, 1 << shift)
    }
}

impl CoarseHistogram {
    /// At most `limit` bins on a logarithmic scale: the least duration of each, and its count.
    pub fn coarsened(&self, limit: usize) -> Vec<(u64, u64)> {
        let width = self.bins.len().div_ceil(limit.max(1)).max(1);
        let groups = self.bins.chunks(width).enumerate();
        groups
            .map(|(index, bins)| {
                let (least, _) = Self::extent_of(self.first_bin + index * width);
                (least.max(self.min), bins.iter().sum())
            })
            .collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn of<const BITS: u32, const EXACT: usize>(all: &[u64]) -> Histogram<BITS, EXACT> {
        let mut histogram = Histogram::default();
        all.iter().for_each(|&nanos| histogram.add(nanos));
        histogram
    }

    #[test]
    fn bins_follow_each_other_without_holes() {
        let bin_of = CoarseHistogram::bin_of;
        for bin in 1..=bin_of(u64::MAX) {
            let (least, _) = CoarseHistogram::extent_of(bin);
            assert_eq!((bin_of(least - 1), bin_of(least)), (bin - 1, bin));
        }
    }

    #[test]
    fn merging_is_like_adding() {
        let mut merged: CoarseHistogram = of(&[1000, 40]);
        merged.merge(&of(&[0, 41, 70_000]));
        assert_eq!(merged, of(&[70_000, 41, 40, 0, 1000]));
        assert_eq!(merged.coarsened(3), [(0, 3), (80, 1), (3072, 1)]);
    }

    #[test]
    fn few_durations_are_exact_and_many_are_close() {
        const MAX_EXACT: usize = 4096;
        for (seed, count) in (0..).zip([1, 2, 100, MAX_EXACT, MAX_EXACT + 1, 50_000]) {
            let mut rng = fastrand::Rng::with_seed(seed);
            let mut all: Vec<_> = (0..count).map(|_| rng.u64(..) >> rng.u32(..64)).collect();
            let (some, others) = all.split_at(count / 3);
            let mut sum: FineHistogram = of(some);
            sum.merge(&of(others));
            all.sort_unstable();
            for percent in [50, 99] {
                let expected = all[(count * percent).div_ceil(100) - 1];
                let allowed = if count > MAX_EXACT { expected / 256 } else { 0 };
                let found = sum.percentile(percent as u64);
                let error = found.abs_diff(expected);
                assert!(error <= allowed, "{found} for {expected} of {count}");
            }
        }
    }
}
