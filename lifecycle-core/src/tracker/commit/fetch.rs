//! Reading operations and their entries.

use alloc::{boxed::Box, vec::Vec};

use super::load::Found;
use crate::{
    Error,
    base::{
        error::error,
        limits::{MAX_ID, MAX_NAME, check_name},
    },
    engine::history::{EntryData, EntryRef},
    operation::untyped::Untyped,
    rules::standard::check_substate,
    store::Store,
    tracker::{
        job_type::JobType,
        untyped::{PAGE, UntypedTracker, not_found},
    },
};

pub(in crate::tracker) fn check_id(id: &str) -> Result<(), Error> {
    check_name("operation id", id, MAX_ID)
}

pub(in crate::tracker) fn check_reference(name: &str, value: &str) -> Result<(), Error> {
    check_name("reference's name", name, MAX_NAME)?;
    check_name("reference's value", value, MAX_ID)
}

pub(in crate::tracker) fn check_limit(limit: usize) -> Result<(), Error> {
    if limit == 0 {
        return Err(error!(InvalidInput, "a page needs a limit of at least 1"));
    }
    Ok(())
}

impl JobType {
    pub(in crate::tracker) async fn get(
        &self,
        store: &impl Store,
        id: &str,
    ) -> Result<Box<Untyped>, Error> {
        check_id(id)?;
        self.get_many(store, &[id]).await?.pop().unwrap_or_else(|| Err(not_found(self.kind(), id)))
    }

    pub(in crate::tracker) async fn get_many(
        &self,
        store: &impl Store,
        ids: &[&str],
    ) -> Result<Vec<Result<Box<Untyped>, Error>>, Error> {
        let read = |(id, lookup): (&&str, Result<Option<Found>, _>)| {
            let Found { operation, blobs } = lookup?.ok_or_else(|| not_found(self.kind(), id))?;
            // A list must not push the operations that are being worked on out of the cache.
            if ids.len() == 1 && !blobs.is_empty() && !self.cache.is_held(id) {
                self.cache.remember(id, blobs, None);
            }
            Ok(operation)
        };
        Ok(ids.iter().zip(self.load(store, ids).await?).map(read).collect())
    }

    pub fn decode_row<'a>(&self, id: &str, row: &'a [u8]) -> Result<EntryRef<'a>, Error> {
        let (kind, machine) = (self.kind(), self.descriptor.machine);
        EntryRef::from_row(row, machine)
            .and_then(|entry| check_substate(machine, entry.state, entry.substate).map(|()| entry))
            .map_err(|cause| Error::from(cause).about(format_args!("an entry of {kind} {id:?}")))
    }
}

impl<S: Store> UntypedTracker<S> {
    /// Reads an operation and, if it is a parent, counts its children.
    pub async fn get(&self, id: &str) -> Result<Box<Untyped>, Error> {
        let mut operation = self.job.get(&self.store, id).await?;
        if operation.standard().is_some_and(|it| it.round_to_show().is_some()) {
            Box::pin(self.count_children([&mut *operation].into_iter())).await?;
        }
        Ok(operation)
    }

    /// Like [`get`](Self::get), with an answer for each id in order.
    pub async fn get_many(&self, ids: &[&str]) -> Result<Vec<Result<Box<Untyped>, Error>>, Error> {
        let sound: Vec<&str> = ids.iter().copied().filter(|id| check_id(id).is_ok()).collect();
        let mut found = self.job.get_many(&self.store, &sound).await?;
        let operations: Vec<_> =
            found.iter_mut().flatten().map(|operation| &mut **operation).collect();
        self.count_children(operations.into_iter()).await?;
        let mut found = found.into_iter();
        let answer = |id: &&str| {
            check_id(id)
                .and_then(|()| found.next().unwrap_or_else(|| Err(not_found(self.kind(), id))))
        };
        Ok(ids.iter().map(answer).collect())
    }

    pub async fn history(
        &self,
        id: &str,
        after: u64,
        limit: usize,
    ) -> Result<Vec<EntryData>, Error> {
        check_id(id)?;
        let rows = self.store.log(self.kind(), id, after, limit).await?;
        // A missing or purged operation has no rows either, and must be an error.
        if rows.is_empty() {
            self.get(id).await?;
        }
        rows.iter().map(|row| self.job.decode_row(id, row).map(EntryRef::into_owned)).collect()
    }

    pub async fn get_with_history(&self, id: &str) -> Result<Box<Untyped>, Error> {
        let (kind, mut operation) = (self.kind(), self.get(id).await?);
        let (count, mut rows) = (operation.baseline().entries, Vec::new());
        while let Some(missing @ 1..) = count.checked_sub(rows.len() as u64) {
            let limit = missing.min(PAGE as u64) as usize;
            let page = self.store.log(kind, id, rows.len() as u64, limit).await?;
            if page.is_empty() {
                // If it was purged meanwhile, say that, and not that its log is corrupt.
                self.get(id).await?;
                break;
            }
            rows.extend(page);
        }
        let entries =
            rows.iter().map(|row| self.job.decode_row(id, row)).collect::<Result<Vec<_>, _>>()?;
        if !operation.engine_mut().attach_history(entries.into_iter()) {
            return Err(error!(
                Corrupt,
                "the stored log of {kind} {id:?} does not lead to its head"
            ));
        }
        Ok(operation)
    }
}
