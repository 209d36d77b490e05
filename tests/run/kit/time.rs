//! An advance does each thing at the time that it falls due.

use std::{
    future::ready,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
    time::Duration,
};

use lifecycle_core::{
    BoxError, Clock, Delivery, Effect, EffectError, EffectOutcome, ErrorKind, Lifecycle,
    MemoryStore, Pause, Registry, State, Stop, Timestamp, Tracker, block_on,
    testing::{self, START, World},
};
use serde::{Deserialize, Serialize};

use super::{Calls, Counted, DAY, HOUR, ID, Task, start};

const MOMENT: Duration = Duration::from_micros(1);
const PAY: Effect<()> = Effect::new("pay").needs_undo().takes_up_to(Duration::from_secs(90));

fn run(scenario: impl AsyncFnOnce(World, Calls) -> Result<(), BoxError>) {
    block_on(testing::run(async |world| scenario(world, Calls::default()).await)).unwrap();
}

/// Fails the first `failures` calls.
fn flaky(calls: &Calls, name: &'static str, failures: usize) -> Result<(), BoxError> {
    if calls.make(name) <= failures { Err("it is down".into()) } else { Ok(()) }
}

#[test]
fn a_job_wakes_and_is_retried_on_time_and_is_then_purged() {
    run(async |world, calls| {
        let host = start(&world, Task, &calls, |duties, calls| {
            duties.retain(7 * DAY).work(async move |work| {
                work.sleep("trial", 14 * DAY).await?;
                flaky(&calls, "try", 2).map_err(|_| Stop::retry_after(HOUR, "later"))
            });
        });
        let mut host = host.await?;
        host.advance(21 * DAY + 2 * HOUR - MOMENT).await?;
        assert_eq!(calls.seconds("try"), [0, 1, 2].map(|n| (14 * DAY + n * HOUR).as_secs()));
        assert_eq!(host.app().get(ID).await?.state(), State::Completed);
        host.advance(MOMENT).await?;
        assert_eq!(host.app().get(ID).await.unwrap_err().kind(), ErrorKind::Purged);
        assert_eq!(world.clock().now(), START + 21 * DAY + 2 * HOUR);
        Ok(())
    });
}

#[test]
fn a_purge_in_the_middle_of_an_advance_comes_on_time() {
    let failure = block_on(testing::run(async |world| {
        let calls = Calls::default();
        let host = start(&world, Task, &calls, |it, _| _ = it.retain(DAY).work(async |_| Ok(())));
        host.await?.advance(30 * DAY).await?;
        Err::<(), _>("show the timeline".into())
    }));
    super::assert_fails(failure, &["2050-01-02T00:00:00Z  task \"task-1\" is purged"]);
}

#[test]
fn a_probe_waits_for_the_effect_and_then_backs_off_in_memory() {
    run(async |world, calls| {
        let host = start(&world, Task, &calls, |duties, calls| {
            duties
                .work(async |work| Ok(work.effect(&PAY, &(), async |_| Err("lost".into())).await?))
                .probe(&PAY, async move |_| {
                    flaky(&calls, "probe", 4).map(EffectOutcome::Succeeded)
                });
        });
        let mut host = host.await?;
        host.advance(30 * DAY).await?;
        assert_eq!(calls.seconds("probe"), [90, 91, 93, 97, 105]);
        assert_eq!(host.app().get(ID).await?.state(), State::Completed);
        host.check_health().await
    });
}

#[test]
fn a_question_expires_and_its_undo_backs_off() {
    run(async |world, calls| {
        let host = start(&world, Task, &calls, |duties, calls| {
            duties
                .work(async |work| {
                    work.effect(&PAY, &(), async |_| Ok(())).await?;
                    Err(Stop::pause(Pause::approval().timeout(DAY)))
                })
                .undo(&PAY, async move |_, (), _| {
                    flaky(&calls, "undo", 2).map_err(EffectError::did_not_happen)
                });
        });
        let mut host = host.await?;
        host.advance(30 * DAY).await?;
        // Waits of one second and of two, each with up to a quarter of jitter.
        assert_eq!(calls.seconds("undo"), [0, 1, 3].map(|wait| DAY.as_secs() + wait));
        host.check_health().await
    });
}

#[derive(Lifecycle, Serialize, Deserialize)]
#[lifecycle(kind = "notice", outbox)]
struct Notice;

#[test]
fn a_delivery_backs_off_and_fails_the_health_check_meanwhile() {
    run(async |world, calls| {
        let host = start(&world, Notice, &calls, |duties, calls| {
            let delivery = Delivery::new().backoff(HOUR, DAY);
            duties.deliver(delivery, move |_, _| ready(flaky(&calls, "send", 3)));
        });
        let mut host = host.await?;
        host.advance(Duration::ZERO).await?;
        assert!(host.check_health().await.unwrap_err().to_string().contains("1 of them failing"));
        host.advance(30 * DAY).await?;
        assert_eq!(calls.seconds("send"), [0, 1, 3, 7].map(|hours| hours * 3600));
        assert!(host.app().health().await?.outbox().is_none());
        Ok(())
    });
}

#[test]
fn an_idle_month_costs_as_few_calls_to_the_store_as_an_idle_day() {
    run(async |world, _| {
        let calls = Arc::new(AtomicUsize::new(0));
        let notices = Tracker::new(Counted(MemoryStore::new(), calls.clone()));
        let application = async || {
            let mut registry = Registry::new();
            registry
                .add(&notices)?
                .work(async |work| Ok(work.sleep("term", 365 * DAY).await?))
                .deliver(Delivery::new(), |_, _| ready(Ok(())))
                .retain(DAY);
            Ok(((), registry))
        };
        let mut host = world.start(application).await?;
        notices.create(ID, &Notice, "api").await?;
        host.advance(DAY).await?;
        let mut costs = Vec::new();
        for time in [DAY, 30 * DAY] {
            calls.store(0, Relaxed);
            host.advance(time).await?;
            costs.push(calls.load(Relaxed));
        }
        assert!((1..50).contains(&costs[0]) && costs[1] == costs[0], "{costs:?}");
        Ok(())
    });
}

#[test]
fn a_handler_of_what_was_swept_is_tried_again() {
    run(async |world, calls| {
        let host = start(&world, Task, &calls, |duties, calls| {
            duties.on_swept(move |_| ready(flaky(&calls, "swept", 3)));
        });
        let mut host = host.await?;
        host.app().update(ID, |op| op.schedule(START + DAY, "api")).await?;
        host.advance(30 * DAY).await?;
        let calls = calls.seconds("swept");
        assert_eq!((calls.len(), calls[0]), (4, DAY.as_secs()));
        assert!(calls[3] < DAY.as_secs() + 60, "{calls:?}");
        Ok(())
    });
}

#[test]
fn the_test_clock_stays_inside_its_scenario() {
    run(async |_, _| {
        assert_eq!(Timestamp::now(), START);
        Ok(())
    });
    assert_ne!(Timestamp::now(), START);
}
