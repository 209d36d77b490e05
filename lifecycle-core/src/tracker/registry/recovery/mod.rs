//! Recovery: walking the stuck work that a remedy may help, and applying it with a backoff.

#[cfg(feature = "testing")]
mod forecast;
mod remedy;
mod undo;

use alloc::string::String;
use core::{
    num::NonZeroUsize,
    ops::Range,
    sync::atomic::{AtomicUsize, Ordering::Relaxed},
    time::Duration,
};
use std::sync::{Mutex, MutexGuard, PoisonError};

use futures_buffered::FuturesUnordered;
use futures_lite::{
    StreamExt,
    future::{or, yield_now},
};
use lru::LruCache;

use self::remedy::Beat;
pub(super) use self::remedy::Remedy;
use super::{Failures, Member, upkeep::Upkeep};
use crate::{
    Error, ErrorKind, Timestamp,
    store::Countdown,
    tracker::{beside::beside, panics::contained, search::Criteria, timer, untyped::PAGE},
};

/// How many operations one remedy is applied to at a time.
const AT_ONCE: usize = 32;
/// How long the application's function may take to answer.
const TIME_LIMIT: Duration = Duration::from_secs(30);
const TIME_TO_STOP: Duration = Duration::from_secs(5);
/// An undo that is cut short is left in doubt, so it gets as long as a job's effect does.
const TIME_TO_STOP_UNDOING: Duration = Duration::from_secs(20);
const FIRST_WAIT: Duration = Duration::from_secs(1);
const LONGEST_WAIT: Duration = Duration::from_secs(60 * 60);
/// The pause between two pages while nothing comes of them, which bounds what a long walk costs.
const BETWEEN_PAGES: Duration = Duration::from_millis(250);
/// Where work stays in the index after its remedy, a walk that passed over more than a few
/// operations is followed by a rest. So walks read 20 a second on average, however many wait.
const A_FEW: u32 = 32;
const REST_PER_OPERATION: Duration = Duration::from_millis(50);
const MOST_REMEMBERED: NonZeroUsize = NonZeroUsize::new(16_384).unwrap();

/// How it has gone with one operation.
struct Tries {
    spell: u64,
    failures: u32,
    /// `None` while a try is out.
    next: Option<Timestamp>,
}

/// A remedy, and what this host remembers of applying it.
pub(super) struct Patrol {
    remedy: Remedy,
    tried: Mutex<LruCache<String, Tries>>,
    /// How many tries have helped.
    successes: AtomicUsize,
    /// While it does not walk.
    rest: Mutex<Option<Range<Timestamp>>>,
    #[cfg(feature = "tokio")]
    threads: super::threads::Threads,
}

/// A try that is out. However it ends, dropping this sets the time of the next.
struct Try<'a> {
    patrol: &'a Patrol,
    member: &'a Member,
    id: String,
    has_helped: bool,
}

impl Patrol {
    pub fn new(remedy: Remedy) -> Self {
        Self {
            remedy,
            tried: LruCache::sparse(MOST_REMEMBERED).into(),
            successes: 0.into(),
            rest: Mutex::default(),
            #[cfg(feature = "tokio")]
            threads: super::threads::Threads::new(),
        }
    }

    #[cfg(feature = "tokio")]
    pub fn presumes_no_worker(&self) -> bool {
        matches!(self.remedy.beat, Beat::AtProvider | Beat::Dormant)
    }

    /// The end of its rest, if it is resting.
    fn rests_until(&self, now: Timestamp) -> Option<Timestamp> {
        let rest = self.rest.lock().unwrap_or_else(PoisonError::into_inner);
        rest.as_ref().filter(|rest| rest.contains(&now)).map(|rest| rest.end)
    }

    fn end_walk(&self, passed_over: u32, now: Timestamp) {
        if self.remedy.beat != Beat::Stuck && passed_over > A_FEW {
            let until = now + REST_PER_OPERATION.saturating_mul(passed_over);
            *self.rest.lock().unwrap_or_else(PoisonError::into_inner) = Some(now..until);
        }
    }

    fn is_undo(&self) -> bool {
        self.remedy.undoes_within.is_some()
    }

    fn tried(&self) -> MutexGuard<'_, LruCache<String, Tries>> {
        self.tried.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Begins a try, unless one is out or the operation is backing off.
    fn begin<'a>(&'a self, member: &'a Member, id: &str, spell: u64) -> Option<Try<'a>> {
        let (now, mut tried) = (member.tracker.now(), self.tried());
        let failures = match tried.get(id) {
            Some(Tries { next: None, .. }) => return None,
            Some(earlier) if earlier.spell != spell => 0,
            // A wait that seems longer than any was set by a clock that has since gone back.
            Some(Tries { next: Some(next), .. }) if now < *next && *next <= now + LONGEST_WAIT => {
                return None;
            }
            earlier => earlier.map_or(0, |it| it.failures),
        };
        tried.put(id.into(), Tries { spell, failures, next: None });
        Some(Try { patrol: self, member, id: id.into(), has_helped: false })
    }
}

