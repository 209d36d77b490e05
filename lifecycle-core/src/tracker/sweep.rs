//! Noticing the deadlines that have passed.

use alloc::{string::String, vec::Vec};
use core::fmt;

use super::{Tracker, Written};
use crate::{By, Error, Standard, store::Query};

/// What a sweep did.
#[must_use = "a sweep holds its failures, and the work that it queued"]
pub struct Swept<J> {
    written: Vec<Written<J>>,
    failures: Vec<(String, Error)>,
}

impl<J> Swept<J> {
    /// The operations that it changed. Hand those that are now queued to the application's queue.
    pub fn written(&self) -> &[Written<J>] {
        &self.written
    }

    /// Takes the operations that it changed, and the failures.
    pub fn into_parts(self) -> (Vec<Written<J>>, Vec<(String, Error)>) {
        (self.written, self.failures)
    }

    /// The operations that were due and could not be swept, by id.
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

impl<J: Standard, S: Query> Tracker<J, S> {
    /// [Sweeps](crate::Operation::sweep) every operation that is due, and reads no other. Any number
    /// of hosts may run it at once.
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
        let (swept, failures) = self.untyped.sweep(&by.into()).await?;
        Ok(Swept { written: swept.into_iter().map(|it| Written::new((), it)).collect(), failures })
    }
}
