//! Acting on the deadlines that have passed.

use alloc::{string::String, vec, vec::Vec};

use crate::{
    By, Error, ErrorKind, Timestamp,
    store::Query,
    tracker::{
        commit::{Expect, Saved},
        family::Follower,
        untyped::{PAGE, UntypedTracker},
    },
};

/// How far a sweep has got along the index of due times.
#[derive(Clone, Debug, Default)]
pub(in crate::tracker) struct SweepCursor {
    /// Fixed at the first page, so that the sweep ends however much falls due meanwhile.
    until: Option<Timestamp>,
    after: Option<(Timestamp, String)>,
    is_done: bool,
}

/// The operations that a sweep changed, and those that it could not sweep.
#[derive(Default)]
pub(in crate::tracker) struct SweptPage {
    pub written: Vec<Saved>,
    pub failures: Vec<(String, Error)>,
}

impl<S: Query> UntypedTracker<S> {
    /// Sweeps up to `limit` operations, and at most a page. `None` if nothing is left.
    pub async fn sweep_page(
        &self,
        cursor: &mut SweepCursor,
        limit: usize,
        by: &By<'_>,
    ) -> Result<Option<SweptPage>, Error> {
        let Some(ids) = self.next_due(cursor, limit.min(PAGE), by).await? else { return Ok(None) };
        let mut swept = SweptPage::default();
        self.sweep_ids(&ids, by, &mut swept).await;
        Ok(Some(swept))
    }

    async fn next_due(
        &self,
        cursor: &mut SweepCursor,
        limit: usize,
        by: &By<'_>,
    ) -> Result<Option<Vec<String>>, Error> {
        if cursor.is_done || limit == 0 {
            return Ok(None);
        }
        let until = *cursor.until.get_or_insert(by.resolve(Some(self.now()))?.now);
        let after = cursor.after.as_ref().map(|(time, id)| (*time, id.as_str()));
        let page = self.store.due(self.kind(), until, after, limit).await?;
        (cursor.is_done, cursor.after) = (page.len() < limit, page.last().cloned());
        let mut ids: Vec<_> = page.into_iter().map(|(_, id)| id).collect();
        ids.sort_unstable();
        ids.dedup();
        Ok(Some(ids).filter(|ids| !ids.is_empty()))
    }

    async fn sweep_ids(&self, ids: &[String], by: &By<'_>, swept: &mut SweptPage) {
        let (ids, mut had_work) =
            (ids.iter().map(String::as_str).collect::<Vec<_>>(), vec![false; ids.len()]);
        let results = self.transact_as(&self.job, &ids, Expect::Anything, |index, draft| {
            let origin = by.resolve(Some(draft.now()))?;
            let operation = draft.existing()?;
            operation.heed_sighting(origin.now);
            operation.sweep(&origin).map(|did| had_work[index] = did)
        });
        let (results, parents) = results.await;
        let (mut tended, of_other_kinds) = Follower::sweep(self, &results, parents).await;
        swept.failures.append(&mut tended.failures);
        for (index, result) in results.into_iter().enumerate() {
            match result {
                Ok(saved) if had_work[index] => swept.written.push(saved),
                Err(error) if error.kind() != ErrorKind::Purged => {
                    swept.failures.push((ids[index].into(), error))
                }
                _ => {}
            }
        }
        swept.written.append(&mut tended.written);
        // Inside the caller's transaction, writes to other job types are published along with one
        // of the sweep's own.
        if let Some(last) = swept.written.last_mut() {
            last.receipt.add_consequences(of_other_kinds);
        }
    }
}
