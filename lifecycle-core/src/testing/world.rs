//! What lasts through a run, whatever becomes of its hosts.

use alloc::sync::Arc;
use core::{fmt, future::poll_fn, pin::Pin, time::Duration};
use std::sync::{Mutex, MutexGuard, PoisonError};

use super::{Host, START, crashes::Crash, journal::Journal};
use crate::{BoxError, Clock, ManualClock, Registry, store::Countdown};

const TIME_LIMIT: Duration = Duration::from_secs(60);

/// One run of a scenario: its clock, and the way to start the application.
#[derive(Clone)]
pub struct World {
    pub(super) journal: Arc<Journal>,
    time_limit: Arc<Mutex<(Duration, Countdown)>>,
}

impl World {
    pub(super) fn new(crash: Option<Crash>) -> Self {
        Self {
            journal: Arc::new(Journal::new(ManualClock::new(START), crash)),
            time_limit: Arc::new(Mutex::new((TIME_LIMIT, Countdown::new(TIME_LIMIT)))),
        }
    }

    /// Starts the application. `application` builds what its requests need, such as its trackers, and
    /// its registry. It is called again after a crash, so whatever must survive one is made outside it.
    ///
    /// # Errors
    ///
    /// Those of `application`, and a mistake in its duties, such as an undo for an effect that needs none.
    pub async fn start<'a, App: 'a>(
        &self,
        application: impl AsyncFn() -> Result<(App, Registry), BoxError> + 'a,
    ) -> Result<Host<'a, App>, BoxError> {
        Host::start(self.journal.clone(), application).await
    }

    /// The clock, which begins at [`START`]. Moving it by hand lets time pass with nothing being
    /// done, as when every host is down.
    pub fn clock(&self) -> ManualClock {
        self.journal.clock.clone()
    }

    /// Fails the run if it goes on for this much more real time. It begins with a minute.
    pub fn set_time_limit(&self, limit: Duration) {
        *self.time_limit() = (limit, Countdown::new(limit));
    }

    /// Waits until the time limit has passed, and gives it.
    pub(super) async fn time_is_up(&self) -> Duration {
        poll_fn(|context| {
            let (limit, countdown) = &mut *self.time_limit();
            Pin::new(countdown).poll(context).map(|()| *limit)
        })
        .await
    }

    fn time_limit(&self) -> MutexGuard<'_, (Duration, Countdown)> {
        self.time_limit.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl fmt::Debug for World {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("World").field("now", &self.journal.clock.now()).finish_non_exhaustive()
    }
}
