//! A thread with a queue, which lives as long as its owner.

use std::{
    panic::{AssertUnwindSafe, catch_unwind},
    sync::mpsc::{self, Receiver, Sender},
    thread::{self, JoinHandle},
};

use futures_channel::oneshot;
use lifecycle_core::{Error, StoreFault};

/// Dropping it closes the queue, lets the thread finish what is queued, and joins it.
pub(crate) struct Worker<T> {
    // Fields drop in order, and the thread ends only once the queue is closed.
    queue: Sender<T>,
    _thread: JoinOnDrop,
}

impl<T: Send + 'static> Worker<T> {
    pub(crate) fn spawn(
        name: &str,
        serve: impl FnOnce(Receiver<T>) + Send + 'static,
    ) -> Result<Self, Error> {
        let (queue, jobs) = mpsc::channel();
        let thread = thread::Builder::new().name(name.into()).spawn(move || serve(jobs));
        let thread = thread.map_err(|error| Error::store(StoreFault::Other, error))?;
        Ok(Self { queue, _thread: JoinOnDrop(Some(thread)) })
    }

    pub(crate) fn send(&self, job: T) -> Result<(), Error> {
        self.queue.send(job).map_err(|_| Error::store(StoreFault::Disconnected, STOPPED))
    }
}

/// Answers a caller, unless it has gone.
pub(crate) fn reply<T>(caller: oneshot::Sender<T>, answer: T) {
    // Sending runs the executor's waker. If that panics, the other callers still need this thread.
    let _ = catch_unwind(AssertUnwindSafe(|| caller.send(answer)));
}

/// Why no answer came.
pub(crate) const STOPPED: &str = "the store's thread has stopped; open the store again";

/// Waits for a thread when it is dropped.
struct JoinOnDrop(Option<JoinHandle<()>>);

impl Drop for JoinOnDrop {
    fn drop(&mut self) {
        // Waking a task can drop it, and the last handle with it, on this very thread.
        let other = self.0.take().filter(|worker| worker.thread().id() != thread::current().id());
        if let Some(worker) = other {
            // A panic there has already reached each caller as an error.
            let _ = worker.join();
        }
    }
}
