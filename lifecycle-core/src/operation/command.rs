//! The path that every command takes, and the commands that every machine has.

use core::marker::PhantomData;

use super::{
    AnyState, Lifecycle, Operation, Standard,
    guard::{Object, ask_guard},
    job::encode,
    read::CONVERSATION,
    untyped::Untyped,
};
use crate::{
    Action, By, Error, ErrorKind, Marker, Outcome, Reason, States, base::error::error,
    engine::Origin, machine::Tag, rules::standard::StandardEditor,
};

const DUPLICATE: Outcome = Outcome::Duplicate(Reason::KnownEvent);

impl Untyped {
    /// Runs a command past `guard`, for a handle or for the console. `None` means that it was a
    /// duplicate.
    #[inline]
    pub fn run_guarded<T>(
        &mut self,
        guard: impl FnOnce(&Self, Action, Object<'_>, &str) -> Result<(), Error>,
        action: Action,
        object: Object<'_>,
        by: &By<'_>,
        verb: impl FnOnce(&mut Self, &Origin<'_>) -> Result<T, Error>,
    ) -> Result<Option<T>, Error> {
        let origin = self.origin(by)?;
        self.run_command(action, &origin, |untyped| {
            guard(untyped, action, object, origin.actor)?;
            verb(untyped, &origin)
        })
    }
}

impl<J: Standard, S, H> Operation<J, S, H> {
    /// Runs a command of the standard lifecycle.
    #[inline]
    pub(crate) fn command(
        &mut self,
        action: Action,
        by: &By<'_>,
        verb: impl FnOnce(&mut StandardEditor<'_>, &Origin<'_>) -> Result<Outcome, Error>,
    ) -> Result<Outcome, Error> {
        self.common_command(action, Object::None, by, |untyped, by| {
            verb(&mut untyped.as_standard_mut(PhantomData::<J::State>), by)
        })
    }
}

impl<J: Lifecycle, S, H> Operation<J, S, H> {
    /// Runs a command past the guard. `None` means that it was a duplicate.
    #[inline]
    pub(super) fn run<T>(
        &mut self,
        action: Action,
        object: Object<'_>,
        by: &By<'_>,
        verb: impl FnOnce(&mut Untyped, &Origin<'_>) -> Result<T, Error>,
    ) -> Result<Option<T>, Error> {
        self.untyped.run_guarded(ask_guard::<J>, action, object, by, verb)
    }

    /// Runs a command that any machine has.
    #[inline]
    pub(super) fn common_command(
        &mut self,
        action: Action,
        object: Object<'_>,
        by: &By<'_>,
        verb: impl FnOnce(&mut Untyped, &Origin<'_>) -> Result<Outcome, Error>,
    ) -> Result<Outcome, Error> {
        Ok(self.run(action, object, by, verb)?.unwrap_or(DUPLICATE))
    }

    /// Replaces the job of an open operation, as when a customer changes an order's address. The
    /// history says that it was revised, and does not keep the old job. Earlier answers,
    /// approvals, steps and the checkpoint were about the old job, so they are forgotten, unless the revision comes through
    /// the worker's own claim.
    ///
    /// # Errors
    ///
    /// [`Busy`](crate::ErrorKind::Busy) while a worker has it;
    /// [`PausePending`](crate::ErrorKind::PausePending) while a decision on the old job is awaited;
    /// [`EffectInDoubt`](crate::ErrorKind::EffectInDoubt) while an effect is under way or in doubt;
    /// [`Newer`](crate::ErrorKind::Newer) if the stored job is of a later version, since replacing
    /// it would lose the fields that this program does not know;
    /// [`IllegalMove`](crate::ErrorKind::IllegalMove) once it has ended, or its state's timeout has
    /// passed.
    pub fn revise<'a>(&mut self, job: &J, by: impl Into<By<'a>>) -> Result<Outcome, Error> {
        if let Some(newer) = self.job().err().filter(|error| error.kind() == ErrorKind::Newer) {
            return Err(newer);
        }
        let job = encode(&J::JOB, job, "job")?;
        self.common_command(Action::Revise, Object::Job(&job), &by.into(), |untyped, by| {
            untyped.revise(job.clone(), by)
        })
    }

    /// Appends a `Dismiss` entry, after which a store no longer lists the earlier conflicts.
    #[cfg(feature = "tracker")]
    pub(crate) fn dismiss_conflicts(
        &mut self,
        reason: &str,
        by: &By<'_>,
    ) -> Result<Outcome, Error> {
        self.common_command(Action::Dismiss, Object::None, by, |untyped, by| {
            untyped.engine_mut().dismiss_conflicts(reason, by)
        })
    }

    /// Adds an entry that changes no state, such as what the user was told or where an artifact is.
    ///
    /// To say how far the work has got, use [`set_progress`](Self::set_progress), which does not
    /// grow the history.
    pub fn annotate<'a>(
        &mut self,
        text: impl AsRef<str>,
        by: impl Into<By<'a>>,
    ) -> Result<Outcome, Error> {
        self.common_command(Action::Annotate, Object::None, &by.into(), |untyped, by| {
            untyped.engine_mut().annotate(text.as_ref(), by)
        })
    }

    /// Adds a reference to something outside, such as a provider's id for the work, by which a
    /// tracker can find the operation. A name may have several values, and none is ever removed.
    pub fn link<'a>(
        &mut self,
        name: impl AsRef<str>,
        value: impl AsRef<str>,
        by: impl Into<By<'a>>,
    ) -> Result<Outcome, Error> {
        let (name, value) = (name.as_ref(), value.as_ref());
        self.common_command(Action::Link, Object::None, &by.into(), |untyped, by| {
            untyped.engine_mut().link(name, value, by)
        })
    }

    /// Says which conversation the operation belongs to: the [reference](Self::link) that is named
    /// `conversation`.
    pub fn link_conversation<'a>(
        &mut self,
        id: impl AsRef<str>,
        by: impl Into<By<'a>>,
    ) -> Result<Outcome, Error> {
        self.link(CONVERSATION, id, by)
    }
}

