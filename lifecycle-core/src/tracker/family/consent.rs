//! The decisions that depend on an operation's relatives, who are read just before the commit.

use alloc::{boxed::Box, collections::BTreeSet, string::String, vec::Vec};

use super::{Ancestry, ChildPages, FamilyReader, ancestry};
use crate::{
    Action, Error, ErrorKind, State,
    base::{error::error, limits::MAX_ANCESTORS},
    operation::untyped::{Baseline, Untyped},
    rules::{
        family::Standing,
        standard::{Halt, StandardView},
    },
    store::{Child, Store},
};

/// What a write does that the operation's family has a say in.
#[derive(Clone, Copy)]
pub(in crate::tracker) enum Venture {
    /// It begins a child's work, which an ancestor's cancel forbids.
    Work,
    /// It retries a parent at its join, which its children may break again at once.
    Retry,
    /// It runs a child or a parent again, which a relative may make pointless.
    Rerun,
}

impl Venture {
    /// What has been done to `operation` since it was read, if its family has a say.
    pub fn of(operation: &Untyped, read_at: Baseline) -> Option<Self> {
        let is_attached = operation.parent().is_some_and(|link| !link.is_detached);
        if !is_attached && !operation.is_parent() {
            return None;
        }
        let did = |action| operation.has_done(action, read_at);
        // A rerun that comes from its parent was checked when that was run again.
        if did(Action::Rerun) && operation.reopened_for() == read_at.reopened_for {
            return Some(Self::Rerun);
        }
        let standard = operation.standard();
        if standard.is_some_and(StandardView::is_joining) && did(Action::Retry) {
            return Some(Self::Retry);
        }
        let begins_work = if standard.is_some() { Action::Start } else { Action::BeginEffect };
        (is_attached && did(begins_work)).then_some(Self::Work)
    }
}

/// What a family says to a [`Venture`].
pub(in crate::tracker) enum Consent {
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
            (Venture::Rerun, _) => match self.objection_from_above(operation).await? {
                None => self.objection_from_below(operation).await?,
                objection => objection,
            },
            (Venture::Retry, None) => None,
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

    /// Refuses a rerun that an ancestor would cancel again, and names the one to run instead.
    async fn objection_from_above(&self, operation: &Untyped) -> Result<Option<Error>, Error> {
        let (mut next, mut objection) = (operation.parent().cloned(), None);
        for _ in 0..MAX_ANCESTORS {
            let Some(link) = next.take().filter(|link| !link.is_detached) else { break };
            let policy = self.tracker.job_of(&link.kind).ok().map(|job| job.descriptor.policy);
            let ancestor = match ancestry::parent(self.store, &link, policy).await? {
                Ok(Some(ancestor)) => ancestor,
                Ok(None) => break,
                Err(unreadable) => return Ok(Some(unreadable)),
            };
            let Some(view) = ancestor.standard() else { break };
            let objects = match view.binding_halt() {
                Some((Halt::Canceled, _)) => true,
                // Its failure stops no later work, but it is why those below it were canceled.
                Some((Halt::JoinBroken, _)) => objection.is_some() || view.untold_halt().is_some(),
                None if objection.is_some() => break,
                None => false,
            };
            if objects {
                let (how, way_out) = match view.state() {
                    State::Failed => ("has failed", "`rerun` that instead"),
                    State::Canceled => ("was canceled", "`rerun` that instead"),
                    State::Completed => ("was asked to stop", "`amend` that first"),
                    _ => ("is being canceled", "`rerun` that once it has ended"),
                };
                let (kind, id) = (&link.kind, &link.id);
                objection = Some(error!(
                    CancelRequested,
                    "a rerun would be canceled, because its ancestor {kind} {id:?} {how}; {way_out}"
                ));
            }
            if objection.is_none() && view.has_started_over_without(link.round) {
                let (kind, id) = (&link.kind, &link.id);
                return Ok(Some(error!(
                    IllegalMove,
                    "its ancestor {kind} {id:?} has started over after an undo, and reopens the \
                     children that it still needs"
                )));
            }
            next = ancestor.parent().cloned();
        }
        Ok(objection)
    }

    /// Refuses a rerun whose join is sure to fail again, for descendants that cannot be reopened.
    async fn objection_from_below(&self, operation: &Untyped) -> Result<Option<Error>, Error> {
        let mut parents = Vec::from([Box::new(operation.clone())]);
        // In a damaged store, a parent may be its own descendant.
        let mut seen = BTreeSet::new();
        while let Some(parent) = parents.pop() {
            let Some((parent, tolerance)) =
                parent.standard().and_then(|it| Some((it, it.tolerance()?)))
            else {
                continue;
            };
            let (mut pages, mut stuck) = (ChildPages::of(parent), 0);
            while let Some(mut page) = pages.next(self.store).await? {
                page.retain(|row| row.standing.has_ended() && row.standing != Standing::Succeeded);
                for rows in page.chunk_by(|a, b| a.kind == b.kind) {
                    for (Child { kind, id, .. }, found) in
                        rows.iter().zip(self.children(rows).await?)
                    {
                        let why = match found.map(|it| it.map(|it| it.operation)) {
                            Ok(Some(child)) if !child.counts_for(parent) => continue,
                            Ok(Some(child)) if child.can_be_reopened() => {
                                let is_decisive = tolerance == 0 && child.is_parent();
                                if is_decisive && seen.insert((kind.clone(), id.clone())) {
                                    parents.push(child);
                                }
                                continue;
                            }
                            Ok(Some(_)) => "cannot be run again; `amend` that first",
                            // After the first round, nothing tells which join it counted in.
                            _ if parent.round() > 0 => continue,
                            Err(unreadable) if unreadable.kind() != ErrorKind::Purged => continue,
                            _ => "has been purged; create the work under a new id",
                        };
                        stuck += 1;
                        if stuck > tolerance {
                            return Ok(Some(error!(
                                JoinPending,
                                "a rerun would fail at once, because its descendant {kind} {id:?} {why}"
                            )));
                        }
                    }
                }
            }
        }
        Ok(None)
    }
}
