use std::future::{Future, pending};
use std::hint::black_box;
use std::pin::Pin;
use std::task::{Context, Waker};

#[inline(never)]
fn poll_once(future: Pin<&mut dyn Future<Output = ()>>) {
    let _ = black_box(future).poll(&mut Context::from_waker(Waker::noop()));
}

#[inline(never)]
fn cancel<F>(mut slot: Pin<&mut Option<F>>) {
    slot.set(None);
}

async fn cancelled() {
    let _held = black_box(Box::new(1));
    pending().await
}

fn main() {
    let mut slot = Box::pin(Some(cancelled()));
    poll_once(slot.as_mut().as_pin_mut().unwrap());
    cancel(black_box(slot.as_mut()));
    black_box(&slot);
}
