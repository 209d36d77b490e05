//! Failures that say more than their reason: that they are final, or what went wrong as a value.

use alloc::{string::String, vec::Vec};

use super::{StandardEditor, StandardView, state::State};
use crate::{
    Action, Error, Outcome, Reason,
    base::{limits::fit_text, wire::wire_struct},
    engine::{APPLIED, Origin, Slot},
};

/// The code of a history entry that made a failure permanent.
pub(crate) const PERMANENT: u8 = 1;

/// A failure to record with [`fail_with`](crate::Operation::fail_with). `E` is the job's `error`
/// type.
///
/// ```
/// use lifecycle_core::{Failure, Lifecycle};
///
/// #[derive(Lifecycle, serde::Serialize, serde::Deserialize)]
/// #[lifecycle(kind = "fetch", error = u16)]
/// struct Fetch;
///
/// let mut op = Fetch.accept("fetch-1", "api")?.erase();
/// op.fail_with(Failure::new("no such page").error(404).permanent(), "worker-1")?;
/// assert!(op.is_final());
/// assert_eq!(op.error()?, Some(404));
/// # Ok::<(), lifecycle_core::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
#[must_use]
pub struct Failure<E = ()> {
    pub(crate) reason: String,
    pub(crate) is_permanent: bool,
    pub(crate) error: Option<E>,
}

impl<E> Failure<E> {
    /// A failure that may be retried. The reason is cut at [`MAX_NOTE`](crate::limits::MAX_NOTE).
    pub fn new(reason: impl Into<String>) -> Self {
        let reason = fit_text(reason.into().into()).into_owned();
        Self { reason, is_permanent: false, error: None }
    }

    /// Says that another try would fail too. Only [`rerun`](crate::Operation::rerun) or an
    /// amendment then reopens the operation.
    pub fn permanent(self) -> Self {
        Self { is_permanent: true, ..self }
    }

    /// Says what went wrong as a value, which [`error`](crate::Operation::error) reads back.
    pub fn error(self, error: E) -> Self {
        Self { error: Some(error), ..self }
    }

    /// The same failure, with its error as bytes.
    pub(crate) fn encode(
        &self,
        encode: impl FnOnce(&E) -> Result<Vec<u8>, Error>,
    ) -> Result<Failure<Vec<u8>>, Error> {
        let error = self.error.as_ref().map(encode).transpose()?;
        Ok(Failure { reason: self.reason.clone(), is_permanent: self.is_permanent, error })
    }
}

/// What is known of the current failure besides its reason. It is stored even when there is only a
/// typed error. Its section makes release 0.1.0 refuse the operation, where it would otherwise
/// retry and leave the error in its slot.
#[derive(Clone, Copy, Debug)]
pub(crate) struct FailureRecord {
    is_permanent: bool,
}

wire_struct!(FailureRecord { is_permanent });

impl<'a> StandardView<'a> {
    #[inline]
    pub fn has_failed_for_good(self) -> bool {
        self.data.failure.is_some_and(|failure| failure.is_permanent)
    }

    pub fn error(self) -> Option<&'a [u8]> {
        self.engine.values().get(Slot::ERROR)
    }

    /// Whether it has failed, and either argument would add to what is on record.
    pub(super) fn failure_lacks(self, is_permanent: bool, error: Option<&[u8]>) -> bool {
        self.state() == self.failure_state()
            && ((is_permanent && self.may_become_permanent())
                || (error.is_some() && self.error().is_none()))
    }

    fn may_become_permanent(self) -> bool {
        self.state() == State::Failed && !self.has_failed_for_good()
    }
}

impl StandardEditor<'_> {
    pub fn fail(
        &mut self,
        reason: &str,
        is_permanent: bool,
        error: Option<&[u8]>,
        origin: &Origin<'_>,
    ) -> Result<Outcome, Error> {
        let reason = &*fit_text(reason.into());
        let is_repeat = |known: &[u8]| known == reason.as_bytes();
        let repeat = self.check_closed_claim(self.view().failure_state(), is_repeat)?;
        let lacks_reason = self.state() == self.view().failure_state() && self.engine.lacks_data();
        if lacks_reason || self.view().failure_lacks(is_permanent, error) {
            if lacks_reason {
                self.engine.fill_in(reason.into())?;
            }
            let wrote_entry = self.add_to_failure(Action::Fail, is_permanent, error, origin);
            return Ok(if wrote_entry { APPLIED } else { Outcome::Confirmed(Reason::MissingData) });
        }
        let repeats_final = is_permanent
            && self.view().has_failed_for_good()
            && self.view().reason() == Some(reason);
        if repeat.is_some() || repeats_final {
            return Ok(Outcome::Duplicate(Reason::SameState));
        }
        self.permit(Action::Fail)?;
        let outcome = self.end_in_failure(Action::Fail, reason, is_permanent, origin)?;
        self.describe_failure(is_permanent, error);
        Ok(outcome)
    }

    pub(super) fn end_in_failure(
        &mut self,
        action: Action,
        reason: &str,
        is_permanent: bool,
        origin: &Origin<'_>,
    ) -> Result<Outcome, Error> {
        if self.data().cancel.is_some() {
            return self.honor_cancel_request(action, Some(reason), origin);
        }
        let mut change = self.engine.enter(action, State::Failed.id()).with_text(reason);
        change.detail.code = is_permanent.then_some(PERMANENT);
        self.transit(change, Some(reason.into()), origin)
    }

    /// Keeps the reason and the error of a failure that was retried, until the next move.
    #[cfg(feature = "tracker")]
    pub(super) fn keep_retried_failure(&mut self, failure: &Failure<Vec<u8>>) {
        let values = self.engine.values_mut();
        values.set_small(Slot::data(State::Failed.id()), failure.reason.as_bytes().into());
        failure.error.iter().for_each(|error| values.set_small(Slot::ERROR, error.clone()));
        self.data_mut().failure = Some(FailureRecord { is_permanent: false });
    }

    /// Adds to a failure that is on record. Returns whether it wrote an entry, which it does when
    /// the failure becomes permanent.
    pub(super) fn add_to_failure(
        &mut self,
        action: Action,
        is_permanent: bool,
        error: Option<&[u8]>,
        origin: &Origin<'_>,
    ) -> bool {
        let becomes_final = is_permanent && self.view().may_become_permanent();
        if becomes_final {
            self.engine.append(self.engine.stay(action).with_code(PERMANENT), origin);
        }
        self.describe_failure(is_permanent, error);
        becomes_final
    }

    /// Stores the permanence and the error, if the current failure lacks them. It writes no entry.
    pub(super) fn describe_failure(&mut self, is_permanent: bool, error: Option<&[u8]>) {
        if !self.view().failure_lacks(is_permanent, error) {
            return;
        }
        if let Some(error) = error.filter(|_| self.view().error().is_none()) {
            self.engine.values_mut().set_small(Slot::ERROR, error.into());
        }
        let is_permanent =
            self.state() == State::Failed && (is_permanent || self.view().has_failed_for_good());
        self.data_mut().failure = Some(FailureRecord { is_permanent });
        self.engine.touch();
    }
}
