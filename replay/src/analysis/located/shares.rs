//! Divides measured self time by samples.

use std::hash::Hash;

use fntrace_format::Nanos;
use rustc_hash::FxHashMap;

/// The samples inside some frames.
#[derive(Clone, Copy, Default)]
struct SampleSum {
    time: u64,
    count: u64,
}

impl SampleSum {
    /// How much of a measured time the samples can account for. By chance there may be fewer than
    /// the time calls for, so they may stand for two standard deviations more, and one sample. The
    /// rest was spent where they can't see, such as in the kernel or in a wait that was not recorded.
    fn accounted(self, measured: u64) -> u64 {
        let count = self.count as f64;
        let most = self.time as f64 * (1.0 + 2.0 / count.sqrt() + 1.0 / count);
        measured.min(most as u64)
    }
}

/// What samples have found, by the *owner* whose self time they divide and by some key.
///
/// An owner is a number for the frames that were innermost at the samples, such as that of their name.
/// Samples outside all frames have none, and count for the time that they stand for.
pub(crate) struct Shares<K> {
    owners: FxHashMap<u32, SampleSum>,
    parts: FxHashMap<(Option<u32>, K), u64>,
}

impl<K> Default for Shares<K> {
    fn default() -> Self {
        Self {
            owners: FxHashMap::default(),
            parts: FxHashMap::default(),
        }
    }
}

impl<K: Copy + Eq + Hash> Shares<K> {
    /// Takes a sample, which counts for each of `keys`.
    pub(crate) fn add(
        &mut self,
        owner: Option<u32>,
        time: Nanos,
        keys: impl IntoIterator<Item = K>,
    ) {
        if let Some(owner) = owner {
            self.add_to_owner(
                owner,
                SampleSum {
                    time: time.0,
                    count: 1,
                },
            );
        }
        keys.into_iter()
            .for_each(|key| self.add_part(owner, key, time.0));
    }

    fn add_to_owner(&mut self, owner: u32, more: SampleSum) {
        let sum = self.owners.entry(owner).or_default();
        (sum.time, sum.count) = (sum.time.saturating_add(more.time), sum.count + more.count);
    }

    fn add_part(&mut self, owner: Option<u32>, key: K, time: u64) {
        let part = self.parts.entry((owner, key)).or_default();
        *part = part.saturating_add(time);
    }

    /// Takes in another's samples.
    pub(crate) fn merge(&mut self, other: Self) {
        self.merge_as(other, |owner| owner, |key| key);
    }

    /// Like [`merge`](Self::merge), where the other numbers its owners and keys otherwise.
    pub(crate) fn merge_as(
        &mut self,
        other: Self,
        owner_of: impl Fn(u32) -> u32,
        key_of: impl Fn(K) -> K,
    ) {
        for (owner, sum) in other.owners {
            self.add_to_owner(owner_of(owner), sum);
        }
        for ((owner, key), time) in other.parts {
            self.add_part(owner.map(&owner_of), key_of(key), time);
        }
    }

    /// The part of an owner's self time that [`divide`](Self::divide) gives to no sample.
    pub(crate) fn unaccounted(&self, owner: u32, self_time: u64) -> u64 {
        self_time
            - self
                .owners
                .get(&owner)
                .map_or(0, |sum| sum.accounted(self_time))
    }

    /// Gives each owner and key with its nanoseconds, in no order. Where each sample has one key, an
    /// owner's add up to no more than its self time.
    pub(crate) fn divide(&self, self_time: impl Fn(u32) -> u64) -> Vec<(Option<u32>, K, u64)> {
        let scaled = |(&(owner, key), &time): (&(Option<u32>, K), &u64)| {
            let sum = owner.and_then(|owner| Some((self.owners.get(&owner)?, self_time(owner))));
            let nanos = sum.map_or(time, |(sum, measured)| {
                let part = u128::from(time) * u128::from(sum.accounted(measured));
                (part / u128::from(sum.time.max(1))) as u64
            });
            (owner, key, nanos)
        };
        self.parts.iter().map(scaled).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn divided(samples: &[(Option<u32>, char, usize)], self_time: u64) -> Vec<(char, u64)> {
        let mut shares = Shares::default();
        for &(owner, key, count) in samples {
            (0..count).for_each(|_| shares.add(owner, Nanos(1000), [key]));
        }
        let parts = shares.divide(|_| self_time).into_iter();
        let mut parts = Vec::from_iter(parts.map(|(_, key, nanos)| (key, nanos)));
        parts.sort_unstable();
        parts
    }

    #[test]
    fn self_time_is_divided_in_proportion() {
        let samples = [(Some(7), 'a', 75), (Some(7), 'b', 25), (None, 'c', 2)];
        assert_eq!(
            divided(&samples, 108_000),
            [('a', 81_000), ('b', 27_000), ('c', 2000)]
        );
        assert_eq!(
            divided(&samples, 400),
            [('a', 300), ('b', 100), ('c', 2000)]
        );
    }

    #[test]
    fn a_long_sleep_is_not_blamed_on_the_few_samples_beside_it() {
        assert_eq!(divided(&[(Some(0), 'a', 4)], 1_000_000_000), [('a', 9000)]);
    }
}
