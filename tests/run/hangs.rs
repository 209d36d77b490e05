//! A user's own store, with the three required methods, that does not answer.

use std::{
    collections::VecDeque,
    future::pending,
    pin::pin,
    sync::{
        Mutex,
        atomic::{AtomicBool, Ordering::SeqCst},
    },
    thread,
    time::Duration,
};

use futures_util::{FutureExt, future::join};
use lifecycle_core::{
    By, Clock, Error, ErrorKind, Lifecycle, ManualClock, MemoryStore, State, StoreFault, Timestamp,
    Tracker, block_on,
    store::{Commit, Committed, FullStore, Store, StoreFuture},
};

use crate::rig::{ID, PAY, assert_acknowledged, secs};
use crate::wrapper::{Access, Wrapper, impl_store};

#[derive(Lifecycle, serde::Serialize, serde::Deserialize)]
#[lifecycle(kind = "plain")]
struct Plain;

/// What becomes of a commit.
#[derive(Clone, Copy, PartialEq)]
enum Fate {
    Answered,
    Swallowed,
    /// It is made, and no answer comes.
    Unanswered,
    /// It is not made, and the store cannot tell.
    Lost,
    /// It is made, and the store cannot tell.
    Unconfirmed,
    Refused,
}

#[derive(Default)]
struct Mute {
    inner: MemoryStore,
    swallows_loads: AtomicBool,
    /// Those of the next commits. The last holds for all later ones.
    fates: Mutex<VecDeque<Fate>>,
}

impl Mute {
    fn expect(&self, fates: &[Fate]) {
        *self.fates.lock().unwrap() = fates.iter().copied().collect();
    }
}

impl_store!(Mute);

impl Wrapper for Mute {
    fn inner(&self) -> &dyn FullStore {
        &self.inner
    }

    fn around<'a, T: Send + 'a>(
        &'a self,
        access: Access,
        call: impl FnOnce() -> StoreFuture<'a, T> + Send + 'a,
    ) -> StoreFuture<'a, T> {
        if access == Access::Read && self.swallows_loads.load(SeqCst) {
            Box::pin(pending())
        } else {
            call()
        }
    }

    fn commit(&self, commits: Vec<Commit>) -> StoreFuture<'_, Vec<Committed>> {
        let mut fates = self.fates.lock().unwrap();
        let fate = if fates.len() > 1 { fates.pop_front() } else { fates.front().copied() };
        let fate = fate.unwrap_or(Fate::Answered);
        Box::pin(async move {
            if matches!(fate, Fate::Answered | Fate::Unanswered | Fate::Unconfirmed) {
                let answers = self.inner.commit(commits).await;
                if fate == Fate::Answered {
                    return answers;
                }
            }
            match fate {
                Fate::Swallowed | Fate::Unanswered => pending().await,
                Fate::Refused => Err(Error::store(StoreFault::Disconnected, "refused")),
                _ => Err(Error::maybe_committed(StoreFault::Disconnected, "reset by peer")),
            }
        })
    }

    fn time_limit(&self) -> Duration {
        Duration::from_millis(200)
    }
}

fn jobs() -> Tracker<Plain, Mute> {
    let jobs = Tracker::new(Mute::default());
    block_on(jobs.create(ID, &Plain, "api")).unwrap();
    jobs
}

#[test]
fn a_call_that_hangs_fails_and_says_whether_it_may_have_written() {
    let jobs = jobs();
    let enqueue = || block_on(jobs.update(ID, |op| op.enqueue("api"))).unwrap_err().kind();
    jobs.store().swallows_loads.store(true, SeqCst);
    assert_eq!(enqueue(), ErrorKind::Store(StoreFault::TimedOut));
    let waited = block_on(jobs.wait(ID, secs(3600)));
    assert_eq!(waited.unwrap_err().kind(), ErrorKind::Store(StoreFault::TimedOut));

    jobs.store().swallows_loads.store(false, SeqCst);
    jobs.store().expect(&[Fate::Unanswered]);
    assert_eq!(enqueue(), ErrorKind::MaybeCommitted(StoreFault::TimedOut));
    assert_eq!(block_on(jobs.get(ID)).unwrap().state(), State::Queued);
}

#[test]
fn time_in_which_nobody_polls_a_call_is_not_held_against_the_store() {
    let jobs = jobs();
    jobs.store().swallows_loads.store(true, SeqCst);
    let mut read = pin!(jobs.get(ID));
    assert!(read.as_mut().now_or_never().is_none());
    thread::sleep(2 * lifecycle_core::store::Store::time_limit(jobs.store()));
    assert!(read.as_mut().now_or_never().is_none());
    assert_eq!(block_on(read).unwrap_err().kind(), ErrorKind::Store(StoreFault::TimedOut));
}

#[test]
fn a_claim_and_a_result_that_hang_are_each_recorded_once() {
    for fate in [Fate::Swallowed, Fate::Unanswered] {
        let jobs = jobs();
        jobs.store().expect(&[fate, Fate::Answered, fate, Fate::Answered]);
        assert_acknowledged(&block_on(jobs.run(ID, "worker", async |_| Ok(()))), State::Completed);
        assert_eq!(block_on(jobs.get_with_history(ID)).unwrap().entry_count(), 3);
    }
}

