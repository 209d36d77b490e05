//! The standard verbs, checked at run time.

use alloc::vec::Vec;
use core::{borrow::Borrow, marker::PhantomData, time::Duration};

use super::{AnyState, Operation, Standard, guard::Object, job::encode};
use crate::{
    Action, By, Cancellation, Decision, Digest, Error, Failure, Finding, Outcome, Pause, PauseId,
    Progress, Timestamp,
};

impl<J: Standard, H> Operation<J, AnyState, H> {
    /// Moves from `accepted` to `queued`, or back from a pause that a report opened.
    ///
    /// # Errors
    ///
    /// [`PausePending`](crate::ErrorKind::PausePending) at a pause that needs a decision.
    #[inline]
    pub fn enqueue<'a>(&mut self, by: impl Into<By<'a>>) -> Result<Outcome, Error> {
        self.command(Action::Enqueue, &by.into(), |op, by| op.enqueue(by))
    }

    /// Begins a *segment*: one unbroken stay in `running`. A worker that takes work from a queue
    /// should [`claim`](Self::claim) it instead, or leave that to `Tracker::run`.
    ///
    /// # Errors
    ///
    /// [`PausePending`](crate::ErrorKind::PausePending) at a pause that needs a decision;
    /// [`NotDue`](crate::ErrorKind::NotDue) before a retry's [time](Self::not_before).
    #[inline]
    pub fn start<'a>(&mut self, by: impl Into<By<'a>>) -> Result<Outcome, Error> {
        self.command(Action::Start, &by.into(), |op, by| op.start(by))
    }

    /// Ends running work with its output, or fills in the output that a report lacked.
    ///
    /// # Errors
    ///
    /// [`EffectInDoubt`](crate::ErrorKind::EffectInDoubt) while an effect is under way or in doubt;
    /// [`JoinPending`](crate::ErrorKind::JoinPending) if it waits for its children, or has some
    /// that it must [`join`](Self::join).
    pub fn complete<'a>(
        &mut self,
        output: J::Output,
        by: impl Into<By<'a>>,
    ) -> Result<Outcome, Error> {
        self.complete_with(encode(&J::OUTPUT, &output, "output")?, &by.into())
    }

    /// Like `complete`, with the output already encoded.
    pub(crate) fn complete_with(&mut self, output: Vec<u8>, by: &By<'_>) -> Result<Outcome, Error> {
        let is_same = |one: &[u8], other: &[u8]| {
            one == other
                || matches!((J::OUTPUT.decode(one), J::OUTPUT.decode(other)), (Ok(one), Ok(other)) if crate::value::are_equal(&one, &other))
        };
        self.command(Action::Complete, by, |op, by| op.complete(output, is_same, by))
    }

    /// Ends the attempt in failure, or fills in the reason that a report lacked. After a cancel
    /// request it cancels instead, and keeps the reason. To make the failure permanent, or to store
    /// a typed error, use [`fail_with`](Self::fail_with).
    ///
    /// The reason is cut at [`MAX_NOTE`](crate::limits::MAX_NOTE), and a NUL in it is replaced.
    pub fn fail<'a>(
        &mut self,
        reason: impl AsRef<str>,
        by: impl Into<By<'a>>,
    ) -> Result<Outcome, Error> {
        self.command(Action::Fail, &by.into(), |op, by| op.fail(reason.as_ref(), false, None, by))
    }

    /// Like [`fail`](Self::fail), for a [`Failure`] that is permanent or has a typed error. If the
    /// operation has already failed, this makes that failure permanent or adds the error that it
    /// lacked.
    pub fn fail_with<'a>(
        &mut self,
        failure: impl Borrow<Failure<J::JobError>>,
        by: impl Into<By<'a>>,
    ) -> Result<Outcome, Error> {
        self.fail_encoded(&Self::encode_failure(failure.borrow())?, &by.into())
    }

    pub(crate) fn encode_failure(
        failure: &Failure<J::JobError>,
    ) -> Result<Failure<Vec<u8>>, Error> {
        failure.encode(|error| encode(&J::JOB_ERROR, error, "error"))
    }

    pub(crate) fn fail_encoded(
        &mut self,
        failure: &Failure<Vec<u8>>,
        by: &By<'_>,
    ) -> Result<Outcome, Error> {
        let Failure { reason, is_permanent, error } = failure;
        self.command(Action::Fail, by, |op, by| {
            op.fail(reason, *is_permanent, error.as_deref(), by)
        })
    }

    /// Queues the next attempt of a running or failed operation, keeping its checkpoint. If the job
    /// has a `backoff`, that attempt [waits](Self::not_before). To choose the delay, use
    /// [`retry_after`](Self::retry_after). To hand work back without spending a retry, use
    /// [`release`](Self::release).
    ///
    /// If a pause was pending, or it failed at a [join](Self::join), the attempt comes back to
    /// that. A running operation with a cancel request is canceled instead.
    ///
    /// # Errors
    ///
    /// [`RetriesExhausted`](crate::ErrorKind::RetriesExhausted) past the job's `max_retries`;
    /// [`CancelRequested`](crate::ErrorKind::CancelRequested) if a cancel request made the failure
    /// final; [`PermanentFailure`](crate::ErrorKind::PermanentFailure). After those,
    /// [`rerun`](Self::rerun) still works. [`AlreadyAnswered`](crate::ErrorKind::AlreadyAnswered) if
    /// a callback reported the failure, until the effect that asked for it is
    /// [revoked](Self::revoke_effect).
    #[inline]
    pub fn retry<'a>(&mut self, by: impl Into<By<'a>>) -> Result<Outcome, Error> {
        self.command(Action::Retry, &by.into(), |op, by| op.retry(Action::Retry, None, by))
    }

    /// Like [`retry`](Self::retry), with this delay in place of the job's `backoff`, as for a
    /// `Retry-After` header. A delay that would overflow ends at [`Timestamp::MAX`].
    pub fn retry_after<'a>(
        &mut self,
        delay: Duration,
        by: impl Into<By<'a>>,
    ) -> Result<Outcome, Error> {
        self.command(Action::Retry, &by.into(), |op, by| op.retry(Action::Retry, Some(delay), by))
    }

    /// Queues work that has not begun to start at `time`, or moves that time. Until then it is
    /// `queued`, and nobody can claim it. A time that has passed means now.
    ///
    /// # Errors
    ///
    /// [`IllegalMove`](crate::ErrorKind::IllegalMove) unless it is accepted or queued.
    pub fn schedule<'a>(
        &mut self,
        time: impl Into<crate::Timestamp>,
        by: impl Into<By<'a>>,
    ) -> Result<Outcome, Error> {
        let time = time.into();
        self.command(Action::Schedule, &by.into(), |op, by| op.schedule(time, by))
    }

    /// Cuts the wait before a retry or a start time short. The operation can be claimed at once, and the next sweep
    /// returns it, so that you can send its message again.
    ///
    /// # Errors
    ///
    /// [`IllegalMove`](crate::ErrorKind::IllegalMove) unless it is queued for a later time.
    pub fn expedite<'a>(&mut self, by: impl Into<By<'a>>) -> Result<Outcome, Error> {
        self.command(Action::Expedite, &by.into(), |op, by| op.expedite(by))
    }

    /// Hands running work back, as at a shutdown. The next attempt is queued at once and keeps the
    /// checkpoint, and no retry is spent. After a cancel request it cancels instead.
    pub fn release<'a>(&mut self, by: impl Into<By<'a>>) -> Result<Outcome, Error> {
        self.command(Action::Release, &by.into(), |op, by| op.release(by))
    }

    /// Like [`retry`](Self::retry), but forgets the checkpoint, the steps and the answers, so that
    /// people are asked again. Effects and spend are kept.
    pub fn restart<'a>(&mut self, by: impl Into<By<'a>>) -> Result<Outcome, Error> {
        self.command(Action::Restart, &by.into(), |op, by| op.retry(Action::Restart, None, by))
    }

    /// Gives a failed or canceled operation another go: it is queued with fresh retries, and keeps
    /// its checkpoint and its ledger, so that no effect is done twice. It gets past no pause: one
    /// that was pending, refused or left to expire asks its question again.
    ///
    /// # Errors
    ///
    /// [`AlreadyAnswered`](crate::ErrorKind::AlreadyAnswered), as for [`retry`](Self::retry).
    pub fn rerun<'a>(&mut self, by: impl Into<By<'a>>) -> Result<Outcome, Error> {
        self.command(Action::Rerun, &by.into(), |op, by| op.rerun(by))
    }

    /// Fails the running attempt and queues the next, in one move.
    #[cfg(feature = "tracker")]
    pub(crate) fn retry_failure(
        &mut self,
        failure: &Failure<Vec<u8>>,
        delay: Option<Duration>,
        by: &By<'_>,
    ) -> Result<Outcome, Error> {
        self.command(Action::Retry, by, |op, by| op.retry_failure(failure, delay, by))
    }

    /// Like `release`, when this host cannot go on with the work.
    #[cfg(feature = "tracker")]
    pub(crate) fn release_hindered(&mut self, by: &By<'_>) -> Result<Outcome, Error> {
        self.command(Action::Release, by, |op, by| op.release_hindered(by))
    }

    /// Turns an accepted operation away. It is canceled, with the cause `rejected`.
    pub fn reject<'a>(
        &mut self,
        reason: impl AsRef<str>,
        by: impl Into<By<'a>>,
    ) -> Result<Outcome, Error> {
        self.command(Action::Reject, &by.into(), |op, by| op.reject(reason.as_ref(), by))
    }

    /// Asks for the operation to stop, and says how it stands.
    ///
    /// An accepted, queued or paused one is canceled at once, and a failed one becomes final. A
    /// running or unknown one may still complete, and so may one that waits for a
    /// [callback](crate::Pause::callback); if it fails, retries or pauses otherwise, it is canceled.
    /// A parent stays open until its children have ended.
    ///
    /// # Errors
    ///
    /// [`Duplicate`](crate::ErrorKind::Duplicate) if a repeated event id leaves the operation open
    /// with no request on record. Otherwise a repeat changes nothing, and says how it stands.
    pub fn request_cancel<'a>(&mut self, by: impl Into<By<'a>>) -> Result<Cancellation, Error> {
        self.stop(Action::RequestCancel, &by.into())?;
        self.standard().cancellation_so_far()
    }

    /// Ends an open operation now, and says which ending won. A failed one becomes final.
    ///
    /// # Errors
    ///
    /// [`Duplicate`](crate::ErrorKind::Duplicate) if a repeated event id leaves the operation open
    /// with no request on record. Otherwise a repeat changes nothing, and says how it stands.
    pub fn cancel<'a>(&mut self, by: impl Into<By<'a>>) -> Result<Cancellation, Error> {
        self.stop(Action::Cancel, &by.into())?;
        self.standard().cancellation_so_far()
    }

    pub(super) fn stop(&mut self, action: Action, by: &By<'_>) -> Result<Outcome, Error> {
        self.command(action, by, |op, by| op.cancel(action, by))
    }

    /// Parks the operation until the pause is resolved; [`pending_pause`](Self::pending_pause) then
    /// has its id. After a cancel request it cancels instead.
    ///
    /// If a report has already ended the operation, opening a [callback wait](Pause::callback) is
    /// no error: the outcome is [`Stale`](Outcome::Stale).
    ///
    /// # Errors
    ///
    /// [`InvalidInput`](crate::ErrorKind::InvalidInput) if the pause's terms contradict each other,
    /// as in a callback wait with a digest.
    pub fn pause<'a>(&mut self, pause: Pause, by: impl Into<By<'a>>) -> Result<Outcome, Error> {
        self.command(Action::Pause, &by.into(), |op, by| op.pause(pause, by))
    }

    /// Resolves the pending pause. An approval queues the operation; a refusal cancels it, unless
    /// the pause [always resumes](Pause::always_resume). A pause with [questions](Pause::question)
    /// takes one decision for each, and queues the operation after the last, whatever the answers
    /// were. With several [approvers](Pause::approvers), only the last yes resolves anything.
    ///
    /// # Errors
    ///
    /// [`SameApprover`](crate::ErrorKind::SameApprover) or
    /// [`ExcludedApprover`](crate::ErrorKind::ExcludedApprover) for a yes that cannot count;
    /// [`WrongAnswer`](crate::ErrorKind::WrongAnswer) for a value that does not fit;
    /// [`WrongPause`](crate::ErrorKind::WrongPause), [`WrongDigest`](crate::ErrorKind::WrongDigest)
    /// or [`AlreadyResolved`](crate::ErrorKind::AlreadyResolved), which is also the answer once the
    /// pause's deadline has passed, swept or not.
    /// [`WrongQuestion`](crate::ErrorKind::WrongQuestion) or
    /// [`AlreadyDecided`](crate::ErrorKind::AlreadyDecided) for one of several questions;
    /// [`AwaitsCallback`](crate::ErrorKind::AwaitsCallback) at a callback wait, which nobody can
    /// decide.
    pub fn decide<'a>(
        &mut self,
        decision: impl Borrow<Decision<J::Edits>>,
        by: impl Into<By<'a>>,
    ) -> Result<Outcome, Error> {
        let encode = |edits: &J::Edits| encode(&J::EDITS, edits, "edits");
        let decision = decision.borrow().encode(self.pending_pause(), encode)?;
        self.common_command(Action::Decide, Object::Decision(&decision), &by.into(), |op, by| {
            op.as_standard_mut(PhantomData::<J::State>).decide(&decision, by)
        })
    }

    /// Resolves a pause whose deadline has passed, as a sweep would.
    ///
    /// # Errors
    ///
    /// [`NoDeadline`](crate::ErrorKind::NoDeadline), [`NotDue`](crate::ErrorKind::NotDue),
    /// [`WrongPause`](crate::ErrorKind::WrongPause) or
    /// [`AlreadyResolved`](crate::ErrorKind::AlreadyResolved).
    pub fn expire<'a>(&mut self, pause: PauseId, by: impl Into<By<'a>>) -> Result<Outcome, Error> {
        self.command(Action::Expire, &by.into(), |op, by| op.expire(pause, by))
    }

    /// Says that nobody knows how the work stands, as after a call that timed out.
    pub fn mark_unknown<'a>(&mut self, by: impl Into<By<'a>>) -> Result<Outcome, Error> {
        self.command(Action::MarkUnknown, &by.into(), |op, by| op.mark_unknown(by))
    }

    /// Gives an unknown operation an owner and a time to be reconciled by, in place of the job
    /// type's.
    pub fn assign<'a>(
        &mut self,
        owner: impl AsRef<str>,
        reconcile_by: impl Into<Timestamp>,
        by: impl Into<By<'a>>,
    ) -> Result<Outcome, Error> {
        self.command(Action::Assign, &by.into(), |op, by| {
            op.assign(owner.as_ref(), reconcile_by.into(), by)
        })
    }

    /// Leaves `unknown` on evidence from the system that owns the work. No finding gets past a
    /// pending approval or queues work after a cancel request.
    ///
    /// To apply that system's answer in any other state, use [`refresh`](Self::refresh).
    pub fn reconcile<'a>(
        &mut self,
        finding: Finding<J::Output>,
        by: impl Into<By<'a>>,
    ) -> Result<Outcome, Error> {
        self.reconcile_with(Self::encode_finding(finding)?, &by.into())
    }

    pub(crate) fn encode_finding(finding: Finding<J::Output>) -> Result<Finding<Vec<u8>>, Error> {
        finding.encode(|output| encode(&J::OUTPUT, output, "output"))
    }

    /// Like `reconcile`, with the output already encoded.
    pub(crate) fn reconcile_with(
        &mut self,
        finding: Finding<Vec<u8>>,
        by: &By<'_>,
    ) -> Result<Outcome, Error> {
        self.command(Action::Reconcile, by, |op, by| op.reconcile(finding, by))
    }
}

