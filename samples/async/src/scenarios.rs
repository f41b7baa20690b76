//! What the tasks do.

use std::future::{Future, pending};
use std::hint::black_box;
use std::pin::Pin;
use std::time::{Duration, Instant};

use tokio::sync::{mpsc, oneshot};

use crate::executors::{Alarm, Executor, Yield};

fn millis(count: u64) -> Duration {
    Duration::from_millis(count)
}

/// A long wait three async fns below a task, and a short stretch that blocks its thread.
pub fn deep(executor: Executor) {
    executor.run(async move {
        let (done, is_done) = oneshot::channel();
        executor.spawn(serve(executor, done));
        is_done.await.unwrap();
    });
}

async fn serve(executor: Executor, done: oneshot::Sender<()>) {
    Yield(false).await; // at: serve yields
    let waited = handle(executor).await; // at: serve
    println!("{}", waited.as_nanos());
    hog();
    done.send(()).unwrap();
}

async fn handle(executor: Executor) -> Duration {
    let scratch = black_box([7_u8; 40]);
    let waited = query(executor).await; // at: handle
    black_box(&scratch);
    waited
}

async fn query(executor: Executor) -> Duration {
    Yield(false).await; // at: query yields
    fetch(executor).await // at: query
}

async fn fetch(executor: Executor) -> Duration {
    if executor == Executor::Futures {
        return Alarm::after(millis(400)).await; // at: fetch by alarm
    }
    let sleep = tokio::time::sleep(millis(400));
    let start = Instant::now();
    sleep.await; // at: fetch by sleep
    start.elapsed()
}

#[inline(never)]
fn hog() {
    std::thread::sleep(millis(30));
    black_box(());
}

/// Short tasks, one after another, so that each gets the memory of one before. Prints how many did.
pub fn many(executor: Executor, count: u64) {
    executor.run(async move {
        let (done, mut is_done) = mpsc::unbounded_channel();
        let mut addresses = Vec::with_capacity(count as usize);
        for _ in 0..count {
            executor.spawn(short(done.clone()));
            addresses.push(is_done.recv().await.unwrap());
        }
        addresses.sort_unstable();
        addresses.dedup();
        println!("{}", count - addresses.len() as u64);
    });
}

async fn short(done: mpsc::UnboundedSender<usize>) {
    // What is borrowed across an await lies in the future.
    let place = &done;
    Yield(false).await; // at: short
    done.send(std::ptr::from_ref(place).addr()).unwrap();
}

/// One task that is polled again and again.
pub fn polls(executor: Executor, count: u64) {
    executor.run(async move {
        let (done, is_done) = oneshot::channel();
        executor.spawn(async move {
            for _ in 0..count {
                step().await;
            }
            done.send(()).unwrap();
        });
        is_done.await.unwrap();
    });
}

async fn step() {
    Yield(false).await;
}

/// A wait behind a box, a trait object, a reference and recursion.
pub fn boxed(executor: Executor) {
    executor.run(async move {
        let (done, is_done) = oneshot::channel();
        executor.spawn(async move {
            Box::pin(in_box()).await; // at: boxed
            done.send(()).unwrap();
        });
        is_done.await.unwrap();
    });
}

async fn in_box() {
    let erased: Pin<Box<dyn Future<Output = [u64; 8]> + Send>> = Box::pin(behind_dyn());
    black_box(black_box(erased).await); // at: in_box
}

async fn behind_dyn() -> [u64; 8] {
    let mut pinned = std::pin::pin!(recurse(black_box(2)));
    (&mut pinned).await; // at: behind_dyn
    black_box([1; 8])
}

async fn recurse(levels: u32) {
    match levels {
        0 => _ = Alarm::after(millis(50)).await,  // at: bottom
        _ => Box::pin(recurse(levels - 1)).await, // at: recurse
    }
}

