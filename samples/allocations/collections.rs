// what: Grows and leaks collections. `--cfg bump` gives it an allocator of its own, with an arena from malloc.
// build: rustc -g {src} -o {out}

use std::collections::BTreeMap;
use std::hint::black_box;

#[cfg(bump)]
mod bump {
    use std::alloc::{GlobalAlloc, Layout};
    use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

    unsafe extern "C" {
        fn malloc(size: usize) -> usize;
    }

    struct Bump(AtomicUsize);

    #[global_allocator]
    static BUMP: Bump = Bump(AtomicUsize::new(0));
    static FREES: AtomicUsize = AtomicUsize::new(0);

    pub fn take_arena() {
        BUMP.0.store(unsafe { malloc(1 << 22) }, Relaxed);
    }

    unsafe impl GlobalAlloc for Bump {
        #[inline(never)]
        unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
            if self.0.load(Relaxed) == 0 {
                take_arena();
            }
            let start = self.0.fetch_add(layout.size() + layout.align(), Relaxed);
            start.next_multiple_of(layout.align()) as *mut u8
        }

        unsafe fn dealloc(&self, _: *mut u8, _: Layout) {
            FREES.fetch_add(1, Relaxed);
        }
    }
}

#[repr(align(256))]
struct Wide(#[expect(unused)] u8);

#[inline(never)]
fn tidy() {
    let mut names = BTreeMap::new();
    let mut numbers = Vec::new();
    for number in 0..200 {
        names.insert(number, "x".repeat(number));
        numbers.push(number);
    }
    numbers.shrink_to_fit();
    black_box((names, numbers, vec![0u8; 5000], Box::new(Wide(1))));
}

#[inline(never)]
fn leak() {
    black_box(vec![7u32; 250].leak());
    black_box(Box::leak(Box::new(Wide(2))));
}

fn main() {
    // The first arena is taken during an allocation, and this one outside any.
    #[cfg(bump)]
    bump::take_arena();
    tidy();
    leak();
}
