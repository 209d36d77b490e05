//! An operator's commands, through the job type's guard, hook and outbox.

use alloc::{string::String, vec::Vec};
use core::marker::PhantomData;

use super::{AnyEntry, AnyJobType, AnyOperation, Means, Typed};
use crate::{
    Action, By, Decision, EffectOutcome, Error, Finding, Outcome, Resolution, State, Timestamp,
    base::error::error,
    engine::Origin,
    operation::{Object, untyped::Untyped},
    rules::standard::EncodedDecision,
    tracker::commit::Expect,
};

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

/// Who makes a change, and why.
#[derive(Clone, Copy, Debug)]
pub struct Signature<'a> {
    pub actor: &'a str,
    pub reason: &'a str,
    /// The event id, by which a form that is sent twice is known.
    pub event: &'a str,
}

impl<'a> Signature<'a> {
    pub(super) fn by(self) -> By<'a> {
        By::new(self.actor).note(self.reason).event(self.event)
    }
}

/// What an operator can do, on a page or on the command line.
#[derive(Clone, Debug)]
pub enum Change {
    /// Its value stands for the job's `edits`, unless a step asked the question.
    Decide(Decision),
    RequestCancel,
    /// Ends it without waiting for its worker.
    Cancel,
    Retry,
    Rerun,
    Expedite,
    /// To the state with this name.
    Amend(String),
    DismissConflicts,
    /// Says how the effect of this name went.
    Settle(String, EffectOutcome<Typed>),
    /// Replaces the result that was typed for the effect of this name.
    Correct(String, Typed),
    /// Says that the effect of this name, whose undo is owed, was undone by hand.
    Revoke(String),
    Reconcile(Finding),
    /// Tells its join that there will be no more children than there are.
    CloseJoin,
    /// Counts from now whatever is dated in the future.
    Redate,
}

impl Change {
    fn action(&self) -> Action {
        match self {
            Self::Decide(_) => Action::Decide,
            Self::RequestCancel => Action::RequestCancel,
            Self::Cancel => Action::Cancel,
            Self::Retry => Action::Retry,
            Self::Rerun => Action::Rerun,
            Self::Expedite => Action::Expedite,
            Self::Amend(_) => Action::Amend,
            Self::DismissConflicts => Action::Dismiss,
            Self::Settle(..) | Self::Correct(..) => Action::ReconcileEffect,
            Self::Revoke(_) => Action::RevokeEffect,
            Self::Reconcile(_) => Action::Reconcile,
            Self::CloseJoin => Action::ExpectChildren,
            Self::Redate => Action::Annotate,
        }
    }

    /// Refuses what a program may do and an operator may not.
    fn check(&self, operation: &Untyped, now: Timestamp) -> Result<(), Error> {
        let why = match (self, operation.standard()) {
            (Self::Redate, _) if operation.future_date(now).is_none() => {
                return Err(error!(IllegalMove, "nothing about it is dated in the future"));
            }
            (
                Self::Amend(_)
                | Self::DismissConflicts
                | Self::Settle(..)
                | Self::Correct(..)
                | Self::Redate,
                _,
            ) => {
                return Ok(());
            }
            (_, None) => "only the standard lifecycle has that; amend it instead",
            // It would start a second worker beside the first.
            (Self::Retry, Some(it)) if it.state() == State::Running => {
                "it is running, and only what has failed is retried from here"
            }
            // It would reach a parent's children, but write no entry that names the operator.
            (Self::RequestCancel | Self::Cancel, _) if operation.is_final() => {
                "it has ended for good; cancel any children by themselves"
            }
            (Self::Expedite, Some(it)) if it.waits_until(now).is_none() => "it waits for no time",
            (Self::Revoke(name), Some(it))
                if it.undos_owed().iter().all(|it| it.name() != name) =>
            {
                "no undo of that effect is owed"
            }
            (Self::Reconcile(_), Some(it)) if it.ledger().awaited().next().is_some() => {
                "one of its effects may have happened; settle that first"
            }
            _ => return Ok(()),
        };
        Err(error!(IllegalMove, "cannot {}: {why}", self.action()))
    }

