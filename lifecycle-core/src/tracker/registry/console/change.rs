//! An operator's commands, through the job type's guard, hook and outbox.

use alloc::vec::Vec;
use core::marker::PhantomData;

use super::{AnyEntry, AnyJobType, AnyOperation};
use crate::{
    Action, By, Decision, Digest, Error, Outcome, State, StateInfo, Timestamp,
    base::error::error,
    engine::Origin,
    machine::Tag,
    operation::{Object, untyped::Untyped},
    tracker::commit::Expect,
};

pub(in crate::tracker::registry) type Guard =
    fn(&Untyped, Action, Object<'_>, &str) -> Result<(), Error>;

/// Which operation someone looked at, and how far its history went.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Seen {
    /// Distinguishes the operation from a purged one that had the same id.
    pub created_at: Timestamp,
    pub entries: u64,
}

impl Seen {
    pub(super) fn of(operation: &Untyped) -> Self {
        let summary = operation.engine().summary();
        Self { created_at: summary.created_at(), entries: summary.last_entry() }
    }
}

/// What an operator can do.
#[derive(Clone, Debug)]
pub enum Change {
    Decide(Decision),
    RequestCancel,
    Retry,
    Expedite,
    Amend(StateInfo),
    DismissConflicts,
}

impl Change {
    pub fn action(&self) -> Action {
        match self {
            Self::Decide(_) => Action::Decide,
            Self::RequestCancel => Action::RequestCancel,
            Self::Retry => Action::Retry,
            Self::Expedite => Action::Expedite,
            Self::Amend(_) => Action::Amend,
            Self::DismissConflicts => Action::Dismiss,
        }
    }

    fn make(
        &self,
        operation: &mut Untyped,
        reason: &str,
        origin: &Origin<'_>,
    ) -> Result<Outcome, Error> {
        let action = self.action();
        // These two record the reason as their own text.
        match self {
            Self::Amend(to) => return operation.amend(Tag(to.tag()), reason, &origin.bare()),
            Self::DismissConflicts => {
                return operation.engine_mut().dismiss_conflicts(reason, &origin.bare());
            }
            _ if operation.standard().is_none() => {
                return Err(error!(
                    IllegalMove,
                    "only the standard lifecycle has {action}; amend it instead"
                ));
            }
            _ => {}
        }
        // A retry of running work would start a second worker beside the first.
        let is_running = operation.standard().is_some_and(|it| it.state() == State::Running);
        if is_running && matches!(self, Self::Retry) {
            return Err(error!(
                IllegalMove,
                "it is running, and only what has failed is retried from here"
            ));
        }
        // On a parent that has ended for good, a cancel would reach its children but write no entry
        // that names the operator.
        if operation.is_final() && matches!(self, Self::RequestCancel) {
            return Err(error!(
                IllegalMove,
                "it has ended for good; cancel any children by themselves"
            ));
        }
        let mut standard = operation.as_standard_mut(PhantomData);
        match self {
            Self::Decide(decision) => {
                standard.decide(decision.encode(|()| Ok((Vec::new(), Digest::of(&())?)))?, origin)
            }
            Self::Retry => standard.retry(action, None, origin),
            Self::Expedite => standard.expedite(origin),
            _ => standard.cancel(action, origin),
        }
    }
}

impl AnyJobType {
    /// Makes a change, and gives the operation and the entries that were added. It gives `None`, and
    /// changes nothing, if the operation is not as it was `seen`.
    pub async fn change(
        &self,
        id: &str,
        seen: Seen,
        change: &Change,
        actor: &str,
        reason: &str,
    ) -> Result<Option<(AnyOperation, Vec<AnyEntry>)>, Error> {
        let (by, action) = (By::new(actor).note(reason), change.action());
        let object = match change {
            Change::Amend(to) => Object::State(Tag(to.tag())),
            _ => Object::None,
        };
        let written = self.tracker.transact_one(id, Expect::Anything, |draft| {
            let operation = draft.existing()?;
            if Seen::of(operation) != seen {
                return Ok(None);
            }
            let origin = operation.origin(&by)?;
            operation.run_command(action, &origin, |operation| {
                (self.guard)(operation, action, object, actor)?;
                change.make(operation, reason, &origin)
            })
        });
        let (Some(_), saved) = written.await? else { return Ok(None) };
        let added = saved.receipt.added(&saved.operation);
        let added = added
            .map(|entry| AnyEntry { data: entry.into_owned(), machine: self.machine() })
            .collect();
        Ok(Some((AnyOperation(saved.operation), added)))
    }
}