/// They have one name, one message and one time, and neither hears whether its claim was made.
#[test]
fn of_two_workers_with_one_name_only_one_finds_the_claim_its_own() {
    for fates in [[Fate::Lost, Fate::Unconfirmed], [Fate::Lost, Fate::Lost]] {
        let clock = Stopped(Timestamp::now());
        let (jobs, runs) = (jobs().with_clock(clock), Mutex::new(Vec::new()));
        jobs.store().expect(&[fates[0], fates[1], Fate::Answered]);
        let worker = |number| {
            let (runs, by) = (&runs, By::new("worker").event("message-7"));
            jobs.run(ID, by, async move |_| {
                runs.lock().unwrap().push(number);
                clock.sleep(Duration::from_millis(150)).await;
                Ok(())
            })
        };
        let (first, second) = block_on(join(worker(1), worker(2)));
        assert!(first.error().or(second.error()).is_none());
        let runs = runs.into_inner().unwrap();
        assert_eq!(runs.len(), 1);
        assert!(fates[1] == Fate::Lost || runs == [2]);
        assert_eq!(block_on(jobs.get(ID)).unwrap().state(), State::Completed);
    }
}

/// A clock whose sleeps take real time, and do not move it.
#[derive(Clone, Copy)]
struct Stopped(Timestamp);

impl Clock for Stopped {
    fn now(&self) -> Timestamp {
        self.0
    }
}

#[test]
fn a_claim_that_is_found_late_comes_back_from_unknown() {
    let clock = ManualClock::new(Timestamp::now());
    let jobs = jobs().with_clock(clock.clone());
    let sweeper = Tracker::<Plain, _>::new(jobs.store().inner.clone()).with_clock(clock.clone());
    jobs.store().expect(&[Fate::Unconfirmed, Fate::Refused]);
    let run = jobs.run(ID, "worker", async |work| {
        assert_eq!(work.operation().state(), State::Running);
        Ok(())
    });
    let outage = async {
        clock.alarm(clock.now() + secs(600)).await;
        let swept = sweeper.update(ID, |op| op.sweep("sweeper")).await.unwrap();
        assert_eq!(swept.operation().state(), State::Unknown);
        jobs.store().expect(&[]);
    };
    assert_acknowledged(&block_on(join(outage, run)).1, State::Completed);
}

#[test]
fn a_result_outlasts_an_outage_that_is_longer_than_the_silence_deadline() {
    let clock = ManualClock::new(Timestamp::now());
    let jobs = jobs().with_clock(clock.clone());
    jobs.store().expect(&[Fate::Answered, Fate::Refused]);
    let outage = async {
        clock.alarm(clock.now() + secs(30 * 60)).await;
        jobs.store().expect(&[]);
    };
    let (_, reply) = block_on(join(outage, jobs.run(ID, "worker", async |_| Ok(()))));
    assert_acknowledged(&reply, State::Completed);
}

#[test]
fn later_refusals_do_not_deny_a_try_that_was_in_doubt() {
    let jobs = jobs().with_clock(ManualClock::new(Timestamp::now()));
    jobs.store().expect(&[Fate::Answered, Fate::Lost, Fate::Refused]);
    let reply = block_on(jobs.run(ID, "worker", async |_| Ok(())));
    assert_eq!(reply.error().unwrap().kind(), ErrorKind::MaybeCommitted(StoreFault::Disconnected));
}

#[test]
fn an_effect_whose_intent_was_not_confirmed_is_known_not_to_have_happened() {
    for fate in [Fate::Lost, Fate::Unconfirmed] {
        let clock = ManualClock::new(Timestamp::now());
        let (jobs, payments) = (jobs().with_clock(clock.clone()), Mutex::new(0));
        jobs.store().expect(&[Fate::Answered, fate, Fate::Answered]);
        let pay = async |_| {
            *payments.lock().unwrap() += 1;
            Ok(25)
        };
        let deliver =
            || {
                block_on(jobs.run(ID, "worker", async |work| {
                    Ok(work.effect(&PAY, &(), pay).await.map(drop)?)
                }))
            };
        assert_eq!((deliver().state(), *payments.lock().unwrap()), (Some(State::Queued), 0));
        clock.advance(secs(3600));
        assert_eq!((deliver().state(), *payments.lock().unwrap()), (Some(State::Completed), 1));
    }
}

#[test]
fn a_shutdown_ends_the_tries_to_record_an_effect() {
    let (jobs, clock) = (jobs(), ManualClock::new(Timestamp::MIN));
    let pay = async |_| {
        jobs.store().expect(&[Fate::Refused]);
        clock.advance(secs(1));
        Ok(25)
    };
    let shutdown = clock.alarm(clock.now() + secs(1));
    let reply = block_on(jobs.run_until(ID, "worker", shutdown, async |work| {
        let unrecorded = work.effect(&PAY, &(), pay).await.unwrap_err();
        assert_eq!(unrecorded.kind(), ErrorKind::EffectInDoubt);
        jobs.store().expect(&[]);
        Err(unrecorded.into())
    }));
    assert_eq!(reply.state(), Some(State::Unknown));
    let history = block_on(jobs.get_with_history(ID)).unwrap();
    assert!(history.history().any(|it| it.note().is_some_and(|it| it.contains("shutting down"))));
}
