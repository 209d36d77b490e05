//! What a registry's upkeep does about changed deadlines and wrong clocks.

use std::{sync::Arc, time::Duration};

use lifecycle_core::{
    Lifecycle, ManualClock, Pause, Registry, Report, State, States, Timestamp, Tracker, block_on,
    store::FullStore,
};
use serde::{Deserialize, Serialize};

use super::claimed;
use crate::{
    jobs::{HOUR, MINUTE, Payout, SECOND, SILENCE},
    place::{ID, Place, Stored},
};

scenarios!(stored: [
    a_new_deadline_fires_for_stored_work,
    a_new_after_fires_for_stored_work,
    only_wrong_due_times_are_rewritten,
    two_releases_side_by_side_do_not_undo_each_others_repairs,
    a_deadline_that_was_removed_stops_being_due,
    rounds_are_rarer_the_more_is_waiting,
    one_fast_heartbeat_does_not_keep_dead_work_running,
    a_fast_last_heartbeat_does_not_either,
    a_providers_bare_reports_count_after_a_fast_one,
    an_approval_that_a_fast_host_opened_and_moved_again_expires,
    a_slow_host_times_nothing_out_early,
]);

const DAY: Duration = Duration::from_hours(24);

#[derive(Lifecycle, Serialize, Deserialize)]
#[lifecycle(kind = "export")]
struct Before;

#[derive(Lifecycle, Serialize, Deserialize)]
#[lifecycle(kind = "export", deadlines(queued = 1h))]
struct After;

type On<J> = Tracker<J, Arc<dyn FullStore>>;

/// A host that runs a registry.
struct Host<J: Lifecycle> {
    jobs: On<J>,
    registry: Registry,
}

impl<J: Lifecycle> Host<J> {
    fn new(jobs: On<J>) -> Self {
        let mut registry = Registry::new();
        registry.add(&jobs).unwrap();
        Self { jobs, registry }
    }

    fn upkeep(&self) -> &Self {
        block_on(self.registry.run_once("upkeep", |error| panic!("{error}")));
        self
    }

    fn state(&self, id: &str) -> J::State {
        block_on(self.jobs.get(id)).unwrap().state()
    }

    fn version(&self, id: &str) -> u64 {
        block_on(self.jobs.store().versions(J::KIND, &[id])).unwrap()[0].unwrap()
    }

    /// The ids that the store has as due at any time.
    fn scheduled(&self) -> Vec<String> {
        let due = block_on(self.jobs.store().due(J::KIND, Timestamp::MAX, None, 9999)).unwrap();
        due.into_iter().map(|(_, id)| id).collect()
    }
}

fn create_before(place: &Stored, ids: &[impl AsRef<str>]) {
    let jobs = place.tracker();
    let created = block_on(jobs.update_or_create_many(ids, |_| Before, |_, _| Ok(()), "api"));
    assert!(created.into_results().iter().all(Result::is_ok));
}

fn fast_host(place: &Stored) -> On<Payout> {
    place.tracker().with_clock(ManualClock::new(place.now() + 40 * DAY))
}

fn a_new_deadline_fires_for_stored_work(place: &Stored) {
    create_before(place, &[ID]);
    place.advance(HOUR);
    let host = Host::<After>::new(place.tracker());
    let history = block_on(host.upkeep().jobs.history(ID, 0, 9)).unwrap();
    assert_eq!(history.last().unwrap().overdue(), Some(lifecycle_core::Overdue::Queued));
}

fn a_new_after_fires_for_stored_work(place: &Stored) {
    #[derive(States)]
    enum Endless {
        #[lifecycle(tag = 0, initial, to(Closed))]
        Open,
        #[lifecycle(tag = 1, terminal)]
        Closed,
    }
    #[derive(States, Debug, PartialEq)]
    enum Timed {
        #[lifecycle(tag = 0, initial, to(Closed), after(1h, to = Closed))]
        Open,
        #[lifecycle(tag = 1, terminal)]
        Closed,
    }
    #[derive(Lifecycle, Serialize, Deserialize)]
    #[lifecycle(kind = "cart", states = Endless)]
    struct OldCart;
    #[derive(Lifecycle, Serialize, Deserialize)]
    #[lifecycle(kind = "cart", states = Timed)]
    struct Cart;

    let old = Tracker::new(place.store.clone()).with_clock(place.clock().clone());
    block_on(old.create(ID, &OldCart, "api")).unwrap();
    let host =
        Host::<Cart>::new(Tracker::new(place.store.clone()).with_clock(place.clock().clone()));
    place.advance(HOUR - SECOND);
    assert_eq!(host.upkeep().state(ID), Timed::Open);
    place.advance(SECOND);
    assert_eq!(host.upkeep().state(ID), Timed::Closed);
}

fn only_wrong_due_times_are_rewritten(place: &Stored) {
    let host = Host::<After>::new(place.tracker());
    let old: Vec<_> = (0..300).map(|number| format!("old-{number}")).collect();
    create_before(place, &old);
    block_on(host.jobs.create("new", &After, "api")).unwrap();
    block_on(host.jobs.create("parked", &After, "api")).unwrap();
    block_on(host.jobs.update("parked", |op| op.pause(Pause::approval(), "api"))).unwrap();
    for _ in 0..3 {
        host.upkeep();
        assert_eq!(["old-0", "old-99", "new", "parked"].map(|id| host.version(id)), [2, 2, 1, 2]);
        assert_eq!(host.scheduled().len(), 301);
        place.advance(10 * MINUTE);
    }
}

