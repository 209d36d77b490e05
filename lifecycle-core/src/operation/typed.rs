//! The standard verbs on typed handles. Each state has its own `impl`, so that an illegal move is
//! a method that does not exist.

use core::{borrow::Borrow, fmt, time::Duration};

use super::{AnyState, Operation, Standard};
use crate::{
    Action, By, Decision, Error, Failure, Finding, Pause, PauseId, State, Timestamp,
    base::error::error,
    markers::{
        Accepted, AwaitingApproval, Canceled, Canceling, Completed, Failed, Queued, Running,
        Unknown,
    },
};

/// Writes typed verbs in terms of the run-time handle's, which hold all the logic.
macro_rules! verbs {
    (@call $op:ident.cancel($by:ident)) => { $op.stop(Action::Cancel, &$by.into()) };
    (@call $op:ident.request_cancel($by:ident)) => {
        $op.check_no_children().and_then(|()| $op.stop(Action::RequestCancel, &$by.into()))
    };
    (@call $op:ident.$verb:ident($($argument:ident),+)) => { $op.$verb($($argument),+) };
    ($state:ty { $($(#[$doc:meta])* $verb:ident($($argument:ident: $type:ty),*) -> $next:ty;)+ }) => {
        impl<J: Standard> Operation<J, $state> {$(
            $(#[$doc])*
            ///
            /// # Errors
            ///
            /// Those of the run-time handle's verb, and [`Duplicate`](crate::ErrorKind::Duplicate)
            /// for a repeated event id. A request to cancel a parent is
            /// [`JoinPending`](crate::ErrorKind::JoinPending): [`erase`](Self::erase) the type first.
            /// [`Error::into_operation`] gives the operation back.
            #[inline]
            pub fn $verb<'a>(
                self,
                $($argument: $type,)*
                by: impl Into<By<'a>>,
            ) -> Result<Operation<J, $next>, Error> {
                self.step(|op| verbs!(@call op.$verb($($argument,)* by)))
            }
        )+}
    };
}

verbs!(Accepted {
    /// Queues the operation.
    enqueue() -> Queued;
    /// Begins work without queueing.
    start() -> Running;
    /// Parks it until the pause is resolved.
    pause(pause: Pause) -> AwaitingApproval;
    /// Ends the attempt in failure.
    fail(reason: impl AsRef<str>) -> Failed;
    /// Turns it away at intake.
    reject(reason: impl AsRef<str>) -> Canceled;
    /// Asks for it to stop, which it does at once.
    request_cancel() -> Canceled;
    /// Ends it now.
    cancel() -> Canceled;
    /// Says that nobody knows how it stands.
    mark_unknown() -> Unknown;
});

verbs!(Queued {
    /// Cuts the wait before a retry short.
    expedite() -> Queued;
    /// Begins a segment of work.
    start() -> Running;
    /// Parks it until the pause is resolved.
    pause(pause: Pause) -> AwaitingApproval;
    /// Ends the attempt in failure.
    fail(reason: impl AsRef<str>) -> Failed;
    /// Asks for it to stop, which it does at once.
    request_cancel() -> Canceled;
    /// Ends it now.
    cancel() -> Canceled;
    /// Says that nobody knows how it stands.
    mark_unknown() -> Unknown;
});

verbs!(Running {
    /// Ends it with its output.
    complete(output: J::Output) -> Completed;
    /// Ends the attempt in failure. For a permanent or typed failure, use `fail_with`.
    fail(reason: impl AsRef<str>) -> Failed;
    /// Queues the next attempt, keeping the checkpoint. To choose the delay, use `retry_after`.
    retry() -> Queued;
    /// Like `retry`, with this delay in place of the job's `backoff`.
    retry_after(delay: Duration) -> Queued;
    /// Hands the work back, with no retry spent.
    release() -> Queued;
    /// Like `fail`, for a failure that is permanent or has a typed error.
    fail_with(failure: impl Borrow<Failure<J::JobError>>) -> Failed;
    /// Queues the next attempt, dropping the checkpoint.
    restart() -> Queued;
    /// Parks it until the pause is resolved.
    pause(pause: Pause) -> AwaitingApproval;
    /// Asks for it to stop. It may still complete.
    request_cancel() -> Canceling;
    /// Ends it now.
    cancel() -> Canceled;
    /// Says that nobody knows how it stands.
    mark_unknown() -> Unknown;
});

verbs!(Canceling {
    /// Ends it with its output: the work won the race with the request.
    complete(output: J::Output) -> Completed;

    /// Ends it now.
    cancel() -> Canceled;
    /// Says that nobody knows how it stands.
    mark_unknown() -> Unknown;
});

verbs!(AwaitingApproval {
    /// Resolves the pending pause, which queues or cancels the operation.
    decide(decision: impl Borrow<Decision<J::Edits>>) -> AnyState;
    /// Resolves a pause whose deadline has passed, which queues or cancels the operation.
    expire(pause: PauseId) -> AnyState;
    /// Queues it, if a report parked it. A pending pause needs a decision instead.
    enqueue() -> Queued;
    /// Resumes it, if a report parked it. A pending pause needs a decision instead.
    start() -> Running;

    /// Ends it now.
    cancel() -> Canceled;
    /// Says that nobody knows how it stands.
    mark_unknown() -> Unknown;
});

verbs!(Failed {
    /// Makes the failure final.
    request_cancel() -> Failed;
});

verbs!(Unknown {
    /// Leaves `unknown` on evidence from the system that owns the work.
    reconcile(finding: Finding<J::Output>) -> AnyState;
    /// Gives it an owner and a time to be reconciled by.
    assign(owner: impl AsRef<str>, reconcile_by: impl Into<Timestamp>) -> Unknown;
    /// Asks for it to stop. It may still turn out to have completed.
    request_cancel() -> Unknown;
    /// Ends it now.
    cancel() -> Canceled;
});

impl<J: Standard> Operation<J, AwaitingApproval> {
    /// Ends the attempt in failure. A pending pause stays pending.
    ///
    /// # Errors
    ///
    /// Those of the run-time handle's `fail`, and
    /// [`CancelRequested`](crate::ErrorKind::CancelRequested) for a callback wait that was asked to
    /// stop, which a failure would cancel: [`erase`](Self::erase) the type first.
    pub fn fail<'a>(
        self,
        reason: impl AsRef<str>,
        by: impl Into<By<'a>>,
    ) -> Result<Operation<J, Failed>, Error> {
        self.step(|op| match op.cancel_request() {
            None => op.fail(reason, by),
            Some(_) => {
                Err(error!(CancelRequested, "a failure would cancel it; call `erase` first"))
            }
        })
    }

    /// Asks for it to stop, which it does at once.
    ///
    /// # Errors
    ///
    /// Those of the run-time handle's `request_cancel`. A callback wait and a parent do not stop at
    /// once, so they give [`AwaitsCallback`](crate::ErrorKind::AwaitsCallback) and
    /// [`JoinPending`](crate::ErrorKind::JoinPending): [`erase`](Self::erase) the type first.
    pub fn request_cancel<'a>(
        self,
        by: impl Into<By<'a>>,
    ) -> Result<Operation<J, Canceled>, Error> {
        self.step(|op| {
            if op.standard().awaits_callback() {
                let cure = "call `erase` first, or `cancel` to end it now";
                return Err(error!(AwaitsCallback, "the other system may still complete; {cure}"));
            }
            op.check_no_children().and_then(|()| op.stop(Action::RequestCancel, &by.into()))
        })
    }
}

impl<J: Standard> Operation<J, Canceling> {
    /// Cancels it, keeping the reason.
    ///
    /// # Errors
    ///
    /// Those of the run-time handle's `fail`, and [`JoinPending`](crate::ErrorKind::JoinPending) for
    /// a parent, which stays open until its children have ended: [`erase`](Self::erase) the type first.
    pub fn fail<'a>(
        self,
        reason: impl AsRef<str>,
        by: impl Into<By<'a>>,
    ) -> Result<Operation<J, Canceled>, Error> {
        self.step(|op| op.check_no_children().and_then(|()| op.fail(reason, by)))
    }
}

