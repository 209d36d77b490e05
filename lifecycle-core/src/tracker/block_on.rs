//! Running a future with no runtime.

use alloc::{sync::Arc, task::Wake};
use core::{
    pin::pin,
    sync::atomic::{AtomicBool, Ordering},
    task::{Context, Poll},
};
use std::thread::{self, Thread};

/// Runs a future to its end on this thread, for a program that has no async runtime.
///
/// The memory and SQLite stores need nothing more. Do not call it inside an async task.
pub fn block_on<F: IntoFuture>(future: F) -> F::Output {
    let sleeper = Arc::new(Sleeper { thread: thread::current(), is_woken: AtomicBool::new(false) });
    let waker = sleeper.clone().into();
    let mut future = pin!(future.into_future());
    loop {
        if let Poll::Ready(output) = future.as_mut().poll(&mut Context::from_waker(&waker)) {
            return output;
        }
        while !sleeper.is_woken.swap(false, Ordering::Acquire) {
            thread::park();
        }
    }
}

/// Wakes the blocked thread. Code inside the future may call `park` and use up the thread's token,
/// so the wake-up is also kept in a flag.
struct Sleeper {
    thread: Thread,
    is_woken: AtomicBool,
}

impl Wake for Sleeper {
    fn wake(self: Arc<Self>) {
        self.is_woken.store(true, Ordering::Release);
        self.thread.unpark();
    }
}
