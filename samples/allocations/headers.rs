// what: Its global allocator puts a header before each block of the system's. It leaks one block of 1000 bytes.
// build: rustc -g {src} -o {out}

use std::alloc::{GlobalAlloc, Layout, System};
use std::hint::black_box;

const HEADER: usize = 16;

struct Headed;

#[global_allocator]
static HEADED: Headed = Headed;

fn whole(layout: Layout) -> Layout {
    unsafe { Layout::from_size_align_unchecked(layout.size() + HEADER, HEADER) }
}

unsafe impl GlobalAlloc for Headed {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        unsafe { System.alloc(whole(layout)).add(HEADER) }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        unsafe { System.dealloc(block.sub(HEADER), whole(layout)) }
    }
}

// The standard library grows these, and an optimised build frees them by inlined code.
#[inline(never)]
fn tidy() {
    let mut text = String::new();
    for number in 0..50 {
        text = format!("{text}{number}");
    }
    black_box(text);
}

#[inline(never)]
fn leak() {
    black_box(vec![7u8; 1000].leak());
}

fn main() {
    tidy();
    leak();
}
