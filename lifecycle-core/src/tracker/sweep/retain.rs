//! Purging what has been final for long enough, unless anything about it is listed or owed.

use alloc::{collections::BTreeSet, string::String, vec::Vec};

use futures_lite::future::yield_now;

use super::purge::{ended_at, reason_to_keep};
use crate::{
    Error, ErrorKind, Timestamp,
    operation::untyped::Untyped,
    store::{Condition, FullStore, Outbox, Query},
    tracker::{
        commit::Expect,
        search::{Criteria, ended_in},
        untyped::{PAGE, UntypedTracker},
    },
};

impl<S: FullStore> UntypedTracker<S> {
    /// Purges what became final before `before`, and says how many it had to keep.
    pub async fn purge_final(
        &self,
        before: Timestamp,
        on_failure: &(dyn Fn(String, Error) + Sync),
    ) -> Result<u32, Error> {
        let old = Timestamp::MIN..=before;
        let ended = ended_in(self.job.descriptor.machine);
        let criteria =
            Criteria::oldest([ended, Condition::Created(old.clone()), Condition::Changed(old)]);
        let (mut after, mut kept) = (None::<String>, 0_u32);
        loop {
            let page = self.search(&criteria, after.as_deref(), PAGE).await?;
            let chosen = self.free_to_go(&page.operations, before, on_failure).await?;
            kept = kept.saturating_add((page.len() - chosen.len()) as u32);
            let ids: Vec<&str> = chosen.iter().map(|op| op.engine().id()).collect();
            let results = self.transact(&ids, Expect::Anything, |index, draft| {
                // What was learnt of it holds only for the version that was listed.
                if draft.existing()?.baseline() == chosen[index].baseline() {
                    draft.purge();
                }
                Ok(())
            });
            for (id, result) in ids.iter().zip(results.await) {
                let failure = result.err().filter(|error| error.kind() != ErrorKind::Purged);
                failure.into_iter().for_each(|error| on_failure(String::from(*id), error));
            }
            after = page.next;
            if after.is_none() {
                return Ok(kept);
            }
            yield_now().await;
        }
    }

    async fn free_to_go<'a>(
        &self,
        listed: &'a [alloc::boxed::Box<Untyped>],
        before: Timestamp,
        on_failure: &(dyn Fn(String, Error) + Sync),
    ) -> Result<Vec<&'a Untyped>, Error> {
        let is_over =
            |op: &&Untyped| op.is_final() && ended_at(op) <= before && reason_to_keep(op).is_none();
        let over: Vec<&Untyped> = listed.iter().map(|op| &**op).filter(is_over).collect();
        if over.is_empty() {
            return Ok(over);
        }
        let (in_view, owed_since) = (self.listed_ids().await?, self.oldest_message().await?);
        let mut free = Vec::new();
        for operation in over {
            let (id, summary) = (operation.engine().id(), operation.engine().summary());
            // No store says which operations have messages waiting, but none is older than the oldest.
            if in_view.contains(id) || owed_since.is_some_and(|it| it <= summary.changed_at()) {
                continue;
            }
            match self.family_reason_to_keep(operation).await {
                Ok(reason) => free.extend(reason.is_none().then_some(operation)),
                Err(error) => on_failure(id.into(), error),
            }
        }
        Ok(free)
    }

    /// Those with a conflict that nobody has dealt with, or a message that was set aside.
    async fn listed_ids(&self) -> Result<BTreeSet<String>, Error> {
        let conflicts = self.store.conflicts(self.kind(), usize::MAX).await?;
        let mut ids: BTreeSet<String> = conflicts.into_iter().map(|(id, _)| id).collect();
        let mut last = None::<(String, u64)>;
        loop {
            let after = last.as_ref().map(|(id, number)| (id.as_str(), *number));
            let page = self.store.list_set_aside(self.kind(), after, PAGE).await?;
            ids.extend(page.iter().map(|row| row.id().into()));
            last = page.get(PAGE - 1).map(|row| (row.id().into(), row.number()));
            if last.is_none() {
                return Ok(ids);
            }
        }
    }

    async fn oldest_message(&self) -> Result<Option<Timestamp>, Error> {
        let oldest = self.store.backlog(self.kind()).await?.oldest;
        oldest.map(|row| Ok(self.job.decode_row(row.id(), row.bytes())?.at)).transpose()
    }
}
