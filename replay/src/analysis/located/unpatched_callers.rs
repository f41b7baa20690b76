//! Which unpatched functions lie between a recorded frame and a call that one of them makes.
//!
//! The call's return address tells only the innermost. But each was traced once, so its sites tell
//! from where it is called.

use rustc_hash::FxHashMap;

/// A search through a compiler's functions would otherwise not end.
const MOST_STEPS: usize = 500;

/// The recorded calls of the unpatched functions, which go by the numbers of their bodies.
#[derive(Default)]
pub(super) struct UnpatchedCallers<S> {
    /// By callee: each site, and the body that it is in.
    calls: FxHashMap<u32, Vec<(S, u32)>>,
}

impl<S: Copy> UnpatchedCallers<S> {
    pub(super) fn add(&mut self, callee: u32, site: S, caller: u32) {
        self.calls.entry(callee).or_default().push((site, caller));
    }

    pub(super) fn is_unpatched(&self, body: u32) -> bool {
        self.calls.contains_key(&body)
    }

    /// Each way from `top` to `callee` through unpatched functions, as sites from the outermost on.
    /// There are none if they are too many to find, or if recursion makes them endless.
    pub(super) fn ways(&self, top: u32, callee: u32) -> Vec<Vec<S>> {
        let (mut ways, mut steps) = (Vec::new(), 0);
        let mut pending = vec![(callee, Vec::new())];
        while let Some((body, below)) = pending.pop() {
            for &(site, caller) in self.calls.get(&body).into_iter().flatten() {
                let way = [&[site], &below[..]].concat();
                match caller == top {
                    true => ways.push(way),
                    false => pending.push((caller, way)),
                }
                steps += 1;
            }
            if steps > MOST_STEPS {
                return Vec::new();
            }
        }
        ways
    }
}

#[cfg(test)]
mod tests {
    use super::UnpatchedCallers;

    #[test]
    fn a_way_leads_through_unpatched_functions_only_and_recursion_has_none() {
        let mut callers = UnpatchedCallers::default();
        for (callee, site, caller) in [(2, 'a', 1), (3, 'b', 2), (3, 'c', 9), (3, 'd', 1)] {
            callers.add(callee, site, caller);
        }
        assert_eq!(callers.ways(1, 3), [vec!['d'], vec!['a', 'b']]);
        assert_eq!(callers.ways(9, 3), [['c']]);
        assert!(callers.ways(7, 3).is_empty());
        callers.add(2, 'e', 3);
        assert!(callers.ways(1, 3).is_empty());
    }
}
