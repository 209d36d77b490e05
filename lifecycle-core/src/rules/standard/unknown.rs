//! Losing track of work, and finding it again.

use alloc::{string::String, vec::Vec};

use super::{Cause, StandardEditor, StandardView};
use crate::{
    Action, Error, Outcome, Overdue, Reason, State, Timestamp,
    base::{
        limits::{MAX_NAME, check_name, fit_text},
        wire::wire_struct,
    },
    engine::{APPLIED, Origin, history::Detail},
};

/// What the system that owns the work says of an unknown operation. `O` is the job's output.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Finding<O = ()> {
    /// It completed, with this output if that is known.
    Completed(Option<O>),
    /// It failed, for this reason.
    Failed(String),
    /// It was canceled.
    Canceled,
    /// It is still running.
    Running,
    /// It never began. It is queued again, in the same attempt.
    NeverRan,
    /// It began and was cut short. The next attempt is queued, or it fails for good if no retry is
    /// left. No retry is spent if an effect in doubt was found to have succeeded.
    Interrupted,
    /// That system cannot tell either. The operation stays unknown, and its reconcile-by time
    /// stands.
    CannotTell,
}

impl<O> Finding<O> {
    pub(crate) fn encode(
        self,
        encode: impl FnOnce(&O) -> Result<Vec<u8>, Error>,
    ) -> Result<Finding<Vec<u8>>, Error> {
        Ok(match self {
            Self::Completed(output) => Finding::Completed(output.as_ref().map(encode).transpose()?),
            Self::Failed(reason) => Finding::Failed(reason),
            Self::Canceled => Finding::Canceled,
            Self::Running => Finding::Running,
            Self::NeverRan => Finding::NeverRan,
            Self::Interrupted => Finding::Interrupted,
            Self::CannotTell => Finding::CannotTell,
        })
    }
}

/// What takes the place of the job type's defaults for one spell of `unknown`.
#[derive(Clone, Debug)]
pub(crate) struct Assignment {
    owner: String,
    reconcile_by: Timestamp,
}

wire_struct!(Assignment { owner, reconcile_by });

impl<'a> StandardView<'a> {
    /// Who must reconcile the operation and by when, if it is unknown.
    pub fn assignment(self) -> Option<(&'a str, Timestamp)> {
        if self.state() != State::Unknown {
            return None;
        }
        Some(match &self.data.assignment {
            Some(Assignment { owner, reconcile_by }) => (owner, *reconcile_by),
            None => (
                self.engine.policy().owner.unwrap_or(self.engine.kind()),
                self.engine.moved_at() + self.engine.policy().time_to_reconcile(),
            ),
        })
    }
}

impl StandardEditor<'_> {
    pub fn mark_unknown(&mut self, origin: &Origin<'_>) -> Result<Outcome, Error> {
        self.permit(Action::MarkUnknown)?;
        self.go(Action::MarkUnknown, State::Unknown, origin)
    }

    pub fn assign(
        &mut self,
        owner: &str,
        reconcile_by: Timestamp,
        origin: &Origin<'_>,
    ) -> Result<Outcome, Error> {
        check_name("owner", owner, MAX_NAME)?;
        self.permit(Action::Assign)?;
        self.engine.append(self.engine.stay(Action::Assign).with_text(owner), origin);
        let data = self.data_mut();
        data.assignment = Some(Assignment { owner: owner.into(), reconcile_by });
        data.flags.lower(|flag| flag == Overdue::Reconcile);
        Ok(APPLIED)
    }

    pub fn reconcile(
        &mut self,
        finding: Finding<Vec<u8>>,
        origin: &Origin<'_>,
    ) -> Result<Outcome, Error> {
        const ACTION: Action = Action::Reconcile;
        self.permit(ACTION)?;
        let (awaits_callback, is_canceling) =
            (self.view().awaits_callback(), self.data().cancel.is_some());
        let is_paused = self.data().pause.is_some() && !awaits_callback;
        match finding {
            Finding::CannotTell => Ok(self.note_cannot_tell(origin)),
            Finding::Failed(reason) => {
                self.end_in_failure(ACTION, &fit_text(reason.into()), false, origin)
            }
            Finding::Canceled => {
                let cause = if is_canceling { Cause::Requested } else { Cause::Unspecified };
                self.transit(self.view().cancellation(ACTION, cause), None, origin)
            }
            Finding::Completed(_) if is_paused => self.uphold_pause(State::Completed, origin),
            Finding::Running if is_paused => self.uphold_pause(State::Running, origin),
            Finding::Completed(output) => {
                self.transit(self.engine.enter(ACTION, State::Completed.id()), output, origin)
            }
            Finding::Running if !awaits_callback => self.go(ACTION, State::Running, origin),
            Finding::Running => self.go(ACTION, State::AwaitingApproval, origin),
            _ if is_canceling => self.honor_cancel_request(ACTION, None, origin),
            _ if is_paused => self.go(ACTION, State::AwaitingApproval, origin),
            Finding::NeverRan => self.go(ACTION, State::Queued, origin),
            Finding::Interrupted if self.view().may_go_on() => {
                self.go_on(ACTION, self.view().backoff(), origin)
            }
            Finding::Interrupted => {
                // If the effect succeeded, the work goes on after all.
                self.view().refuse_unsettled_effect(ACTION)?;
                self.end_in_failure(ACTION, "interrupted, with no retry left", true, origin)?;
                self.describe_failure(true, None);
                Ok(APPLIED)
            }
        }
    }

    /// Records that the work went on without its approval, and goes back to waiting for it.
    fn uphold_pause(&mut self, found: State, origin: &Origin<'_>) -> Result<Outcome, Error> {
        self.engine.append_conflict((found.id(), self.engine.attempt()), Detail::NONE, origin);
        if self.data().cancel.is_some() {
            self.honor_cancel_request(Action::Reconcile, None, &origin.bare())?;
        } else {
            self.go(Action::Reconcile, State::AwaitingApproval, &origin.bare())?;
        }
        Ok(Outcome::Conflict(Reason::PausePending))
    }

    /// Records that the probe could not tell: once for each spell of `unknown`, however often it is
    /// asked.
    fn note_cannot_tell(&mut self, origin: &Origin<'_>) -> Outcome {
        if self.data().probed_in.is_some() {
            return Outcome::Duplicate(Reason::SameState);
        }
        self.engine.append(self.engine.stay(Action::Reconcile), origin);
        self.data_mut().probed_in = Some(self.engine.summary().last_entry());
        APPLIED
    }
}
