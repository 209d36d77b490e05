//! The one loop that every write goes through: load, decide, commit, and go round after a lost race.

use alloc::{boxed::Box, string::String, vec, vec::Vec};
use core::mem;

use super::{Receipt, UntypedTracker, publish::each_despite_panics, read::check_id};
use crate::{
    Error, StoreFault, Timestamp,
    error::error,
    store::{Commit, Committed, Loaded, Store, Write},
    untyped::Untyped,
};

/// One operation while a write is being decided.
pub(in crate::tracker) struct Draft<'a> {
    kind: &'static str,
    id: &'a str,
    operation: Option<Box<Untyped>>,
    now: Timestamp,
    purges: bool,
}

impl Draft<'_> {
    /// The time of the read, which verbs get unless they name one.
    pub fn now(&self) -> Timestamp {
        self.now
    }

    pub fn exists(&self) -> bool {
        self.operation.is_some()
    }

    pub fn existing(&mut self) -> Result<&mut Untyped, Error> {
        self.operation.as_deref_mut().ok_or_else(|| not_found(self.kind, self.id))
    }

    /// Takes the operation out, for a typed handle to hold. [`put`](Self::put) it back.
    pub fn take(&mut self) -> Result<Box<Untyped>, Error> {
        self.operation.take().ok_or_else(|| not_found(self.kind, self.id))
    }

    pub fn put(&mut self, mut operation: Box<Untyped>) {
        operation.set_clock(Some(self.now));
        self.operation = Some(operation);
    }

    /// Runs `change`, and undoes it if it fails.
    pub fn attempt<T>(
        &mut self,
        change: impl FnOnce(&mut Self) -> Result<T, Error>,
    ) -> Result<T, Error> {
        let before = self.operation.clone();
        change(self).inspect_err(|_| self.operation = before)
    }

    /// Has the operation replaced by a tombstone.
    pub fn purge(&mut self) {
        self.purges = true;
    }
}

/// What a write expects to find.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(in crate::tracker) enum Expect {
    Anything,
    /// Probably nothing, so the first try skips the read.
    Nothing,
}

/// An operation as a write left it.
pub(in crate::tracker) struct Saved {
    pub operation: Box<Untyped>,
    pub receipt: Receipt,
}

type Decide<'d> = &'d mut dyn FnMut(usize, &mut Draft<'_>) -> Result<(), Error>;

/// A write of several operations, between its steps. Each is known by its index in `ids`.
struct Transaction<'a, S> {
    tracker: &'a UntypedTracker<S>,
    session: Option<Box<dyn Store + Send + Sync + 'a>>,
    ids: &'a [&'a str],
    expect: Expect,
    tries_left: u32,
    /// Those that are still to be loaded.
    pending: Vec<usize>,
    /// Those that are to be decided, with what was found.
    loaded: Vec<(usize, Loaded)>,
    /// Those that are to be committed, each with its commit at the same place in `commits`.
    decided: Vec<(usize, Saved)>,
    commits: Vec<Commit>,
    results: Vec<Option<Result<Saved, Error>>>,
    /// Why the store cannot go on, which is the answer for all that have none yet.
    failure: Option<Error>,
}

