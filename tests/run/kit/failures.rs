//! A program that never comes to rest, and a test that could prove nothing, fail with the cause.

use std::{
    collections::BTreeSet,
    future::{Ready, pending},
    time::{Duration, Instant},
};

use lifecycle_core::{
    BoxError, Delivery, Effect, Lifecycle, MemoryStore, Registry, Report, State, Stop, Tracker,
    block_on,
    testing::{self, Failure},
    types::Duties,
};
use serde::{Deserialize, Serialize};

use super::{Calls, DAY, HOUR, ID, Task, assert_fails, start};

fn live_for_a_month<J: Lifecycle>(
    job: J,
    time_limit: Duration,
    choose: impl Fn(Duties<'_, J, MemoryStore>),
) -> Result<(), Failure> {
    block_on(testing::run(async |world| {
        let calls = Calls::default();
        let mut host = start(&world, job, &calls, |duties, _| choose(duties)).await?;
        world.set_time_limit(time_limit);
        host.advance(30 * DAY).await
    }))
}

#[test]
fn a_job_that_keeps_handing_itself_back_is_named() {
    let tested = live_for_a_month(Task, DAY, |it| _ = it.work(async |_| Err(Stop::release())));
    let failure = assert_fails(tested, &["never comes to rest: task \"task-1\"", "more lines)"]);
    assert!(failure.to_string().lines().count() < 220);
}

#[test]
fn a_job_that_hangs_or_naps_for_ever_runs_out_of_time() {
    let limit = Duration::from_millis(100);
    let hangs = live_for_a_month(Task, limit, |it| _ = it.work(async |_| pending().await));
    assert_fails(hangs, &["has not come to rest after 100ms of real time"]);
    let naps = live_for_a_month(Task, limit, |duties| {
        duties.work(async |work| {
            for nap in 0.. {
                work.sleep(&format!("nap-{nap}"), Duration::from_millis(1)).await?;
            }
            Ok(())
        });
    });
    assert_fails(naps, &["has not come to rest"]);
}

#[derive(Lifecycle, Serialize, Deserialize)]
#[lifecycle(kind = "notice", outbox)]
struct Notice;

#[test]
fn a_panic_fails_the_test_though_a_registry_would_go_on() {
    const PAY: Effect<()> = Effect::new("pay");
    let in_job = live_for_a_month(Task, DAY, |it| _ = it.work(async |_| panic!("paid twice")));
    assert_fails(in_job, &["panicked: \"paid twice\""]);
    let in_probe = live_for_a_month(Task, DAY, |duties| {
        duties
            .work(async |work| Ok(work.effect(&PAY, &(), async |_| Err("lost".into())).await?))
            .probe(&PAY, async |_| panic!("no such key"));
    });
    assert_fails(in_probe, &["panicked: \"no such key\""]);
    let in_undo = live_for_a_month(Task, DAY, |duties| {
        const HOLD: Effect<()> = Effect::new("hold").needs_undo();
        duties.undo(&HOLD, async |_, (), _| panic!("never held")).work(async |work| {
            work.effect(&HOLD, &(), async |_| Ok(())).await?;
            Err(Stop::cancel())
        });
    });
    assert_fails(in_undo, &["panicked: \"never held\""]);
    let send = |_, _| -> Ready<Result<(), BoxError>> { panic!() };
    let in_receiver = live_for_a_month(Notice, DAY, |it| _ = it.deliver(Delivery::new(), send));
    assert_fails(in_receiver, &["the handler panicked"]);
    let in_scenario = block_on(testing::run::<()>(async |_| panic!("not so")));
    assert_fails(in_scenario, &["not so", "Nothing was written"]);
}

#[test]
fn a_panic_fails_the_test_though_the_scenario_expects_an_error() {
    let tested = block_on(testing::run(async |world| {
        let calls = Calls::default();
        let host = start(&world, Task, &calls, |it, _| _ = it.work(async |_| panic!("no stock")));
        Ok(host.await?.advance(DAY).await.is_err())
    }));
    assert_fails(tested, &["panicked: \"no stock\""]);
}

#[test]
fn an_error_that_only_speaks_of_a_panic_is_none() {
    let send = |_, _| std::future::ready(Err("their server panicked".into()));
    let delivery = Delivery::new().backoff(DAY, DAY);
    live_for_a_month(Notice, DAY, |it| _ = it.deliver(delivery, send)).unwrap();
}

#[test]
fn requests_that_go_on_for_ever_run_out_of_time() {
    let tested = block_on(testing::run(async |world| {
        let (calls, began) = (Calls::default(), Instant::now());
        let mut host = start(&world, Task, &calls, |_, _| {}).await?;
        world.set_time_limit(Duration::from_millis(10));
        // Only so that a kit which never looks at its limit fails this test, and does not hang it.
        while began.elapsed() < Duration::from_mins(1) {
            host.request(async |tasks| Ok(tasks.get(ID).await?)).await?;
        }
        Ok(())
    }));
    assert_fails(tested, &["has not come to rest after 10ms"]);
}

#[test]
fn a_mistake_in_the_duties_fails_the_start() {
    const PAY: Effect<()> = Effect::new("pay");
    let idle_undo = live_for_a_month(Task, DAY, |it| _ = it.undo(&PAY, async |_, (), _| Ok(())));
    assert_fails(idle_undo, &["the duties of task are wrong", "\"pay\" is never undone"]);
    let work = async |_| Ok(());
    let twice = live_for_a_month(Task, DAY, |it| _ = it.work(work).work(work));
    assert_fails(twice, &["`work` was given twice"]);
    let nobody = live_for_a_month(Task, DAY, |it| _ = it.work(work).concurrency(0));
    assert_fails(nobody, &["its concurrency is 0"]);
}

#[test]
fn messages_that_nothing_delivers_fail_the_health_check() {
    let tested = block_on(testing::run(async |world| {
        let calls = Calls::default();
        let mut host = start(&world, Notice, &calls, |_, _| {}).await?;
        assert!(host.check_health().await.is_ok(), "a new message may wait");
        host.advance(HOUR).await?;
        host.check_health().await
    }));
    assert_fails(tested, &["something needs a person", "1 waiting"]);
}

#[test]
fn a_job_type_that_no_host_looks_after_fails_the_health_check() {
    let tested = block_on(testing::run(async |world| {
        let (calls, store) = (Calls::default(), MemoryStore::new());
        let api = world.start(async || Ok((Tracker::new(store.clone()), Registry::new()))).await?;
        api.app().create(ID, &Task, "api").await?;
        let alone = api.check_health().await.unwrap_err().to_string();
        let _worker = start(&world, Task, &calls, |_, _| {}).await?;
        api.check_health().await.map(|()| alone)
    }));
    assert!(tested.unwrap().contains("nothing sweeps task"));
}

#[test]
fn a_tracker_from_outside_the_scenario_is_refused() {
    let tasks = Tracker::<Task, _>::new(MemoryStore::new());
    let tested = block_on(testing::run(async |world| {
        let application = async || {
            let mut registry = Registry::new();
            registry.add(&tasks)?;
            Ok(((), registry))
        };
        world.start(application).await?.advance(DAY).await
    }));
    assert_fails(tested, &["the tracker of task does not go by the world's clock"]);
}

#[test]
fn a_store_that_outlives_its_run_is_refused() {
    let store = MemoryStore::new();
    let tested = block_on(testing::crash_at_every_write(async |world| {
        let application = async || {
            let (tasks, mut registry) = (Tracker::new(store.clone()), Registry::new());
            registry.add(&tasks)?.work(async |_| Ok(()));
            Ok((tasks, registry))
        };
        let mut host = world.start(application).await?;
        host.request(async |tasks| Ok(tasks.create(ID, &Task, "api").await?)).await?;
        host.advance(DAY).await
    }));
    assert_fails(tested, &["the runs are not alike"]);
}

#[test]
fn a_store_that_outlives_an_order_is_refused() {
    let tasks = Tracker::<Task, _>::new(MemoryStore::new());
    let webhooks = [("evt-1", State::Running), ("evt-2", State::AwaitingApproval)];
    let tested = block_on(testing::any_order(&webhooks, async |_, arrivals| {
        for &(event, state) in arrivals {
            tasks.observe_or_create(ID, &Task, Report::new(state, "provider").event(event)).await?;
        }
        Ok(tasks.get(ID).await?.state())
    }));
    assert_fails(tested, &["the runs are not alike"]);
}

#[test]
fn an_order_may_leave_nothing_to_write() {
    let tested = block_on(testing::any_order(&["made", "deleted"], async |_, arrivals| {
        let (tasks, mut is_deleted) = (Tracker::new(MemoryStore::new()), false);
        for &webhook in arrivals {
            is_deleted |= webhook == "deleted";
            if !is_deleted {
                tasks.create(ID, &Task, "provider").await?;
            }
        }
        Ok(is_deleted)
    }));
    assert!(tested.unwrap());
}

#[test]
fn a_scenario_that_tries_nothing_is_refused() {
    assert_fails(block_on(testing::crash_at_every_write(async |_| Ok(()))), &["nothing to crash"]);
    let untaken = block_on(testing::any_order(&[1, 2], async |_, mut it| Ok(it.next())));
    assert_fails(untaken, &["only 1 of the 2 arrivals"]);
}

#[test]
fn four_webhooks_come_in_every_order_and_none_is_lost() {
    let mut orders = BTreeSet::new();
    let tested = block_on(testing::any_order(&[0, 1, 2, 3], async |_, arrivals| {
        let order = Vec::from_iter(arrivals.copied());
        orders.insert(order.clone());
        Ok(BTreeSet::from_iter(order))
    }));
    assert_eq!(tested.unwrap(), [0, 1, 2, 3].into());
    let (plain, repeated): (Vec<_>, Vec<_>) = orders.iter().partition(|it| it.len() == 4);
    assert_eq!(plain.len(), 24);
    assert!(repeated.len() > 50, "{}", repeated.len());
    assert_eq!(block_on(testing::any_order(&[(); 0], async |_, it| Ok(it.count()))).unwrap(), 0);
}