impl<J: Lifecycle, H> Operation<J, AnyState, H> {
    /// Corrects the state, giving a reason. It is the only way out of a final state.
    ///
    /// It opens the next attempt, and overrides a cancel request. It overrides a pending pause too,
    /// unless `state` is `awaiting_approval`. Then a pending pause is kept; if the last one was
    /// already resolved, a new one opens with no prompt, digest or deadline, and every approval is
    /// withdrawn.
    ///
    /// Afterwards a report is stale unless it names the new attempt or a later one, or its stamp is
    /// newer than the last from its source.
    pub fn amend<'a>(
        &mut self,
        state: J::State,
        reason: impl AsRef<str>,
        by: impl Into<By<'a>>,
    ) -> Result<Outcome, Error> {
        let to = Tag(state.tag());
        self.common_command(Action::Amend, Object::State(to), &by.into(), |untyped, by| {
            untyped.amend(to, reason.as_ref(), by)
        })
    }

    /// Acts on every deadline that has passed, and says whether there was one.
    ///
    /// On an own machine it follows each timeout that is due, and flags a stay that is overdue.
    ///
    /// In the standard lifecycle, silent running work becomes unknown, a pause whose deadline has
    /// passed is resolved, and any other missed deadline is [flagged](crate::Overdue) once. Nothing
    /// is failed.
    ///
    /// It also answers `true` when queued work may need its message sent again: once when the wait
    /// before a retry is over, and at growing intervals while the work is late in the queue, since
    /// the message that should have started it may have been lost.
    pub fn sweep<'a>(&mut self, by: impl Into<By<'a>>) -> Result<bool, Error> {
        let by = by.into();
        let origin = self.untyped.origin(&by)?;
        self.untyped.sweep(&origin)
    }
}

impl<J: Lifecycle, S: Marker> Operation<J, S> {
    /// Runs a verb of the run-time handle that is known to lead to `Next`.
    #[inline]
    pub(super) fn step<Next>(
        self,
        verb: impl FnOnce(&mut Operation<J>) -> Result<Outcome, Error>,
    ) -> Result<Operation<J, Next>, Error> {
        let mut operation = self.erase();
        let refusal = match verb(&mut operation) {
            Ok(DUPLICATE) => {
                error!(Duplicate, "the event id is that of an applied command, so nothing moved")
            }
            Ok(_) => return Ok(Operation::new(operation.untyped)),
            Err(refusal) => refusal,
        };
        Err(refusal.holding(operation.untyped))
    }

    /// Corrects the state, giving a reason, as the run-time handle's `amend` does.
    pub fn amend<'a>(
        self,
        state: J::State,
        reason: impl AsRef<str>,
        by: impl Into<By<'a>>,
    ) -> Result<Operation<J>, Error> {
        self.step(|op| op.amend(state, reason, by))
    }
}