impl<J: Standard> Operation<J, Failed> {
    /// Queues the next attempt, keeping the checkpoint. To choose the delay, use `retry_after`.
    ///
    /// # Errors
    ///
    /// Those of the run-time handle's `retry`, and [`PausePending`](crate::ErrorKind::PausePending)
    /// or [`JoinPending`](crate::ErrorKind::JoinPending) if it failed at a pause or a join: a retry
    /// then leads back there and not to `queued`, so [`erase`](Self::erase) the type first.
    pub fn retry<'a>(self, by: impl Into<By<'a>>) -> Result<Operation<J, Queued>, Error> {
        self.step(|op| op.check_retry_queues().and_then(|()| op.retry(by)))
    }

    /// Like `retry`, with this delay in place of the job's `backoff`.
    pub fn retry_after<'a>(
        self,
        delay: Duration,
        by: impl Into<By<'a>>,
    ) -> Result<Operation<J, Queued>, Error> {
        self.step(|op| op.check_retry_queues().and_then(|()| op.retry_after(delay, by)))
    }

    /// Like `retry`, but drops the checkpoint, and leaves a join that failed.
    pub fn restart<'a>(self, by: impl Into<By<'a>>) -> Result<Operation<J, Queued>, Error> {
        self.step(|op| op.check_no_pause().and_then(|()| op.restart(by)))
    }
}

