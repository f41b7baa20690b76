//! Pointers, named by the way in which a function has obtained them.

use std::ops::Range;

/// A pointer that takes more loads than this to reach from a root is not followed.
const MAX_LOADS: usize = 3;

/// Where a chain of pointers starts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Root {
    /// The stack. Offset 0 is where the stack pointer was before the function was called.
    Frame,
    /// The module. Offsets are file addresses.
    Image,
    /// What the word at this spot pointed to at the entry.
    Argument(u32),
    /// What the call at this address returned.
    Result(u64),
}

/// The memory that one pointer leads to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Object {
    pub(crate) root: Root,
    /// The offset of each pointer that is loaded on the way from the root.
    loads: [i32; MAX_LOADS],
    depth: u8,
}

impl Object {
    pub(crate) fn loads(&self) -> &[i32] {
        &self.loads[..self.depth.into()]
    }

    /// The further loads that lead from `outer` to it, if any do.
    pub(crate) fn path_from(&self, outer: &Object) -> Option<&[i32]> {
        (self.loads().strip_prefix(outer.loads())).filter(|_| self.root == outer.root)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Pointer {
    pub(crate) object: Object,
    pub(crate) offset: i64,
    /// Whether an index is added, or a loop moves it on.
    pub(crate) varies: bool,
}

impl Pointer {
    pub(crate) fn to(root: Root) -> Self {
        let loads = [0; MAX_LOADS];
        Pointer::start_of(Object {
            root,
            loads,
            depth: 0,
        })
    }

    fn start_of(object: Object) -> Self {
        Pointer {
            object,
            offset: 0,
            varies: false,
        }
    }

    pub(crate) fn in_frame(offset: i64) -> Self {
        Pointer::to(Root::Frame).plus(offset)
    }

    pub(crate) fn plus(self, bytes: i64) -> Self {
        let offset = self.offset.saturating_add(bytes);
        Pointer { offset, ..self }
    }

    pub(crate) fn varying(mut self) -> Self {
        self.varies = true;
        self
    }

    /// The pointer that lies where this one points.
    pub(crate) fn load(self) -> Option<Self> {
        let mut object = self.object;
        *object.loads.get_mut(usize::from(object.depth))? = self.offset.try_into().ok()?;
        object.depth += 1;
        Some(Pointer::start_of(object))
    }

    pub(crate) fn is_in_frame(self) -> bool {
        self.object.root == Root::Frame && self.object.depth == 0
    }

    pub(crate) fn bytes(self, size: u64) -> Range<i64> {
        self.offset..self.offset.saturating_add_unsigned(size)
    }
}
