//! Changing many operations with one read and one write.

use alloc::{vec, vec::Vec};
use core::fmt;

use super::{create_if_missing, draft::Draft, edit, transaction::Expect, written::Written};
use crate::{By, Error, Lifecycle, Snapshot, store::Store, tracker::Tracker};

/// The results of many writes. Each operation is committed whole; the batch is not atomic.
#[must_use = "a batch holds the errors of its items"]
pub struct Batch<J, T> {
    results: Vec<Result<T, Error>>,
    written: Vec<Written<J>>,
}

impl<J, T> Batch<J, T> {
    /// One result for each item, in the order given.
    pub fn results(&self) -> &[Result<T, Error>] {
        &self.results
    }

    /// One write for each operation that had an item succeed.
    pub fn written(&self) -> &[Written<J>] {
        &self.written
    }

    /// Takes the results.
    pub fn into_results(self) -> Vec<Result<T, Error>> {
        self.results
    }

    /// Takes the results and the writes.
    pub fn into_parts(self) -> (Vec<Result<T, Error>>, Vec<Written<J>>) {
        (self.results, self.written)
    }
}

impl<J, T: fmt::Debug> fmt::Debug for Batch<J, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Batch").field("results", &self.results).finish_non_exhaustive()
    }
}

impl<J: Lifecycle, S: Store> Tracker<J, S> {
    /// Like [`update`](Self::update) for each of `ids`, with one read and one write for them all.
    ///
    /// `change` is given the item's index. Items with the same id are applied in order, and an item
    /// that fails is undone alone.
    pub async fn update_many<T>(
        &self,
        ids: &[impl AsRef<str>],
        mut change: impl FnMut(usize, &mut Snapshot<J>) -> Result<T, Error>,
    ) -> Batch<J, T> {
        self.batch(ids, |item, _, draft| edit(draft, |op| change(item, op))).await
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
            create_if_missing::<J, _>(draft, id, || job(item), &by)?;
            edit(draft, |op| change(item, op))
        })
        .await
    }

    async fn batch<T>(
        &self,
        ids: &[impl AsRef<str>],
        mut change: impl FnMut(usize, &str, &mut Draft<'_>) -> Result<T, Error>,
    ) -> Batch<J, T> {
        // In order of id, which also suits a store's indexes and keeps its locks from crossing.
        let mut items: Vec<(&str, usize)> = ids.iter().map(AsRef::as_ref).zip(0..).collect();
        items.sort_unstable();
        let groups: Vec<_> = items.chunk_by(|a, b| a.0 == b.0).collect();
        let distinct: Vec<&str> = groups.iter().map(|group| group[0].0).collect();

        let mut results: Vec<Option<Result<T, Error>>> = ids.iter().map(|_| None).collect();
        let mut is_refused = vec![false; groups.len()];
        let outcomes = self.untyped.transact(&distinct, Expect::Anything, |index, draft| {
            // The operation is written if any of its items succeeds.
            let (group, mut verdict) = (groups[index], None);
            for &(id, item) in group {
                let result = match group.len() {
                    1 => change(item, id, draft),
                    _ => draft.attempt(|draft| change(item, id, draft)),
                };
                if result.is_ok() {
                    verdict = Some(Ok(()));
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
                Ok(saved) => written.push(Written::new((), saved)),
                // Every item of this operation failed, and already holds its own error.
                Err(_) if is_refused[index] => {}
                Err(error) => groups[index]
                    .iter()
                    .for_each(|(_, item)| results[*item] = Some(Err(error.clone()))),
            }
        }
        Batch { results: results.into_iter().flatten().collect(), written }
    }
}
