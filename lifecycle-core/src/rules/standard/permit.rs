//! Which commands are allowed now. The verbs and the status view ask the same question.

use alloc::vec::Vec;

use super::{Fence, PendingPause, StandardView};
use crate::{Action, Error, State, base::error::error};

/// Why a command is not allowed.
#[derive(Clone, Copy)]
enum Refusal {
    State,
    Paused,
    Joining,
    Unjoined,
    Canceling,
    OutOfRetries,
    Permanent,
    Answered,
    UnsettledEffect,
    Asked,
    Worked,
    UndoOwed,
}

#[inline]
fn refuse_if(holds: bool, refusal: Refusal) -> Result<(), Refusal> {
    if holds { Err(refusal) } else { Ok(()) }
}

impl StandardView<'_> {
    #[inline]
    fn check(self, action: Action) -> Result<(), Refusal> {
        self.check_in(self.state(), action)
    }

    #[inline]
    fn check_in(self, state: State, action: Action) -> Result<(), Refusal> {
        use {Action as A, State::*};
        let data = self.data;
        match (action, state) {
            (
                A::Fail
                | A::RequestCancel
                | A::Cancel
                | A::SetBudget
                | A::Amend
                | A::Annotate
                | A::Link,
                Running,
            ) => Ok(()),
            (A::ReconcileEffect, _) => {
                refuse_if(data.ledger.in_doubt().next().is_none(), Refusal::State)
            }
            (A::RevokeEffect, _) => {
                refuse_if(data.ledger.successes().all(|it| self.is_undo(it.name())), Refusal::State)
            }
            (A::Revise, _) => self.check_revision(Fence::None),
            (A::ExpectChildren, _) => {
                refuse_if(self.join().is_none_or(|join| join.total.is_some()), Refusal::State)
            }
            (_, Running) if self.is_joining() => Err(Refusal::Joining),
            (A::Join, Accepted | Queued | Running) => {
                refuse_if(data.ledger.awaited().next().is_some(), Refusal::UnsettledEffect)
            }
            (A::Enqueue, Accepted) | (A::Start | A::Schedule, Accepted | Queued) => Ok(()),
            (A::Enqueue | A::Start, AwaitingApproval) => {
                refuse_if(data.pause.is_some(), Refusal::Paused)
            }
            (A::Complete, Running) => {
                refuse_if(self.must_join(), Refusal::Unjoined)?;
                refuse_if(data.ledger.awaited().next().is_some(), Refusal::UnsettledEffect)
            }
            (A::Fail, Accepted | Queued | AwaitingApproval) => Ok(()),
            (A::Complete, Completed) | (A::Fail, Failed) => {
                refuse_if(!self.engine.lacks_data(), Refusal::State)
            }
            // A running operation that was asked to stop is canceled instead.
            (A::Retry | A::Restart, Running) if data.cancel.is_some() => Ok(()),
            (A::Retry | A::Restart, Running | Failed) => {
                refuse_if(data.cancel.is_some(), Refusal::Canceling)?;
                refuse_if(self.has_failed_for_good(), Refusal::Permanent)?;
                refuse_if(!self.engine.may_retry(), Refusal::OutOfRetries)?;
                refuse_if(self.would_wait_in_vain(), Refusal::Answered)
            }
            (A::Rerun, Failed | Canceled) => {
                refuse_if(self.is_held_by_undo(), Refusal::UndoOwed)?;
                refuse_if(self.would_wait_in_vain(), Refusal::Answered)
            }
            (A::Release | A::SetProgress, Running) => Ok(()),
            (A::Expedite, _) => refuse_if(self.wake_up_time().is_none(), Refusal::State),
            (A::Reject, Accepted) | (A::Pause, Accepted | Queued | Running) => Ok(()),
            (A::RequestCancel | A::Cancel | A::SetBudget, _) => {
                refuse_if(self.is_final(), Refusal::State)
            }
            (A::Decide, AwaitingApproval) => {
                refuse_if(data.pause.is_none() || self.awaits_callback(), Refusal::State)
            }
            (A::Expire, AwaitingApproval) => {
                refuse_if(self.pause_deadline().is_none(), Refusal::State)
            }
            (A::Checkpoint, Running | AwaitingApproval) | (A::Heartbeat | A::Spend, Running) => {
                Ok(())
            }
            (A::BeginEffect, Running) => refuse_if(data.cancel.is_some(), Refusal::Canceling),
            (A::FinishEffect, _) => refuse_if(data.ledger.unsettled().is_none(), Refusal::State),

            (A::MarkUnknown, Accepted | Queued | Running | AwaitingApproval) => Ok(()),
            (A::Reconcile | A::Assign, Unknown) | (A::Amend | A::Annotate | A::Link, _) => Ok(()),
            _ => Err(Refusal::State),
        }
    }

    /// The worker itself knows what it changes, as when it writes approved edits into the job.
    fn check_revision(self, fence: Fence) -> Result<(), Refusal> {
        refuse_if(self.engine.has_ended(), Refusal::State)?;
        refuse_if(self.data.ledger.unsettled().is_some(), Refusal::UnsettledEffect)?;
        refuse_if(self.pending_pause().is_some_and(PendingPause::needs_decision), Refusal::Asked)?;
        refuse_if(self.has_worker() && fence != Fence::Live, Refusal::Worked)
    }

    /// Whether a command that comes with `fence` is allowed. A guard, or an argument, may still
    /// refuse it.
    pub fn allows(self, action: Action, fence: Fence) -> bool {
        match action {
            Action::Revise => self.check_revision(fence),
            _ if self.regains_contact(action, fence) => self.check_in(State::Running, action),
            _ => self.check(action),
        }
        .is_ok()
    }

    pub fn allowed(self, fence: Fence) -> impl Iterator<Item = Action> {
        Action::ALL.iter().copied().filter(move |it| self.allows(*it, fence))
    }

    pub(super) fn permit_revision(self, fence: Fence) -> Result<(), Error> {
        self.check_revision(fence).map_err(|refusal| self.explain(Action::Revise, refusal))
    }

    #[inline]
    pub(super) fn permit(self, action: Action) -> Result<(), Error> {
        self.check(action).map_err(|refusal| self.explain(action, refusal))
    }

    pub(super) fn refuse_unsettled_effect(self, action: Action) -> Result<(), Error> {
        refuse_if(self.data.ledger.awaited().next().is_some(), Refusal::UnsettledEffect)
            .map_err(|refusal| self.explain(action, refusal))
    }

    pub(super) fn refuse_wait_in_vain(self) -> Result<(), Error> {
        refuse_if(self.answered_request().is_some(), Refusal::Answered)
            .map_err(|refusal| self.explain(Action::Pause, refusal))
    }

    #[cold]
    fn explain(self, action: Action, refusal: Refusal) -> Error {
        match refusal {
            Refusal::State => {
                let allowed =
                    self.allowed(Fence::None).map(Action::name).collect::<Vec<_>>().join(", ");
                let state = self.state();
                error!(
                    IllegalMove,
                    "cannot {action} an operation that is {state}; allowed: {allowed}"
                )
            }
            Refusal::Paused if self.awaits_callback() => {
                error!(
                    PausePending,
                    "cannot {action} while it waits for a callback; `Report::resume` ends the wait"
                )
            }
            Refusal::Paused => {
                error!(PausePending, "cannot {action} while a pause is pending; `decide` it first")
            }
            Refusal::Joining => error!(
                JoinPending,
                "cannot {action} while it waits for its children; it can be canceled, failed or amended"
            ),
            Refusal::Unjoined => error!(
                JoinPending,
                "cannot {action} before its children; `join` them, or create them as `detached`"
            ),
            Refusal::Canceling => error!(CancelRequested, "cannot {action} after a cancel request"),
            Refusal::UndoOwed => self.undo_is_owed(action),
            Refusal::OutOfRetries => self.engine.out_of_retries(),
            Refusal::Permanent => {
                let why =
                    self.broken_join().map(|why| alloc::format!(" ({why})")).unwrap_or_default();
                error!(
                    PermanentFailure,
                    "cannot {action} after a permanent failure{why}; `rerun` gives it another go"
                )
            }
            Refusal::Answered => {
                let name = self.answered_request().map_or("", |effect| effect.name());
                error!(
                    AlreadyAnswered,
                    "cannot {action}: effect {name:?} would not run again, and its callback has come; \
                     `revoke_effect` it first to ask again, or `amend` if it was not the request"
                )
            }
            Refusal::Asked => {
                let id = self.pending_pause().map_or(0, |pause| pause.id.0);
                error!(
                    PausePending,
                    "cannot revise the job while pause {id} asks about it; to change it, approve and \
                     revise in one update, which voids that answer"
                )
            }
            Refusal::Worked => error!(
                Busy,
                "cannot revise the job while a worker has it; `release` or `restart` it first, in the same update"
            ),
            Refusal::UnsettledEffect => {
                let ledger = &self.data.ledger;
                let name = ledger
                    .awaited()
                    .next()
                    .or(ledger.unsettled())
                    .map_or("", |effect| effect.name());
                error!(
                    EffectInDoubt,
                    "cannot {action} until effect {name:?} is finished or reconciled"
                )
            }
        }
    }
}
