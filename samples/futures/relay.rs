// what: After a line of input, begins N tasks that another thread finishes. One task lasts throughout, and two stay parked.
// build: rustc --edition 2021 -g {src} -o {out}
use std::future::{Future, pending};
use std::pin::Pin;
use std::sync::mpsc::sync_channel;
use std::task::{Context, Poll, Waker};
use std::{env, io, mem, thread};

type Task = Pin<Box<dyn Future<Output = ()> + Send>>;

struct Yield(bool);

impl Future for Yield {
    type Output = ();

    fn poll(mut self: Pin<&mut Self>, _: &mut Context) -> Poll<()> {
        match mem::replace(&mut self.0, true) {
            true => Poll::Ready(()),
            false => Poll::Pending,
        }
    }
}

fn poll(task: &mut Task) {
    _ = task.as_mut().poll(&mut Context::from_waker(Waker::noop()));
}

fn begin(future: impl Future<Output = ()> + Send + 'static) -> Task {
    let mut task: Task = Box::pin(future);
    poll(&mut task);
    task
}

fn work() {}

/// Its second poll makes many events, so those of the thread that finishes it are dropped sooner.
async fn job() {
    Yield(false).await;
    for _ in 0..1000 {
        work();
    }
}

async fn steady(count: u32) {
    for _ in 0..count {
        Yield(false).await;
    }
}

async fn early() {
    pending().await
}

async fn late() {
    pending().await
}

fn main() {
    let count = env::args().nth(1).map_or(3, |it| it.parse().unwrap());
    mem::forget(begin(early()));
    let mut lasting = begin(steady(count));
    println!("ready");
    io::stdin().lines().next();
    let (jobs, inbox) = sync_channel(1);
    let finisher = thread::spawn(move || {
        for mut task in inbox {
            poll(&mut task);
            mem::forget(task);
        }
    });
    for _ in 0..count {
        jobs.send(begin(job())).unwrap();
        poll(&mut lasting);
    }
    drop(jobs);
    finisher.join().unwrap();
    mem::forget(begin(late()));
}
