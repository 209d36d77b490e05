//! The retries that the library makes by itself.

use std::{
    sync::{Arc, Mutex},
    time::Duration,
};

use lifecycle_core::{
    Action, Effect, ErrorKind, Failure, Finding, Lifecycle, Standard, State, Stop, block_on,
    health::Obstacle, limits::MAX_VALUE,
};
use serde::{Deserialize, Serialize};

use super::{Given, deliver, obstacle};
use crate::{
    jobs::{HOUR, MINUTE, Payout, Plain, SECOND},
    place::{ID, Place, Stored},
};

scenarios!(stored: [
    a_job_that_always_fails_backs_off_and_ends,
    only_the_last_failure_is_an_ending,
    retries_by_hand_neither_wait_nor_use_up_the_librarys,
    takeovers_and_findings_stop_too,
    what_no_retry_can_cure_fails_for_good_at_once,
    a_limit_that_the_function_got_round_does_not_make_a_later_error_final,
    a_result_that_this_release_cannot_read_waits_longer_each_time_and_is_listed,
    rerun_gives_fresh_retries_and_keeps_the_ledger,
    another_operations_absence_is_not_the_loss_of_the_claim,
]);

/// Delivers a job that fails until it ends, and gives each wait.
fn waits_until_it_ends<J: Standard>(place: &Stored) -> Vec<Duration> {
    let mut waits = Vec::new();
    while let Some(wait) = deliver::<J>(place, async |_| Err("503".into())).redeliver_after() {
        assert!(waits.len() < 100, "it never ends");
        waits.push(wait);
        place.advance(wait);
    }
    waits
}

fn a_job_that_always_fails_backs_off_and_ends(place: &Stored) {
    let case = place.accepted(Plain);
    let waits = waits_until_it_ends::<Plain>(place);
    assert_eq!(waits.len(), 20);
    assert!((SECOND..2 * SECOND).contains(&waits[0]), "{waits:?}");
    assert!(waits[..12].is_sorted() && (45 * MINUTE..=HOUR).contains(&waits[19]), "{waits:?}");
    let op = case.get();
    assert_eq!((op.state(), op.is_final(), op.reason()), (State::Failed, true, Some("503")));
}

fn only_the_last_failure_is_an_ending(place: &Stored) {
    #[derive(Lifecycle, Serialize, Deserialize)]
    #[lifecycle(kind = "fetch", max_retries = 3, error = u16)]
    struct Fetch;

    let (case, heard) = (place.accepted(Fetch), Arc::new(Mutex::new(Vec::new())));
    let told = heard.clone();
    let fetches = place.tracker::<Fetch>().with_hook(move |op, entry| {
        if entry.state() != State::Running {
            let what = (entry.text().map(String::from), op.error().unwrap(), op.is_final());
            told.lock().unwrap().push((entry.state(), what));
        }
    });
    for _ in 0..4 {
        let busy = async |_| Err(Stop::fail(Failure::new("busy").error(503)));
        let _ = block_on(fetches.run(ID, "worker", busy));
        assert_eq!(case.get().reason(), Some("busy"));
        place.advance(HOUR);
    }
    let failure = |is_final| (Some("busy".to_owned()), Some(503), is_final);
    let mut expected = vec![(State::Queued, failure(false)); 3];
    expected.push((State::Failed, failure(true)));
    assert_eq!(*heard.lock().unwrap(), expected);
}

/// An earlier release recorded each of its endless retries as these verbs do.
fn retries_by_hand_neither_wait_nor_use_up_the_librarys(place: &Stored) {
    let case = place.accepted(Plain);
    for _ in 0..30 {
        case.run(|op, by| op.start(by).and(op.fail("503", by)).and(op.retry(by)));
    }
    assert_eq!(case.get().not_before(), None);
    let waits = waits_until_it_ends::<Plain>(place);
    assert!(waits.len() == 20 && waits[0] < 2 * SECOND, "{waits:?}");
}

fn takeovers_and_findings_stop_too(place: &Stored) {
    #[derive(Lifecycle, Serialize, Deserialize)]
    #[lifecycle(kind = "crash", takeover)]
    struct Crash;

    let (case, _) = place.claimed(Crash);
    for _ in 0..19 {
        place.advance(5 * MINUTE);
        case.claim("the next worker");
    }
    place.advance(5 * MINUTE);
    case.run(|op, by| op.sweep(by).and(op.reconcile(Finding::Interrupted, by)));
    assert!(case.get().not_before().is_some_and(|time| time > place.now()));

    place.advance(HOUR);
    case.claim("the last worker");
    place.advance(5 * MINUTE);
    assert!(case.run(|op, by| op.claim(by)).claimed().is_none());
    case.run(|op, by| op.reconcile(Finding::Interrupted, by));
    assert!(case.get().is_final() && case.last_entry().is_permanent());
}