    fn make(&self, op: &mut Untyped, means: &Means, origin: &Origin<'_>) -> Result<Outcome, Error> {
        self.check(op, origin.now)?;
        let action = self.action();
        // For the commands that record the reason themselves.
        let (reason, unnoted) =
            (origin.note.unwrap_or_default(), &Origin { note: None, ..*origin });
        match self {
            Self::Decide(decision) => {
                let decision = means.encode(op, decision)?;
                op.as_standard_mut(PhantomData).decide(&decision, origin)
            }
            Self::RequestCancel | Self::Cancel => {
                op.as_standard_mut(PhantomData).cancel(action, origin)
            }
            Self::Retry => op.as_standard_mut(PhantomData).retry(action, None, origin),
            Self::Rerun => op.as_standard_mut(PhantomData).rerun(origin),
            Self::Expedite => op.as_standard_mut(PhantomData).expedite(origin),
            Self::Amend(to) => op.amend(op.engine().machine().parse(to)?, reason, unnoted),
            Self::DismissConflicts => op.engine_mut().dismiss_conflicts(reason, unnoted),
            Self::Settle(effect, outcome) => means.settle(op, effect, outcome, origin),
            Self::Correct(effect, result) => means.correct(op, effect, result, origin),
            Self::Revoke(effect) => op.revoke_effect(effect, reason, unnoted),
            Self::Reconcile(Finding::Failed(_)) => {
                op.as_standard_mut(PhantomData).reconcile(Finding::Failed(reason.into()), unnoted)
            }
            Self::Reconcile(finding) => {
                let finding = match finding {
                    // The output's type is the job's.
                    Finding::Completed(_) => Finding::Completed(None),
                    other => other.clone().encode(|()| Ok(Vec::new()))?,
                };
                op.as_standard_mut(PhantomData).reconcile(finding, origin)
            }
            Self::CloseJoin => {
                let total = op.as_standard(PhantomData).admitted();
                op.as_standard_mut(PhantomData).expect_children(total, origin)
            }
            Self::Redate => {
                let text = "what was dated in the future counts from now";
                let noted = op.engine_mut().annotate(text, origin)?;
                op.reschedule(origin.now);
                Ok(noted)
            }
        }
    }
}

impl Means {
    fn encode(&self, op: &Untyped, decision: &Decision) -> Result<EncodedDecision, Error> {
        let mut encoded = decision.encode(None, |()| Ok(Vec::new()))?;
        let pause = op.standard().and_then(|it| it.pending_pause());
        let question =
            pause.zip(encoded.question.as_deref()).and_then(|(it, name)| it.question(name));
        let takes_edits = encoded.resolution == Resolution::Approved
            && question.is_none_or(|it| it.form().is_none());
        if let Some(editor) = self.editor.filter(|_| takes_edits) {
            encoded.edits = encoded.value.take().map(editor.encode).transpose()?;
        }
        Ok(encoded)
    }
}

impl AnyJobType {
    /// Whether the change would do something now. A guard, or its family, may still refuse it.
    pub fn allows(&self, operation: &AnyOperation, change: &Change) -> bool {
        self.rehearse(&operation.0, change).is_some()
    }

    /// Whether it is [allowed](Self::allows), and its family would let it stand.
    pub async fn offers(&self, operation: &AnyOperation, change: &Change) -> Result<bool, Error> {
        let Some(changed) = self.rehearse(&operation.0, change) else { return Ok(false) };
        Ok(self.objection(&operation.0, &changed).await?.is_none())
    }

    /// The operation as the change would leave it, if that adds to its history.
    fn rehearse(&self, op: &Untyped, change: &Change) -> Option<Untyped> {
        let (mut copy, by) = (op.clone(), By::new("operator").note("a rehearsal"));
        change.make(&mut copy, &self.means, &by.resolve(Some(self.now())).ok()?).ok()?;
        (Seen::of(&copy) != Seen::of(op)).then_some(copy)
    }

    /// Makes a change, and gives the operation and the entries that were added. It gives `None`, and
    /// changes nothing, if the operation is not as it was `seen`.
    pub async fn change(
        &self,
        id: &str,
        seen: Seen,
        change: &Change,
        signature: Signature<'_>,
    ) -> Result<Option<(AnyOperation, Vec<AnyEntry>)>, Error> {
        // The commit asks the family about a rerun and a parent's retry, but not about these.
        if matches!(change, Change::Amend(_) | Change::Retry) {
            let op = self.tracker.get(id).await?;
            if let Some(changed) = self.rehearse(&op, change).filter(|_| Seen::of(&op) == seen) {
                self.objection(&op, &changed).await?.map_or(Ok(()), Err)?;
            }
        }
        let (by, action, means) = (signature.by(), change.action(), &self.means);
        let written = self.tracker.transact_one(id, Expect::Anything, |draft| {
            let operation = draft.existing()?;
            if Seen::of(operation) != seen {
                return Ok(None);
            }
            let decision;
            let object = match change {
                Change::Decide(given) => {
                    decision = means.encode(operation, given)?;
                    Object::Decision(&decision)
                }
                Change::Amend(to) => Object::State(self.machine().parse(to)?),
                _ => Object::None,
            };
            // It is recorded as a note, and does more than one.
            let asked = if matches!(change, Change::Redate) { Action::Amend } else { action };
            let guard = |op: &Untyped, _, object: Object<'_>, actor: &str| {
                (means.guard)(op, asked, object, actor)
            };
            operation.run_guarded(guard, action, object, &by, |operation, origin| {
                change.make(operation, means, origin)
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