fn two_releases_side_by_side_do_not_undo_each_others_repairs(place: &Stored) {
    let (old, new) = (Host::<Before>::new(place.tracker()), Host::<After>::new(place.tracker()));
    new.upkeep();
    create_before(place, &[ID]);
    for _ in 0..10 {
        place.advance(MINUTE);
        new.upkeep();
        old.upkeep();
        assert_eq!((new.version(ID), new.scheduled()), (2, vec![ID.into()]));
    }
}

fn a_deadline_that_was_removed_stops_being_due(place: &Stored) {
    block_on(place.tracker().create(ID, &After, "api")).unwrap();
    let host = Host::<Before>::new(place.tracker());
    place.advance(2 * HOUR);
    assert!(host.upkeep().scheduled().is_empty());
    assert_eq!(block_on(host.jobs.get(ID)).unwrap().entry_count(), 1);
}

fn rounds_are_rarer_the_more_is_waiting(place: &Stored) {
    let host = Host::<After>::new(place.tracker());
    let ids: Vec<_> = (0..1500).map(|number| format!("op-{number}")).collect();
    let _ = block_on(host.jobs.update_or_create_many(&ids, |_| After, |_, _| Ok(()), "api"));
    host.upkeep();
    create_before(place, &["late"]);
    place.advance(74 * SECOND);
    assert_eq!(host.upkeep().version("late"), 1);
    place.advance(SECOND);
    assert_eq!(host.upkeep().version("late"), 2);
}

fn one_fast_heartbeat_does_not_keep_dead_work_running(place: &Stored) {
    let host = Host::<Payout>::new(place.tracker());
    let claim = block_on(claimed(&host.jobs, ID, &Payout));
    block_on(claim.heartbeat(&fast_host(place))).unwrap();
    for _ in 0..10 {
        place.advance(SILENCE - SECOND);
        assert_eq!(host.upkeep().state(ID), State::Running);
        block_on(claim.heartbeat(&host.jobs)).unwrap();
    }
    place.advance(SILENCE);
    assert_eq!(host.upkeep().state(ID), State::Unknown);
    assert!(block_on(host.jobs.health()).unwrap().future_dated().is_empty());
}

fn a_fast_last_heartbeat_does_not_either(place: &Stored) {
    let claim = block_on(claimed(&place.tracker(), ID, &Payout));
    block_on(claim.heartbeat(&fast_host(place))).unwrap();
    // A new process each time, as from cron.
    let state_after = |time| {
        place.advance(time);
        Host::<Payout>::new(place.tracker()).upkeep().state(ID)
    };
    let states = [SECOND, SILENCE - SECOND, SECOND].map(state_after);
    assert_eq!(states, [State::Running, State::Running, State::Unknown]);
}

fn a_providers_bare_reports_count_after_a_fast_one(place: &Stored) {
    let host = Host::<Payout>::new(place.tracker());
    let running = || Report::new(State::Running, "webhook");
    block_on(fast_host(place).observe_or_create(ID, &Payout, running())).unwrap();
    for _ in 0..10 {
        place.advance(SILENCE - SECOND);
        assert_eq!(host.upkeep().state(ID), State::Running);
        block_on(host.jobs.observe(ID, running())).unwrap();
    }
    place.advance(SILENCE);
    assert_eq!(host.upkeep().state(ID), State::Unknown);
}

fn an_approval_that_a_fast_host_opened_and_moved_again_expires(place: &Stored) {
    let (host, fast) = (Host::<Payout>::new(place.tracker()), fast_host(place));
    block_on(async {
        host.jobs.create(ID, &Payout, "api").await.unwrap();
        fast.update(ID, |op| op.pause(Pause::approval().timeout(HOUR), "api")).await.unwrap();
        fast.update(ID, |op| op.fail("it looks stuck", "api")).await.unwrap();
        host.jobs.update(ID, |op| op.retry("api")).await.unwrap();
        assert_eq!(host.jobs.health().await.unwrap().future_dated().total(), 1);
    });
    place.advance(HOUR - SECOND);
    assert_eq!(host.upkeep().state(ID), State::AwaitingApproval);
    place.advance(SECOND);
    assert_eq!(host.upkeep().state(ID), State::Canceled);
}

fn a_slow_host_times_nothing_out_early(place: &Stored) {
    let slow_clock = ManualClock::new(place.now() - 40 * DAY);
    let slow = Host::<Payout>::new(place.tracker().with_clock(slow_clock.clone()));
    let host = Host::<Payout>::new(place.tracker());
    let claim = block_on(claimed(&host.jobs, "running", &Payout));
    block_on(host.jobs.create(ID, &Payout, "api")).unwrap();
    block_on(host.jobs.update(ID, |op| op.pause(Pause::approval().timeout(HOUR), "api"))).unwrap();
    for _ in 0..180 {
        slow.upkeep();
        assert_eq!(host.upkeep().state(ID), State::AwaitingApproval);
        assert_eq!(host.state("running"), State::Running);
        block_on(claim.heartbeat(&host.jobs)).unwrap();
        place.advance(20 * SECOND);
        slow_clock.advance(20 * SECOND);
    }
    assert!(host.version(ID) <= 4, "the two kept rewriting it");
    assert_eq!(host.upkeep().state(ID), State::Canceled);
}
