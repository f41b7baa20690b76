//! The median and the 99th percentile of any number of durations, in bounded memory.

/// Up to this many durations are kept as they are.
const MAX_EXACT: usize = 4096;
/// Beyond that, each is counted by this many of its leading bits, which is good to 0.4%.
const BITS: u32 = 8;
const HALF: usize = 1 << (BITS - 1);

#[derive(Clone, Debug, Default)]
pub(super) struct Quantiles {
    exact: Vec<u64>,
    /// Counts by bucket, from `first` on. While it is empty, `exact` has everything.
    counts: Vec<u64>,
    first: usize,
}

impl Quantiles {
    #[inline]
    pub(super) fn add(&mut self, nanos: u64) {
        if self.counts.is_empty() && self.exact.len() < MAX_EXACT {
            self.exact.push(nanos);
        } else {
            self.count(bucket(nanos), 1);
        }
    }

    pub(super) fn merge(&mut self, other: &Self) {
        other.exact.iter().for_each(|&nanos| self.add(nanos));
        for (index, &count) in (other.first..).zip(&other.counts) {
            self.count(index, count);
        }
    }

    #[inline]
    fn count(&mut self, bucket: usize, count: u64) {
        if !(self.first..self.first + self.counts.len()).contains(&bucket) {
            self.make_room(bucket);
        }
        self.counts[bucket - self.first] += count;
    }

    #[cold]
    fn make_room(&mut self, wanted: usize) {
        if self.counts.is_empty() {
            self.first = wanted;
        }
        let missing = self.first.saturating_sub(wanted);
        self.counts.splice(..0, std::iter::repeat_n(0, missing));
        self.first -= missing;
        (self.counts).resize(self.counts.len().max(wanted - self.first + 1), 0);
        for nanos in std::mem::take(&mut self.exact) {
            self.count(bucket(nanos), 1);
        }
    }

    /// The least duration that `percent` of all do not exceed.
    pub(super) fn percentile(&mut self, percent: u64) -> u64 {
        let total = self.exact.len() as u64 + self.counts.iter().sum::<u64>();
        let mut rank = (total * percent).div_ceil(100).saturating_sub(1);
        if !self.exact.is_empty() {
            return *self.exact.select_nth_unstable(rank as usize).1;
        }
        for (index, &count) in (self.first..).zip(&self.counts) {
            match rank.checked_sub(count) {
                Some(rest) => rank = rest,
                None => return middle(index),
            }
        }
        0
    }
}

#[inline]
fn bucket(nanos: u64) -> usize {
    let shift = (u64::BITS - nanos.leading_zeros()).saturating_sub(BITS);
    shift as usize * HALF + (nanos >> shift) as usize
}

fn middle(bucket: usize) -> u64 {
    let shift = (bucket / HALF).saturating_sub(1);
    (((bucket - shift * HALF) as u64) << shift) + (1 << shift) / 2
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn few_durations_are_exact_and_many_are_close() {
        for (seed, count) in [1, 2, 100, MAX_EXACT, MAX_EXACT + 1, 50_000]
            .into_iter()
            .enumerate()
        {
            let mut rng = fastrand::Rng::with_seed(seed as u64);
            let mut all: Vec<_> = (0..count).map(|_| rng.u64(..) >> rng.u32(..64)).collect();
            let (mut sum, mut part) = (Quantiles::default(), Quantiles::default());
            let (some, others) = all.split_at(count / 3);
            some.iter().for_each(|&nanos| sum.add(nanos));
            others.iter().for_each(|&nanos| part.add(nanos));
            sum.merge(&part);
            all.sort_unstable();
            for percent in [50, 99] {
                let expected = all[(count * percent).div_ceil(100) - 1];
                let allowed = if count > MAX_EXACT { expected / 256 } else { 0 };
                let found = sum.percentile(percent as u64);
                assert!(
                    found.abs_diff(expected) <= allowed,
                    "{found} for {expected} of {count}"
                );
            }
        }
    }
}