/// An operation as the typed handle of whichever state it is in.
#[allow(missing_docs, reason = "each variant is named after its marker")]
#[must_use]
pub enum Typed<J> {
    Accepted(Operation<J, Accepted>),
    Queued(Operation<J, Queued>),
    Running(Operation<J, Running>),
    Canceling(Operation<J, Canceling>),
    AwaitingApproval(Operation<J, AwaitingApproval>),
    Completed(Operation<J, Completed>),
    Failed(Operation<J, Failed>),
    Canceled(Operation<J, Canceled>),
    Unknown(Operation<J, Unknown>),
}

impl<J> fmt::Debug for Typed<J> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Accepted(op) => op.fmt(f),
            Self::Queued(op) => op.fmt(f),
            Self::Running(op) => op.fmt(f),
            Self::Canceling(op) => op.fmt(f),
            Self::AwaitingApproval(op) => op.fmt(f),
            Self::Completed(op) => op.fmt(f),
            Self::Failed(op) => op.fmt(f),
            Self::Canceled(op) => op.fmt(f),
            Self::Unknown(op) => op.fmt(f),
        }
    }
}

impl<J: Standard> Operation<J> {
    /// Gives the typed handle for the current state, to `match` on.
    pub fn typed(self) -> Typed<J> {
        let (state, is_canceling, untyped) = (self.state(), self.is_canceling(), self.untyped);
        match state {
            State::Accepted => Typed::Accepted(Operation::new(untyped)),
            State::Queued => Typed::Queued(Operation::new(untyped)),
            State::Running if is_canceling => Typed::Canceling(Operation::new(untyped)),
            State::Running => Typed::Running(Operation::new(untyped)),
            State::AwaitingApproval => Typed::AwaitingApproval(Operation::new(untyped)),
            State::Completed => Typed::Completed(Operation::new(untyped)),
            State::Failed => Typed::Failed(Operation::new(untyped)),
            State::Canceled => Typed::Canceled(Operation::new(untyped)),
            State::Unknown => Typed::Unknown(Operation::new(untyped)),
        }
    }

    /// Refuses a retry that would not end in `queued`, as the typed handle promises.
    fn check_retry_queues(&self) -> Result<(), Error> {
        self.check_no_pause()?;
        if self.standard().has_join() {
            return Err(error!(
                JoinPending,
                "a retry leads back to its join, not to queued; call `erase` first"
            ));
        }
        Ok(())
    }

    fn check_no_pause(&self) -> Result<(), Error> {
        if self.pending_pause().is_some() {
            return Err(error!(
                PausePending,
                "a retry leads back to the pending pause, not to queued; call `erase` first"
            ));
        }
        Ok(())
    }

    /// Where a parent's cancel leads depends on its children, so no typed handle can promise it.
    fn check_no_children(&self) -> Result<(), Error> {
        if self.standard().may_have_open_children() || self.standard().is_joining() {
            return Err(error!(
                JoinPending,
                "when a parent is canceled depends on its children; call `erase` first"
            ));
        }
        Ok(())
    }
}
