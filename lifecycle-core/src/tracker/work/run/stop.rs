//! How a worker's function ends without an output.

use alloc::{
    boxed::Box,
    string::{String, ToString},
};
use core::{fmt, iter, time::Duration};

use crate::{
    BoxError, Error, ErrorKind, Failure, Join, Pause, Standard, tracker::work::outage::is_outage,
};

/// How far down an error's chain of sources its reason goes.
const MOST_CAUSES: usize = 8;

/// What the function of [`Tracker::run`](crate::Tracker::run) returns as its `Err`, to end without
/// an output: to pause, fail, wait for children, release or cancel.
///
/// Any error converts to it with `?`, and is then a failure that may be retried. A store's failure
/// releases the work instead. What no retry can cure fails it for good: an effect that was declined,
/// not approved or begun with other arguments, a spent budget, a limit, or a value that cannot be stored.
#[must_use]
pub struct Stop<J: Standard>(pub(super) Why<J>);

pub(super) enum Why<J: Standard> {
    /// An error that was passed on, which may not be the job's fault.
    Error(String),
    /// An error that was passed on, and that every attempt would meet.
    Incurable(String),
    /// A store's failure that was passed on, from this tracker or another.
    Outage(Error),
    Fail(Failure<J::JobError>),
    RetryAfter(Duration, String),
    Pause(Box<Pause>),
    Join(Join),
    Release,
    Cancel,
}

impl<J: Standard> Stop<J> {
    /// Fails with a [`Failure`], which can be permanent or carry the job's `error` type.
    pub fn fail(failure: Failure<J::JobError>) -> Self {
        Self(Why::Fail(failure))
    }

    /// Fails, and has the retry wait for `delay` in place of the job's backoff, as when a provider
    /// says how long to stay away.
    pub fn retry_after(delay: Duration, reason: impl Into<String>) -> Self {
        Self(Why::RetryAfter(delay, reason.into()))
    }

    /// Parks the operation. Once the pause is resolved, the function runs again from its start.
    pub fn pause(pause: Pause) -> Self {
        Self(Why::Pause(pause.into()))
    }

    /// Waits for the children that the function has created. If the join [queues the
    /// operation](Join::then_queue) once it is met, the function runs again from its start.
    /// [`Work::children`](crate::Work::children) creates, counts and joins them in one call.
    pub fn join(join: Join) -> Self {
        Self(Why::Join(join))
    }

    /// Hands the work back for any worker to take at once, with no retry spent.
    pub fn release() -> Self {
        Self(Why::Release)
    }

    /// Cancels the operation, whether or not anyone has asked.
    pub fn cancel() -> Self {
        Self(Why::Cancel)
    }
}

impl<J: Standard, E: Into<BoxError>> From<E> for Stop<J> {
    fn from(error: E) -> Self {
        let error = error.into();
        if let Some(outage) = error.downcast_ref::<Error>().filter(|it| is_outage(it)) {
            return Self(Why::Outage(outage.clone()));
        }
        let mut reason = error.to_string();
        // The reason is all that is kept, and many errors name their cause only in their source.
        for cause in iter::successors(error.source(), |it| it.source()).take(MOST_CAUSES) {
            let cause = cause.to_string();
            if !reason.contains(&cause) {
                reason.extend([": ", &cause]);
            }
        }
        let error: &(dyn core::error::Error + 'static) = &*error;
        let chain = iter::successors(Some(error), |it| it.source()).take(MOST_CAUSES);
        let is_final = chain
            .filter_map(<dyn core::error::Error>::downcast_ref)
            .next()
            .is_some_and(is_incurable);
        Self(if is_final { Why::Incurable(reason) } else { Why::Error(reason) })
    }
}

impl<J: Standard> fmt::Debug for Stop<J> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.0 {
            Why::Error(reason) | Why::Incurable(reason) => {
                f.debug_tuple("Error").field(reason).finish()
            }
            Why::Outage(error) => f.debug_tuple("Outage").field(error).finish(),
            Why::Fail(_) => f.debug_tuple("Fail").finish_non_exhaustive(),
            Why::RetryAfter(delay, reason) => {
                f.debug_tuple("RetryAfter").field(delay).field(reason).finish()
            }
            Why::Pause(pause) => f.debug_tuple("Pause").field(pause).finish(),
            Why::Join(join) => f.debug_tuple("Join").field(join).finish(),
            Why::Release => f.write_str("Release"),
            Why::Cancel => f.write_str("Cancel"),
        }
    }
}

/// Whether the next attempt would meet the same error.
pub(super) fn is_incurable(error: &Error) -> bool {
    use ErrorKind::{
        AlreadyAnswered, EffectChanged, EffectDeclined, EmptyQuorum, Limit, NotApproved,
        OverBudget, StepChanged, Unencodable,
    };
    matches!(
        error.kind(),
        AlreadyAnswered
            | EffectChanged
            | EffectDeclined
            | EmptyQuorum
            | NotApproved
            | OverBudget
            | Limit
            | StepChanged
            | Unencodable
    )
}