impl<S: Store> UntypedTracker<S> {
    /// Loads each of the distinct `ids`, lets `decide` change it, and commits. Those that lose a
    /// race go round again.
    ///
    /// Only this much is compiled for each `decide`. A `dyn` closure that lived across the awaits
    /// would have to be `Send` for every caller or for none.
    pub async fn transact(
        &self,
        ids: &[&str],
        expect: Expect,
        mut decide: impl FnMut(usize, &mut Draft<'_>) -> Result<(), Error>,
    ) -> Vec<Result<Saved, Error>> {
        let mut transaction = Transaction::begin(self, ids, expect);
        while transaction.advance().await {
            transaction.decide(&mut decide);
        }
        transaction.finish()
    }

    pub async fn transact_one<T>(
        &self,
        id: &str,
        expect: Expect,
        mut decide: impl FnMut(&mut Draft<'_>) -> Result<T, Error>,
    ) -> Result<(T, Saved), Error> {
        let mut value = None;
        let keep_value = |_, draft: &mut Draft<'_>| decide(draft).map(|it| value = Some(it));
        let saved = self.transact(&[id], expect, keep_value).await.pop().transpose()?;
        value.zip(saved).ok_or_else(|| not_found(self.kind(), id))
    }
}

impl<'a, S: Store> Transaction<'a, S> {
    fn begin(tracker: &'a UntypedTracker<S>, ids: &'a [&'a str], expect: Expect) -> Self {
        let results: Vec<_> = ids.iter().map(|id| check_id(id).err().map(Err)).collect();
        Self {
            tracker,
            session: tracker.store.session(),
            ids,
            expect,
            tries_left: tracker.settings.max_tries,
            pending: (0..ids.len()).filter(|index| results[*index].is_none()).collect(),
            loaded: Vec::new(),
            decided: Vec::new(),
            commits: Vec::new(),
            results,
            failure: None,
        }
    }

    /// Commits what has been decided and loads what is left. Says whether there is more to decide.
    async fn advance(&mut self) -> bool {
        let advanced = async {
            self.commit().await?;
            self.load().await
        };
        self.failure = advanced.await.err();
        !self.loaded.is_empty()
    }

    async fn load(&mut self) -> Result<(), Error> {
        if self.pending.is_empty() || self.tries_left == 0 {
            return Ok(());
        }
        let (kind, count) = (self.tracker.kind(), self.pending.len());
        // A guess that the id is free is no try: being wrong about it is not losing a race.
        let found = if mem::replace(&mut self.expect, Expect::Anything) == Expect::Nothing {
            vec![Loaded::Missing; count]
        } else {
            self.tries_left -= 1;
            let asked: Vec<&str> = self.pending.iter().map(|index| self.ids[*index]).collect();
            let found = match &self.session {
                Some(session) => session.load(kind, &asked).await,
                None => self.tracker.store.load(kind, &asked).await,
            };
            one_each(found?, count, Error::store)?
        };
        self.loaded.extend(self.pending.drain(..).zip(found));
        Ok(())
    }

    fn decide(&mut self, decide: Decide<'_>) {
        let now = self.tracker.now();
        for (index, loaded) in mem::take(&mut self.loaded) {
            match self.decide_one(index, loaded, now, decide) {
                Ok((saved, Some(commit))) => {
                    self.commits.push(commit);
                    self.decided.push((index, saved));
                }
                unchanged => self.results[index] = Some(unchanged.map(|(saved, _)| saved)),
            }
        }
    }

    /// The result if the commit works, and that commit, unless nothing has changed.
    fn decide_one(
        &self,
        index: usize,
        loaded: Loaded,
        now: Timestamp,
        decide: Decide<'_>,
    ) -> Result<(Saved, Option<Commit>), Error> {
        let (kind, id) = (self.tracker.kind(), self.ids[index]);
        let mut draft = Draft { kind, id, operation: None, now, purges: false };
        if let Some(operation) = self.tracker.decode(id, loaded)? {
            draft.put(operation);
        }
        let baseline = draft.operation.as_ref().map(|it| it.baseline()).unwrap_or_default();
        decide(index, &mut draft)?;
        let mut operation = draft.take()?;
        if (operation.engine().id(), operation.baseline()) != (id, baseline) {
            return Err(error!(
                InvalidInput,
                "the update of {kind} {id:?} replaced it with another snapshot; use `save` for that"
            ));
        }
        operation.set_clock(None);
        let commit = match operation.changes() {
            _ if draft.purges => operation.commit(None),
            Some(changes) => {
                operation.commit(Some(changes.to_write(self.tracker.settings.uses_outbox)))
            }
            None => return Ok((Saved::unchanged(operation), None)),
        };
        operation.mark_saved(commit.version(), commit.write().map_or(&[], Write::head));
        Ok((Saved { operation, receipt: Receipt::unpublished(baseline.entries()) }, Some(commit)))
    }

    async fn commit(&mut self) -> Result<(), Error> {
        let commits = mem::take(&mut self.commits);
        if commits.is_empty() {
            return Ok(());
        }
        let answers = match &self.session {
            Some(session) => session.commit(commits).await,
            None => self.tracker.store.commit(commits).await,
        };
        let answers = one_each(answers?, self.decided.len(), Error::maybe_committed)?;
        for ((index, saved), answer) in self.decided.drain(..).zip(answers) {
            match answer {
                Committed::Written => self.results[index] = Some(Ok(saved)),
                Committed::Conflict => self.pending.push(index),
            }
        }
        Ok(())
    }

    fn finish(self) -> Vec<Result<Saved, Error>> {
        let Self { tracker, session, ids, results, failure, .. } = self;
        // The hooks are the application's code, and may want the connection.
        drop(session);
        let unfinished = |id| failure.clone().unwrap_or_else(|| contended(tracker.kind(), id));
        let finish = |(result, id): (Option<_>, _)| result.unwrap_or_else(|| Err(unfinished(id)));
        let results: Vec<Result<Saved, _>> =
            results.into_iter().zip(ids.iter().copied()).map(finish).collect();
        if !tracker.store.in_transaction() {
            let saved = results.iter().flatten();
            each_despite_panics(saved, |it| tracker.publish(&it.operation, &it.receipt));
        }
        results
    }
}

impl Saved {
    pub fn unchanged(operation: Box<Untyped>) -> Self {
        Self { receipt: Receipt::empty(operation.baseline().entries()), operation }
    }
}

/// Checks that a store gave one answer for each question. `fault` makes the error if not.
pub(super) fn one_each<T>(
    answers: Vec<T>,
    asked: usize,
    fault: fn(StoreFault, String) -> Error,
) -> Result<Vec<T>, Error> {
    if answers.len() != asked {
        let message = alloc::format!("it gave {} answers to {asked} questions", answers.len());
        return Err(fault(StoreFault::Other, message));
    }
    Ok(answers)
}

pub(in crate::tracker) fn not_found(kind: &str, id: &str) -> Error {
    error!(NotFound, "there is no {kind} with the id {id:?}")
}

pub(in crate::tracker) fn contended(kind: &str, id: &str) -> Error {
    error!(Contended, "another writer changed {kind} {id:?} first; read it again, and decide again")
}
