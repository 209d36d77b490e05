//! Keeps a crowd of callers in one shared commit.
//!
//! Callers who have just been answered often write again at once. If the next commit left without
//! them, the crowd would split into two halves that take turns, and pay for twice as many syncs.

use std::{
    sync::mpsc::Receiver,
    time::{Duration, Instant},
};

/// A commit that was slow for some other reason, such as its size, must not hold up the next.
const LONGEST_WAIT: Duration = Duration::from_millis(2);

/// The callers who may be about to write.
pub(crate) struct Crowd {
    size: usize,
    awaited_until: Instant,
}

impl Crowd {
    /// They are awaited for half as long as their last commit took. A longer wait would cost more
    /// than the sync that it might save.
    pub(crate) fn new(size: usize, last_commit: Duration) -> Self {
        Self { size, awaited_until: Instant::now() + (last_commit / 2).min(LONGEST_WAIT) }
    }

    /// Adds to `group` until they are all in it, or their time is up.
    pub(crate) fn gather<T>(&self, queue: &Receiver<T>, group: &mut Vec<T>) {
        while group.len() < self.size {
            let left = self.awaited_until.saturating_duration_since(Instant::now());
            let Ok(next) = queue.recv_timeout(left) else { return };
            group.push(next);
        }
    }
}
