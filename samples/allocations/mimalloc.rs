// what: has mimalloc for its global allocator, frees all that `tidy` allocates, and leaks 1,000 bytes in `leak`
// build: rustc -g -O {src} -o {out} -l mimalloc
use std::alloc::{GlobalAlloc, Layout};
use std::hint::black_box;

unsafe extern "C" {
    fn mi_malloc_aligned(size: usize, align: usize) -> *mut u8;
    fn mi_realloc_aligned(block: *mut u8, size: usize, align: usize) -> *mut u8;
    fn mi_free(block: *mut u8);
}

struct Mimalloc;

// SAFETY: each function passes its arguments on to mimalloc's, which has the same contract.
unsafe impl GlobalAlloc for Mimalloc {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: as above.
        unsafe { mi_malloc_aligned(layout.size(), layout.align()) }
    }

    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        // SAFETY: as above.
        unsafe { mi_realloc_aligned(block, size, layout.align()) }
    }

    unsafe fn dealloc(&self, block: *mut u8, _: Layout) {
        // SAFETY: as above.
        unsafe { mi_free(block) }
    }
}

#[global_allocator]
static ALLOCATOR: Mimalloc = Mimalloc;

#[inline(never)]
fn tidy() {
    let mut words = Vec::new();
    for number in 0..100 {
        words.push(black_box(number).to_string());
    }
    black_box(words);
}

#[inline(never)]
fn leak() {
    black_box(Vec::<u8>::with_capacity(1000).leak());
}

fn main() {
    tidy();
    leak();
}
