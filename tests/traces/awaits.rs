//! One task that waits two async fns deep, on the smallest of executors.

use std::pin::Pin;
use std::task::{Context, Poll, Waker};

async fn inner() {
    let mut is_ready = false;
    std::future::poll_fn(|_| match std::mem::replace(&mut is_ready, true) {
        true => Poll::Ready(()),
        false => Poll::Pending,
    })
    .await;
}

async fn outer() {
    inner().await;
}

fn main() {
    let mut task: Pin<Box<dyn Future<Output = ()>>> = Box::pin(outer());
    let mut context = Context::from_waker(Waker::noop());
    while task.as_mut().poll(&mut context).is_pending() {}
}
