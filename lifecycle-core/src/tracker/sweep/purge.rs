//! Looking after a store: forgetting what is over, and applying changed deadlines.

use alloc::{string::String, vec, vec::Vec};

use crate::{
    Error, ErrorKind, Timestamp,
    base::error::error,
    operation::untyped::Untyped,
    store::{Commit, Committed, Condition, Loaded, Query, Store},
    tracker::{
        commit::{Draft, Expect, Saved, check_id, one_each},
        search::{Criteria, ended_in, open_in},
        tally::Tally,
        untyped::{PAGE, UntypedTracker, contended},
    },
};

/// Why an operation must not be purged, if it must not.
pub(super) fn reason_to_keep(operation: &Untyped) -> Option<&'static str> {
    let reasons = [
        (!operation.engine().has_ended(), "it has not ended"),
        (operation.ledger().unsettled().is_some(), "an effect is in doubt"),
        (
            operation.standard().is_some_and(|it| it.has_undo_in_prospect()),
            "an effect is to be undone",
        ),
        (operation.standard().is_some_and(|it| it.pending_pause().is_some()), "a pause is pending"),
    ];
    reasons.into_iter().find_map(|(holds, reason)| holds.then_some(reason))
}

fn has_family(operation: &Untyped) -> bool {
    operation.parent().is_some() || operation.is_parent()
}

/// When it ended, by its writer's clock, but never before its creation, so that a slow clock cannot
/// get it purged early.
pub(super) fn ended_at(operation: &Untyped) -> Timestamp {
    operation.engine().moved_at().max(operation.engine().summary().created_at())
}

impl<S: Store> UntypedTracker<S> {
    pub async fn purge(&self, id: &str) -> Result<(), Error> {
        match self.purge_with_family_in_mind(id).await {
            Err(error) if error.kind() != ErrorKind::Purged => Err(error),
            _ => Ok(()),
        }
    }

    async fn purge_with_family_in_mind(&self, id: &str) -> Result<(), Error> {
        let kind = self.kind();
        let refuse = |reason: Option<&str>| {
            reason.map_or(Ok(()), |reason| {
                Err(error!(IllegalMove, "cannot purge {kind} {id:?}: {reason}"))
            })
        };
        let mut cleared = None;
        for _ in 0..=self.job.settings.max_tries {
            let purge = self.transact_one(id, Expect::Anything, |draft| {
                let operation = draft.existing()?;
                refuse(reason_to_keep(operation))?;
                let is_clear = !has_family(operation) || Some(operation.baseline()) == cleared;
                Ok(is_clear.then(|| draft.purge()))
            });
            let (None, Saved { operation, .. }) = purge.await? else { return Ok(()) };
            refuse(self.family_reason_to_keep(&operation).await?)?;
            cleared = Some(operation.baseline());
        }
        Err(contended(kind, id))
    }

    pub async fn purge_unreadable(&self, id: &str, fails_as: ErrorKind) -> Result<(), Error> {
        let (kind, now) = (self.kind(), self.now());
        check_id(id)?;
        if !matches!(fails_as, ErrorKind::Corrupt | ErrorKind::Newer) {
            return Err(error!(
                InvalidInput,
                "an unreadable operation fails as Corrupt or Newer, not {fails_as:?}"
            ));
        }
        // Read first, so that a row which is restored while it is being judged has another version.
        let stored = one_each(self.store.load(kind, &[id]).await?, 1, Error::store)?.pop();
        match self.job.get(&self.store, id).await {
            Ok(_) => {
                return Err(error!(
                    IllegalMove,
                    "{kind} {id:?} can be read; end it, and `purge` it"
                ));
            }
            Err(error) if error.kind() == ErrorKind::Purged => {
                return self.store.abandon_child(kind, id).await;
            }
            Err(error) if error.kind() != fails_as => return Err(error),
            Err(_) => {}
        }
        let purge = match stored {
            Some(Loaded::Found { version, head, .. }) => {
                Commit::new(kind, id.into(), version, None)
                    .on_machine(self.job.descriptor.machine)
                    .expecting_head(head)
            }
            Some(Loaded::Unreadable(_)) => Commit::purge_of_unreadable(kind, id.into()),
            _ => return Err(contended(kind, id)),
        };
        if self.store.commit(vec![purge.purging_at(now)]).await? != [Committed::Written] {
            return Err(contended(kind, id));
        }
        self.store.abandon_child(kind, id).await
    }
}

/// What a pass over many operations does to each.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Pass {
    Purge,
    Rewrite,
}

impl<S: Query> UntypedTracker<S> {
    pub async fn purge_ended(&self, before: Timestamp) -> Result<Tally, Error> {
        let is_over = |op: &Untyped| ended_at(op) < before && reason_to_keep(op).is_none();
        self.pass(Pass::Purge, ended_in(self.job.descriptor.machine), is_over, |draft| {
            draft.purge()
        })
        .await
    }

    pub async fn drop_tombstones(&self, before: Timestamp) -> Result<u64, Error> {
        let mut total = 0;
        loop {
            let dropped = self.store.drop_tombstones(self.kind(), before, PAGE).await?;
            total += dropped;
            if dropped < PAGE as u64 {
                return Ok(total);
            }
        }
    }

    pub async fn reschedule(&self) -> Result<Tally, Error> {
        let rewrite = |draft: &mut Draft<'_>| {
            let now = draft.now();
            draft.existing().into_iter().for_each(|operation| operation.reschedule(now));
        };
        let open = open_in(self.job.descriptor.machine);
        self.pass(Pass::Rewrite, open, |op| !op.engine().has_ended(), rewrite).await
    }

    /// Makes `change` to each operation that is in one of `states`, and is `wanted` when it is written.
    async fn pass(
        &self,
        pass: Pass,
        states: Condition,
        wanted: impl Fn(&Untyped) -> bool,
        change: fn(&mut Draft<'_>),
    ) -> Result<Tally, Error> {
        let criteria = Criteria::oldest([states]);
        let (mut tally, mut after) = (Tally::default(), None::<String>);
        loop {
            let page = self.search(&criteria, after.as_deref(), PAGE).await?;
            let mut chosen = Vec::new();
            for operation in page.operations.iter().filter(|op| wanted(op)) {
                let kept = if pass == Pass::Purge {
                    self.family_reason_to_keep(operation).await
                } else {
                    Ok(None)
                };
                match kept {
                    Ok(reason) => chosen.extend(reason.is_none().then_some(operation)),
                    Err(error) => tally.failures.push((operation.engine().id().into(), error)),
                }
            }
            let ids: Vec<&str> = chosen.iter().map(|op| op.engine().id()).collect();
            let mut was_wanted = vec![false; ids.len()];
            let results = self.transact(&ids, Expect::Anything, |index, draft| {
                let operation = draft.existing()?;
                // What was learnt of its family holds only for the version that was listed.
                let is_unchecked = pass == Pass::Purge
                    && has_family(operation)
                    && operation.baseline() != chosen[index].baseline();
                was_wanted[index] = wanted(operation) && !is_unchecked;
                if was_wanted[index] {
                    change(draft);
                }
                Ok(())
            });
            for (index, result) in results.await.into_iter().enumerate() {
                match result {
                    Ok(_) => tally.done += u64::from(was_wanted[index]),
                    Err(error) if error.kind() == ErrorKind::Purged => {}
                    Err(error) => tally.failures.push((ids[index].into(), error)),
                }
            }
            tally.failures.extend(page.unreadable);
            after = page.next;
            if after.is_none() {
                return Ok(tally);
            }
        }
    }
}
