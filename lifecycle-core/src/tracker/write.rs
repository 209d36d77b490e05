//! Creating and changing operations.

use alloc::{vec, vec::Vec};
use core::borrow::Borrow;

use super::{
    Batch, Tracker, Written,
    commit::{Draft, Expect, contended},
};
use crate::{
    By, Error, Lifecycle, Operation, Outcome, Report, Snapshot, error::error, operation::create,
    store::Store,
};

/// Whether a creation made the operation.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Created {
    /// It is new.
    New,
    /// One with this id was already there, and is untouched. Its job was not compared with the one
    /// given.
    Existing,
}

impl<J: Lifecycle, S: Store> Tracker<J, S> {
    /// Accepts a job under `id`, unless that id is taken. It is safe to repeat.
    ///
    /// # Errors
    ///
    /// Those of [`accept`](Lifecycle::accept), and [`Purged`](crate::ErrorKind::Purged) if the id was
    /// that of a purged operation.
    pub async fn create<'a>(
        &self,
        id: &str,
        job: &J,
        by: impl Into<By<'a>>,
    ) -> Result<Written<J, Created>, Error> {
        self.insert_new(create(job, id, None, &by.into(), Some(self.now()))?).await
    }

    /// Stores an operation that was made in memory, with its history, unless its id is taken. Use it
    /// to create and enqueue in one write, or to [import](Lifecycle::import).
    ///
    /// # Errors
    ///
    /// [`InvalidInput`](crate::ErrorKind::InvalidInput) if its history was capped.
    pub async fn insert<State>(
        &self,
        operation: Operation<J, State>,
    ) -> Result<Written<J, Created>, Error> {
        if operation.dropped_entries() > 0 {
            return Err(error!(
                InvalidInput,
                "a store keeps whole histories, and this one was capped"
            ));
        }
        self.insert_new(Snapshot::new(operation.body)).await
    }

    async fn insert_new(&self, mut new: Snapshot<J>) -> Result<Written<J, Created>, Error> {
        (new.body.stored, new.body.record.is_changed) = (Default::default(), true);
        self.transact_one(new.id(), Expect::Nothing, |draft| {
            if draft.operation.is_some() {
                return Ok(Created::Existing);
            }
            draft.insert(new.clone());
            Ok(Created::New)
        })
        .await
    }

    /// Reads an operation, lets `change` give it commands or reports, and commits them together.
    ///
    /// If another writer gets there first, `change` is called again on a fresh read, so it should do
    /// nothing else. If it fails, or changes nothing, nothing is written.
    ///
    /// Verbs that name no time get that of the read, and so do those on a clone made in `change`,
    /// however long it lives. For a copy to go on with, take the one in the result.
    ///
    /// ```
    /// # use lifecycle_core::{Lifecycle, MemoryStore, State, Tracker, block_on};
    /// # #[derive(Lifecycle, serde::Serialize, serde::Deserialize)]
    /// # #[lifecycle(kind = "export")]
    /// # struct Export;
    /// # let exports = Tracker::new(MemoryStore::default());
    /// # block_on(async {
    /// # exports.create("export-42", &Export, "api").await?;
    /// let written = exports.update("export-42", |op| op.enqueue("api")).await?;
    /// assert_eq!(written.operation().state(), State::Queued);
    /// # Ok::<(), lifecycle_core::Error>(()) }).unwrap();
    /// ```
    pub async fn update<T>(
        &self,
        id: &str,
        mut change: impl FnMut(&mut Snapshot<J>) -> Result<T, Error>,
    ) -> Result<Written<J, T>, Error> {
        self.transact_one(id, Expect::Anything, |draft| change(draft.existing(id)?)).await
    }

    /// Commits the changes made to a snapshot since it was read, if nobody else has written since.
    /// Prefer [`update`](Self::update), unless the decision has to await something.
    ///
    /// # Errors
    ///
    /// [`Contended`](crate::ErrorKind::Contended) if somebody has.
    pub async fn save(&self, operation: Snapshot<J>) -> Result<Written<J>, Error> {
        self.update(operation.id(), |current| {
            if current.body.stored != operation.body.stored {
                return Err(contended(J::KIND, operation.id()));
            }
            current.clone_from(&operation);
            Ok(())
        })
        .await
    }

    /// Gives an operation a report. A stale or duplicate one writes nothing.
    pub async fn observe<'a>(
        &self,
        id: &str,
        report: impl Borrow<Report<'a, J>>,
    ) -> Result<Written<J, Outcome>, Error> {
        self.update(id, move |op| op.observe(report.borrow())).await
    }

    /// Like [`observe`](Self::observe), for a report that may arrive before its operation exists:
    /// `job` is then accepted first, by the report's actor and in the same write.
    pub async fn observe_or_create<'a>(
        &self,
        id: &str,
        job: &J,
        report: impl Borrow<Report<'a, J>>,
    ) -> Result<Written<J, Outcome>, Error> {
        self.transact_one(id, Expect::Anything, move |draft| {
            let report = report.borrow();
            if draft.operation.is_none() {
                draft.insert(create(job, id, None, &report.by().bare(), Some(draft.now))?);
            }
            draft.existing(id)?.observe(report)
        })
        .await
    }

    /// Like [`update`](Self::update) for each of `ids`, with one read and one write for them all.
    ///
    /// `change` is given the item's index. Items with the same id are applied in order, and an item
    /// that fails is undone alone.
    pub async fn update_many<T>(
        &self,
        ids: &[impl AsRef<str>],
        mut change: impl FnMut(usize, &mut Snapshot<J>) -> Result<T, Error>,
    ) -> Batch<J, T> {
        self.batch(ids, |item, id, draft| change(item, draft.existing(id)?)).await
    }

    /// Like [`update_many`](Self::update_many), but an id that does not exist is first accepted, by
    /// `by`, with the job that `job` gives for the item's index.
    pub async fn update_or_create_many<'a, T>(
        &self,
        ids: &[impl AsRef<str>],
        mut job: impl FnMut(usize) -> J,
        mut change: impl FnMut(usize, &mut Snapshot<J>) -> Result<T, Error>,
        by: impl Into<By<'a>>,
    ) -> Batch<J, T> {
        let by = by.into();
        self.batch(ids, |item, id, draft| {
            if draft.operation.is_none() {
                draft.insert(create(&job(item), id, None, &by, Some(draft.now))?);
            }
            change(item, draft.existing(id)?)
        })
        .await
    }

    async fn batch<T>(
        &self,
        ids: &[impl AsRef<str>],
        mut change: impl FnMut(usize, &str, &mut Draft<J>) -> Result<T, Error>,
    ) -> Batch<J, T> {
        // In order of id, which also suits a store's indexes and keeps its locks from crossing.
        let mut items: Vec<(&str, usize)> = ids.iter().map(AsRef::as_ref).zip(0..).collect();
        items.sort_unstable();
        let groups: Vec<_> = items.chunk_by(|a, b| a.0 == b.0).collect();
        let distinct: Vec<&str> = groups.iter().map(|group| group[0].0).collect();

        let mut results: Vec<Option<Result<T, Error>>> = ids.iter().map(|_| None).collect();
        let mut is_refused = vec![false; groups.len()];
        let outcomes = self.transact(&distinct, Expect::Anything, |index, draft| {
            let (group, mut verdict) = (groups[index], None);
            for &(id, item) in group {
                let undo = (group.len() > 1).then(|| draft.operation.clone());
                let result = change(item, id, draft);
                match (&result, undo) {
                    (Ok(_), _) => verdict = Some(Ok(())),
                    (Err(_), Some(before)) => draft.operation = before,
                    (Err(_), None) => {}
                }
                verdict = verdict.take().or_else(|| result.as_ref().err().cloned().map(Err));
                results[item] = Some(result);
            }
            is_refused[index] = matches!(verdict, Some(Err(_)));
            verdict.unwrap_or(Ok(()))
        });

        let mut written = Vec::with_capacity(groups.len());
        for (index, outcome) in outcomes.await.into_iter().enumerate() {
            match outcome {
                Ok(operation) => written.push(operation),
                // Each item already has a refusal of its own.
                Err(_) if is_refused[index] => {}
                Err(error) => groups[index]
                    .iter()
                    .for_each(|(_, item)| results[*item] = Some(Err(error.clone()))),
            }
        }
        Batch { results: results.into_iter().flatten().collect(), written }
    }
}
