//! Runs a future that may spawn others, on one of three executors.

use std::cell::RefCell;
use std::future::Future;
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::task::{Context, Poll};
use std::time::{Duration, Instant};

use futures_executor::{LocalPool, LocalSpawner};
use futures_task::LocalSpawn;
use tokio::runtime::Builder;

thread_local! {
    static POOL: RefCell<Option<LocalSpawner>> = const { RefCell::new(None) };
}

#[derive(Clone, Copy, PartialEq)]
pub enum Executor {
    MultiThread,
    CurrentThread,
    Futures,
}

impl Executor {
    pub fn named(name: &str) -> Self {
        match name {
            "multi-thread" => Self::MultiThread,
            "current-thread" => Self::CurrentThread,
            "futures" => Self::Futures,
            other => panic!("there is no executor '{other}'"),
        }
    }

    pub fn run(self, main: impl Future<Output = ()>) {
        let mut builder = match self {
            Self::MultiThread => Builder::new_multi_thread(),
            Self::CurrentThread => Builder::new_current_thread(),
            Self::Futures => {
                let mut pool = LocalPool::new();
                POOL.set(Some(pool.spawner()));
                return pool.run_until(main);
            }
        };
        let runtime = builder.worker_threads(2).enable_time().build().unwrap();
        runtime.block_on(main);
    }

    pub fn spawn(self, task: impl Future<Output = ()> + Send + 'static) {
        match self {
            Self::Futures => POOL.with_borrow(|pool| {
                let pool = pool.as_ref().unwrap();
                pool.spawn_local_obj(Box::new(task).into()).unwrap();
            }),
            _ => drop(tokio::spawn(task)),
        }
    }
}

/// A timer that needs no executor's help. It gives the time between its first poll and its last.
pub struct Alarm {
    after: Option<Duration>,
    has_rung: Arc<AtomicBool>,
    parked: Option<Instant>,
}

impl Alarm {
    pub fn after(duration: Duration) -> Self {
        Alarm {
            after: Some(duration),
            has_rung: Arc::default(),
            parked: None,
        }
    }
}

impl Future for Alarm {
    type Output = Duration;

    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Duration> {
        if let Some(duration) = self.after.take() {
            let (waker, has_rung) = (context.waker().clone(), Arc::clone(&self.has_rung));
            std::thread::spawn(move || {
                std::thread::sleep(duration);
                has_rung.store(true, SeqCst);
                waker.wake();
            });
            self.parked = Some(Instant::now());
            return Poll::Pending;
        }
        match self.has_rung.load(SeqCst) {
            true => Poll::Ready(self.parked.unwrap().elapsed()),
            false => Poll::Pending,
        }
    }
}

/// Is pending once, and asks to be polled again.
pub struct Yield(pub bool);

impl Future for Yield {
    type Output = ();

    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<()> {
        if std::mem::replace(&mut self.0, true) {
            return Poll::Ready(());
        }
        context.waker().wake_by_ref();
        Poll::Pending
    }
}
