//! Where a tracker gets the time.

use alloc::{boxed::Box, sync::Arc};
use core::{future, pin::Pin, time::Duration};
use std::sync::{Mutex, MutexGuard, PoisonError};

use event_listener::Event;

use crate::Timestamp;

/// A tracker's source of time, for [`Tracker::with_clock`](crate::Tracker::with_clock). Tests can
/// use a [`ManualClock`].
pub trait Clock: Send + Sync + 'static {
    /// The time now.
    fn now(&self) -> Timestamp;

    /// Waits between two polls. By default that is real time, kept by one shared thread, so that it
    /// works on any runtime.
    fn sleep(&self, duration: Duration) -> Pin<Box<dyn Future<Output = ()> + Send + '_>> {
        Box::pin(super::timer::sleep(duration))
    }

    /// Waits until `time` while other work goes on, as between heartbeats. By default it calls
    /// [`sleep`](Self::sleep).
    ///
    /// Override it in a test clock whose `sleep` moves the time forward. An alarm must only wait,
    /// or setting one for a deadline would make that deadline pass.
    fn alarm(&self, time: Timestamp) -> Pin<Box<dyn Future<Output = ()> + Send + '_>> {
        self.sleep(time.since(self.now()))
    }
}

#[cfg(feature = "testing")]
std::thread_local! {
    /// Set while a test's scenario is being polled.
    pub(crate) static SIMULATED_CLOCK: core::cell::RefCell<Option<Arc<dyn Clock>>> =
        const { core::cell::RefCell::new(None) };
}

/// The clock that a new tracker begins with, if that is not the system's.
pub(super) fn simulated() -> Option<Arc<dyn Clock>> {
    #[cfg(feature = "testing")]
    return SIMULATED_CLOCK.try_with(|clock| clock.borrow().clone()).ok()?;
    #[cfg(not(feature = "testing"))]
    None
}

pub(super) struct SystemClock;

impl Clock for SystemClock {
    fn now(&self) -> Timestamp {
        Timestamp::now()
    }
}

/// A clock for tests, which moves only when it is told to, or slept on. Clones share one time.
#[derive(Clone, Debug)]
pub struct ManualClock {
    time: Arc<Mutex<Timestamp>>,
    moved: Arc<Event>,
}

impl ManualClock {
    /// A clock that stands at `start`.
    pub fn new(start: impl Into<Timestamp>) -> Self {
        Self { time: Arc::new(Mutex::new(start.into())), moved: Arc::default() }
    }

    /// Moves it forward.
    pub fn advance(&self, duration: Duration) {
        let mut time = self.time();
        *time = *time + duration;
        drop(time);
        self.moved.notify(usize::MAX);
    }

    /// Sets it, forward or back.
    pub fn set(&self, time: impl Into<Timestamp>) {
        *self.time() = time.into();
        self.moved.notify(usize::MAX);
    }

    fn time(&self) -> MutexGuard<'_, Timestamp> {
        self.time.lock().unwrap_or_else(PoisonError::into_inner)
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

    fn alarm(&self, time: Timestamp) -> Pin<Box<dyn Future<Output = ()> + Send + '_>> {
        Box::pin(async move {
            loop {
                let moved = self.moved.listen();
                if self.now() >= time {
                    return;
                }
                moved.await;
            }
        })
    }
}
