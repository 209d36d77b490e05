//! Runs contenders at once, on whatever runtime the caller has.

use alloc::{boxed::Box, sync::Arc, vec::Vec};
use core::{
    future::poll_fn,
    mem,
    task::{Poll, Waker},
};
use std::sync::{Mutex, MutexGuard, PoisonError};

use super::{
    Task,
    failure::{Checked, same},
    sandbox::Sandbox,
};
use crate::store::Store;

pub(super) const CONTENDERS: usize = 4;

pub(super) type Shared = dyn Store + Send + Sync;

/// A store that can be shared, and a way to start tasks.
pub(super) struct Crowd<'a, S: ?Sized = Shared> {
    pub store: Arc<S>,
    spawn: &'a (dyn Fn(Task) + Sync),
}

impl<'a, S: ?Sized> Crowd<'a, S> {
    pub fn new(store: Arc<S>, spawn: &'a (dyn Fn(Task) + Sync)) -> Self {
        Self { store, spawn }
    }

    pub fn sandbox(&self) -> Sandbox<'_, S>
    where
        S: Store,
    {
        Sandbox::new(&*self.store)
    }

    /// Starts each contender with the store and its own number, and gathers their results in the
    /// order in which they finish.
    pub async fn race<T, F>(&self, contender: impl Fn(Arc<S>, usize) -> F) -> Checked<Vec<T>>
    where
        T: Send + 'static,
        F: Future<Output = Checked<T>> + Send + 'static,
    {
        let board =
            Arc::new(Mutex::new(Board { running: CONTENDERS, results: Vec::new(), waker: None }));
        for number in 0..CONTENDERS {
            let (work, seat) =
                (contender(Arc::clone(&self.store), number), Seat(Arc::clone(&board)));
            (self.spawn)(Box::pin(async move {
                let result = work.await;
                seat.finish(result);
            }));
        }
        let results = poll_fn(|context| {
            let mut board = lock(&board);
            if board.running == 0 {
                return Poll::Ready(mem::take(&mut board.results));
            }
            board.waker = Some(context.waker().clone());
            Poll::Pending
        })
        .await;
        same("the tasks that neither panicked nor were dropped", results.len(), CONTENDERS)?;
        results.into_iter().collect()
    }
}

struct Board<T> {
    running: usize,
    results: Vec<T>,
    waker: Option<Waker>,
}

/// A contender's place on the board. Dropping it gives the place up, so a panic hangs nobody.
struct Seat<T>(Arc<Mutex<Board<T>>>);

impl<T> Seat<T> {
    fn finish(self, result: T) {
        lock(&self.0).results.push(result);
    }
}

impl<T> Drop for Seat<T> {
    fn drop(&mut self) {
        let waker = {
            let mut board = lock(&self.0);
            board.running -= 1;
            board.waker.take()
        };
        if let Some(waker) = waker {
            waker.wake();
        }
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
