//! What a write means for its relatives: deciding a parent's join, or stopping its children. Each
//! such write may call for more, which are made in turn.

use alloc::{collections::BTreeMap, string::String, vec::Vec};

use super::{Ancestry, Parents, censuses};
use crate::{
    Action, By, Error, ErrorKind, StoreFault,
    operation::untyped::Untyped,
    rules::{
        family::{Census, Standing},
        standard::StandardView,
    },
    store::Store,
    tracker::{
        commit::{Expect, Saved},
        job_type::JobType,
        sweep::SweptPage,
        untyped::UntypedTracker,
    },
};

/// The actor of an entry that a parent's children brought about.
const CHILDREN: &str = "children";

/// What is to be done for a parent.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Errand {
    /// Decide its join, unless it has [leeway](super::Leeway) for this many more failed children.
    WeighFailures(u64),
    DecideJoin,
    /// Pass its halt or its rerun on to its children, and then decide its join. Only a sweep and the
    /// write that began either ask for this, or every child's ending would walk all its siblings.
    TellAndDecide,
}

/// A parent that waits for its children, and the whole of its operation.
type Joining<'a> = (StandardView<'a>, &'a Untyped);

/// Makes the writes to relatives that follow from one call.
pub(in crate::tracker) struct Follower<'a, S> {
    pub(super) tracker: &'a UntypedTracker<S>,
    /// By the parent's kind and id.
    errands: BTreeMap<(String, String), Errand>,
    /// The writes that the caller needs: those that ended a join, which a sweep returns, and inside
    /// the caller's transaction all of them, to be published after it commits.
    written: Vec<(JobType, Saved)>,
    failures: Vec<(String, Error)>,
}

impl<'a, S: Store> Follower<'a, S> {
    fn new(tracker: &'a UntypedTracker<S>) -> Self {
        Self { tracker, errands: BTreeMap::new(), written: Vec::new(), failures: Vec::new() }
    }

    /// Follows up a write that the application asked for.
    ///
    /// That write has succeeded, so a failure here is left for a sweep to repair. The exception is
    /// a store's failure inside the caller's transaction, which may have aborted it.
    pub async fn follow_up(
        tracker: &'a UntypedTracker<S>,
        results: &mut [Result<Saved, Error>],
        parents: Parents,
    ) {
        let mut follower = Self::new(tracker);
        follower.note(&tracker.job, results.iter().flatten(), parents);
        follower.run().await;
        if !tracker.store.in_transaction() {
            return;
        }
        let is_of_store = |error: &Error| {
            matches!(error.kind(), ErrorKind::Store(_) | ErrorKind::MaybeCommitted(_))
        };
        if let Some((_, error)) =
            follower.failures.into_iter().find(|(_, error)| is_of_store(error))
        {
            let aborted = Error::store(StoreFault::Aborted, error);
            results.iter_mut().for_each(|result| *result = Err(aborted.clone()));
        } else if let Some(first) = results.iter_mut().flatten().next() {
            first.receipt.add_consequences(follower.written);
        }
    }

    /// Follows up a sweep's writes, and does what is outstanding for each parent that it read.
    /// Returns the writes of the sweep's own job type, and then those of other job types.
    pub async fn sweep(
        tracker: &'a UntypedTracker<S>,
        results: &[Result<Saved, Error>],
        parents: Parents,
    ) -> (SweptPage, Vec<(JobType, Saved)>) {
        let (mut follower, job) = (Self::new(tracker), &tracker.job);
        follower.note(job, results.iter().flatten(), parents);
        let untended = results.iter().flatten().map(|saved| &*saved.operation).filter(|it| {
            it.needs_tending()
                || it.standard().is_some_and(|it| it.is_parent() && it.awaits_verdict())
        });
        follower.tend(job, &untended.collect::<Vec<_>>(), Errand::TellAndDecide).await;
        follower.run().await;
        let (own, others): (Vec<_>, _) =
            follower.written.into_iter().partition(|(of, _)| of.kind() == job.kind());
        let written = own.into_iter().map(|(_, saved)| saved).collect();
        (SweptPage { written, failures: follower.failures }, others)
    }

