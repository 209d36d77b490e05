//! Noticing the deadlines that have passed.

mod pass;
mod purge;
mod repair;
mod retain;
mod retention;

use alloc::{string::String, vec::Vec};
use core::fmt;

pub(super) use pass::{SweepCursor, SweptPage};
pub(super) use repair::{Pace, Rounds};

use super::{Tracker, commit::Written};
use crate::{By, Error, Lifecycle, store::Query};

/// What a sweep did.
#[must_use = "a sweep holds its failures, and the work that it queued"]
pub struct Swept<J> {
    written: Vec<Written<J>>,
    failures: Vec<(String, Error)>,
}

impl<J> Swept<J> {
    fn new(SweptPage { written, failures }: SweptPage) -> Self {
        Self {
            written: written.into_iter().map(|saved| Written::new((), saved)).collect(),
            failures,
        }
    }
    /// The operations that it changed. Hand those that are now queued to the application's queue.
    pub fn written(&self) -> &[Written<J>] {
        &self.written
    }

    /// Takes the operations that it changed, and the failures.
    pub fn into_parts(self) -> (Vec<Written<J>>, Vec<(String, Error)>) {
        (self.written, self.failures)
    }

    /// The operations that were due and could not be swept, by id. If [`Tracker::sweep`] lost its
    /// store after it had changed something, the last failure says so, with an empty id.
    pub fn failures(&self) -> &[(String, Error)] {
        &self.failures
    }
}

impl<J> fmt::Debug for Swept<J> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Swept")
            .field("written", &self.written)
            .field("failures", &self.failures)
            .finish()
    }
}

impl<J: Lifecycle, S: Query> Tracker<J, S> {
    /// [Sweeps](crate::Operation::sweep) every operation that is due, and reads no other. Any number
    /// of hosts may run it at once.
    ///
    /// It holds every operation that it changes in memory. Where much can fall due at once, use
    /// [`sweep_pass`](Self::sweep_pass). To sweep every job type at intervals, use
    /// [`Registry::run`](crate::Registry::run).
    ///
    /// ```
    /// # use lifecycle_core::{Lifecycle, ManualClock, MemoryStore, State, Timestamp, Tracker, block_on};
    /// # use std::time::Duration;
    /// #[derive(Lifecycle, serde::Serialize, serde::Deserialize)]
    /// #[lifecycle(kind = "export", deadlines(silence = 30s))]
    /// struct Export;
    /// # let clock = ManualClock::new(Timestamp::UNIX_EPOCH);
    /// # let exports = Tracker::new(MemoryStore::default()).with_clock(clock.clone());
    /// # block_on(async {
    /// # exports.create("export-42", &Export, "api").await?;
    ///
    /// exports.claim("export-42", "worker-1").await?;
    /// clock.advance(Duration::from_secs(30));
    /// let swept = exports.sweep("sweeper").await?;
    /// assert_eq!(swept.written()[0].operation().state(), State::Unknown);
    /// # Ok::<(), lifecycle_core::Error>(()) }).unwrap();
    /// ```
    pub async fn sweep<'a>(&self, by: impl Into<By<'a>>) -> Result<Swept<J>, Error> {
        let (mut pass, mut all) = (self.sweep_pass(by.into()), Swept::new(SweptPage::default()));
        loop {
            match pass.next_page().await {
                Ok(Some(page)) => {
                    all.written.extend(page.written);
                    all.failures.extend(page.failures);
                }
                Ok(None) => return Ok(all),
                Err(error) if all.written.is_empty() => return Err(error),
                // The caller must still hear of the work that was queued.
                Err(error) => {
                    all.failures.push((String::new(), error));
                    return Ok(all);
                }
            }
        }
    }

    /// As [`sweep`](Self::sweep), but a page at a time, so that memory stays flat however much is
    /// due.
    ///
    /// ```
    /// # use lifecycle_core::{Lifecycle, MemoryStore, Tracker, block_on};
    /// # #[derive(Lifecycle, serde::Serialize, serde::Deserialize)]
    /// # #[lifecycle(kind = "export")]
    /// # struct Export;
    /// # let exports = Tracker::<Export, _>::new(MemoryStore::default());
    /// # block_on(async {
    /// let mut pass = exports.sweep_pass("sweeper").limit(10_000);
    /// while let Some(page) = pass.next_page().await? {
    ///     for written in page.written() {
    ///         println!("{} is {}", written.operation().id(), written.operation().state());
    ///     }
    /// }
    /// # Ok::<(), lifecycle_core::Error>(()) }).unwrap();
    /// ```
    pub fn sweep_pass<'a>(&'a self, by: impl Into<By<'a>>) -> SweepPass<'a, J, S> {
        SweepPass { tracker: self, by: by.into(), cursor: SweepCursor::default(), left: usize::MAX }
    }
}

/// A sweep that goes a page at a time, over what was due when its first page was asked for.
#[must_use = "it sweeps nothing until `next_page` is called"]
pub struct SweepPass<'a, J: Lifecycle, S> {
    tracker: &'a Tracker<J, S>,
    by: By<'a>,
    cursor: SweepCursor,
    left: usize,
}

impl<J: Lifecycle, S: Query> SweepPass<'_, J, S> {
    /// Ends the pass once it has changed this many operations, the longest due first.
    pub fn limit(self, operations: usize) -> Self {
        Self { left: operations, ..self }
    }

    /// Sweeps the next page of up to 256 operations. `None` once the pass is over.
    ///
    /// # Errors
    ///
    /// [`Store`](crate::ErrorKind::Store) if it could not read what is due. Call it again to go on
    /// with the pass. An operation that could not be swept is among the page's
    /// [failures](Swept::failures) instead.
    pub async fn next_page(&mut self) -> Result<Option<Swept<J>>, Error> {
        let page = self.tracker.untyped.sweep_page(&mut self.cursor, self.left, &self.by).await?;
        self.left = self.left.saturating_sub(page.as_ref().map_or(0, |page| page.written.len()));
        Ok(page.map(Swept::new))
    }
}

impl<J: Lifecycle, S> fmt::Debug for SweepPass<'_, J, S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("SweepPass").field("kind", &J::KIND).finish_non_exhaustive()
    }
}
