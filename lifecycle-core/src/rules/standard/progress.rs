//! How far an attempt has got, for people to see.

use alloc::string::String;
use core::cmp::Ordering;

use super::{StandardEditor, StandardView, state::State};
use crate::{
    Action, Error, Outcome, Reason, Timestamp,
    base::{error::error, limits::fit_text, wire::wire_struct},
    engine::Origin,
};

/// How far an attempt has got: a count, and perhaps a total and a message. Record it with
/// [`set_progress`](crate::Operation::set_progress), or send it with a
/// [report](crate::Report::progress).
///
/// Nothing resumes from it; a [checkpoint](crate::Operation::checkpoint) is for that.
///
/// ```
/// use lifecycle_core::{Lifecycle, Progress};
/// # #[derive(Lifecycle, serde::Serialize, serde::Deserialize)]
/// # #[lifecycle(kind = "export")]
/// # struct Export;
///
/// let mut op = Export.accept("export-42", "api")?.start("worker-1")?;
/// op.set_progress(Progress::new(300).with_total(1200).with_message("orders"), "worker-1")?;
/// assert_eq!(op.last_progress().map(Progress::count), Some(300));
/// # Ok::<(), lifecycle_core::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema), schemars(transform = crate::base::schema::as_written))]
#[must_use]
pub struct Progress {
    count: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    total: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    message: Option<String>,
}

wire_struct!(Progress { count, total, message });

impl Progress {
    /// This many are done, in the application's own unit.
    pub fn new(count: u64) -> Self {
        Self { count, total: None, message: None }
    }

    /// Says how many there are in all, which must not be fewer than the count.
    pub fn with_total(self, total: impl Into<Option<u64>>) -> Self {
        Self { total: total.into(), ..self }
    }

    /// Says what is being done. It is cut at [`MAX_NOTE`](crate::limits::MAX_NOTE).
    pub fn with_message(self, message: impl Into<String>) -> Self {
        Self { message: Some(message.into()), ..self }.fitted()
    }

    /// How many are done.
    pub fn count(&self) -> u64 {
        self.count
    }

    /// The [total](Self::with_total), if one was given.
    pub fn total(&self) -> Option<u64> {
        self.total
    }

    /// The [message](Self::with_message), if one was given.
    pub fn message(&self) -> Option<&str> {
        self.message.as_deref()
    }

    /// Cuts and cleans the message. One that was deserialized has not been through this, so call it
    /// before making a copy.
    pub(crate) fn fitted(self) -> Self {
        Self { message: self.message.map(|text| fit_text(text.into()).into_owned()), ..self }
    }

    pub(crate) fn check(&self) -> Result<(), Error> {
        self.total.filter(|total| *total < self.count).map_or(Ok(()), |total| {
            Err(error!(InvalidInput, "the total, {total}, is below the count, {}", self.count))
        })
    }
}

impl<'a> StandardView<'a> {
    pub fn progress(self) -> Option<&'a Progress> {
        self.data.progress.as_ref()
    }

    /// How its count stands against the one on record. Any count is ahead of none.
    pub(super) fn compare_progress(self, progress: &Progress) -> Ordering {
        Some(progress.count).cmp(&self.progress().map(Progress::count))
    }
}

impl StandardEditor<'_> {
    pub fn set_progress(
        &mut self,
        progress: Progress,
        origin: &Origin<'_>,
    ) -> Result<Outcome, Error> {
        progress.check()?;
        self.permit(Action::SetProgress)?;
        if self.view().compare_progress(&progress).is_lt() {
            return Ok(Outcome::Stale(Reason::Behind));
        }
        self.keep_progress(progress, origin.now);
        Ok(Outcome::Confirmed(Reason::Command))
    }

    pub(super) fn keep_progress(&mut self, progress: Progress, now: Timestamp) {
        self.data_mut().progress = Some(progress.fitted());
        match self.state() {
            State::Unknown => self.engine.touch(),
            _ => self.engine.hear(now),
        }
    }
}