    /// Queues the errands that these writes call for, and tells the watchers of each parent whose
    /// counts have changed.
    fn note<'s>(
        &mut self,
        job: &JobType,
        writes: impl Iterator<Item = &'s Saved>,
        parents: Parents,
    ) {
        let mut woken = None;
        for Saved { operation, news, .. } in writes {
            if news.tells || news.joins {
                let errand = if news.tells { Errand::TellAndDecide } else { Errand::DecideJoin };
                self.take_on((job.kind().into(), operation.engine().id().into()), errand);
            }
            if let Some(link) =
                operation.parent().filter(|link| news.standing.is_some() && woken != Some(*link))
            {
                self.tracker
                    .job_of(&link.kind)
                    .into_iter()
                    .for_each(|parent| parent.watchers.note_child(&link.id));
                woken = Some(link);
            }
        }
        for (parent, failures) in parents.into_failures() {
            let may_skip = failures > 0 && !self.errands.contains_key(&parent);
            let errand =
                if may_skip { Errand::WeighFailures(failures) } else { Errand::DecideJoin };
            self.take_on(parent, errand);
        }
    }

    fn take_on(&mut self, parent: (String, String), errand: Errand) {
        let known = self.errands.entry(parent).or_insert(errand);
        *known = errand.max(*known);
    }

    /// Takes in the results of a follow-up write, and says whether all of it succeeded.
    pub(super) fn absorb(
        &mut self,
        job: &JobType,
        ids: &[&str],
        (results, parents): (Vec<Result<Saved, Error>>, Parents),
    ) -> bool {
        self.note(job, results.iter().flatten(), parents);
        let failures = self.failures.len();
        for (id, result) in ids.iter().zip(results) {
            match result {
                Ok(saved) if self.tracker.store.in_transaction() || saved.has_ended_join() => {
                    self.written.push((job.clone(), saved))
                }
                Ok(_) => {}
                Err(error) => self.fail(id, error),
            }
        }
        self.failures.len() == failures
    }

    /// Records a failure, unless the relative has been purged and so needs nothing.
    pub(super) fn fail(&mut self, id: &str, error: Error) {
        if !matches!(error.kind(), ErrorKind::Purged | ErrorKind::NotFound) {
            self.failures.push((id.into(), error));
        }
    }

    async fn run(&mut self) {
        while let Some(((kind, id), errand)) = self.errands.pop_first() {
            // A host that does not know the parent's job type leaves it to one that sweeps it.
            let Ok(job) = self.tracker.job_of(&kind) else { continue };
            match job.get(&self.tracker.store, &id).await {
                Ok(parent) => {
                    if !self.can_go_uncounted(&job, &parent, errand).await {
                        self.tend(&job, &[&parent], errand).await;
                    }
                }
                Err(error) => self.fail(&id, error),
            }
        }
    }

    /// Whether these failures are far from breaking the join, and an open child keeps it from being met.
    async fn can_go_uncounted(&self, job: &JobType, parent: &Untyped, errand: Errand) -> bool {
        let (Errand::WeighFailures(failures), Some(view)) = (errand, parent.standard()) else {
            return false;
        };
        let (store, join) = (&self.tracker.store, (parent.engine().id(), view.round()));
        job.leeway.spend(parent, failures, job.now(store))
            && store.has_open_child(job.kind(), &join).await.unwrap_or(false)
    }

    async fn tend(&mut self, job: &JobType, parents: &[&Untyped], errand: Errand) {
        let mut joining = Vec::new();
        for &operation in parents {
            let Some(parent) = operation.standard() else { continue };
            if errand == Errand::TellAndDecide {
                let told = match parent.reopening() {
                    Some(_) => self.pass_on_rerun(job, parent).await,
                    None => self.pass_on_halt(job, parent).await,
                };
                told.unwrap_or_else(|error| self.fail(parent.engine().id(), error));
            }
            joining.extend(parent.awaits_verdict().then_some((parent, operation)));
        }
        let asked: Vec<_> =
            joining.iter().map(|(parent, _)| (parent.engine().id(), parent.round())).collect();
        let cap = joining.iter().map(|(parent, _)| parent.census_cap()).max().unwrap_or(1);
        match censuses(&self.tracker.store, job.kind(), &asked, cap).await {
            Ok(counted) => self.end_joins(job, joining.into_iter().zip(counted).collect()).await,
            Err(error) => asked.iter().for_each(|(id, _)| self.fail(id, error.clone())),
        }
    }

    /// Ends each join that its census decides. A census must be taken after its parent was read, so
    /// that it counts every child that the parent had admitted by then.
    async fn end_joins(&mut self, job: &JobType, joins: Vec<(Joining<'_>, Census)>) {
        let (mut counted, mut ancestry) = (Vec::new(), Ancestry::default());
        let now = job.now(&self.tracker.store);
        joins.iter().for_each(|((_, parent), census)| job.leeway.renew(parent, *census, now));
        for ((parent, operation), census) in
            joins.into_iter().filter(|(it, n)| it.0.verdict(*n).is_some())
        {
            let looked_up = async {
                // Its children may have stopped for an ancestor's cancel that has not reached it yet.
                let canceler = ancestry.canceler(&self.tracker.store, operation.parent()).await??;
                Ok((parent, census, canceler, self.tracker.family().culprit(parent, census).await?))
            };
            match looked_up.await {
                Ok(join) => counted.push(join),
                Err(error) => self.fail(parent.engine().id(), error),
            }
        }
        let ids: Vec<_> = counted.iter().map(|(parent, ..)| parent.engine().id()).collect();
        let written = self.tracker.transact_as(job, &ids, Expect::Anything, |index, draft| {
            let (&(then, census, ref canceler, ref culprit), by) =
                (&counted[index], By::new(CHILDREN));
            let (origin, operation) = (by.resolve(Some(draft.now()))?, draft.existing()?);
            // A census says nothing of another attempt or round. Whoever began that one takes a
            // census of their own.
            let join_of = |parent: StandardView<'_>| (parent.engine().attempt(), parent.round());
            if operation.standard().map(join_of) != Some(join_of(then)) {
                return Ok(());
            }
            if let Some(actor) = canceler {
                operation.call_off(&By::new(actor).resolve(Some(origin.now))?)?;
            }
            let verdict = operation.standard().and_then(|parent| {
                let newcomers = parent.admitted().saturating_sub(then.admitted());
                parent.verdict(census.with_more(Standing::Open, newcomers))
            });
            let culprit = culprit.as_ref().map(|child| (child.kind.as_str(), child.id.as_str()));
            verdict.map_or(Ok(()), |verdict| operation.end_join(verdict, culprit, &origin))
        });
        let written = written.await;
        self.absorb(job, &ids, written);
    }
}

impl Saved {
    fn has_ended_join(&self) -> bool {
        self.receipt.added(&self.operation).any(|entry| entry.action == Action::EndJoin)
    }
}
