//! Many writers of one operation.

use std::{future::poll_fn, task::Poll};

use futures_util::future::join_all;
use lifecycle_core::{Effect, Timestamp, Tracker, block_on};

use super::{claimed, metered::Metered};
use crate::{
    jobs::{HOUR, Plain},
    place::{ID, Place, Stored},
    watched::yield_now,
};

scenarios!(stored: [
    tasks_of_one_process_do_not_race,
    hosts_that_race_all_get_through,
    a_worker_runs_many_effects_at_once,
    a_writer_that_is_dropped_or_forgotten_holds_up_nobody_for_long,
    a_tracker_follows_a_server_whose_clock_differs,
]);

fn metered(place: &Stored) -> Tracker<Plain, Metered> {
    Tracker::new(Metered::new(place.store.clone())).with_clock(place.clock().clone())
}

async fn annotate(tracker: &Tracker<Plain, Metered>) {
    tracker.update(ID, |op| op.annotate("seen", "task")).await.unwrap();
}

fn tasks_of_one_process_do_not_race(place: &Stored) {
    let (case, jobs) = (place.accepted(Plain), metered(place));
    block_on(join_all((0..64).map(|_| annotate(&jobs))));
    assert!(jobs.store().take_commits() <= 2 * 64);
    assert_eq!(case.get().history().count(), 1 + 64);
}

fn hosts_that_race_all_get_through(place: &Stored) {
    let (case, hosts) = (place.accepted(Plain), [(); 6].map(|()| metered(place)));
    block_on(join_all(hosts.iter().cycle().take(36).map(annotate)));
    assert_eq!(case.get().history().count(), 1 + 36);
}

fn a_worker_runs_many_effects_at_once(place: &Stored) {
    let jobs = metered(place);
    block_on(async {
        let claim = claimed(&jobs, ID, &Plain).await;
        let run = async |number: u32| {
            let act = async |_| {
                yield_now().await;
                Ok(number)
            };
            claim.effect(&jobs, &Effect::named(format!("call-{number}")), &(), act).await.unwrap()
        };
        assert!(join_all((0..300).map(run)).await.into_iter().eq(0..300));
        assert!(jobs.store().take_commits() <= 2 * (2 * 300));
        claim.complete(&jobs, ()).await.unwrap();
    });
}

fn a_writer_that_is_dropped_or_forgotten_holds_up_nobody_for_long(place: &Stored) {
    let (case, jobs) = (place.accepted(Plain), metered(place));
    block_on(async {
        let (mut forgotten, mut dropped) = (Box::pin(annotate(&jobs)), Box::pin(annotate(&jobs)));
        poll_fn(|context| {
            assert!(forgotten.as_mut().poll(context).is_pending());
            assert!(dropped.as_mut().poll(context).is_pending());
            Poll::Ready(())
        })
        .await;
        drop(dropped);
        annotate(&jobs).await;
        forgotten.await;
    });
    assert_eq!(case.get().history().count(), 1 + 2);
}

fn a_tracker_follows_a_server_whose_clock_differs(place: &Stored) {
    let yesterday = Timestamp::now() - 24 * HOUR;
    let server = || Metered::new(place.store.clone()).with_server_time(yesterday);
    let created = block_on(Tracker::new(server()).create(ID, &Plain, "api")).unwrap();
    assert_eq!(created.operation().created_at(), yesterday);

    let with_clock = Tracker::<Plain, _>::new(server()).with_clock(place.clock().clone());
    assert_eq!(with_clock.now(), place.now());
}
