//! Takeovers, probes and refreshes.

use std::{
    future::pending,
    sync::{
        Arc, Mutex,
        atomic::{AtomicUsize, Ordering::SeqCst},
    },
    time::Duration,
};

use futures_util::FutureExt;
use lifecycle_core::{
    Effect, EffectOutcome, Lifecycle, MemoryStore, Registry, Report, State, States, Tracker,
    block_on,
    store::{Commit, Committed, FullStore, Store, StoreFuture},
};
use serde::{Deserialize, Serialize};

use super::{
    Any, Host, SILENCE, Task, create_tasks, eventually, on_test_clock, pass, quiet_pass, stores,
};
use crate::{
    rig::{PAY, secs},
    wrapper::{Wrapper, impl_store},
};

const ID: &str = "task-000";

fn state(tasks: &Tracker<Task, Any>, id: &str) -> State {
    block_on(tasks.get(id)).unwrap().state()
}

/// Claims it, perhaps begins to pay, and is never heard of again.
fn die(tasks: &Tracker<Task, Any>, id: &str, is_paying: bool) {
    let claim = block_on(tasks.claim(id, "dead")).unwrap().into_value().claimed().unwrap();
    if is_paying {
        let _ = block_on(claim.update(tasks, |op| op.begin_effect(&PAY, &(), "dead"))).unwrap();
    }
}

#[test]
fn only_a_dead_workers_job_is_taken_over() {
    for (store, _folder) in stores() {
        let ((tasks, clock), mut registry) = (on_test_clock(store), Registry::new());
        registry.add(&tasks).unwrap().work(async |work| Ok(work.operation().attempt()));
        block_on(create_tasks(&tasks, 5));
        let [dead, paying, canceled, marked, remote] =
            [0, 1, 2, 3, 4].map(|n| format!("task-00{n}"));
        [&dead, &canceled, &marked, &remote].into_iter().for_each(|id| die(&tasks, id, false));
        die(&tasks, &paying, true);
        block_on(tasks.update(&canceled, |op| op.request_cancel("user"))).unwrap();
        block_on(tasks.update(&marked, |op| op.mark_unknown("operator"))).unwrap();
        block_on(tasks.update(&remote, |op| op.mark_unknown("operator"))).unwrap();
        block_on(tasks.observe(&remote, Report::new(State::Running, "provider"))).unwrap();

        clock.advance(SILENCE - secs(1));
        quiet_pass(&registry);
        assert_eq!(state(&tasks, &dead), State::Running);
        clock.advance(secs(1));
        quiet_pass(&registry);
        assert_eq!(block_on(tasks.get(&dead)).unwrap().output().unwrap(), Some(2));
        assert_eq!(block_on(tasks.get(&paying)).unwrap().attempt(), 1);
        let others = [paying, canceled, marked, remote].map(|id| state(&tasks, &id));
        assert_eq!(others, [State::Unknown, State::Canceled, State::Unknown, State::Running]);
    }
}

#[test]
fn jobs_that_are_taken_over_for_the_first_time_start_together() {
    let ((tasks, clock), mut registry) =
        (on_test_clock(Arc::new(MemoryStore::new())), Registry::new());
    let (seen, ids) = (tasks.clone(), ["task-000", "task-001"]);
    registry
        .add(&tasks)
        .unwrap()
        .work(async move |_| Ok(u32::from(seen.health().await?.count(State::Queued) > 0)));
    block_on(create_tasks(&tasks, 2));
    ids.into_iter().for_each(|id| die(&tasks, id, false));
    clock.advance(SILENCE);
    quiet_pass(&registry);
    assert_eq!(ids.map(|id| block_on(tasks.get(id)).unwrap().output().unwrap()), [Some(0); 2]);
}

#[test]
fn a_job_that_keeps_killing_its_host_ends_and_spares_those_beside_it() {
    let (tasks, clock) = on_test_clock(Arc::new(MemoryStore::new()));
    block_on(create_tasks(&tasks, 4));
    for _ in 0..25 {
        // The process is gone once the second job has begun, and the others take a moment.
        let (mut registry, is_dead) = (Registry::new(), Arc::new(AtomicUsize::new(0)));
        let dies = is_dead.clone();
        registry.add(&tasks).unwrap().work(async move |work| {
            dies.fetch_add(usize::from(work.job().0 == 1), SeqCst);
            tokio::task::yield_now().await;
            if dies.load(SeqCst) > 0 { pending().await } else { Ok(0) }
        });
        let mut pass = Box::pin(registry.run_once("host", |error| panic!("{error}")));
        while (&mut pass).now_or_never().is_none() && is_dead.load(SeqCst) == 0 {}
        clock.advance(SILENCE);
    }
    let killer = block_on(tasks.get("task-001")).unwrap();
    assert!(killer.is_final() && killer.reason().unwrap().contains("may be what kills it"));
    assert_eq!(block_on(tasks.health()).unwrap().count(State::Completed), 3);
}

