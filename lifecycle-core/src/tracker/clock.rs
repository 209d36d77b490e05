//! Where a tracker gets the time.

use alloc::{boxed::Box, sync::Arc};
use core::{future, pin::Pin, time::Duration};
use std::sync::{Mutex, MutexGuard, PoisonError};

use crate::Timestamp;

/// A tracker's source of time.
pub trait Clock: Send + Sync + 'static {
    /// The time now.
    fn now(&self) -> Timestamp;

    /// Waits between two polls. By default that is real time, kept by one shared thread, so that it
    /// works on any runtime.
    fn sleep(&self, duration: Duration) -> Pin<Box<dyn Future<Output = ()> + Send + '_>> {
        Box::pin(super::timer::sleep(duration))
    }
}

pub(super) struct SystemClock;

impl Clock for SystemClock {
    fn now(&self) -> Timestamp {
        Timestamp::now()
    }
}

/// A clock for tests, which moves only when it is told to, or slept on. Clones share one time.
#[derive(Clone, Debug)]
pub struct ManualClock(Arc<Mutex<Timestamp>>);

impl ManualClock {
    /// A clock that stands at `start`.
    pub fn new(start: impl Into<Timestamp>) -> Self {
        Self(Arc::new(Mutex::new(start.into())))
    }

    /// Moves it forward.
    pub fn advance(&self, duration: Duration) {
        let mut time = self.time();
        *time = *time + duration;
    }

    /// Sets it, forward or back.
    pub fn set(&self, time: impl Into<Timestamp>) {
        *self.time() = time.into();
    }

    fn time(&self) -> MutexGuard<'_, Timestamp> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Clock for ManualClock {
    fn now(&self) -> Timestamp {
        *self.time()
    }

    fn sleep(&self, duration: Duration) -> Pin<Box<dyn Future<Output = ()> + Send + '_>> {
        self.advance(duration);
        Box::pin(future::ready(()))
    }
}
