//! How many more jobs a crew can start.
//!
//! A job gives up its place while its result is being stored, so that the next claim goes to the
//! store beside that write, and not after it.

use alloc::sync::Arc;
use core::{future::poll_fn, task::Poll, time::Duration};

use futures_lite::future::or;

use super::Shift;
use crate::store::Countdown;

pub(super) struct Places<'a> {
    shift: &'a Shift,
    at_work: Tally,
    claimed: Tally,
}

/// Counts the tokens that are alive.
#[derive(Default)]
struct Tally(Arc<()>);

pub(super) struct Token {
    _counted: Arc<()>,
}

impl Tally {
    fn token(&self) -> Token {
        Token { _counted: self.0.clone() }
    }

    fn count(&self) -> usize {
        Arc::strong_count(&self.0) - 1
    }
}

/// What one job takes up.
pub(super) struct Place {
    pub at_work: Token,
    pub claimed: Token,
}

impl<'a> Places<'a> {
    pub fn new(shift: &'a Shift) -> Self {
        Self { shift, at_work: Tally::default(), claimed: Tally::default() }
    }

    pub fn take(&self) -> Place {
        Place { at_work: self.at_work.token(), claimed: self.claimed.token() }
    }

    /// Results that are being stored, and blocked threads that were given up on, take no job's place
    /// until they are as many again.
    pub fn free(&self) -> usize {
        let most = self.shift.concurrency.get();
        let lingering = self.claimed.count().max(self.shift.threads.busy());
        let spare = most.saturating_mul(2).saturating_sub(lingering);
        most.saturating_sub(self.at_work.count()).min(spare)
    }

    /// Waits for a free place. It must be polled after the jobs, in their task.
    pub async fn vacancy(&self) {
        let is_free = poll_fn(|_| if self.free() > 0 { Poll::Ready(()) } else { Poll::Pending });
        // A thread that was given up on tells nobody when it comes back.
        let look_again = async {
            loop {
                Countdown::new(Duration::ZERO).await;
            }
        };
        or(is_free, look_again).await;
    }
}
