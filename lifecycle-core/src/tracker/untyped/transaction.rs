//! The one loop that every write goes through: load, decide, commit, and go round after a lost race.

use alloc::{boxed::Box, vec::Vec};
use core::mem;

use super::{
    Draft, Receipt, UntypedTracker,
    cache::Held,
    contended,
    load::{Found, Lookup, one_each},
    not_found,
    publish::each_despite_panics,
    read::check_id,
    turns::{self, Turn},
};
use crate::{
    Error, Timestamp,
    blob::{Blobs, Splitter},
    error::error,
    store::{Commit, Committed, Store, Write},
    untyped::Untyped,
};

/// What a write expects to find. A right guess saves the read, and a wrong one is no lost race.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(in crate::tracker) enum Expect {
    Anything,
    /// Probably nothing.
    Nothing,
    /// What this tracker last wrote, since it is writing for the operation's worker.
    LastWritten,
}

/// An operation as a write left it.
pub(in crate::tracker) struct Saved {
    pub operation: Box<Untyped>,
    pub receipt: Receipt,
}

/// A decision that waits for its commit, with what the store will then hold.
struct Decided {
    index: usize,
    saved: Saved,
    blobs: Blobs,
    /// The new head, if the operation is to be held for its worker's next write.
    head_to_hold: Option<Vec<u8>>,
}