/// Verbs that change no state, and so take `&mut self` on typed handles too.
impl<J: Standard, S, H> Operation<J, S, H> {
    /// Says that the running worker is alive, which puts off the job's silence deadline. It adds
    /// nothing to the history. [`set_progress`](Self::set_progress) does the same and says how far
    /// the work has got. `Tracker::run` sends heartbeats for you.
    pub fn heartbeat<'a>(&mut self, by: impl Into<By<'a>>) -> Result<Outcome, Error> {
        self.command(Action::Heartbeat, &by.into(), |op, by| op.heartbeat(by))
    }

    /// Says how far the running work has got, for people to see. It is a sign of life, and adds
    /// nothing to the history. A count below the last of this attempt is stale, and changes nothing.
    ///
    /// # Errors
    ///
    /// [`InvalidInput`](crate::ErrorKind::InvalidInput) for a total below the count.
    pub fn set_progress<'a>(
        &mut self,
        progress: Progress,
        by: impl Into<By<'a>>,
    ) -> Result<Outcome, Error> {
        self.command(Action::SetProgress, &by.into(), |op, by| op.set_progress(progress, by))
    }

    /// Saves what a later segment resumes from, while running or at a pause.
    /// [`last_checkpoint`](Self::last_checkpoint) reads it back. To show people how far the work
    /// has got, use [`set_progress`](Self::set_progress).
    pub fn checkpoint<'a>(
        &mut self,
        progress: &J::Checkpoint,
        by: impl Into<By<'a>>,
    ) -> Result<Outcome, Error> {
        self.save_checkpoint(progress, None, &by.into())
    }

    /// Like [`checkpoint`](Self::checkpoint), with a digest of what the progress depends on (a
    /// file, a prompt, the code), for the worker that resumes to compare.
    pub fn checkpoint_with_digest<'a>(
        &mut self,
        progress: &J::Checkpoint,
        digest: Digest,
        by: impl Into<By<'a>>,
    ) -> Result<Outcome, Error> {
        self.save_checkpoint(progress, Some(digest), &by.into())
    }

    fn save_checkpoint(
        &mut self,
        progress: &J::Checkpoint,
        digest: Option<Digest>,
        by: &By<'_>,
    ) -> Result<Outcome, Error> {
        let progress = encode(&J::CHECKPOINT, progress, "checkpoint")?;
        self.command(Action::Checkpoint, by, |op, by| op.checkpoint(progress, digest, by))
    }

    /// Adds to what the running operation has spent across all attempts, in the application's own
    /// unit. Call it before spending.
    ///
    /// # Errors
    ///
    /// [`OverBudget`](crate::ErrorKind::OverBudget) if the total would pass the budget.
    pub fn spend<'a>(&mut self, amount: u64, by: impl Into<By<'a>>) -> Result<Outcome, Error> {
        self.command(Action::Spend, &by.into(), |op, by| op.spend(amount, by))
    }

    /// Adds a cost that is known only afterwards, such as a model's tokens. It counts even past the
    /// budget, and every [`spend`](Self::spend) is then refused, even of 0.
    pub fn record_spend<'a>(
        &mut self,
        amount: u64,
        by: impl Into<By<'a>>,
    ) -> Result<Outcome, Error> {
        self.command(Action::Spend, &by.into(), |op, by| op.record_spend(amount, by))
    }

    /// Caps this operation's spend, in place of the job type's `budget`.
    pub fn set_budget<'a>(&mut self, cap: u64, by: impl Into<By<'a>>) -> Result<Outcome, Error> {
        self.command(Action::SetBudget, &by.into(), |op, by| op.set_budget(cap, by))
    }
}