impl Drop for Try<'_> {
    fn drop(&mut self) {
        self.patrol.successes.fetch_add(self.has_helped.into(), Relaxed);
        let now = self.member.tracker.now();
        if let Some(tries) = self.patrol.tried().get_mut(&self.id) {
            let earlier = if self.has_helped { 0 } else { tries.failures };
            let wait = timer::doubled(FIRST_WAIT, earlier, LONGEST_WAIT);
            (tries.failures, tries.next) = (earlier.saturating_add(1), Some(now + wait));
        }
    }
}

impl Upkeep<'_> {
    pub(super) async fn recover(&self, member: &Member, patrol: &Patrol) {
        let mut tries = FuturesUnordered::new();
        or(self.stopped(), async {
            let criteria = Criteria::oldest([patrol.remedy.among.clone()]);
            let (mut after, mut failures) = (None::<String>, Failures::default());
            let (mut undo_owed, mut passed_over) = (None, 0_u32);
            let mut successes = patrol.successes.load(Relaxed);
            loop {
                if after.is_none() && patrol.rests_until(member.tracker.now()).is_some() {
                    if beside(&mut tries, self.rest_at_least(Duration::ZERO)).await {
                        continue;
                    }
                    return;
                }
                // Listen before the walk, which may miss what is committed meanwhile.
                if after.is_none() && patrol.is_undo() {
                    undo_owed = Some(member.tracker.job.local.undo_owed.listen());
                }
                let page = member.tracker.search(&criteria, after.as_deref(), PAGE);
                let page = beside(&mut tries, page).await;
                failures.note(page.is_err());
                // What cannot be read is left to health, which lists it.
                let page = page.map_err(|error| self.report(member, "recover", [(None, error)]));
                let page = page.unwrap_or_default();
                for operation in page.operations {
                    while tries.len() >= AT_ONCE {
                        tries.next().await;
                    }
                    let spell = (patrol.remedy.need)(&operation, member.tracker.now());
                    let begun =
                        spell.and_then(|it| patrol.begin(member, operation.engine().id(), it));
                    passed_over = passed_over.saturating_add(begun.is_none().into());
                    begun.into_iter().for_each(|it| tries.push(self.try_remedy(it)));
                }
                after = page.next;
                if after.is_some() && patrol.remedy.beat == Beat::Dormant {
                    // Resting after each page spreads out the questions as well as the reads.
                    passed_over = 0;
                    beside(&mut tries, self.rest_at_least(REST_PER_OPERATION * PAGE as u32)).await;
                } else if after.is_some() {
                    let before = core::mem::replace(&mut successes, patrol.successes.load(Relaxed));
                    let is_idle = successes == before;
                    beside(
                        &mut tries,
                        self.pause(if is_idle { BETWEEN_PAGES } else { Duration::ZERO }),
                    )
                    .await;
                } else {
                    patrol.end_walk(core::mem::take(&mut passed_over), member.tracker.now());
                    let woken = undo_owed.take().filter(|_| failures.rest().is_zero());
                    let rest = self.rest_until(woken, failures.rest());
                    if !beside(&mut tries, rest).await {
                        return;
                    }
                }
            }
        })
        .await;
        let time_is_up = async {
            self.stopped().await;
            Countdown::new(if patrol.is_undo() { TIME_TO_STOP_UNDOING } else { TIME_TO_STOP })
                .await;
        };
        or(async { while tries.next().await.is_some() {} }, time_is_up).await;
    }

    async fn try_remedy(&self, mut attempt: Try<'_>) {
        let (member, remedy) = (attempt.member, &attempt.patrol.remedy);
        yield_now().await;
        let applied = (remedy.apply)(attempt.id.clone(), self.actor());
        #[cfg(feature = "tokio")]
        let threads = attempt.patrol.threads.unless(self.is_simulated(member));
        #[cfg(feature = "tokio")]
        let applied = async {
            // A call that blocks past its time limit keeps its thread.
            if threads.busy() >= 2 * AT_ONCE {
                return Err(Error::new(
                    ErrorKind::Probe,
                    format_args!("too many earlier calls are still blocked"),
                ));
            }
            threads.run(applied).await
        };
        let time_out = async {
            let clock = member.tracker.job.clock();
            let limit = TIME_LIMIT.saturating_add(remedy.undoes_within.unwrap_or_default());
            or(Countdown::new(limit), clock.alarm(clock.now() + limit)).await;
            let kind =
                if attempt.patrol.is_undo() { ErrorKind::EffectInDoubt } else { ErrorKind::Probe };
            Err::<bool, Error>(Error::new(kind, format_args!("no answer came within {limit:?}")))
        };
        match or(async { contained(applied).await.flatten() }, time_out).await {
            Ok(has_helped) => attempt.has_helped = has_helped,
            Err(error) if error.kind() == ErrorKind::Purged => {}
            Err(error) => self.report(member, remedy.doing, [(Some(attempt.id.clone()), error)]),
        }
        if attempt.has_helped && member.on_swept.is_some() {
            member.not_handed_on().insert(attempt.id.clone());
            self.hand_on_by_id(member, attempt.id.clone()).await;
        }
    }
}
