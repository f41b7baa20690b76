//! A word at the start of each arena that holds our thread's id until we die: a robust futex.
//!
//! A robust mutex of the C library keeps its list pointers beside the word, where the traced program
//! could choose what we write to. Here they lie in a private page, just below a second mapping of
//! the shared one. The thread gives up the C library's own list, for which it has no use.

use crate::mapping::Mapping;
use crate::process::{PAGE, Tid};
use std::sync::atomic::{AtomicPtr, AtomicU32, Ordering::SeqCst};
use std::{io, ptr};

const SIZE: usize = PAGE as usize;

/// The kernel follows `next`. Every pointer is to a live node, or to the head.
#[repr(C)]
struct Node {
    next: AtomicPtr<Node>,
}

/// `struct robust_list_head`.
#[repr(C)]
struct Head {
    list: Node,
    word_offset: usize,
    pending: usize,
}

thread_local! {
    static HEAD: Head = const {
        Head { list: Node { next: AtomicPtr::new(ptr::null_mut()) }, word_offset: SIZE, pending: 0 }
    };
}

/// It must be dropped on the thread that made it, which the pointer ensures.
pub(crate) struct Lifeline(*mut Node);

impl Lifeline {
    pub(crate) fn hold(shared: &Mapping) -> io::Result<Self> {
        let access = libc::PROT_READ | libc::PROT_WRITE;
        let private = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS;
        // SAFETY: a new mapping at a place of the kernel's choice touches nothing of ours.
        let start = unsafe { libc::mmap(ptr::null_mut(), 2 * SIZE, access, private, -1, 0) };
        if start == libc::MAP_FAILED {
            return Err(io::Error::last_os_error());
        }
        let this = Self(start.cast());
        let (flags, place) = (
            libc::MREMAP_MAYMOVE | libc::MREMAP_FIXED,
            start.wrapping_byte_add(SIZE),
        );
        // SAFETY: with an old size of 0 this leaves `shared` alone, and replaces only our second page.
        if unsafe { libc::mremap(shared.start().cast(), 0, SIZE, flags, place) } == libc::MAP_FAILED
        {
            return Err(io::Error::last_os_error());
        }
        HEAD.with(|head| {
            if head.list.next.load(SeqCst).is_null() {
                head.list
                    .next
                    .store(ptr::from_ref(&head.list).cast_mut(), SeqCst);
                // SAFETY: the head is a whole, empty list, and lasts until the thread has ended.
                unsafe { libc::syscall(libc::SYS_set_robust_list, head, size_of::<Head>()) };
            }
            this.node().next.store(head.list.next.load(SeqCst), SeqCst);
            head.list.next.store(this.0, SeqCst);
        });
        this.word().store(Tid::ours().0 as u32, SeqCst);
        Ok(this)
    }

    fn node(&self) -> &Node {
        // SAFETY: the page is ours until the drop, and zeroes are a valid node.
        unsafe { &*self.0 }
    }

    fn word(&self) -> &AtomicU32 {
        // SAFETY: so is the page after it.
        unsafe { &*self.0.wrapping_byte_add(SIZE).cast() }
    }
}

impl Drop for Lifeline {
    fn drop(&mut self) {
        self.word().store(0, SeqCst);
        let after = self.node().next.load(SeqCst);
        HEAD.with(|head| {
            let mut before = &head.list;
            // A node that has a successor is in the list.
            while !after.is_null()
                && before
                    .next
                    .compare_exchange(self.0, after, SeqCst, SeqCst)
                    .is_err()
            {
                // SAFETY: the list holds only live nodes, and ours comes before its end.
                before = unsafe { &*before.next.load(SeqCst) };
            }
        });
        // SAFETY: both pages are ours, and nothing leads to them any more.
        unsafe { libc::munmap(self.0.cast(), 2 * SIZE) };
    }
}
