//! The decisions that depend on an operation's relatives, who are read just before the commit.

use alloc::string::String;

use super::{Ancestry, FamilyReader};
use crate::{
    Action, Error,
    error::error,
    family::Standing,
    standard::StandardView,
    store::Store,
    untyped::{Baseline, Untyped},
};

/// What a write does that the operation's family has a say in.
#[derive(Clone, Copy)]
pub(in crate::tracker::untyped) enum Venture {
    /// It begins a child's work, which an ancestor's cancel forbids.
    Work,
    /// It retries a parent at its join, which its children may break again at once.
    Retry,
}

impl Venture {
    /// What has been done to `operation` since it was read, if its family has a say.
    pub fn of(operation: &Untyped, read_at: Baseline) -> Option<Self> {
        let is_attached = operation.parent().is_some_and(|link| !link.is_detached);
        if !is_attached && !operation.is_parent() {
            return None;
        }
        let did = |action| {
            let mut entries = operation.engine().entries();
            entries.any(|it| it.number > read_at.entries() && it.action == action)
        };
        let standard = operation.standard();
        if standard.is_some_and(StandardView::is_joining) && did(Action::Retry) {
            return Some(Self::Retry);
        }
        let begins_work = if standard.is_some() { Action::Start } else { Action::BeginEffect };
        (is_attached && did(begins_work)).then_some(Self::Work)
    }
}

/// What a family says to a [`Venture`].
pub(in crate::tracker::untyped) enum Consent {
    Given,
    /// This actor's cancel has not reached the operation yet, and must be applied first.
    CalledOff(String),
    Refused(Error),
}

impl<S, H: Store + ?Sized> FamilyReader<'_, S, H> {
    /// `operation` is as the write would leave it. An error is the store's failure.
    pub async fn consent(
        &self,
        venture: Venture,
        operation: &Untyped,
        ancestry: &mut Ancestry,
    ) -> Result<Consent, Error> {
        let refusal = match (venture, operation.standard()) {
            (Venture::Work, _) => match ancestry.canceler(self.store, operation.parent()).await? {
                Ok(canceler) => return Ok(canceler.map_or(Consent::Given, Consent::CalledOff)),
                Err(unreadable) => Some(unreadable),
            },
            (Venture::Retry, Some(parent)) => self.objection_to_retry(parent).await?,
            (_, None) => None,
        };
        Ok(refusal.map_or(Consent::Given, Consent::Refused))
    }

    async fn objection_to_retry(&self, parent: StandardView<'_>) -> Result<Option<Error>, Error> {
        let census = self.census(parent).await?;
        Ok(self.culprit(parent, census).await?.map(|child| {
            let (how, way_out) = match child.standing {
                Standing::Failed => ("failed", "retry that child first, or `rerun` the parent"),
                Standing::Canceled => ("was canceled", "`rerun` the parent to reopen it"),
                _ => ("failed for good", "`rerun` the parent to reopen it"),
            };
            let (kind, id) = (child.kind, child.id);
            error!(
                JoinPending,
                "a retry would fail at once, because its child {kind} {id:?} {how}; {way_out}"
            )
        }))
    }
}
