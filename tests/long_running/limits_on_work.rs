//! How far work has got, and how long it may take.

use lifecycle_core::{
    By, ErrorKind, Lifecycle, Outcome, Overdue, Pause, Progress, Reason,
    State::{Completed, Running, Unknown},
    block_on,
};
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::{
    jobs::{HOUR, MINUTE, Payout, REPEATED, SECOND, SILENCE, START, YEAR},
    place::{Place, Stored},
};

#[derive(Lifecycle, Serialize, Deserialize)]
#[lifecycle(kind = "encode", deadlines(silence = 2d, running = 1h, total = 1d))]
struct Encode;

scenarios! {
    anywhere: [
        progress_is_a_sign_of_life_and_writes_no_history,
        progress_never_goes_back_within_an_attempt,
        progress_comes_by_report_in_any_order,
        heartbeats_and_a_spell_of_unknown_do_not_put_off_the_running_deadline,
        the_total_deadline_is_flagged_once_across_attempts_and_pauses,
    ],
    stored: [health_lists_work_that_hangs_and_a_fast_clock_is_corrected],
}

fn progress_is_a_sign_of_life_and_writes_no_history(place: &impl Place) {
    let (case, claim) = place.claimed(Payout);
    place.advance(20 * SECOND);
    case.through(&claim, |op, by| {
        op.set_progress(Progress::new(3).with_total(9).with_message("a\0b"), by)
    });
    assert_eq!(case.get().entry_count(), 2);
    let status = case.get().status(place.now());
    assert_eq!(status.sentence(), "Running when last heard from, 0s ago. 3 of 9 done.");
    assert_eq!(
        json!(status)["progress"],
        json!({ "count": 3, "total": 9, "message": "a\u{fffd}b" })
    );
    case.falls_due_in(SILENCE);
    case.through(&claim, |op, by| op.set_progress(Progress::new(4), by));
    assert_eq!(case.stands(), (Running, 1));
}

fn progress_never_goes_back_within_an_attempt(place: &impl Place) {
    let (case, _) = place.claimed(Payout);
    let set = |count| case.run(|op, by| op.set_progress(Progress::new(count), by));
    set(5);
    assert_eq!(case.unchanged_by(|| set(4)), Outcome::Stale(Reason::Behind));
    let absurd = || Progress::new(6).with_total(5);
    let message = case.refuses(ErrorKind::InvalidInput, |op, by| op.set_progress(absurd(), by));
    assert_eq!(message, "the total, 5, is below the count, 6");
    case.refuses(ErrorKind::InvalidInput, |op, _| {
        op.observe(case.report(Running).progress(absurd()))
    });

    case.run(|op, by| op.retry(by));
    case.refuses(ErrorKind::IllegalMove, |op, by| op.set_progress(Progress::new(9), by));
    case.claim("worker-2");
    set(1);
    assert_eq!(case.get().last_progress(), Some(&Progress::new(1)));
}

fn progress_comes_by_report_in_any_order(place: &impl Place) {
    let case = place.accepted(Payout);
    let hear = |count| case.observe(case.report(Running).attempt(1).progress(Progress::new(count)));
    assert!(hear(1).is_applied());
    place.advance(20 * SECOND);
    assert_eq!(hear(3), Outcome::Confirmed(Reason::FreshEvidence));
    assert_eq!(case.unchanged_by(|| [hear(2), hear(3)]), [REPEATED; 2]);
    assert_eq!(case.get().due_at(), Some(place.now() + SILENCE));

    case.run(|op, by| op.retry(by));
    case.unchanged_by(|| hear(8));
    case.observe(case.report(Completed).progress(Progress::new(9)));
    assert_eq!(case.get().last_progress(), Some(&Progress::new(9)));
}

fn heartbeats_and_a_spell_of_unknown_do_not_put_off_the_running_deadline(place: &impl Place) {
    let (case, claim) = place.claimed(Encode);
    let lose_and_regain = || {
        case.run(|op, by| op.mark_unknown(by));
        assert_eq!(case.stands(), (Unknown, 1));
        case.through(&claim, |op, by| op.heartbeat(by));
    };
    place.advance(40 * MINUTE);
    lose_and_regain();
    case.falls_due_in(20 * MINUTE);
    assert_eq!(
        (case.stands(), case.last_entry().overdue()),
        ((Running, 1), Some(Overdue::Running))
    );
    lose_and_regain();
    assert!(!case.sweep());

    case.run(|op, by| op.release(by));
    case.claim("worker-2");
    case.falls_due_in(HOUR);
}

fn the_total_deadline_is_flagged_once_across_attempts_and_pauses(place: &impl Place) {
    let (case, _) = place.claimed(Encode);
    place.advance(MINUTE);
    case.run(|op, by| op.retry(by));
    case.pause(Pause::approval());
    case.falls_due_in(24 * HOUR - MINUTE);
    assert_eq!(case.get().status(place.now()).overdue(), [Overdue::Total]);
    case.run(|op, by| op.fail("too slow", by));
    assert_eq!(case.get().overdue(place.now()).count(), 0);
    case.run(|op, by| op.retry(by));
    assert_eq!(case.get().due_at(), None);
}

fn health_lists_work_that_hangs_and_a_fast_clock_is_corrected(place: &Stored) {
    let (case, encodes) = (place.accepted(Encode), place.tracker::<Encode>());
    case.run(|op, _| op.start(By::new("fast").at(START + YEAR)));
    assert_eq!(block_on(encodes.reschedule()).unwrap().done(), 1);
    place.advance(24 * HOUR);
    let health = block_on(encodes.health()).unwrap();
    let missed: Vec<_> = health.missed_deadlines().items().iter().map(|it| it.overdue()).collect();
    assert_eq!(missed, [Overdue::Running, Overdue::Total]);
}
