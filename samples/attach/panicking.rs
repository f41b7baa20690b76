// what: panics and recovers through several frames, over and over, until stdin ends
// build: rustc -O {src} -o {out}
use std::io::Read;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::{hint::black_box, panic, thread, time::Duration};

static OVER: AtomicBool = AtomicBool::new(false);

unsafe extern "C" {
    fn prctl(option: i32, ...) -> i32;
}

#[inline(never)]
fn descend(depth: u32) -> u32 {
    if depth == 0 {
        thread::sleep(Duration::from_millis(2));
        panic::resume_unwind(Box::new(7));
    }
    black_box(descend(black_box(depth - 1))) + 1
}

fn main() {
    // SAFETY: PR_SET_PTRACER takes a number.
    unsafe { prctl(0x5961_6d61, -1_i64) };
    let worker = thread::spawn(|| {
        println!("ready");
        while !OVER.load(Relaxed) {
            let payload = panic::catch_unwind(|| descend(5)).unwrap_err();
            assert_eq!(payload.downcast_ref(), Some(&7));
        }
    });
    std::io::stdin().read_to_end(&mut Vec::new()).unwrap();
    OVER.store(true, Relaxed);
    worker.join().unwrap();
    println!("all right");
}
