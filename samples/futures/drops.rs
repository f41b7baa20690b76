// what: Polls futures once and drops them unfinished, each held in another way. Prints the name of each as it is dropped.
// build: rustc --edition 2021 -g {src} -o {out}
use std::cell::RefCell;
use std::collections::{HashMap, VecDeque};
use std::future::{Future, pending};
use std::hint::black_box;
use std::mem::{self, ManuallyDrop};
use std::pin::{Pin, pin};
use std::rc::Rc;
use std::sync::{Arc, Mutex};
use std::task::{Context, Waker};
use std::{panic, process, thread};

type Task = Pin<Box<dyn Future<Output = ()> + Send>>;

struct Witness(&'static str);

impl Drop for Witness {
    #[inline(never)]
    fn drop(&mut self) {
        println!("{}", self.0);
    }
}

macro_rules! witnessed {
    ($($name:ident)*) => {$(
        async fn $name() {
            let _witness = Witness(stringify!($name));
            pending().await
        }
    )*};
}

witnessed!(in_box in_dyn_box on_stack in_option in_struct in_vec in_vec_of_boxes in_queue in_map in_array in_rc in_arc);
witnessed!(in_manually_drop by_raw_pointer replaced on_another_thread while_unwinding);
witnessed!(kept_in_box kept_in_dyn_box);

/// Its drop has nothing to do.
async fn plain_in_box() {
    black_box(1);
    pending().await
}

async fn plain_in_dyn_box() {
    black_box(2);
    pending().await
}

async fn plain_on_stack() {
    black_box(3);
    pending().await
}

async fn generic<T: Default>() {
    let _held = (Witness("generic"), black_box(T::default()));
    pending().await
}

/// Its result is returned through a pointer, so the future is the second argument of its poll.
async fn large_result() -> [u64; 8] {
    let _witness = Witness("large_result");
    pending().await
}

/// Unoptimised, its poll has so large a frame that it begins with a loop which probes the stack.
async fn large_frame() {
    let _witness = Witness("large_frame");
    black_box([0_u8; 100_000]);
    pending().await
}

struct Owner;

impl Owner {
    async fn method(&self) {
        let _witness = Witness("Owner::method");
        pending().await
    }
}

struct Slot<F> {
    turns: u64,
    future: F,
}

/// Goes through a vtable, so that no poll is inlined.
#[inline(never)]
fn poll<T>(future: Pin<&mut (dyn Future<Output = T> + '_)>) {
    _ = black_box(future).poll(&mut Context::from_waker(Waker::noop()));
}

fn poll_in_place(future: &mut impl Future<Output = ()>) {
    // SAFETY: every caller drops the future where it is.
    poll(unsafe { Pin::new_unchecked(future) });
}

fn boxed<F: Future>(future: F) -> Pin<Box<F>> {
    let mut future = Box::pin(future);
    poll(future.as_mut());
    future
}

fn erased(future: impl Future<Output = ()> + Send + 'static) -> Task {
    black_box(boxed(future))
}

fn in_boxes() {
    drop(boxed(in_box()));
    drop(erased(in_dyn_box()));
    drop(boxed(generic::<u8>()));
    drop(erased(generic::<String>()));
    drop(boxed(large_result()));
    drop(erased(large_frame()));
    drop(boxed(Owner.method()));
    drop(boxed(plain_in_box()));
    println!("plain_in_box");
    drop(erased(plain_in_dyn_box()));
    println!("plain_in_dyn_box");
}

fn in_place() {
    poll(pin!(on_stack()));
    // Once optimised, this drop leaves no trace in the program at all.
    if cfg!(debug_assertions) {
        poll(pin!(plain_on_stack()));
        println!("plain_on_stack");
    }

    let mut option = Box::leak(Box::new(Some(in_option())));
    poll_in_place(option.as_mut().unwrap());
    **black_box(&mut option) = None;

    let mut slot = Box::new(Slot {
        turns: 0,
        future: in_struct(),
    });
    slot.turns += 1;
    poll_in_place(&mut slot.future);
    drop(slot);

    let mut manual = ManuallyDrop::new(in_manually_drop());
    poll_in_place(&mut *manual);
    // SAFETY: it is not used again.
    unsafe { ManuallyDrop::drop(&mut manual) };

    let raw = Box::into_raw(Box::new(by_raw_pointer()));
    // SAFETY: the pointer is valid until it is dropped, and is not used again.
    unsafe {
        poll_in_place(&mut *raw);
        black_box(raw).drop_in_place();
    }

    let mut twice = boxed(replaced());
    twice.set(replaced());
    poll(twice.as_mut());
}

fn in_collections() {
    Vec::from_iter((0..3).map(|_| in_vec()))
        .iter_mut()
        .for_each(poll_in_place);
    [in_array(), in_array()].iter_mut().for_each(poll_in_place);
    drop(vec![boxed(in_vec_of_boxes()), boxed(in_vec_of_boxes())]);
    drop(VecDeque::from([erased(in_queue()), erased(in_queue())]));
    drop(HashMap::from([(1, erased(in_map()))]));

    let shared = Rc::new(RefCell::new(in_rc()));
    poll_in_place(&mut *shared.borrow_mut());
    let shared = Arc::new(Mutex::new(Some(in_arc())));
    poll_in_place(shared.lock().unwrap().as_mut().unwrap());
}

fn main() {
    mem::forget(boxed(kept_in_box()));
    let _kept = erased(kept_in_dyn_box());
    in_boxes();
    in_place();
    in_collections();

    let task = erased(on_another_thread());
    thread::spawn(move || drop(task)).join().unwrap();
    _ = panic::catch_unwind(|| {
        let _task = boxed(while_unwinding());
        panic::resume_unwind(Box::new(()));
    });
    process::exit(0);
}
