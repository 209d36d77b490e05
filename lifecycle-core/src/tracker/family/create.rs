//! Creating children, in one commit with the write by which their parent admits them.
//!
//! Because the parent is written too, a creation cannot race with a change to the parent's total,
//! its cancel or its purge: whichever commits second has to read the other and decide again.

use alloc::{boxed::Box, format, string::String, vec::Vec};

use super::{Ancestry, Follower, Parents};
use crate::{
    By, Created, Error,
    base::{error::error, limits::MAX_ANCESTORS},
    operation::{Hold, untyped::Untyped},
    rules::{
        family::ParentLink,
        standard::{Fence, superseded},
    },
    store::{Commit, Committed, Query, Store, blob::Blobs},
    tracker::{
        commit::{Found, Receipt, Saved, check_id, each_despite_panics, turns},
        job_type::JobType,
        untyped::{UntypedTracker, contended, not_found},
    },
};

/// The parent that children are to have, and on what terms.
#[derive(Clone, Debug)]
pub(in crate::tracker) struct Adoption {
    pub kind: &'static str,
    pub id: String,
    pub is_detached: bool,
    pub existing: Existing,
    /// The claim of the parent's worker, if it is that which asks.
    pub hold: Option<Hold>,
}

/// What becomes of a child that exists from an earlier round, and has not succeeded.
#[derive(Clone, Debug)]
pub(in crate::tracker) enum Existing {
    Left,
    /// It counts in the parent's next join.
    Counted,
    /// The same, and if the parent is starting over after an undo, that join reopens it in this
    /// actor's name.
    Reopened(String),
}

/// A child as it is stored, and whether this call created it.
type Adopted = (Saved, Created);

impl<S: Query> UntypedTracker<S> {
    /// Creates all of `children` that do not exist, or none. `job` is their job type.
    pub async fn create_children(
        &self,
        job: &JobType,
        adoption: &Adoption,
        children: &[Box<Untyped>],
    ) -> Result<Vec<Adopted>, Error> {
        check_id(&adoption.id)?;
        let parents = self.job_of(adoption.kind)?;
        // A child's id is usually made from its parent's, and would bring back old idempotency keys.
        if parents.descriptor.policy.recurring_ids && !job.descriptor.policy.recurring_ids {
            let (parent, child) = (adoption.kind, job.kind());
            return Err(error!(
                InvalidInput,
                "{parent} has `recurring_ids`, so its children need it too; add it to {child}"
            ));
        }
        let mut ids: Vec<&str> = children.iter().map(|child| child.engine().id()).collect();
        ids.sort_unstable();
        if let Some([id, _]) = ids.windows(2).find(|pair| pair[0] == pair[1]) {
            return Err(error!(InvalidInput, "the child {id:?} is given twice"));
        }
        let in_transaction = self.store.in_transaction();
        let turn = if in_transaction { None } else { parents.turns.take(&[&adoption.id]).await };
        for races_lost in 0..job.settings.max_tries {
            if races_lost > 1 && !in_transaction {
                turns::back_off(races_lost - 1).await;
            }
            let (outcomes, commits) =
                self.plan_creation((&parents, job), adoption, children).await?;
            if commits.is_empty()
                || self.store.commit_together(commits).await? == Committed::Written
            {
                drop(turn);
                return self.announce_creation(job, outcomes).await;
            }
        }
        Err(contended(adoption.kind, &adoption.id))
    }