#[test]
fn a_probe_settles_a_payment_once_it_has_had_its_time_and_the_work_goes_on() {
    for (store, _folder) in stores() {
        let ((tasks, clock), mut registry) = (on_test_clock(store), Registry::new());
        let bank = Arc::new(Mutex::new(Vec::new()));
        let (payee, asked) = (bank.clone(), bank.clone());
        let duties = registry.add(&tasks).unwrap().work(async move |work| {
            let pay = async |key| match work.operation().attempt() {
                1 => Err("timed out".into()),
                _ => {
                    payee.lock().unwrap().push(key);
                    Ok(2)
                }
            };
            Ok(work.effect(&PAY, &(), pay).await?)
        });
        duties.probe(&PAY, async move |key| match asked.lock().unwrap().contains(&key) {
            true => Ok(EffectOutcome::Succeeded(1)),
            false => Ok(EffectOutcome::Failed),
        });
        block_on(create_tasks(&tasks, 4));
        ["task-000", "task-001"].into_iter().for_each(|id| die(&tasks, id, true));
        quiet_pass(&registry);
        clock.advance(SILENCE - secs(1));
        quiet_pass(&registry);
        // One request of the dead worker's lands at the last moment, and one of the live one's.
        for id in ["task-000", "task-002"] {
            bank.lock().unwrap().push(block_on(tasks.get(id)).unwrap().idempotency_key("pay"));
        }
        for _ in 0..2 {
            clock.advance(secs(2));
            quiet_pass(&registry);
        }
        let output = |n| block_on(tasks.get(&format!("task-00{n}"))).unwrap().output().unwrap();
        assert_eq!([0, 1, 2, 3].map(output), [1, 2, 1, 2].map(Some));
        assert_eq!(bank.lock().unwrap().len(), 4);
    }
}

#[test]
fn a_probe_that_fails_panics_or_cannot_tell_backs_off() {
    let ((tasks, clock), mut registry) =
        (on_test_clock(Arc::new(MemoryStore::new())), Registry::new());
    let asks = Arc::new(AtomicUsize::new(0));
    let counted = asks.clone();
    registry.add(&tasks).unwrap().probe(&PAY, async move |_| match counted.fetch_add(1, SeqCst) {
        0 => Err("the bank is down".into()),
        1 => panic!("a bug"),
        2..6 => Ok(EffectOutcome::InDoubt),
        _ => Ok(EffectOutcome::Succeeded(1)),
    });
    block_on(create_tasks(&tasks, 1));
    die(&tasks, ID, true);
    clock.advance(SILENCE);
    let (mut asked_at, mut errors) = (Vec::new(), Vec::new());
    for second in 0..70 {
        errors.extend(pass(&registry));
        asked_at.resize(asks.load(SeqCst), second);
        clock.advance(secs(1));
    }
    assert_eq!(asked_at, [0, 1, 3, 7, 15, 31, 63]);
    assert!(errors.len() == 2 && errors[0].contains("is down") && errors[1].contains("a bug"));
    assert_eq!(state(&tasks, ID), State::Queued);
}

#[tokio::test]
async fn a_probe_that_hangs_holds_up_no_other_and_is_told_of() {
    let ((tasks, clock), mut registry) =
        (on_test_clock(Arc::new(MemoryStore::new())), Registry::new());
    create_tasks(&tasks, 2).await;
    [ID, "task-001"].into_iter().for_each(|id| die(&tasks, id, true));
    let hung = tasks.get(ID).await.unwrap().idempotency_key("pay");
    registry.add(&tasks).unwrap().work(async |_| Ok(0)).probe(&PAY, async move |key| {
        if key == hung { pending().await } else { Ok(EffectOutcome::Succeeded(1)) }
    });
    clock.advance(SILENCE);
    let host = Host::start(registry, Duration::from_millis(2));
    eventually(async || tasks.get("task-001").await.unwrap().state() == State::Completed).await;
    clock.advance(secs(30));
    host.hears(r#"task "task-000": no answer came"#).await;
    host.task.abort();
}

/// A store in which the host stalls for a minute after each commit.
#[derive(Clone)]
struct Stalling(MemoryStore, lifecycle_core::ManualClock);

impl_store!(Stalling);

impl Wrapper for Stalling {
    fn inner(&self) -> &dyn FullStore {
        &self.0
    }

    fn commit(&self, commits: Vec<Commit>) -> StoreFuture<'_, Vec<Committed>> {
        self.1.advance(secs(60));
        self.0.commit(commits)
    }
}

