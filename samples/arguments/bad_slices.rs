// what: Passes strings and slices whose pointers or lengths make no sense.
// build: rustc -g {src} -o {out}
// flags: -a -P ::take$ --no-libcall
// replay: --no-args
use std::hint::black_box;
use std::mem::transmute;

#[inline(never)]
fn take(text: &str, numbers: &[u16]) {
    black_box((&text, &numbers));
}

fn main() {
    // The call is made through another type, since such references may not exist.
    let take: fn(*const u8, usize, *const u16, usize) =
        unsafe { transmute(black_box(take as fn(&str, &[u16]))) };
    let (long, numbers) = ([b'x'; 200], [7; 20]);
    take(b"caf\xc3\xa9 \xff\x1b".as_ptr(), 8, numbers.as_ptr(), 2);
    take(long.as_ptr(), usize::MAX, numbers.as_ptr(), usize::MAX);
    take(0 as _, 5, 0x7000_0000_0000_usize as _, 3);
    take(1 as _, 0, 2 as _, 0);
}
