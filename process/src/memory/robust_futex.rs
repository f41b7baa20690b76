//! A word in shared memory that holds our thread's id until we die.
//!
//! A robust mutex of the C library keeps its list pointers beside the word, where the traced program
//! could choose what we write to. Here they lie in a private page, just below a second mapping of
//! the shared one. The thread gives up the C library's own list, for which it has no use.

use super::mapping::{Mapping, page_size};
use crate::tid::Tid;
use std::marker::PhantomData;
use std::sync::Arc;
use std::sync::atomic::{AtomicPtr, AtomicU32, Ordering::SeqCst};
use std::{io, ptr};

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
    static HEAD: Head = Head {
        list: Node { next: AtomicPtr::default() },
        word_offset: page_size() as usize,
        pending: 0,
    };
}

/// The first word of a shared mapping, which the kernel changes when our thread dies.
pub struct RobustFutex {
    /// Our node's page, and the page with the word.
    pages: Arc<Mapping>,
    /// It must be dropped on the thread whose list it is in.
    thread: PhantomData<*mut Node>,
}

impl RobustFutex {
    /// Puts the calling thread's id into the word, until this is dropped.
    pub fn hold(shared: &Mapping) -> io::Result<Self> {
        let this = Self {
            pages: Mapping::private(2 * page_size())?,
            thread: PhantomData,
        };
        let size = page_size() as usize;
        let flags = libc::MREMAP_MAYMOVE | libc::MREMAP_FIXED;
        let second = this.pages.start().wrapping_add(size);
        // SAFETY: with an old size of 0 this leaves `shared` alone, and replaces only our second page.
        let mapped = unsafe { libc::mremap(shared.start().cast(), 0, size, flags, second) };
        if mapped == libc::MAP_FAILED {
            return Err(io::Error::last_os_error());
        }
        HEAD.with(|head| {
            let first = &head.list.next;
            if first.load(SeqCst).is_null() {
                first.store(ptr::from_ref(&head.list).cast_mut(), SeqCst);
                // SAFETY: the head is a whole, empty list, and lasts until the thread has ended.
                unsafe { libc::syscall(libc::SYS_set_robust_list, head, size_of::<Head>()) };
            }
            this.node().next.store(first.load(SeqCst), SeqCst);
            first.store(this.pages.start().cast(), SeqCst);
        });
        this.word().store(Tid::ours().0 as u32, SeqCst);
        Ok(this)
    }

    fn node(&self) -> &Node {
        // SAFETY: the page is ours until the drop, and zeroes are a valid node.
        unsafe { &*self.pages.start().cast() }
    }

    fn word(&self) -> &AtomicU32 {
        // SAFETY: the second page is ours until the drop, and any bytes are a valid word.
        unsafe { &*self.pages.start().add(page_size() as usize).cast() }
    }
}

impl Drop for RobustFutex {
    fn drop(&mut self) {
        self.word().store(0, SeqCst);
        let (ours, after) = (self.pages.start().cast(), self.node().next.load(SeqCst));
        HEAD.with(|head| {
            let mut before = &head.list;
            // A node that has a successor is in the list.
            while !after.is_null()
                && (before.next.compare_exchange(ours, after, SeqCst, SeqCst)).is_err()
            {
                // SAFETY: the list holds only live nodes, and ours comes before its end.
                before = unsafe { &*before.next.load(SeqCst) };
            }
        });
    }
}
