//! An operator's commands, through the job type's guard, hook and outbox.

use alloc::{string::String, vec::Vec};
use core::marker::PhantomData;

use super::{AnyEntry, AnyJobType, AnyOperation};
use crate::{
    Action, By, Decision, Error, Outcome, State, Timestamp,
    base::error::error,
    engine::Origin,
    operation::{Object, untyped::Untyped},
    rules::standard::EncodedDecision,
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

/// What an operator can do, on a page or on the command line.
#[derive(Clone, Debug)]
pub enum Change {
    Decide(Decision),
    RequestCancel,
    Retry,
    Rerun,
    Expedite,
    /// To the state with this name.
    Amend(String),
    DismissConflicts,
}

impl Change {
    fn action(&self) -> Action {
        match self {
            Self::Decide(_) => Action::Decide,
            Self::RequestCancel => Action::RequestCancel,
            Self::Retry => Action::Retry,
            Self::Rerun => Action::Rerun,
            Self::Expedite => Action::Expedite,
            Self::Amend(_) => Action::Amend,
            Self::DismissConflicts => Action::Dismiss,
        }
    }

    /// Refuses what a program may do and an operator may not.
    fn check(&self, operation: &Untyped) -> Result<(), Error> {
        let why = match (self, operation.standard().map(|it| it.state())) {
            (Self::Amend(_) | Self::DismissConflicts, _) => return Ok(()),
            (_, None) => "only the standard lifecycle has that; amend it instead",
            // It would start a second worker beside the first.
            (Self::Retry, Some(State::Running)) => {
                "it is running, and only what has failed is retried from here"
            }
            // It would reach a parent's children, but write no entry that names the operator.
            (Self::RequestCancel, _) if operation.is_final() => {
                "it has ended for good; cancel any children by themselves"
            }
            _ => return Ok(()),
        };
        Err(error!(IllegalMove, "cannot {}: {why}", self.action()))
    }

    fn make(&self, op: &mut Untyped, reason: &str, origin: &Origin<'_>) -> Result<Outcome, Error> {
        self.check(op)?;
        let action = self.action();
        match self {
            Self::Decide(decision) => {
                op.as_standard_mut(PhantomData).decide(&encode(decision)?, origin)
            }
            Self::RequestCancel => op.as_standard_mut(PhantomData).cancel(action, origin),
            Self::Retry => op.as_standard_mut(PhantomData).retry(action, None, origin),
            Self::Rerun => op.as_standard_mut(PhantomData).rerun(origin),
            Self::Expedite => op.as_standard_mut(PhantomData).expedite(origin),
            // These two record the reason as their own text.
            Self::Amend(to) => op.amend(op.engine().machine().parse(to)?, reason, &origin.bare()),
            Self::DismissConflicts => op.engine_mut().dismiss_conflicts(reason, &origin.bare()),
        }
    }
}

/// An operator's decision carries no edits, since their type is the job's.
fn encode(decision: &Decision) -> Result<EncodedDecision, Error> {
    decision.encode(None, |()| Ok(Vec::new()))
}

impl AnyOperation {
    /// Whether the change would do something at `now`. A guard may still refuse it.
    pub fn offers(&self, change: &Change, now: Timestamp) -> bool {
        let is_stopping = self.0.standard().is_some_and(|it| it.cancel_request().is_some());
        match change {
            Change::Amend(_) | Change::DismissConflicts => true,
            Change::RequestCancel if is_stopping => false,
            _ => {
                change.check(&self.0).is_ok()
                    && self.status(now).allowed().contains(&change.action())
            }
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
        let decision;
        let object = match change {
            Change::Decide(given) => {
                decision = encode(given)?;
                Object::Decision(&decision)
            }
            Change::Amend(to) => Object::State(self.machine().parse(to)?),
            _ => Object::None,
        };
        let written = self.tracker.transact_one(id, Expect::Anything, |draft| {
            let operation = draft.existing()?;
            if Seen::of(operation) != seen {
                return Ok(None);
            }
            operation.run_guarded(self.guard, action, object, &by, |operation, origin| {
                change.make(operation, reason, origin)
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
