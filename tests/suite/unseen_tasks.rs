//! What `--async` cannot see, it says: with the true cause, and a remedy that fits.

use fntrace_tests::{Output, Scratch, require};

/// What all the programs begin with.
const PROGRAM: &str = "
use std::future::{Future, pending};
use std::hint::black_box;
use std::pin::{Pin, pin};
use std::task::{Context, Waker};
#[inline(never)]
fn poll(future: Pin<&mut dyn Future<Output = ()>>) {
    _ = black_box(future).poll(&mut Context::from_waker(Waker::noop()));
}
async fn idle() { pending().await }
";

/// Builds a program with more items, and records it.
fn record(scratch: &Scratch, items: &str, options: &str) -> Output {
    scratch.write("app.rs", format!("{PROGRAM}{items}"));
    let rustc = format!("RUSTC_BOOTSTRAP=1 rustc --edition 2021 -A warnings {options} app.rs");
    scratch.run_script(&rustc);
    record_again(scratch)
}

fn record_again(scratch: &Scratch) -> Output {
    let record = scratch.fntrace("record --async --no-sched ./app");
    record.finish().expect_status(0)
}

fn compiler(scratch: &Scratch) -> String {
    let version = scratch.command("rustc").arg("-V").stdout();
    Vec::from_iter(version.split(' ').take(2)).join(" ")
}

const POLLS_IDLE: &str = "fn main() { poll(pin!(idle())) }";

#[test]
fn a_layout_that_is_not_recognised_is_laid_to_the_compiler() {
    let scratch = Scratch::empty();
    assert_eq!(record(&scratch, POLLS_IDLE, "-g").stderr, "");
    let program = scratch.read("app");
    // As if another rustc had renamed a future's state, or all that belongs to an async fn.
    for (name, renamed, phrase) in [
        ("__state\0", "__phase\0", "no task is shown for app::idle"),
        ("\\{async_fn", "{later_fn", "no async tasks can be seen"),
    ] {
        let name = regex::bytes::Regex::new(name).unwrap();
        scratch.write("app", name.replace_all(&program, renamed.as_bytes()));
        let phrases = [phrase, "does not recognise", &compiler(&scratch)];
        let recorded = record_again(&scratch).expect_message(&phrases);
        let report = scratch.run("report --async").expect_status(1);
        for output in [recorded, report] {
            assert!(!output.stderr.contains("debug = true"), "{output}");
        }
    }
}

#[test]
fn only_a_build_without_types_is_told_to_add_them() {
    let scratch = Scratch::empty();
    for level in ["0", "line-tables-only", "limited"] {
        let recorded = record(&scratch, POLLS_IDLE, &format!("-C debuginfo={level}"));
        recorded.expect_message(&["no async tasks", "debug = true"]);
    }
    let recorded = record(&scratch, "fn main() {}", "-g").expect_message(&["no async fn"]);
    assert!(!recorded.stderr.contains("debug = true"), "{recorded}");
}

#[test]
fn a_future_that_is_inlined_behind_an_untyped_pointer_is_named() {
    let executor = "
        async fn hidden() { black_box(1); pending().await }
        unsafe fn step<F: Future>(task: *mut ()) -> bool {
            Pin::new_unchecked(&mut *task.cast::<F>()).poll(&mut Context::from_waker(Waker::noop())).is_ready()
        }
        fn run<F: Future>(mut future: F) {
            unsafe { black_box(step::<F> as unsafe fn(*mut ()) -> bool)((&raw mut future).cast()) };
        }
        fn main() { run(hidden()) }";
    let recorded = record(&Scratch::empty(), executor, "-g -O");
    recorded.expect_message(&[
        "no task is shown for app::hidden",
        "inlined the future into step",
    ]);
}

#[test]
fn async_fns_that_share_their_code_are_named() {
    require!(Compiler("gcc -fuse-ld=lld"));
    let twins = "
        async fn left() { black_box(1); pending().await }
        async fn right() { black_box(1); pending().await }
        fn main() { poll(pin!(left())); poll(pin!(right())) }";
    let options = "-g -O -C panic=abort -Z location-detail=none -Z merge-functions=disabled \
                   -C link-arg=-fuse-ld=lld -C link-arg=-Wl,--icf=all";
    record(&Scratch::empty(), twins, options)
        .expect_message(&["no task is shown for app::", "merged"]);
}

#[test]
fn a_stack_that_is_cut_ends_in_a_question_mark() {
    let scratch = Scratch::empty();
    let items = "
        async fn deep(levels: u32) { if levels == 0 { idle().await } else { Box::pin(deep(levels - 1)).await } }
        struct Both<A, B>(A, B);
        impl<A: Future, B: Future> Future for Both<A, B> {
            type Output = ();
            fn poll(self: Pin<&mut Self>, context: &mut Context) -> std::task::Poll<()> {
                let Both(a, b) = unsafe { self.get_unchecked_mut() };
                _ = unsafe { (Pin::new_unchecked(a).poll(context), Pin::new_unchecked(b).poll(context)) };
                std::task::Poll::Pending
            }
        }
        async fn tree(levels: u32) {
            if levels == 0 { idle().await } else { Both(Box::pin(tree(levels - 1)), Box::pin(tree(levels - 1))).await }
        }
        fn main() {
            for levels in [2, 60] { poll(pin!(deep(levels))) }
            for levels in [2, 7] { poll(pin!(tree(levels))) }
        }";
    record(&scratch, items, "-g");
    for (task, is_cut) in [(1, false), (2, true), (3, false), (4, true)] {
        let rows = scratch.rows(&format!("--async --tid {task}"));
        let mut ends = rows
            .iter()
            .map(|row| row["stack"].as_array().unwrap().last().unwrap());
        assert_eq!(ends.any(|end| end == "?"), is_cut, "{rows:#?}");
    }
}
