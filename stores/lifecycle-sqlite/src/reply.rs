//! Carries one answer from a store's thread to a future, on any executor.

use std::{
    future::poll_fn,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    task::{Poll, Waker},
};

struct Slot<T> {
    answer: Option<T>,
    closed: bool,
    waker: Option<Waker>,
}

/// The sending half. Dropping it wakes the future, so nobody waits on a thread that has died.
pub(crate) struct Reply<T>(Arc<Mutex<Slot<T>>>);

/// A reply, and the future of what is sent through it: `None` if it is dropped unsent.
pub(crate) fn channel<T>() -> (Reply<T>, impl Future<Output = Option<T>>) {
    let slot = Arc::new(Mutex::new(Slot { answer: None, closed: false, waker: None }));
    let reply = Reply(Arc::clone(&slot));
    let answer = poll_fn(move |context| {
        let mut slot = lock(&slot);
        if slot.closed {
            return Poll::Ready(slot.answer.take());
        }
        slot.waker = Some(context.waker().clone());
        Poll::Pending
    });
    (reply, answer)
}

impl<T> Reply<T> {
    pub(crate) fn send(self, answer: T) {
        lock(&self.0).answer = Some(answer);
    }

    /// Whether the future was dropped.
    pub(crate) fn is_abandoned(&self) -> bool {
        Arc::strong_count(&self.0) == 1
    }
}

impl<T> Drop for Reply<T> {
    fn drop(&mut self) {
        let mut slot = lock(&self.0);
        slot.closed = true;
        let waker = slot.waker.take();
        // Some executors poll from inside `wake`.
        drop(slot);
        if let Some(waker) = waker {
            waker.wake();
        }
    }
}

fn lock<T>(slot: &Mutex<T>) -> MutexGuard<'_, T> {
    slot.lock().unwrap_or_else(PoisonError::into_inner)
}
