//! Runs the application's code on threads of its own, where blocking holds up nothing else.
//!
//! A task on one of tokio's workers would stall the others once every worker is blocked, and tokio's
//! pool for blocking calls is capped, and needed by the jobs themselves.

use alloc::{boxed::Box, sync::Arc, vec::Vec};
use core::{
    panic::AssertUnwindSafe,
    sync::atomic::{AtomicUsize, Ordering::Relaxed},
};
use std::{
    panic::resume_unwind,
    sync::{Mutex, MutexGuard, PoisonError},
    thread,
};

use futures_lite::{
    FutureExt,
    future::{block_on, or},
};
use tokio::{runtime::Handle, sync::oneshot};

/// As much as a main thread gets. A job with many steps needs it in a debug build, and only what is used counts.
const STACK_SIZE: usize = 8 << 20;

/// Does its work, calls its argument to free the thread, and only then answers.
type Task = Box<dyn FnOnce(&mut dyn FnMut()) + Send>;

#[derive(Default)]
struct Pool {
    idle: Mutex<Vec<oneshot::Sender<Task>>>,
    busy: AtomicUsize,
}

/// Threads that are started when they are needed, and end when this is dropped.
#[derive(Clone)]
pub(super) struct Threads(Option<Arc<Pool>>);

impl Threads {
    pub fn new() -> Self {
        Self(Some(Arc::default()))
    }

    /// In a simulation everything runs in the caller's task, in an order that can be repeated.
    pub fn unless(&self, is_simulated: bool) -> Self {
        Self(self.0.clone().filter(|_| !is_simulated))
    }

    pub fn are_none(&self) -> bool {
        self.0.is_none()
    }

    /// How many are at work, counting those that are blocked in something that was given up on.
    pub fn busy(&self) -> usize {
        self.0.as_ref().map_or(0, |pool| pool.busy.load(Relaxed))
    }

    /// Runs `future` inside the caller's tokio runtime, if it has one. A panic reaches the caller. If
    /// this is dropped, so is `future`, as soon as it yields.
    pub async fn run<T: Send + 'static>(
        &self,
        future: impl Future<Output = T> + Send + 'static,
    ) -> T {
        let Some((pool, thread)) = self.0.as_ref().and_then(|it| Some((it, it.free_thread()?)))
        else {
            return future.await;
        };
        let (runtime, (mut answer, answered)) = (Handle::try_current(), oneshot::channel());
        pool.busy.fetch_add(1, Relaxed);
        let _ = thread.send(Box::new(move |free| {
            let unwanted = async {
                answer.closed().await;
                None
            };
            let work = AssertUnwindSafe(or(unwanted, async { Some(future.await) })).catch_unwind();
            let ended = match runtime {
                Ok(runtime) => runtime.block_on(work),
                Err(_) => block_on(work),
            };
            free();
            let _ = ended.transpose().map(|ended| answer.send(ended));
        }));
        let ended = answered.await.unwrap_or_else(|_| Err(Box::new("its thread has ended")));
        ended.unwrap_or_else(|panic| resume_unwind(panic))
    }
}

impl Pool {
    fn idle(&self) -> MutexGuard<'_, Vec<oneshot::Sender<Task>>> {
        self.idle.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// `None` if the system will start no more.
    fn free_thread(self: &Arc<Self>) -> Option<oneshot::Sender<Task>> {
        if let Some(thread) = self.idle().pop() {
            return Some(thread);
        }
        let (pool, (sender, first)) = (Arc::downgrade(self), oneshot::channel::<Task>());
        let serve = move || {
            let mut next = Some(first);
            while let Some(task) = next.take().and_then(|it| it.blocking_recv().ok()) {
                task(&mut || {
                    let Some(pool) = pool.upgrade() else { return };
                    let (sender, receiver) = oneshot::channel();
                    pool.idle().push(sender);
                    pool.busy.fetch_sub(1, Relaxed);
                    next = Some(receiver);
                });
            }
        };
        thread::Builder::new()
            .name("lifecycle-work".into())
            .stack_size(STACK_SIZE)
            .spawn(serve)
            .ok()
            .map(|_| sender)
    }
}
