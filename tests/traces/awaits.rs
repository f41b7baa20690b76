//! One task that waits two async fns deep, on the smallest of executors.

use std::future::Future;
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

/// A wrapper that only passes each poll on.
struct Relay<F>(Pin<Box<F>>);

impl<F: Future> Future for Relay<F> {
    type Output = F::Output;

    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<F::Output> {
        self.0.as_mut().poll(context)
    }
}

fn spawn<F: Future + 'static>(future: F) -> Pin<Box<dyn Future<Output = F::Output>>> {
    Box::pin(Relay(Box::pin(future)))
}

fn main() {
    let mut task = spawn(outer());
    let mut context = Context::from_waker(Waker::noop());
    while task.as_mut().poll(&mut context).is_pending() {}
}
