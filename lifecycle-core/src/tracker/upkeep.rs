//! Looking after a store: forgetting what is over, and applying changed deadlines.

use alloc::{string::String, vec::Vec};

use super::{
    Filter, PAGE, Tally, Tracker,
    commit::{Draft, Expect},
};
use crate::{
    Error, ErrorKind, Lifecycle, Snapshot, Standard, Timestamp,
    error::error,
    store::{Query, Store},
};

/// Why an operation must not be purged, if it must not.
fn reason_to_keep<J: Lifecycle>(operation: &Snapshot<J>) -> Option<&'static str> {
    let reasons = [
        (!operation.has_ended(), "it has not ended"),
        (operation.body.has_unsettled_effects(), "an effect is in doubt"),
        (operation.body.pending_pause().is_some(), "a pause is pending"),
    ];
    reasons.into_iter().find_map(|(holds, reason)| holds.then_some(reason))
}

impl<J: Lifecycle, S: Store> Tracker<J, S> {
    /// Replaces an ended operation with a tombstone. It is safe to repeat.
    ///
    /// From then on every other call that names the id fails with [`Purged`](ErrorKind::Purged), so
    /// a late report or a repeated create cannot bring it back.
    ///
    /// # Errors
    ///
    /// [`IllegalMove`](ErrorKind::IllegalMove) if it is open, or has an effect in doubt or a pending
    /// pause.
    pub async fn purge(&self, id: &str) -> Result<(), Error> {
        let purged = self.transact_one(id, Expect::Anything, |draft| {
            if let Some(reason) = reason_to_keep(draft.existing(id)?) {
                return Err(error!(IllegalMove, "cannot purge {} {id:?}: {reason}", J::KIND));
            }
            draft.purges = true;
            Ok(())
        });
        match purged.await {
            Err(error) if error.kind() != ErrorKind::Purged => Err(error),
            _ => Ok(()),
        }
    }
}

impl<J: Lifecycle, S: Query> Tracker<J, S> {
    /// [Purges](Self::purge) every operation that ended before `before` and has nothing unresolved.
    /// It reads every ended one.
    pub async fn purge_ended(&self, before: Timestamp) -> Result<Tally, Error> {
        // By its writer's clock, but no slow clock can date an ending before the creation.
        let ended_at = |op: &Snapshot<J>| op.body.record.moved_at().max(op.created_at());
        let is_over = |op: &Snapshot<J>| ended_at(op) < before && reason_to_keep(op).is_none();
        self.pass(&Filter::ended(), is_over, |draft| draft.purges = true).await
    }

    /// Makes `change` to each operation that passes `filter` and is `wanted` when it is written.
    async fn pass(
        &self,
        filter: &Filter<'_, J::State>,
        wanted: impl Fn(&Snapshot<J>) -> bool,
        change: fn(&mut Draft<J>),
    ) -> Result<Tally, Error> {
        let (mut tally, mut after) = (Tally::default(), None::<String>);
        loop {
            let page = self.list(filter, after.as_deref(), PAGE).await?;
            let ids: Vec<&str> =
                page.operations.iter().filter(|op| wanted(op)).map(Snapshot::id).collect();
            let results = self.transact(&ids, Expect::Anything, |index, draft| {
                let is_wanted = wanted(draft.existing(ids[index])?);
                if is_wanted {
                    change(draft);
                }
                Ok(is_wanted)
            });
            for (id, result) in ids.iter().zip(results.await) {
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

impl<J: Standard, S: Query> Tracker<J, S> {
    /// Works out again when each open operation is due. Run it once after changing the job's
    /// `deadlines`: a due time is otherwise stored only when its operation is next written.
    ///
    /// It also repairs what a fast clock [dated in the future](crate::Health::future_dated), whose
    /// deadlines then count from now.
    pub async fn reschedule(&self) -> Result<Tally, Error> {
        let rewrite = |draft: &mut Draft<J>| {
            if let Some(operation) = &mut draft.operation {
                operation.body.count_from(draft.now);
            }
        };
        self.pass(&Filter::open(), |op| !op.has_ended(), rewrite).await
    }
}
