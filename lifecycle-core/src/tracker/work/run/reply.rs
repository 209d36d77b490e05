//! What to do with the queue's message.

use core::time::Duration;

use crate::{Error, ErrorKind, Resolution, Snapshot, Standard, State, Timestamp};

/// How long to leave an operation that waits for a repair, or for someone to reconcile it.
const LATER: Duration = Duration::from_secs(30);

/// What [`Tracker::run`](crate::Tracker::run) says to do with the message, and why.
#[derive(Clone, Debug)]
#[must_use = "the message must be acknowledged or delivered again"]
pub struct Reply {
    redeliver_after: Option<Duration>,
    state: Option<State>,
    error: Option<Error>,
}

impl Reply {
    /// For a worker that is shutting down: another should get the message at once.
    pub(super) const AT_ONCE: Self =
        Self { redeliver_after: Some(Duration::ZERO), state: None, error: None };

    pub(super) fn about<J: Standard>(operation: &Snapshot<J>, now: Timestamp) -> Self {
        let next_look = match operation.state() {
            State::Accepted | State::Queued => Some(operation.not_before().unwrap_or(now)),
            State::Running if operation.is_joining() => None,
            State::Running | State::Unknown => {
                let falls_silent_at = operation.standard().silence_deadline();
                Some(falls_silent_at.unwrap_or(Timestamp::MAX).min(now + LATER))
            }
            // Come back at the deadline if the work goes on from there, or if it has passed, as it
            // has for a callback that came early.
            State::AwaitingApproval => operation.pending_pause().and_then(|pause| {
                let goes_on = pause.resolution_at_deadline() != Resolution::Expired;
                pause.deadline().filter(|due| goes_on || *due <= now)
            }),
            State::Completed | State::Failed | State::Canceled => None,
        };
        let redeliver_after = next_look.map(|time| time.since(now));
        Self { redeliver_after, state: Some(operation.state()), error: None }
    }

    /// An id that is not found is tried again: its message may have overtaken its commit.
    pub(super) fn failed(error: Error) -> Self {
        let redeliver_after = (error.kind() != ErrorKind::Purged).then_some(LATER);
        Self { redeliver_after, state: None, error: Some(error) }
    }

    /// Adds the error that kept this worker from going on with the job.
    pub(super) fn hindered_by(self, error: Error) -> Self {
        Self { error: Some(error), ..self }
    }

    /// How long until the message should be delivered again, or `None` to acknowledge it.
    ///
    /// It is `None` once the operation has ended or been purged, while it waits for its children,
    /// and at a pause that waits for anything but a time. Send a new message when it is queued
    /// again.
    pub fn redeliver_after(&self) -> Option<Duration> {
        self.redeliver_after
    }

    /// The state that the operation was left in. It is `None` if an [error](Self::error) kept the
    /// operation from being read or written, or a shutdown came before the claim.
    pub fn state(&self) -> Option<State> {
        self.state
    }

    /// What kept this worker from running the job or recording its result, for the log. The job's
    /// own failure is not here, but in the operation's history.
    pub fn error(&self) -> Option<&Error> {
        self.error.as_ref()
    }
}
