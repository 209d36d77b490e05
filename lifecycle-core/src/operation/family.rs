//! An operation's place in a family.

use super::{AnyState, Lifecycle, Operation, Standard};
use crate::{Action, By, Children, Error, Join, Outcome};

impl<J: Lifecycle, S, H> Operation<J, S, H> {
    /// The kind and the id of its parent, if it was created as a child.
    pub fn parent(&self) -> Option<(&str, &str)> {
        self.untyped.parent().map(|link| (link.kind.as_str(), link.id.as_str()))
    }
}

impl<J: Standard, S, H> Operation<J, S, H> {
    /// How its children stood when it was read: those of its current join, or else those of the
    /// last join that it met.
    ///
    /// A tracker counts them when it reads or watches operations by id. It is `None` in a list, in
    /// the result of a write, and for an operation that is no parent.
    pub fn children(&self) -> Option<&Children> {
        self.untyped.children()
    }

    /// Whether it is waiting for its children.
    pub fn is_joining(&self) -> bool {
        self.standard().is_joining()
    }

    /// How many of its joins were met and [queued it](Join::then_queue), which tells a worker the
    /// step that it is at.
    pub fn joins_met(&self) -> u64 {
        self.standard().round()
    }
}

impl<J: Standard, H> Operation<J, AnyState, H> {
    /// Makes the operation wait for its children, on the terms of `join`. Call it before or after
    /// they are created. The operation is `running` meanwhile, with no worker and no silence
    /// deadline, and any claim on it is over. It is safe to repeat.
    ///
    /// # Errors
    ///
    /// [`WrongCount`](crate::ErrorKind::WrongCount) if the number of children is below those that
    /// exist, or differs from one given before; [`JoinPending`](crate::ErrorKind::JoinPending) if
    /// it has joined on other terms; [`EffectInDoubt`](crate::ErrorKind::EffectInDoubt) while an
    /// effect is under way or in doubt.
    pub fn join<'a>(&mut self, join: Join, by: impl Into<By<'a>>) -> Result<Outcome, Error> {
        self.command(Action::Join, &by.into(), |op, by| op.join(join, by))
    }

    /// Says how many children there are, if that was not known in time for [`Join::of`]. It is safe
    /// to repeat, and no error after an ending.
    ///
    /// # Errors
    ///
    /// [`WrongCount`](crate::ErrorKind::WrongCount), as for [`join`](Self::join);
    /// [`IllegalMove`](crate::ErrorKind::IllegalMove) if it has not joined.
    pub fn expect_children<'a>(
        &mut self,
        total: u64,
        by: impl Into<By<'a>>,
    ) -> Result<Outcome, Error> {
        self.command(Action::ExpectChildren, &by.into(), |op, by| op.expect_children(total, by))
    }
}
