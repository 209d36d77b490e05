//! Turning what a worker's function did into one write.

use alloc::{
    format,
    string::{String, ToString},
    vec::Vec,
};
use core::time::Duration;

use super::{
    Reply, Stop,
    signals::{Abort, Signals},
    stop::{Why, is_incurable},
};
use crate::{
    Action, Answer, By, Claim, Error, ErrorKind, Failure, Join, Pause, Snapshot, Standard, State,
    Timestamp, Tracker, operation::encode, rules::standard::FailedCall, store::Store,
};

/// How a segment is to end.
pub(in crate::tracker) enum Ending {
    /// With the encoded output.
    Complete(Vec<u8>),
    Pause(Pause),
    Join(Join),
    /// Joins as many children as it has by then.
    JoinAll(Join),
    Sleep {
        until: Timestamp,
        step: String,
    },
    /// The retry waits for `delay`, or else for the job's backoff.
    Fail {
        failure: Failure<Vec<u8>>,
        delay: Option<Duration>,
    },
    Cancel,
    /// The function passed on the refusal or the expiry of a step's question.
    Refused {
        step: String,
        answer: Answer,
    },
    /// With the error that kept this host from going on, if there was one.
    Release(Option<Error>),
    /// It has ended already, and there is nothing to write.
    Superseded,
}

impl Ending {
    pub fn of<J: Standard>(result: Result<J::Output, Stop<J>>, signals: &Signals) -> Self {
        let result = result.map_err(|stop| stop.0);
        if let Err(Why::Error(reason)) = &result
            && let Some((step, answer)) = signals.refusal_in(reason)
        {
            return Self::Refused { step, answer };
        }
        // Whatever the function made of a step's wait, it has not got past that step.
        if let Some(suspension) = signals.take_suspensions().into_ending()
            && !matches!(result, Err(Why::Incurable(_)))
        {
            return suspension;
        }
        match result {
            Ok(output) => encode(&J::OUTPUT, &output, "output")
                .map_or_else(|error| Self::refused(&error), Self::Complete),
            Err(Why::Error(reason)) => Self::interrupted(signals).unwrap_or_else(|| {
                if signals.is_incurable(&reason) {
                    Self::failed_for_good(reason)
                } else {
                    Self::failed(reason, None)
                }
            }),
            Err(Why::Incurable(reason)) => Self::failed_for_good(reason),
            Err(Why::Outage(error)) => {
                Self::interrupted(signals).unwrap_or_else(|| Self::excused(error))
            }
            Err(Why::Fail(failure)) => {
                // If the typed error cannot be encoded, the failure is still recorded, and is still
                // permanent if it was meant to be.
                let failure = Snapshot::<J>::encode_failure(&failure).unwrap_or_else(|error| {
                    let reason = format!("{} ({error})", failure.reason);
                    Failure { is_permanent: failure.is_permanent, ..Failure::new(reason) }
                });
                Self::Fail { failure, delay: None }
            }
            Err(Why::RetryAfter(delay, reason)) => Self::failed(reason, Some(delay)),
            Err(Why::Pause(pause)) => Self::Pause(*pause),
            Err(Why::Join(join)) => Self::Join(join),
            Err(Why::Release) => Self::Release(None),
            Err(Why::Cancel) => Self::Cancel,
        }
    }

    pub fn aborted(abort: Abort) -> Self {
        match abort {
            Abort::Superseded => Self::Superseded,
            Abort::Overdue => {
                Self::failed("the attempt outlasted its running deadline".into(), None)
            }
            Abort::Shutdown => Self::Release(None),
        }
    }

    pub fn panicked(message: &str) -> Self {
        Self::failed(format!("the worker panicked: {message}"), None)
    }

    /// The ending for an error that the function passed on, if the job did not cause it.
    fn interrupted(signals: &Signals) -> Option<Self> {
        signals.aborted().map(Self::aborted).or_else(|| signals.excuse().map(Self::excused))
    }

    /// The ending after an error that is not the job's fault, which spends no retry.
    fn excused(excuse: Error) -> Self {
        match excuse.kind() {
            ErrorKind::CancelRequested => Self::Cancel,
            ErrorKind::ShuttingDown => Self::Release(None),
            _ => Self::Release(Some(excuse)),
        }
    }

    fn failed(reason: String, delay: Option<Duration>) -> Self {
        Self::Fail { failure: Failure::new(reason), delay }
    }

    fn failed_for_good(reason: String) -> Self {
        Self::Fail { failure: Failure::new(reason).permanent(), delay: None }
    }

    /// The ending that takes the place of one which was refused.
    fn refused(refusal: &Error) -> Self {
        let reason = refusal.to_string();
        if is_incurable(refusal) {
            Self::failed_for_good(reason)
        } else {
            Self::failed(reason, None)
        }
    }

    /// The failures that this ending answers, so that the next run tries those calls again. A run
    /// that was only held up answers none.
    fn failures(&self, signals: &Signals) -> Vec<FailedCall> {
        let reason = match self {
            Self::Fail { failure, .. } => Some(&*failure.reason),
            Self::Release(Some(_)) | Self::Superseded => return Vec::new(),
            Self::Release(None) if signals.is_shutting_down() => return Vec::new(),
            _ if signals.is_suspended() => return Vec::new(),
            _ => None,
        };
        signals.named_calls().replay.ended_by(reason)
    }

