//! The sorted children of each item of a tree that so far knows only parents.

pub(super) struct ChildLists {
    /// The children of item `n` are `children[starts[n]..starts[n + 1]]`.
    children: Vec<u32>,
    starts: Vec<u32>,
}

impl ChildLists {
    /// Of `count` items, lists `children`. `key` gives a child's parent, and its rank among its siblings.
    pub(super) fn new<Rank: Ord>(
        count: usize,
        mut children: Vec<u32>,
        key: impl Fn(usize) -> (u32, Rank),
    ) -> Self {
        children.sort_unstable_by_key(|&child| key(child as usize));
        let mut starts = vec![0; count + 1];
        for &child in &children {
            starts[key(child as usize).0 as usize + 1] += 1;
        }
        for index in 1..starts.len() {
            starts[index] += starts[index - 1];
        }
        Self { children, starts }
    }

    pub(super) fn of(&self, item: u32) -> &[u32] {
        let item = item as usize;
        &self.children[self.starts[item] as usize..self.starts[item + 1] as usize]
    }
}
