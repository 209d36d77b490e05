//! Reading operations and their histories.

use alloc::vec::Vec;

use crate::{Entry, Error, Lifecycle, Operation, Snapshot, store::Store, tracker::Tracker};

impl<J: Lifecycle, S: Store> Tracker<J, S> {
    /// Reads many operations in one call, with an answer for each id in the order given.
    ///
    /// # Errors
    ///
    /// The call fails only if the store does. An operation that is missing or cannot be read has
    /// its error in its own place in the list.
    pub async fn get_many(
        &self,
        ids: &[impl AsRef<str>],
    ) -> Result<Vec<Result<Snapshot<J>, Error>>, Error> {
        let ids: Vec<&str> = ids.iter().map(AsRef::as_ref).collect();
        Ok(self
            .untyped
            .get_many(&ids)
            .await?
            .into_iter()
            .map(|read| read.map(Snapshot::new))
            .collect())
    }

    /// Reads an operation, without its history.
    ///
    /// To read several in one call, use [`get_many`](Self::get_many).
    pub async fn get(&self, id: &str) -> Result<Snapshot<J>, Error> {
        self.untyped.get(id).await.map(Snapshot::new)
    }

    /// Reads up to `limit` entries that are numbered above `after`; 0 starts at the creation.
    pub async fn history(
        &self,
        id: &str,
        after: u64,
        limit: usize,
    ) -> Result<Vec<Entry<J::State>>, Error> {
        Ok(self.untyped.history(id, after, limit).await?.into_iter().map(Entry::new).collect())
    }

    /// Reads an operation with all of its history, to print its timeline or to pack it.
    pub async fn get_with_history(&self, id: &str) -> Result<Operation<J>, Error> {
        self.untyped.get_with_history(id).await.map(Operation::new)
    }
}
