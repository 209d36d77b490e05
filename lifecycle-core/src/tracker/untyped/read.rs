//! Reading operations and their entries.

use alloc::{boxed::Box, vec::Vec};

use super::{PAGE, UntypedTracker, load::Found, not_found};
use crate::{
    Error,
    error::error,
    history::{EntryData, EntryRef},
    limits::{MAX_ID, check_name},
    standard::check_substate,
    store::Store,
    untyped::Untyped,
};

pub(super) fn check_id(id: &str) -> Result<(), Error> {
    check_name("operation id", id, MAX_ID)
}

impl<S: Store> UntypedTracker<S> {
    pub async fn get(&self, id: &str) -> Result<Box<Untyped>, Error> {
        check_id(id)?;
        self.get_many(&[id]).await?.pop().unwrap_or_else(|| Err(not_found(self.kind(), id)))
    }

    pub async fn get_many(&self, ids: &[&str]) -> Result<Vec<Result<Box<Untyped>, Error>>, Error> {
        let read = |(id, lookup): (&&str, Result<Option<Found>, _>)| {
            let Found { operation, blobs } = lookup?.ok_or_else(|| not_found(self.kind(), id))?;
            // A list must not push the operations that are being worked on out of the cache.
            if ids.len() == 1 && !blobs.is_empty() && !self.cache.is_held(id) {
                self.cache.remember(id, blobs, None);
            }
            Ok(operation)
        };
        Ok(ids.iter().zip(self.load(&self.store, ids).await?).map(read).collect())
    }

    pub async fn history(
        &self,
        id: &str,
        after: u64,
        limit: usize,
    ) -> Result<Vec<EntryData>, Error> {
        check_id(id)?;
        let rows = self.store.log(self.kind(), id, after, limit).await?;
        if rows.is_empty() {
            self.get(id).await?;
        }
        rows.iter().map(|row| self.decode_row(id, row).map(EntryRef::into_owned)).collect()
    }

    pub async fn get_with_history(&self, id: &str) -> Result<Box<Untyped>, Error> {
        let (kind, mut operation) = (self.kind(), self.get(id).await?);
        let (count, mut rows) = (operation.baseline().entries(), Vec::new());
        while let Some(missing @ 1..) = count.checked_sub(rows.len() as u64) {
            let limit = missing.min(PAGE as u64) as usize;
            let page = self.store.log(kind, id, rows.len() as u64, limit).await?;
            if page.is_empty() {
                // It may have been purged meanwhile, which is the better answer.
                self.get(id).await?;
                break;
            }
            rows.extend(page);
        }
        let entries =
            rows.iter().map(|row| self.decode_row(id, row)).collect::<Result<Vec<_>, _>>()?;
        if !operation.engine_mut().attach_history(entries.into_iter()) {
            return Err(error!(
                Corrupt,
                "the stored log of {kind} {id:?} does not lead to its head"
            ));
        }
        Ok(operation)
    }

    pub(super) fn decode_row<'a>(&self, id: &str, row: &'a [u8]) -> Result<EntryRef<'a>, Error> {
        let (kind, machine) = (self.kind(), self.descriptor.machine);
        EntryRef::from_row(row, machine)
            .and_then(|entry| check_substate(machine, entry.state, entry.substate).map(|()| entry))
            .map_err(|cause| Error::from(cause).about(format_args!("an entry of {kind} {id:?}")))
    }
}
