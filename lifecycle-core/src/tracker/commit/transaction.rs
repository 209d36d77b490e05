//! The one loop that every write goes through: load, decide, commit, and go round after a lost race.

use alloc::{boxed::Box, collections::BTreeMap, string::String, vec::Vec};
use core::mem;

use super::changes::FamilyNews;
use super::{
    cache::Held,
    draft::Draft,
    fetch::check_id,
    load::{Found, Lookup, one_each},
    publish::{Receipt, each_despite_panics},
    turns::{self, Turn},
};
use crate::{
    By, Error, Timestamp,
    base::error::error,
    operation::untyped::{Baseline, Untyped},
    store::{Commit, Committed, Loaded, Store, StoreFuture, Timed, blob::Blobs},
    tracker::{
        family::{Ancestry, Consent, FamilyReader, Follower, Parents, Venture},
        job_type::JobType,
        untyped::{UntypedTracker, contended, not_found},
    },
};

/// A claim is given up after this many tries, since the rest of its batch waits to start.
const TRIES_TO_CLAIM: u32 = 2;

/// What a write expects to find. A right guess saves the read, and a wrong one does not count
/// against `max_tries`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(in crate::tracker) enum Expect {
    Anything,
    /// Probably nothing.
    Nothing,
    /// What this tracker last wrote, since it is writing for the operation's worker.
    LastWritten,
    /// Ready work, which a worker of this tracker's will write next.
    Ready,
}

/// An operation as a write left it.
pub(in crate::tracker) struct Saved {
    pub operation: Box<Untyped>,
    pub receipt: Receipt,
    pub(in crate::tracker) news: FamilyNews,
}

/// A decision that waits for its commit, with what the store will then hold.
struct Decided {
    index: usize,
    saved: Saved,
    blobs: Blobs,
    /// The new head, if the operation is to be held for its worker's next write.
    head_to_hold: Option<Vec<u8>>,
    /// What it does that its family must be asked about before the commit.
    venture: Option<Venture>,
}

type Decide<'d> = &'d mut dyn FnMut(usize, &mut Draft<'_>) -> Result<(), Error>;

/// A write of several operations, between its steps. Each is known by its index in `ids`.
struct Transaction<'a, S> {
    tracker: &'a UntypedTracker<S>,
    job: &'a JobType,
    store: &'a Timed<S>,
    turn: Option<Turn<'a>>,
    session: Option<Box<dyn Store + Send + Sync + 'a>>,
    ids: &'a [&'a str],
    expect: Expect,
    has_begun: bool,
    has_committed: bool,
    reads: u32,
    /// What the store loaded when it reserved them, in place of the first read.
    reserved: Option<Vec<Loaded>>,
    /// The head that the one operation is taken to have, while that has not been read.
    assumed_head: Option<Vec<u8>>,
    /// The answer that was reached on that assumption and wrote nothing, until a read confirms it.
    unconfirmed: Option<(Baseline, Result<Decided, Error>)>,
    /// Those that are still to be loaded.
    pending: Vec<usize>,
    /// Those that are to be decided, with what was found.
    loaded: Vec<(usize, Lookup)>,
    /// Those that are to be committed, each with its commit at the same place in `commits`.
    decided: Vec<Decided>,
    commits: Vec<Commit>,
    /// Those that an ancestor's cancel is to reach first, each with who canceled.
    called_off: BTreeMap<usize, String>,
    results: Vec<Option<Result<Saved, Error>>>,
    /// Why the store cannot go on, which is the answer for all that have none yet.
    failure: Option<Error>,
}

