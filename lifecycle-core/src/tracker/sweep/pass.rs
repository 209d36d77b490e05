//! Deciding the joins that have recounts, and then acting on the deadlines that have passed.

use alloc::{collections::BTreeSet, string::String, vec, vec::Vec};

use crate::{
    By, Error, ErrorKind, Timestamp,
    store::Query,
    tracker::{
        commit::{Expect, Saved},
        family::Follower,
        untyped::{PAGE, UntypedTracker},
    },
};

/// How many recounts are read at once. A busy parent has one for each child that has ended.
const RECOUNTS_PER_PAGE: usize = 4 * PAGE;

/// How far a sweep has got along the recounts and the index of due times.
#[derive(Clone, Debug, Default)]
pub(in crate::tracker) struct SweepCursor {
    /// Fixed at the first page, so that the sweep ends however much falls due meanwhile.
    until: Option<Timestamp>,
    after: Option<(Timestamp, String)>,
    is_done: bool,
    last_recount: Option<(String, u64)>,
    has_recounted: bool,
    /// The parents that could not be recounted, so that one sweep tries and reports each once.
    failed_parents: BTreeSet<String>,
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
        let limit = limit.min(PAGE);
        if cursor.is_done || limit == 0 {
            return Ok(None);
        }
        let until = *cursor.until.get_or_insert(by.resolve(Some(self.now()))?.now);
        if let Some(swept) = self.recount_page(cursor, limit, by).await? {
            return Ok(Some(swept));
        }
        let Some(mut ids) = self.next_due(cursor, limit, until).await? else { return Ok(None) };
        ids.retain(|id| !cursor.failed_parents.contains(id));
        Ok(Some(self.sweep_ids(&ids, by).await))
    }

    /// Sweeps up to `limit` parents that have recounts. It clears only the recounts that it read
    /// before it counted, so a child that ends meanwhile leaves one for the next sweep.
    async fn recount_page(
        &self,
        cursor: &mut SweepCursor,
        limit: usize,
        by: &By<'_>,
    ) -> Result<Option<SweptPage>, Error> {
        if cursor.has_recounted {
            return Ok(None);
        }
        let after = cursor.last_recount.as_ref().map(|(id, number)| (id.as_str(), *number));
        let mut asked = RECOUNTS_PER_PAGE;
        let mut page = self.store.recounts(self.kind(), after, asked).await?;
        // A parent that fills the page would be counted again for every further page.
        while page.len() == asked && page[0].0 == page[asked - 1].0 {
            asked *= 4;
            page = self.store.recounts(self.kind(), after, asked).await?;
        }
        let parents: Vec<_> = page.chunk_by(|a, b| a.0 == b.0).take(limit).collect();
        let taken = &page[..parents.iter().map(|recounts| recounts.len()).sum()];
        cursor.has_recounted = taken.len() == page.len() && page.len() < asked;
        let Some(last) = taken.last() else { return Ok(None) };

        let ids = parents.iter().map(|recounts| recounts[0].0.clone());
        let ids: Vec<_> = ids.filter(|id| !cursor.failed_parents.contains(id)).collect();
        let mut swept = self.sweep_ids(&ids, by).await;
        // A child can outlast its parent's tombstone.
        swept.failures.retain(|(_, error)| error.kind() != ErrorKind::NotFound);
        cursor
            .failed_parents
            .extend(swept.failures.iter().map(|(id, _)| id.clone()).filter(|id| ids.contains(id)));
        cursor.last_recount = Some(last.clone());

        let done = taken.iter().filter(|(id, _)| !cursor.failed_parents.contains(id));
        let done: Vec<_> = done.map(|(id, number)| (id.as_str(), *number)).collect();
        if let Some((id, _)) = done.first()
            && let Err(error) = self.store.clear_recounts(self.kind(), &done).await
        {
            swept.failures.push((String::from(*id), error));
        }
        Ok(Some(swept))
    }

    async fn next_due(
        &self,
        cursor: &mut SweepCursor,
        limit: usize,
        until: Timestamp,
    ) -> Result<Option<Vec<String>>, Error> {
        let after = cursor.after.as_ref().map(|(time, id)| (*time, id.as_str()));
        let page = self.store.due(self.kind(), until, after, limit).await?;
        (cursor.is_done, cursor.after) = (page.len() < limit, page.last().cloned());
        let mut ids: Vec<_> = page.into_iter().map(|(_, id)| id).collect();
        ids.sort_unstable();
        ids.dedup();
        Ok(Some(ids).filter(|ids| !ids.is_empty()))
    }

    async fn sweep_ids(&self, ids: &[String], by: &By<'_>) -> SweptPage {
        let mut swept = SweptPage::default();
        let (ids, mut had_work) =
            (ids.iter().map(String::as_str).collect::<Vec<_>>(), vec![false; ids.len()]);
        let results = self.transact_as(&self.job, &ids, Expect::Anything, |index, draft| {
            let origin = by.resolve(Some(draft.now()))?;
            let operation = draft.existing()?;
            operation.heed_sighting(origin.now);
            had_work[index] = match self.job.settings.can_ask {
                true => operation.sweep_asking_first(&origin)?,
                false => operation.sweep(&origin)?,
            };
            Ok(())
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
        swept
    }
}