#[test]
fn a_host_that_stalled_after_its_intent_does_not_make_the_call() {
    let clock = lifecycle_core::ManualClock::new(lifecycle_core::Timestamp::now());
    let tasks = Tracker::new(Stalling(MemoryStore::new(), clock.clone())).with_clock(clock);
    block_on(create_tasks(&tasks, 1));
    let claim = block_on(tasks.claim(ID, "worker")).unwrap().into_value().claimed().unwrap();
    let pay =
        |limit| block_on(claim.effect(&tasks, &PAY.takes_up_to(secs(limit)), &(), async |_| Ok(1)));
    assert!(pay(590).unwrap_err().to_string().contains("stalled"));
    assert_eq!(pay(600).unwrap(), 1);
}

#[derive(Lifecycle, Serialize, Deserialize)]
#[lifecycle(kind = "render", deadlines(silence = 1h))]
struct Render;

#[test]
fn no_provider_is_asked_about_a_dead_workers_job() {
    let ((tasks, clock), mut registry) =
        (on_test_clock(Arc::new(MemoryStore::new())), Registry::new());
    registry.add(&tasks).unwrap().refresh(async |_| Ok(Report::new(State::Failed, "poller")));
    block_on(create_tasks(&tasks, 1));
    die(&tasks, ID, true);
    for _ in 0..2 {
        clock.advance(SILENCE);
        quiet_pass(&registry);
        assert_eq!(state(&tasks, ID), State::Unknown);
    }
}

#[test]
fn unknown_work_that_a_provider_runs_is_refreshed_and_never_run_here() {
    for (store, _folder) in stores() {
        let ((renders, clock), mut registry) = (on_test_clock(store), Registry::new());
        let duties = registry.add(&renders).unwrap().work(async |_| Err("it ran here".into()));
        duties.refresh(async |_| Ok(Report::new(State::Completed, "poller")));
        let running = Report::new(State::Running, "webhook");
        block_on(renders.observe_or_create(ID, &Render, running)).unwrap();
        for expected in [State::Running, State::Completed] {
            clock.advance(secs(30 * 60));
            quiet_pass(&registry);
            assert_eq!(block_on(renders.get(ID)).unwrap().state(), expected);
        }
        assert_eq!(block_on(renders.get(ID)).unwrap().attempt(), 1);
    }
}

#[derive(States, Debug, PartialEq)]
enum Plan {
    #[lifecycle(tag = 0, initial, to(PastDue, Ended))]
    Active,
    #[lifecycle(tag = 1, to(Ended), back(Active))]
    PastDue,
    #[lifecycle(tag = 2, terminal)]
    Ended,
}

#[derive(Lifecycle, Serialize, Deserialize)]
#[lifecycle(kind = "subscription", states = Plan)]
struct Subscription;

const CLOSE: Effect<(), Plan> = Effect::new("close").during::<plan::Active>().then::<plan::Ended>();

#[test]
fn on_an_own_machine_a_doubt_is_refreshed_and_an_effect_is_probed() {
    for (store, _folder) in stores() {
        let ((plans, clock), mut registry) = (on_test_clock(store), Registry::new());
        let duties = registry.add(&plans).unwrap();
        let duties = duties.refresh(async |_| Ok(Report::new(Plan::Active, "poller")));
        duties.probe(&CLOSE, async |_| Ok(EffectOutcome::Succeeded(())));
        let state = || block_on(plans.get(ID)).unwrap().state();
        for plan in [Plan::PastDue, Plan::Active] {
            let tied = Report::new(plan, "webhook").source_time(plans.now());
            block_on(plans.observe_or_create(ID, &Subscription, tied)).unwrap();
        }
        assert_eq!(
            (state(), block_on(plans.health()).unwrap().conflicts().total()),
            (Plan::PastDue, 1)
        );
        quiet_pass(&registry);
        assert_eq!(
            (state(), block_on(plans.health()).unwrap().conflicts().total()),
            (Plan::Active, 0)
        );

        block_on(plans.effect(ID, &CLOSE, &(), async |_| Err("timed out".into()), "api"))
            .unwrap_err();
        for expected in [Plan::Active, Plan::Ended] {
            quiet_pass(&registry);
            assert_eq!(state(), expected);
            clock.advance(secs(5 * 60));
        }
    }
}