    /// Writes the ending, and says what to do with the message. Trying again is safe: a try that
    /// was committed has ended the segment, so the next changes nothing.
    pub async fn record<J: Standard>(
        self,
        tracker: &Tracker<J, impl Store>,
        claim: &Claim<J>,
        signals: &Signals,
    ) -> Reply {
        let (spent, was_refused_a_repeat) =
            (self.failures(signals), signals.was_refused_a_repeat());
        let write = |op: &mut Snapshot<J>| {
            if op.is_held_by(claim) {
                op.standard_mut().forget_failures(&spent);
                if let Self::Fail { failure: Failure { reason, .. }, .. } = &self {
                    // The innermost call tells more than its message, which may differ each time.
                    let call = spent.iter().rfind(|it| reason.contains(&it.message));
                    op.standard_mut().note_setback(call.map_or(reason, |it| &it.place));
                }
            }
            self.write(op, claim, was_refused_a_repeat)
        };
        let operation = match tracker.update_patiently(claim.id(), write).await {
            Ok(operation) => operation,
            Err(error) => return Reply::failed(error),
        };
        let reply = Reply::about(&operation, tracker.now());
        match self {
            Self::Release(Some(obstacle)) => reply.hindered_by(obstacle),
            _ => reply,
        }
    }

    fn write<J: Standard>(
        &self,
        op: &mut Snapshot<J>,
        claim: &Claim<J>,
        was_refused_a_repeat: bool,
    ) -> Result<(), Error> {
        let by = By::new(claim.actor());
        if !op.is_held_by(claim) {
            // A report may have ended the work first, and lacked the output or the failure. Any other
            // ending stands.
            let _ = match self {
                Self::Complete(output) => {
                    op.with_claim(claim, |op| op.complete_with(output.clone(), &by)).map(drop)
                }
                Self::Fail { failure, .. } => {
                    op.with_claim(claim, |op| op.fail_encoded(failure, &by)).map(drop)
                }
                _ => Ok(()),
            };
            return Ok(());
        }
        let Some(in_doubt) = op.untyped().ledger().awaited().next() else {
            return op.with_claim(claim, |op| self.apply_or_fail(op, &by));
        };
        let mut note = format!("effect {:?} may or may not have happened", in_doubt.name());
        if let Self::Fail { failure, .. } = self {
            note = match failure.reason.starts_with(&note) {
                true => failure.reason.clone(),
                false => format!("{note}; the work failed with: {}", failure.reason),
            };
        }
        // With an effect in doubt, only a pause or a retry that may repeat the effect is safe. Any
        // other ending would claim to know what the effect did, so the operation becomes unknown
        // instead. Trying the ending on a copy shows which case this is.
        let mut trial = op.clone();
        let is_applied = trial.with_claim(claim, |op| self.apply(op, &by)).is_ok();
        let may_repeat = !was_refused_a_repeat
            && op.untyped().ledger().is_safe_to_repeat(op.engine(), &op.untyped().origin(&by)?);
        match trial.state() {
            State::AwaitingApproval if is_applied => *op = trial,
            State::Queued if is_applied && may_repeat => *op = trial,
            _ if op.state() == State::Unknown => {}
            _ => drop(op.mark_unknown(by.note(note))?),
        }
        Ok(())
    }

    /// If the guard or a limit refuses the ending, the operation must not be left running.
    fn apply_or_fail<J: Standard>(&self, op: &mut Snapshot<J>, by: &By<'_>) -> Result<(), Error> {
        self.apply(op, by).or_else(|refusal| Self::refused(&refusal).apply(op, by))
    }

    fn apply<J: Standard>(&self, op: &mut Snapshot<J>, by: &By<'_>) -> Result<(), Error> {
        match self {
            Self::Complete(output) => op.complete_with(output.clone(), by).map(drop),
            Self::Pause(pause) => {
                pause.check().and_then(|()| op.pause(pause.clone(), by)).map(drop)
            }
            Self::Fail { failure, delay } => {
                let standard = op.standard();
                let may_retry = !failure.is_permanent
                    && standard.cancel_request().is_none()
                    && standard.has_retry_left();
                // The guard may refuse the retry too. Nothing else would make one, so it is final.
                if !(may_retry && op.retry_failure(failure, *delay, by).is_ok()) {
                    op.fail_encoded(&failure.clone().permanent(), by)?;
                }
                Ok(())
            }
            Self::Sleep { until, step } => {
                op.command(Action::Release, by, |op, by| op.sleep(step, *until, by)).map(drop)
            }
            Self::JoinAll(join) => op.join(join.of(op.standard().admitted()), by).map(drop),
            Self::Join(join) => op.join(*join, by).map(drop),
            // A parent must stay open until its children have stopped. A release after a cancel
            // request waits for that, and then cancels.
            Self::Cancel if op.standard().admitted() > 0 => {
                op.request_cancel(by).and_then(|_| op.release(by)).map(drop)
            }
            Self::Cancel => op.cancel(by).map(drop),
            Self::Refused { step, answer } => op.cancel_as_refused(step, answer, by),
            Self::Release(None) => op.release(by).map(drop),
            Self::Release(Some(obstacle)) => {
                op.release_hindered(&by.clone().note(obstacle.to_string())).map(drop)
            }
            Self::Superseded => Ok(()),
        }
    }
}