impl<S: Store> UntypedTracker<S> {
    /// Makes a write of its own job type, and then does what that means for any relatives.
    pub async fn transact(
        &self,
        ids: &[&str],
        expect: Expect,
        decide: impl FnMut(usize, &mut Draft<'_>) -> Result<(), Error>,
    ) -> Vec<Result<Saved, Error>> {
        let (results, parents) = self.transact_as(&self.job, ids, expect, decide).await;
        self.follow_up(results, parents).await
    }

    /// Like [`transact`](Self::transact), for claiming work that may have been reserved.
    #[cfg(feature = "tokio")]
    pub async fn transact_reserved(
        &self,
        ids: &[&str],
        loaded: Option<Vec<Loaded>>,
        session: Option<&(dyn Store + Send + Sync)>,
        mut decide: impl FnMut(usize, &mut Draft<'_>) -> Result<(), Error>,
    ) -> Vec<Result<Saved, Error>> {
        let mut transaction = Transaction::new(self, &self.job, ids, Expect::Ready);
        transaction.reserved = loaded.filter(|loaded| loaded.len() == transaction.pending.len());
        transaction.session = session.map(|it| Box::new(it) as _).or_else(|| self.store.session());
        while transaction.advance().await {
            transaction.decide(&mut decide);
        }
        if let Some(session) = session.filter(|_| !transaction.has_committed) {
            // It writes nothing, and a reservation that it fails to end is ended by being dropped.
            let _ = session.commit(Vec::new()).await;
        }
        let (results, parents) = transaction.finish().await;
        self.follow_up(results, parents).await
    }

    async fn follow_up(
        &self,
        mut results: Vec<Result<Saved, Error>>,
        parents: Parents,
    ) -> Vec<Result<Saved, Error>> {
        if results.iter().flatten().any(|saved| saved.news != FamilyNews::default()) {
            Box::pin(Follower::follow_up(self, &mut results, parents)).await;
        }
        results
    }

    /// Loads each of the distinct `ids`, lets `decide` change it, and commits. Those that lose a
    /// race go round again. It also gives the parents whose joins the write may have decided.
    ///
    /// Only this much is compiled for each `decide`. A `dyn` closure that lived across the awaits
    /// would have to be `Send` for every caller or for none.
    pub(in crate::tracker) async fn transact_as(
        &self,
        job: &JobType,
        ids: &[&str],
        expect: Expect,
        mut decide: impl FnMut(usize, &mut Draft<'_>) -> Result<(), Error>,
    ) -> (Vec<Result<Saved, Error>>, Parents) {
        let mut transaction = Transaction::new(self, job, ids, expect);
        while transaction.advance().await {
            transaction.decide(&mut decide);
        }
        transaction.finish().await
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
    fn new(
        tracker: &'a UntypedTracker<S>,
        job: &'a JobType,
        ids: &'a [&'a str],
        expect: Expect,
    ) -> Self {
        let results: Vec<_> = ids.iter().map(|id| check_id(id).err().map(Err)).collect();
        Self {
            tracker,
            job,
            store: &tracker.store,
            turn: None,
            session: None,
            ids,
            expect,
            has_begun: false,
            has_committed: false,
            reads: 0,
            reserved: None,
            assumed_head: None,
            unconfirmed: None,
            pending: (0..ids.len()).filter(|index| results[*index].is_none()).collect(),
            loaded: Vec::new(),
            decided: Vec::new(),
            commits: Vec::new(),
            called_off: BTreeMap::new(),
            results,
            failure: None,
        }
    }

    /// Commits what has been decided and loads what is left. Says whether there is more to decide.
    async fn advance(&mut self) -> bool {
        let advanced = async {
            if !mem::replace(&mut self.has_begun, true) {
                self.job.check_outbox(self.store)?;
                self.begin().await;
            }
            if self.decided.iter().any(|decided| decided.venture.is_some()) {
                Box::pin(self.heed_family()).await?;
            }
            self.commit().await?;
            self.load().await
        };
        self.failure = advanced.await.err();
        !self.loaded.is_empty()
    }

    async fn begin(&mut self) {
        let job = self.job;
        // A reservation may hold the very lock that the writer ahead is waiting for.
        if self.expect == Expect::Ready {
            return;
        }
        // So may the caller's transaction.
        if !self.store.in_transaction() {
            self.turn = job.turns.take(self.ids).await;
        }
        self.session = self.tracker.session();
        let [index] = self.pending[..] else { return };
        let guess = match self.expect {
            Expect::Nothing => None,
            Expect::LastWritten if self.may_hold() => {
                let Some((Held { operation, head }, blobs)) = job.cache.take_held(self.ids[index])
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

    /// A write in the caller's transaction may yet be rolled back.
    fn may_hold(&self) -> bool {
        !self.store.in_transaction()
    }

    async fn load(&mut self) -> Result<(), Error> {
        let job = self.job;
        let is_given_up = self.expect == Expect::Ready && self.reads >= TRIES_TO_CLAIM;
        if self.pending.is_empty() || is_given_up || self.reads >= job.settings.max_tries {
            return Ok(());
        }
        // Try again at once after the first lost race. After more, back off, holding no connection.
        if self.reads > 1 && !self.store.in_transaction() {
            self.session = None;
            turns::back_off(self.reads - 1).await;
            self.session = self.tracker.session();
        }
        self.reads += 1;
        let asked: Vec<&str> = self.pending.iter().map(|index| self.ids[*index]).collect();
        let found = match (&self.session, self.reserved.take()) {
            (Some(session), Some(loaded)) => job.decode_all(&**session, &asked, loaded).await?,
            (None, Some(loaded)) => job.decode_all(self.store, &asked, loaded).await?,
            (Some(session), None) => job.load(&**session, &asked).await?,
            (None, None) => job.load(self.store, &asked).await?,
        };
        self.loaded.extend(self.pending.drain(..).zip(found));
        Ok(())
    }

    fn decide(&mut self, decide: Decide<'_>) {
        let (now, mut assumed_head) = (self.job.now(self.store), self.assumed_head.take());
        for (index, lookup) in mem::take(&mut self.loaded) {
            let baseline = lookup.iter().flatten().next().map(|it| it.operation.baseline());
            let decided = match self.unconfirmed.take() {
                Some((assumed, answer)) if Some(assumed) == baseline => answer.map(|it| (it, None)),
                _ => lookup.and_then(|found| {
                    turns::deciding(|| self.decide_one(index, found, now, decide))
                }),
            };
            match (decided, assumed_head.take()) {
                (Ok((decided, Some(commit))), head) => {
                    let commit = commit.claiming(self.expect == Expect::Ready);
                    self.commits.push(head.into_iter().fold(commit, Commit::expecting_head));
                    self.decided.push(decided);
                }
                // With nothing to commit, only a read can confirm what was assumed.
                (answer, Some(_)) => {
                    self.unconfirmed = baseline.map(|it| (it, answer.map(|(decided, _)| decided)));
                    self.pending.push(index);
                }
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
        let (kind, id) = (self.job.kind(), self.ids[index]);
        let (operation, stored) = found.map(|it| (it.operation, it.blobs)).unzip();
        let (baseline, stored) = (
            operation.as_ref().map(|it| it.baseline()).unwrap_or_default(),
            stored.unwrap_or_default(),
        );
        let mut draft = Draft::new(kind, id, operation, now);
        if let Some(actor) = self.called_off.get(&index) {
            draft.existing()?.call_off(&By::new(actor).resolve(Some(now))?)?;
        }
        decide(index, &mut draft)?;
        let mut operation = draft.take()?;
        if (operation.engine().id(), operation.baseline()) != (id, baseline) {
            return Err(error!(
                InvalidInput,
                "the update of {kind} {id:?} replaced it with another snapshot; use `save` for that"
            ));
        }
        operation.set_clock(None);
        if operation.changes().is_some() {
            operation.note_sighting(now);
        }
        let news = operation.changes().map(|changes| changes.family_news()).unwrap_or_default();
        let prepared = match draft.purges() {
            true => Some((operation.commit(None).purging_at(now), Blobs::default())),
            false => self.job.prepare(&mut operation, &stored),
        };
        let Some((commit, blobs)) = prepared else {
            let saved = Saved::unchanged(operation);
            return Ok((
                Decided { index, saved, blobs: stored, head_to_hold: None, venture: None },
                None,
            ));
        };
        let head_to_hold = commit
            .write()
            .filter(|_| self.is_to_be_held(&operation, now))
            .map(|it| it.head().to_vec());
        let venture =
            Venture::of(&operation, baseline).filter(|_| !self.called_off.contains_key(&index));
        let receipt = Receipt::unpublished(baseline.entries).counting(&mut operation);
        let saved = Saved { operation, receipt, news };
        Ok((Decided { index, saved, blobs, head_to_hold, venture }, Some(commit)))
    }

    /// Undoes each decision that the operation's family does not allow. One that starts work below
    /// a canceled ancestor is made again with the cancel applied first: the cancel may not have
    /// reached this far yet, or its host may have died.
    async fn heed_family(&mut self) -> Result<(), Error> {
        let (tracker, ancestry) = (self.tracker, &mut Ancestry::default());
        for place in (0..self.decided.len()).rev() {
            let Decided { index, ref saved, venture: Some(venture), .. } = self.decided[place]
            else {
                continue;
            };
            let operation = &*saved.operation;
            let consent = match &self.session {
                Some(session) => {
                    let family = FamilyReader { tracker, store: &**session };
                    family.consent(venture, operation, ancestry).await?
                }
                None => tracker.family().consent(venture, operation, ancestry).await?,
            };
            match consent {
                Consent::Given => continue,
                Consent::CalledOff(actor) => {
                    self.called_off.insert(index, actor);
                    self.pending.push(index);
                }
                Consent::Refused(error) => self.results[index] = Some(Err(error)),
            }
            self.decided.remove(place);
            self.commits.remove(place);
        }
        Ok(())
    }

    /// Whether to cache the operation for its worker's next write, which then skips the read. That
    /// commit compares only the head, so the head must identify the values too. It does if it holds
    /// this microsecond of a real clock, which no later operation under this id will.
    fn is_to_be_held(&self, operation: &Untyped, now: Timestamp) -> bool {
        self.is_worth_caching()
            && !self.job.has_own_clock()
            && operation.engine().updated_at() == now
            && operation.standard().is_some_and(|it| it.segment().is_some())
            && self.may_hold()
            && (matches!(self.expect, Expect::LastWritten | Expect::Ready)
                || self.job.cache.is_held(operation.engine().id()))
    }

    /// A batch must not push the operations that are being worked on out of the cache.
    fn is_worth_caching(&self) -> bool {
        self.ids.len() == 1 || self.expect == Expect::Ready
    }

    async fn commit(&mut self) -> Result<(), Error> {
        let commits = mem::take(&mut self.commits);
        if commits.is_empty() {
            return Ok(());
        }
        let is_first_try = !mem::replace(&mut self.has_committed, true);
        // One that has lost a race may have met a lock, and must not keep others waiting for it.
        let may_share = is_first_try && self.expect == Expect::LastWritten;
        let answers = self.send(commits, may_share).await;
        let answers = one_each(answers?, self.decided.len(), Error::maybe_committed)?;
        for (decided, answer) in mem::take(&mut self.decided).into_iter().zip(answers) {
            match answer {
                Committed::Written => self.settle(decided),
                Committed::Conflict => self.pending.push(decided.index),
            }
        }
        Ok(())
    }

    #[cfg_attr(not(feature = "tokio"), expect(unused_variables))]
    fn send(&self, commits: Vec<Commit>, may_share: bool) -> StoreFuture<'_, Vec<Committed>> {
        #[cfg(feature = "tokio")]
        if let Some(shared) = self.tracker.shared.as_ref().filter(|_| may_share) {
            return Box::pin(shared.commit(commits));
        }
        match &self.session {
            Some(session) => session.commit(commits),
            None => self.store.commit(commits),
        }
    }

    fn settle(&mut self, Decided { index, saved, blobs, head_to_hold, .. }: Decided) {
        if self.is_worth_caching() {
            let held = head_to_hold.map(|head| {
                let mut operation = saved.operation.clone();
                operation.engine_mut().cap_history(0);
                Held { operation, head }
            });
            self.job.cache.remember(self.ids[index], blobs, held);
        }
        self.results[index] = Some(Ok(saved));
    }

    async fn finish(self) -> (Vec<Result<Saved, Error>>, Parents) {
        let Self { job, store, turn, session, ids, results, failure, .. } = self;
        drop(turn);
        let unfinished = |id| failure.clone().unwrap_or_else(|| contended(job.kind(), id));
        let finish = |(result, id): (Option<_>, _)| result.unwrap_or_else(|| Err(unfinished(id)));
        let results: Vec<Result<Saved, _>> =
            results.into_iter().zip(ids.iter().copied()).map(finish).collect();
        let mut parents = Parents::of(results.iter().flatten());
        if !parents.is_empty() {
            match &session {
                Some(session) => Box::pin(parents.keep_decidable(&**session)).await,
                None => Box::pin(parents.keep_decidable(store)).await,
            }
        }
        // The hooks are the application's code, and may want the connection or the operation.
        drop(session);
        if !store.in_transaction() {
            each_despite_panics(results.iter().flatten(), |it| {
                job.publish(&it.operation, &it.receipt)
            });
        }
        (results, parents)
    }
}

impl Saved {
    pub fn unchanged(mut operation: Box<Untyped>) -> Self {
        Self {
            receipt: Receipt::empty(operation.baseline().entries).counting(&mut operation),
            operation,
            news: FamilyNews::default(),
        }
    }
}