fn what_no_retry_can_cure_fails_for_good_at_once(place: &Stored) {
    let case = place.accepted(Payout);
    let fails_for_good = |reply: lifecycle_core::Reply, cause: &str| {
        let op = case.get();
        assert!(reply.redeliver_after().is_none() && op.is_final(), "{op}");
        assert!(op.reason().unwrap().contains(cause), "{op}");
        case.run(|op, by| op.rerun(by));
    };
    fails_for_good(deliver::<Payout>(place, async |_| Ok("x".repeat(MAX_VALUE + 1))), "limit");
    let overspend = async |work: &Given<'_, Payout>| work.update(|op| op.spend(11, "worker")).await;
    let passed_on = deliver(place, async |work| {
        overspend(&work).await?;
        Ok(String::new())
    });
    fails_for_good(passed_on, "budget");
    let as_text = deliver(place, async |work| {
        let error = overspend(&work).await.unwrap_err();
        work.checkpoint(&1).await?;
        Err(format!("cannot go on: {error}").into())
    });
    fails_for_good(as_text, "budget");
    let long_name = deliver::<Payout>(place, async |work| {
        Ok(work.effect(&Effect::named("x".repeat(999)), &(), async |_| Ok(String::new())).await?)
    });
    fails_for_good(long_name, "effect's name");
}

fn a_limit_that_the_function_got_round_does_not_make_a_later_error_final(place: &Stored) {
    place.accepted(Payout);
    let reply = deliver::<Payout>(place, async |work| {
        work.update(|op| op.spend(11, "worker")).await.unwrap_err();
        Err("the cheaper provider answered 503".into())
    });
    assert_eq!(reply.state(), Some(State::Queued));
}

fn a_result_that_this_release_cannot_read_waits_longer_each_time_and_is_listed(place: &Stored) {
    let case = place.accepted(Plain);
    let _ = deliver::<Plain>(place, async |work| {
        work.effect(&Effect::new("pay"), &(), async |_| Ok("re_1".to_owned())).await?;
        Err(Stop::release())
    });
    let mut waits = Vec::new();
    for _ in 0..3 {
        assert_eq!(obstacle::<Plain>(place), None);
        let reply = deliver::<Plain>(place, async |work| {
            work.effect(&Effect::<u64>::new("pay"), &(), async |_| Ok(1)).await?;
            Ok(())
        });
        assert_eq!(reply.error().map(|it| it.kind()), Some(ErrorKind::TypeChanged));
        waits.push(case.get().not_before().unwrap().since(place.now()));
        assert_eq!(reply.redeliver_after(), waits.last().copied());
        place.advance(MINUTE);
    }
    assert!(waits[0] < waits[1] && waits[1] < waits[2], "{waits:?}");
    assert_eq!(obstacle::<Plain>(place), Some(Obstacle::Released));

    assert_eq!(waits_until_it_ends::<Plain>(place).len(), 20, "no retry was spent");
    assert_eq!(obstacle::<Plain>(place), None);
}

fn rerun_gives_fresh_retries_and_keeps_the_ledger(place: &Stored) {
    #[derive(Lifecycle, Serialize, Deserialize)]
    #[lifecycle(kind = "ship", max_retries = 2, output = u32)]
    struct Ship;
    const CHARGE: Effect<u32> = Effect::new("charge");

    let case = place.accepted(Ship);
    case.refuses(ErrorKind::IllegalMove, |op, by| op.rerun(by));
    let _ = deliver::<Ship>(place, async |work| {
        work.effect(&CHARGE, &(), async |_| Ok(1)).await?;
        Err(Stop::release())
    });
    assert_eq!(waits_until_it_ends::<Ship>(place).len(), 2);
    assert!(case.get().allowed().any(|it| it == Action::Rerun));
    case.run(|op, by| op.rerun(by));
    assert_eq!(waits_until_it_ends::<Ship>(place).len(), 2);

    case.run(|op, by| op.rerun(by).and(op.start(by)).and(op.request_cancel(by)).and(op.cancel(by)));
    case.run(|op, by| op.rerun(by));
    let _ =
        deliver::<Ship>(place, async |work| Ok(work.effect(&CHARGE, &(), async |_| Ok(2)).await?));
    assert_eq!(case.get().output().unwrap(), Some(1));
    case.refuses(ErrorKind::IllegalMove, |op, by| op.rerun(by));
}

fn another_operations_absence_is_not_the_loss_of_the_claim(place: &Stored) {
    let case = place.accepted(Plain);
    let absent = block_on(place.tracker::<Plain>().get("another")).unwrap_err();
    let reply = deliver::<Plain>(place, async |work| {
        work.update(|_| Err::<(), _>(absent.clone())).await?;
        Ok(())
    });
    assert_eq!(reply.state(), Some(State::Queued));
    assert!(case.get().reason().unwrap().contains("\"another\""));
}
