//! Forgetting operations that are over.

use alloc::{string::String, vec::Vec};

use super::{
    Filter, PAGE, Tally, Tracker,
    commit::{Draft, Expect},
};
use crate::{
    Error, ErrorKind, Lifecycle, Timestamp,
    store::{Query, Store},
};

/// Marks the operation for purging if it ended before `before` with nothing unresolved.
fn mark<J: Lifecycle>(
    draft: &mut Draft<J>,
    id: &str,
    before: Option<Timestamp>,
) -> Result<bool, Error> {
    let operation = draft.existing(id)?;
    let is_resolved =
        !operation.body.has_unsettled_effects() && operation.body.pending_pause().is_none();
    let is_old = before.is_none_or(|before| operation.changed_at() < before);
    draft.purges = operation.has_ended() && is_resolved && is_old;
    Ok(draft.purges)
}

impl<J: Lifecycle, S: Store> Tracker<J, S> {
    /// Replaces an operation with a tombstone, and says whether it did. One that is open, or has an
    /// effect in doubt or a pending pause, stays.
    ///
    /// From then on every call that names the id fails with [`Purged`](ErrorKind::Purged), so a
    /// late report or a repeated create cannot bring it back.
    pub async fn purge(&self, id: &str) -> Result<bool, Error> {
        Ok(self.transact_one(id, Expect::Anything, |draft| mark(draft, id, None)).await?.value)
    }
}

impl<J: Lifecycle, S: Query> Tracker<J, S> {
    /// [Purges](Self::purge) every operation that ended before `before`. It reads every ended one.
    pub async fn purge_ended(&self, before: Timestamp) -> Result<Tally, Error> {
        let (mut tally, mut after) = (Tally::default(), None::<String>);
        loop {
            let page = self.list(&Filter::ended(), after.as_deref(), PAGE).await?;
            let old = page.operations.iter().filter(|operation| operation.changed_at() < before);
            let ids: Vec<&str> = old.map(|operation| operation.id()).collect();
            let purge = |index: usize, draft: &mut Draft<J>| mark(draft, ids[index], Some(before));
            for (id, result) in ids.iter().zip(self.transact(&ids, Expect::Anything, purge).await) {
                match result {
                    Ok(written) => tally.done += u64::from(written.value),
                    Err(error) if error.kind() == ErrorKind::Purged => {}
                    Err(error) => tally.failures.push(((*id).into(), error)),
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