type Decide<'d> = &'d mut dyn FnMut(usize, &mut Draft<'_>) -> Result<(), Error>;

/// A write of several operations, between its steps. Each is known by its index in `ids`.
struct Transaction<'a, S> {
    tracker: &'a UntypedTracker<S>,
    turn: Option<Turn<'a>>,
    session: Option<Box<dyn Store + Send + Sync + 'a>>,
    ids: &'a [&'a str],
    expect: Expect,
    has_begun: bool,
    reads: u32,
    /// The head that the one operation is taken to have, while that has not been read.
    assumed_head: Option<Vec<u8>>,
    /// Those that are still to be loaded.
    pending: Vec<usize>,
    /// Those that are to be decided, with what was found.
    loaded: Vec<(usize, Lookup)>,
    /// Those that are to be committed, each with its commit at the same place in `commits`.
    decided: Vec<Decided>,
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
        let mut transaction = Transaction::new(self, ids, expect);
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
    fn new(tracker: &'a UntypedTracker<S>, ids: &'a [&'a str], expect: Expect) -> Self {
        let results: Vec<_> = ids.iter().map(|id| check_id(id).err().map(Err)).collect();
        Self {
            tracker,
            turn: None,
            session: None,
            ids,
            expect,
            has_begun: false,
            reads: 0,
            assumed_head: None,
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
            if !mem::replace(&mut self.has_begun, true) {
                self.begin().await;
            }
            self.commit().await?;
            self.load().await
        };
        self.failure = advanced.await.err();
        !self.loaded.is_empty()
    }

    async fn begin(&mut self) {
        let tracker = self.tracker;
        // The caller's transaction may hold the very lock that the writer ahead is waiting for.
        if !tracker.store.in_transaction() {
            self.turn = tracker.turns.take(self.ids).await;
        }
        self.session = tracker.store.session();
        let [index] = self.pending[..] else { return };
        let guess = match self.expect {
            Expect::Nothing => None,
            Expect::LastWritten if self.may_hold() => {
                let Some((Held { operation, head }, blobs)) =
                    tracker.cache.take_held(self.ids[index])
                else {
                    return;
                };
                self.assumed_head = Some(head);
                Some(Found { operation, blobs })
            }
            _ => return,
        };
        self.pending.clear();
        self.loaded.push((index, Ok(guess)));
    }

    fn keeps_blobs(&self) -> bool {
        self.session
            .as_ref()
            .map_or_else(|| self.tracker.store.keeps_blobs(), |it| it.keeps_blobs())
    }

    /// Only such a store compares heads, and a write that may yet be rolled back proves nothing.
    fn may_hold(&self) -> bool {
        self.keeps_blobs() && !self.tracker.store.in_transaction()
    }

    async fn load(&mut self) -> Result<(), Error> {
        let tracker = self.tracker;
        if self.pending.is_empty() || self.reads >= tracker.settings.max_tries {
            return Ok(());
        }
        // One lost race is chance, and a second is a crowd.
        if self.reads > 1 && !tracker.store.in_transaction() {
            self.session = None;
            turns::back_off(self.reads - 1).await;
            self.session = tracker.store.session();
        }
        self.reads += 1;
        let asked: Vec<&str> = self.pending.iter().map(|index| self.ids[*index]).collect();
        let found = match &self.session {
            Some(session) => tracker.load(&**session, &asked).await?,
            None => tracker.load(&tracker.store, &asked).await?,
        };
        self.loaded.extend(self.pending.drain(..).zip(found));
        Ok(())
    }

    fn decide(&mut self, decide: Decide<'_>) {
        let (now, mut assumed_head) = (self.tracker.now(), self.assumed_head.take());
        for (index, lookup) in mem::take(&mut self.loaded) {
            let decided = lookup
                .and_then(|found| turns::deciding(|| self.decide_one(index, found, now, decide)));
            match (decided, assumed_head.take()) {
                (Ok((decided, Some(commit))), head) => {
                    self.commits.push(head.into_iter().fold(commit, Commit::expecting_head));
                    self.decided.push(decided);
                }
                // With nothing to commit, only a read can confirm what was assumed.
                (_, Some(_)) => self.pending.push(index),
                (Ok((decided, None)), None) => self.settle(decided),
                (Err(error), None) => self.results[index] = Some(Err(error)),
            }
        }
    }

    /// The result if the commit works, and that commit, unless nothing has changed.
    fn decide_one(
        &self,
        index: usize,
        found: Option<Found>,
        now: Timestamp,
        decide: Decide<'_>,
    ) -> Result<(Decided, Option<Commit>), Error> {
        let (kind, id, settings) = (self.tracker.kind(), self.ids[index], &self.tracker.settings);
        let (operation, stored) = found.map(|it| (it.operation, it.blobs)).unzip();
        let (baseline, stored) = (
            operation.as_ref().map(|it| it.baseline()).unwrap_or_default(),
            stored.unwrap_or_default(),
        );
        let mut draft = Draft::new(kind, id, operation, now);
        decide(index, &mut draft)?;
        let mut operation = draft.take()?;
        if (operation.engine().id(), operation.baseline()) != (id, baseline) {
            return Err(error!(
                InvalidInput,
                "the update of {kind} {id:?} replaced it with another snapshot; use `save` for that"
            ));
        }
        operation.set_clock(None);
        let (commit, blobs) = match operation.changes() {
            _ if draft.purges() => (operation.commit(None).purging_at(now), Blobs::default()),
            Some(changes) => {
                let splitter =
                    Splitter::new(&stored, self.keeps_blobs() && !settings.keeps_values_whole);
                let (write, blobs) = changes.to_write(splitter, settings.uses_outbox);
                (operation.commit(Some(write)), blobs)
            }
            None => {
                return Ok((
                    Decided {
                        index,
                        saved: Saved::unchanged(operation),
                        blobs: stored,
                        head_to_hold: None,
                    },
                    None,
                ));
            }
        };
        let (head, values) =
            (commit.write().map_or(&[][..], Write::head), commit.write().and_then(Write::values));
        operation.mark_saved(commit.version(), head, values);
        let head_to_hold = self.is_to_be_held(&operation, now).then(|| head.to_vec());
        let saved = Saved { operation, receipt: Receipt::unpublished(baseline.entries()) };
        Ok((Decided { index, saved, blobs, head_to_hold }, Some(commit)))
    }

    /// The head will have to vouch for the values too. It can if it holds this microsecond of a
    /// real clock, which no later operation under the same id will.
    fn is_to_be_held(&self, operation: &Untyped, now: Timestamp) -> bool {
        self.ids.len() == 1
            && self.tracker.settings.clock.is_none()
            && operation.engine().updated_at() == now
            && operation.standard().is_some_and(|it| it.segment().is_some())
            && self.may_hold()
            && (self.expect == Expect::LastWritten
                || self.tracker.cache.is_held(operation.engine().id()))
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
        for (decided, answer) in mem::take(&mut self.decided).into_iter().zip(answers) {
            match answer {
                Committed::Written => self.settle(decided),
                Committed::Conflict => self.pending.push(decided.index),
            }
        }
        Ok(())
    }

    fn settle(&mut self, Decided { index, saved, blobs, head_to_hold }: Decided) {
        // A batch must not push the operations that are being worked on out of the cache.
        if self.ids.len() == 1 {
            let held = head_to_hold.map(|head| {
                let mut operation = saved.operation.clone();
                operation.engine_mut().cap_history(0);
                Held { operation, head }
            });
            self.tracker.cache.remember(self.ids[index], blobs, held);
        }
        self.results[index] = Some(Ok(saved));
    }

    fn finish(self) -> Vec<Result<Saved, Error>> {
        let Self { tracker, turn, session, ids, results, failure, .. } = self;
        // The hooks are the application's code, and may want the connection or the operation.
        drop((session, turn));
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
