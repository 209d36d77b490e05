//! Work that nobody would otherwise notice has stopped.

use lifecycle_core::{
    ClaimOutcome, ErrorKind, Finding, Lifecycle, Pause, Staleness, State, block_on,
    health::Obstacle,
};
use serde::{Deserialize, Serialize};

use super::obstacle;
use crate::{
    jobs::{HOUR, MINUTE, Plain, TICK, YEAR},
    place::{Place, Stored},
};

scenarios!(
    anywhere: [
        a_dead_workers_job_is_unknown_after_five_minutes,
        a_claim_notices_the_silence_without_a_sweep,
        a_worker_that_was_found_running_can_fall_silent_again,
        work_that_was_started_by_hand_and_sends_no_heartbeats_keeps_its_result,
    ],
    stored: [
        a_providers_work_stays_running_and_is_listed_after_a_day_with_no_news,
        a_callback_that_never_comes_is_listed_but_a_slow_person_is_not,
        work_that_no_worker_takes_is_listed,
        queued_work_is_the_providers_once_it_has_confirmed_it,
        jobs_that_no_longer_fit_their_type_are_listed,
    ],
);

fn a_dead_workers_job_is_unknown_after_five_minutes(place: &impl Place) {
    let (case, claim) = place.claimed(Plain);
    let status = case.get().status(place.now() + 5 * MINUTE);
    assert_eq!(status.staleness(), Some(Staleness::Silent));
    case.falls_due_in(5 * MINUTE);
    assert_eq!(case.stands().0, State::Unknown);

    case.through(&claim, |op, by| op.heartbeat(by));
    case.falls_due_in(5 * MINUTE);
    assert_eq!(case.stands().0, State::Unknown);
}

fn a_claim_notices_the_silence_without_a_sweep(place: &impl Place) {
    let (case, _) = place.claimed(Plain);
    place.advance(5 * MINUTE - TICK);
    assert_eq!(case.run(|op, by| op.claim(by)), ClaimOutcome::Busy);
    place.advance(TICK);
    assert_eq!(case.run(|op, by| op.claim(by)), ClaimOutcome::NeedsReconciling);
}

fn work_that_was_started_by_hand_and_sends_no_heartbeats_keeps_its_result(place: &impl Place) {
    let case = place.accepted(Plain);
    case.run(|op, by| op.start(by));
    case.falls_due_in(5 * MINUTE);
    case.refuses(ErrorKind::IllegalMove, |op, by| op.retry(by));
    case.run(|op, by| op.complete((), by));
    assert_eq!(case.stands(), (State::Completed, 1));
}

fn a_providers_work_stays_running_and_is_listed_after_a_day_with_no_news(place: &Stored) {
    let case = place.accepted(Plain);
    case.observe(case.report(State::Running));
    place.advance(24 * HOUR - TICK);
    assert_eq!((case.sweep(), obstacle::<Plain>(place)), (false, None));
    place.advance(TICK);
    assert_eq!((case.sweep(), obstacle::<Plain>(place)), (false, Some(Obstacle::NoNews)));
    case.observe(case.report(State::Running).sequence(2));
    assert_eq!(obstacle::<Plain>(place), None);
}

fn a_callback_that_never_comes_is_listed_but_a_slow_person_is_not(place: &Stored) {
    let case = place.accepted(Plain);
    case.pause(Pause::callback());
    place.advance(24 * HOUR);
    assert_eq!(obstacle::<Plain>(place), Some(Obstacle::NoNews));
    case.run(|op, by| op.amend(State::Queued, "ask a person instead", by));
    case.pause(Pause::approval());
    place.advance(YEAR);
    assert_eq!(obstacle::<Plain>(place), None);
}

fn work_that_no_worker_takes_is_listed(place: &Stored) {
    let (case, _) = place.claimed(Plain);
    case.run(|op, by| op.retry_after(YEAR, by));
    place.advance(YEAR + HOUR);
    assert_eq!(obstacle::<Plain>(place), None, "its wait does not count");
    place.advance(23 * HOUR);
    assert_eq!(obstacle::<Plain>(place), Some(Obstacle::NoWorker));
}

fn jobs_that_no_longer_fit_their_type_are_listed(place: &Stored) {
    #[derive(Lifecycle, Serialize, Deserialize)]
    #[lifecycle(kind = "plain")]
    struct Changed {
        tenant: String,
    }

    for id in 0..20 {
        block_on(place.tracker().create(&id.to_string(), &Plain, "api")).unwrap();
    }
    block_on(place.tracker::<Plain>().update("0", |op| op.cancel("operator"))).unwrap();
    let health = block_on(place.tracker::<Changed>().health()).unwrap();
    assert_eq!((health.unreadable().total(), health.count(State::Accepted)), (19, 19));
    assert_eq!(health.unreadable().items()[0].error().kind(), ErrorKind::TypeChanged);
}

fn a_worker_that_was_found_running_can_fall_silent_again(place: &impl Place) {
    let (case, _) = place.claimed(Plain);
    case.falls_due_in(5 * MINUTE);
    case.run(|op, by| op.reconcile(Finding::Running, by));
    case.falls_due_in(5 * MINUTE);
    assert_eq!(case.stands().0, State::Unknown);
}

fn queued_work_is_the_providers_once_it_has_confirmed_it(place: &Stored) {
    let case = place.accepted(Plain);
    case.run(|op, by| op.enqueue(by));
    place.advance(24 * HOUR);
    assert_eq!(obstacle::<Plain>(place), Some(Obstacle::NoWorker));
    case.observe(case.report(State::Queued).sequence(1));
    assert_eq!(obstacle::<Plain>(place), None);
    place.advance(24 * HOUR);
    assert_eq!(obstacle::<Plain>(place), Some(Obstacle::NoNews));
}