/// `join!`, then `select!`, then a timeout. For tokio only.
pub fn branches(executor: Executor) {
    executor.run(async move {
        let (done, is_done) = oneshot::channel();
        executor.spawn(fork(done));
        is_done.await.unwrap();
    });
}

async fn fork(done: oneshot::Sender<()>) {
    tokio::join!(left(), right()); // at: join
    tokio::select! { // at: select
        () = left() => {}
        () = never() => {}
    }
    let _ = tokio::time::timeout(millis(200), never()).await; // at: timeout
    done.send(()).unwrap();
}

async fn left() {
    tokio::time::sleep(millis(200)).await; // at: left
}

async fn right() {
    tokio::time::sleep(millis(300)).await; // at: right
}

async fn never() {
    pending::<()>().await; // at: never
}

/// Tasks that are aborted, that panic, and that are parked at the exit. For tokio only.
pub fn endings(executor: Executor) {
    std::panic::set_hook(Box::new(|_| {}));
    executor.run(async {
        for _ in 0..3 {
            let (started, has_started) = oneshot::channel();
            let task = tokio::spawn(aborted(started));
            has_started.await.unwrap();
            task.abort();
            task.await.unwrap_err();
        }
        tokio::spawn(panics()).await.unwrap_err();
        let (started, has_started) = oneshot::channel();
        tokio::spawn(stuck(started));
        has_started.await.unwrap();
        tokio::time::sleep(millis(100)).await;
        std::process::exit(0);
    });
}

async fn aborted(started: oneshot::Sender<()>) {
    started.send(()).unwrap();
    never().await; // at: aborted
}

async fn panics() {
    Yield(false).await;
    panic!("on purpose");
}

async fn stuck(started: oneshot::Sender<()>) {
    started.send(()).unwrap();
    never().await; // at: stuck
}

/// Tasks in every kind of box, half of them aborted and half dropped with the runtime. Their handles outlive that, so
/// nothing frees them. For tokio only.
pub fn shutdown(executor: Executor) {
    executor.run(async {
        for is_aborted in [true, false] {
            let (started, mut has_started) = mpsc::unbounded_channel();
            let erased: Pin<Box<dyn Future<Output = ()> + Send>> =
                Box::pin(doomed::<0>(started.clone()));
            let tasks = [
                tokio::spawn(black_box(erased)),
                tokio::spawn(Box::pin(doomed::<1>(started.clone()))),
                tokio::spawn(doomed::<2>(started)),
            ];
            while has_started.recv().await.is_some() {}
            for mut task in tasks {
                if is_aborted {
                    task.abort();
                    (&mut task).await.unwrap_err();
                }
                std::mem::forget(task);
            }
        }
    });
}

async fn doomed<const KIND: u8>(started: mpsc::UnboundedSender<()>) {
    let _held = black_box(Box::new(KIND));
    drop(started);
    never().await;
}

/// A task that spawns another, and wakes it five times.
pub fn wakes(executor: Executor) {
    executor.run(async move {
        let (done, is_done) = oneshot::channel();
        executor.spawn(producer(executor, done));
        is_done.await.unwrap();
    });
}

async fn producer(executor: Executor, done: oneshot::Sender<()>) {
    let (items, inbox) = mpsc::unbounded_channel();
    executor.spawn(consumer(inbox, done));
    for item in 0..5 {
        Alarm::after(millis(20)).await;
        items.send(item).unwrap();
    }
}

async fn consumer(mut inbox: mpsc::UnboundedReceiver<u32>, done: oneshot::Sender<()>) {
    while inbox.recv().await != Some(4) {} // at: consumer
    done.send(()).unwrap();
}

/// An executor inside a future, whose tasks are polled within that future's polls. For tokio only.
pub fn nested(executor: Executor) {
    executor.run(async {
        let set = tokio::task::LocalSet::new();
        for _ in 0..3 {
            set.spawn_local(local());
        }
        set.await;
    });
}

async fn local() {
    Yield(false).await; // at: local
    hog();
}
