//! How the outbox is sent.

use core::time::Duration;

/// The settings of [`Tracker::deliver_with`](crate::Tracker::deliver_with).
///
/// ```
/// use lifecycle_core::Delivery;
/// use std::time::Duration;
///
/// let delivery = Delivery::new().concurrency(32).timeout(Duration::from_secs(10)).max_tries(20);
/// ```
#[derive(Clone, Copy, Debug)]
#[must_use]
pub struct Delivery {
    /// How many sends may be on their way, not counting the slow ones.
    pub(super) concurrency: usize,
    pub(super) most_at_once: usize,
    pub(in crate::tracker) timeout: Duration,
    /// The first delay and the longest.
    backoff: (Duration, Duration),
    pub(in crate::tracker) max_tries: Option<u32>,
}

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(30);
const LONGEST_DEFAULT_DELAY: Duration = Duration::from_secs(60 * 60);
const LONGEST_LEASE: Duration = Duration::from_secs(60 * 60);

impl Delivery {
    /// Sends 8 messages at once, gives each 30 seconds, waits from a second up to an hour after a
    /// failure, and sets nothing aside. A send that takes over a second makes room for another, up
    /// to 64 in all.
    pub const fn new() -> Self {
        let backoff = (Duration::from_secs(1), LONGEST_DEFAULT_DELAY);
        Self {
            concurrency: 8,
            most_at_once: 64,
            timeout: DEFAULT_TIMEOUT,
            backoff,
            max_tries: None,
        }
    }

    /// Sets how many messages may be on their way at once, slow ones included. One operation's
    /// messages still go one at a time, in order.
    pub fn concurrency(self, messages: usize) -> Self {
        Self { concurrency: messages.max(1), most_at_once: messages.max(1), ..self }
    }

    /// Sets how long a send may take before it is dropped and counts as failed. A sender that dies
    /// holds up its messages for at most twice as long.
    pub fn timeout(self, timeout: Duration) -> Self {
        Self { timeout, ..self }
    }

    /// Sets the wait after a message's first failure, which doubles with each up to `max`.
    pub fn backoff(self, initial: Duration, max: Duration) -> Self {
        Self { backoff: (initial, max), ..self }
    }

    /// Stops trying a message once it has failed this often, so that its operation's later ones go
    /// on. [`Tracker::list_set_aside`](crate::Tracker::list_set_aside) lists such messages.
    pub fn max_tries(self, tries: u32) -> Self {
        Self { max_tries: Some(tries), ..self }
    }

    /// A longer send has its lease renewed on the way.
    pub(in crate::tracker) fn lease(&self) -> Duration {
        self.timeout.saturating_mul(2).min(LONGEST_LEASE)
    }

    /// A lease or a delay that ends later than this is ignored, since a wrong clock may have set it.
    /// Any host's lease ends sooner, whatever its settings.
    pub(super) fn longest_wait(&self) -> Duration {
        self.delay(u32::MAX).max(LONGEST_LEASE).saturating_mul(2)
    }

    /// The wait after a failure, given how many came before it.
    pub(in crate::tracker) fn delay(&self, earlier_failures: u32) -> Duration {
        let (initial, max) = self.backoff;
        crate::tracker::timer::doubled(initial, earlier_failures, max)
    }
}

impl Default for Delivery {
    fn default() -> Self {
        Self::new()
    }
}