    async fn plan_creation(
        &self,
        (parents, job): (&JobType, &JobType),
        adoption: &Adoption,
        children: &[Box<Untyped>],
    ) -> Result<(Vec<Adopted>, Vec<Commit>), Error> {
        let (kind, id) = (adoption.kind, adoption.id.as_str());
        let about_parent =
            |error: Error| error.about(format_args!("cannot give children to {kind} {id:?}"));
        let found = parents.load(&self.store, &[id]).await?.pop().unwrap_or(Ok(None));
        let found = found.and_then(|found| found.ok_or_else(|| not_found(kind, id)));
        let Found { operation: mut parent, blobs } = found.map_err(about_parent)?;
        if adoption.hold.is_some_and(|hold| hold.fence(&parent) != Fence::Live) {
            return Err(superseded(parent.engine()));
        }
        let link = link_to(&parent, adoption).map_err(about_parent)?;
        let halted_by: Option<String> = match parent.standard().and_then(|it| it.halt()) {
            _ if link.is_detached => None,
            Some((_, actor)) => Some(actor.into()),
            None => Ancestry::default().canceler(&self.store, parent.parent()).await??,
        };

        job.check_outbox(&self.store)?;
        let ids: Vec<&str> = children.iter().map(|child| child.engine().id()).collect();
        let (mut outcomes, mut commits) = (Vec::new(), Vec::new());
        for (child, stored) in children.iter().zip(job.load(&self.store, &ids).await?) {
            if let Some(Found { mut operation, blobs }) = stored? {
                check_same_parent(&operation, &parent, &link)?;
                if !matches!(adoption.existing, Existing::Left)
                    && operation.move_to_round(link.round)
                {
                    commits.extend(job.prepare(&mut operation, &blobs).map(|it| it.0));
                    if let Existing::Reopened(actor) = &adoption.existing {
                        parent.reopen_children_if_redoing(actor);
                    }
                }
                outcomes.push((Saved::unchanged(operation), Created::Existing));
                continue;
            }
            let mut operation = child.clone();
            operation.set_parent(link.clone());
            if let Some(actor) = &halted_by {
                operation.call_off(&By::new(actor).resolve(Some(self.now()))?)?;
            }
            let news = operation.changes().map(|changes| changes.family_news()).unwrap_or_default();
            commits.extend(job.prepare(&mut operation, &Blobs::default()).map(|it| it.0));
            outcomes
                .push((Saved { operation, receipt: Receipt::unpublished(0), news }, Created::New));
        }
        if !commits.is_empty() {
            parent.admit_children(commits.len() as u64, link.is_detached).map_err(about_parent)?;
            commits.extend(parents.prepare(&mut parent, &blobs).map(|it| it.0));
        }
        Ok((outcomes, commits))
    }

    async fn announce_creation(
        &self,
        job: &JobType,
        outcomes: Vec<Adopted>,
    ) -> Result<Vec<Adopted>, Error> {
        let (mut results, creations): (Vec<_>, Vec<_>) =
            outcomes.into_iter().map(|(saved, created)| (Ok(saved), created)).unzip();
        if !self.store.in_transaction() {
            each_despite_panics(results.iter().flatten(), |it: &Saved| {
                job.publish(&it.operation, &it.receipt)
            });
        }
        let parents = Parents::of(results.iter().flatten());
        Follower::follow_up(self, &mut results, parents).await;
        results.into_iter().zip(creations).map(|(saved, created)| Ok((saved?, created))).collect()
    }
}

fn link_to(
    parent: &Untyped,
    Adoption { kind, id, is_detached, .. }: &Adoption,
) -> Result<ParentLink, Error> {
    let depth = parent.parent().map_or(0, |link| link.depth).saturating_add(1);
    if depth > MAX_ANCESTORS {
        return Err(error!(Limit, "an operation has at most {MAX_ANCESTORS} ancestors"));
    }
    let (born_at, round) =
        (parent.engine().summary().created_at(), parent.standard().map_or(0, |it| it.round()));
    Ok(ParentLink {
        kind: String::from(*kind),
        id: id.clone(),
        born_at,
        round,
        depth,
        is_detached: *is_detached,
    })
}

/// An operation gets its parent when it is created, and never another. So no cycle can form.
fn check_same_parent(existing: &Untyped, parent: &Untyped, link: &ParentLink) -> Result<(), Error> {
    let (kind, id) = (existing.engine().kind(), existing.engine().id());
    let depth = |operation: &Untyped| operation.parent().map_or(0, |it| it.depth);
    let place = match existing.parent() {
        Some(own) if (&own.kind, &own.id, own.born_at) == (&link.kind, &link.id, link.born_at) => {
            return Ok(());
        }
        _ if (kind, id) == (link.kind.as_str(), link.id.as_str()) => {
            return Err(error!(
                InvalidInput,
                "{kind} {id:?} cannot be its own child: that would be a cycle"
            ));
        }
        Some(own) if (&own.kind, &own.id) == (&link.kind, &link.id) => {
            return Err(error!(
                InvalidInput,
                "{kind} {id:?} is left from an earlier {} {:?}; end it, purge it and drop its tombstone",
                own.kind,
                own.id
            ));
        }
        Some(own) => format!("as a child of {} {:?}", own.kind, own.id),
        None => "with no parent".into(),
    };
    let may_be_above = existing.is_parent() && depth(existing) < depth(parent);
    let danger = if may_be_above { ", which could make a cycle" } else { "" };
    Err(error!(InvalidInput, "{kind} {id:?} exists {place}, and cannot be given another{danger}"))
}
