//! Waiting before a retry, and handing work back.

use std::{collections::HashSet, time::Duration};

use lifecycle_core::{
    Action, By, ClaimOutcome, Decision, Effect, ErrorKind, Finding, Lifecycle, Overdue, Pause,
    State::{AwaitingApproval, Canceled, Completed, Queued, Running},
    Timestamp, block_on,
};
use serde::{Deserialize, Serialize};

use crate::{
    jobs::{
        APPLIED, CANCELED_INSTEAD, HOUR, MINUTE, Plain, REPEATED, Render, SECOND, SILENCE, START,
        TICK, YEAR,
    },
    place::{Place, Stored},
};

#[derive(Lifecycle, Serialize, Deserialize)]
#[lifecycle(kind = "fetch", checkpoint = u32, edits = u64, takeover)]
#[lifecycle(backoff(initial = 1s, max = 1m), deadlines(queued = 10m, silence = SILENCE))]
struct Fetch;

scenarios! {
    anywhere: [
        each_retry_waits_twice_as_long_up_to_the_cap,
        nothing_starts_before_its_time_and_a_sweep_returns_it_once,
        the_wait_keeps_the_checkpoint_the_answer_and_the_edits,
        an_operator_cuts_the_wait_short,
        a_delay_that_overflows_is_capped,
        the_wait_outlasts_a_pause_and_a_spell_of_unknown,
        a_cancel_an_amendment_or_a_report_ends_the_wait,
        an_interruption_backs_off_and_a_takeover_does_not,
        three_deploys_spend_no_retry,
        a_release_leaves_an_effect_in_doubt_and_honors_a_cancel_request,
    ],
    stored: [a_wait_that_a_fast_clock_set_is_rescheduled, a_claim_releases_and_retries_durably],
}

fn each_retry_waits_twice_as_long_up_to_the_cap(place: &impl Place) {
    let case = place.accepted(Fetch);
    for seconds in [1, 2, 4, 8, 16, 32, 60, 60] {
        case.claim("worker");
        case.run(|op, by| op.release(by));
        case.claim("worker");
        case.run(|op, by| op.fail("503", by).and_then(|_| op.retry(by)));
        let (base, delay) = (seconds * SECOND, case.get().not_before().unwrap().since(place.now()));
        let allowed = if base < MINUTE { base..=base * 5 / 4 } else { base * 3 / 4..=base };
        assert!(allowed.contains(&delay), "{delay:?} is not in {allowed:?}");
        assert_eq!(case.last_entry().delay(), Some(delay));
        place.advance(delay);
    }
}

#[test]
fn jitter_follows_from_the_id_and_no_number_of_retries_overflows() {
    let last_wait = |id: u32| {
        let mut op = Fetch.accept(id.to_string(), By::new("api").at(START)).unwrap().erase();
        for hour in 0..200 {
            let by = By::new("worker").at(START + hour * HOUR);
            op.start(&by).and_then(|_| op.retry(&by)).unwrap();
        }
        op.not_before().unwrap().since(op.changed_at())
    };
    let waits: HashSet<_> = (0..20).map(last_wait).collect();
    assert!(waits.len() > 15 && waits.contains(&last_wait(7)));
    assert!(waits.iter().all(|wait| (45 * SECOND..=MINUTE).contains(wait)));
}

fn nothing_starts_before_its_time_and_a_sweep_returns_it_once(place: &impl Place) {
    let (case, _) = place.claimed(Fetch);
    case.run(|op, by| op.retry_after(HOUR, by));
    let status = case.get().status(START);
    assert_eq!((status.state(), status.not_before()), (Queued, Some(START + HOUR)));
    assert_eq!(status.sentence(), "Queued, to be tried again in 1h.");
    assert!(
        status.allowed().contains(&Action::Expedite) && !status.allowed().contains(&Action::Start)
    );
    assert!(case.last_entry().to_string().ends_with("retry, after 1h"));

    let almost = By::new("worker").at(START + HOUR - TICK);
    let early = case.unchanged_by(|| case.run(|op, _| op.claim(&almost)));
    assert_eq!(early, ClaimOutcome::NotYet(START + HOUR));
    case.refuses(ErrorKind::NotDue, |op, by| op.start(by));
    case.falls_due_in(HOUR);
    assert_eq!(case.get().status(place.now()).not_before(), None);
    case.falls_due_in(10 * MINUTE);
    assert_eq!(case.last_entry().overdue(), Some(Overdue::Queued));
    case.falls_due_in(10 * MINUTE);
    assert_eq!((case.claim("worker").attempt(), case.get().not_before()), (2, None));
}

fn the_wait_keeps_the_checkpoint_the_answer_and_the_edits(place: &impl Place) {
    let case = place.accepted(Fetch);
    let pause = case.pause(Pause::approval());
    case.run(|op, by| op.decide(Decision::approve(pause).edits(5), by));
    case.claim("worker");
    case.run(|op, by| op.checkpoint(&7, by).and_then(|_| op.retry(by)));
    place.advance(MINUTE);
    case.claim("worker");
    let op = case.get();
    assert_eq!((op.last_checkpoint().unwrap(), op.edits().unwrap()), (Some(7), Some(5)));
    assert_eq!(op.human_answer().unwrap().pause(), pause);
}

fn an_operator_cuts_the_wait_short(place: &impl Place) {
    let (case, _) = place.claimed(Plain);
    case.refuses(ErrorKind::IllegalMove, |op, by| op.expedite(by));
    case.run(|op, by| op.retry_after(YEAR, by));
    assert_eq!(case.run(|op, by| op.expedite(by)), APPLIED);
    assert_eq!(case.unchanged_by(|| case.run(|op, by| op.expedite(by))), REPEATED);
    assert_eq!((case.sweep(), case.sweep()), (true, false));
    assert_eq!(case.claim("worker").attempt(), 2);
}

fn a_delay_that_overflows_is_capped(place: &impl Place) {
    let (case, _) = place.claimed(Fetch);
    case.run(|op, by| op.retry_after(Duration::MAX, by));
    assert_eq!(case.run(|op, by| op.claim(by)), ClaimOutcome::NotYet(Timestamp::MAX));
    assert!(!case.sweep());
}

fn the_wait_outlasts_a_pause_and_a_spell_of_unknown(place: &impl Place) {
    let (case, _) = place.claimed(Fetch);
    case.run(|op, by| op.retry_after(HOUR, by));
    let pause = case.pause(Pause::approval());
    assert_eq!((case.stands(), case.get().not_before()), ((AwaitingApproval, 2), None));
    case.run(|op, by| op.decide(Decision::approve(pause), by));
    case.run(|op, by| op.mark_unknown(by).and_then(|_| op.reconcile(Finding::NeverRan, by)));
    assert_eq!(case.run(|op, by| op.claim(by)), ClaimOutcome::NotYet(START + HOUR));
}

fn a_cancel_an_amendment_or_a_report_ends_the_wait(place: &impl Place) {
    let (case, _) = place.claimed(Plain);
    case.run(|op, by| op.retry_after(HOUR, by));
    case.run(|op, by| op.amend(Queued, "go now", by));
    case.claim("worker");
    case.run(|op, by| op.retry_after(HOUR, by));
    case.observe(case.report(Running).attempt(4));
    assert_eq!((case.stands(), case.get().due_at()), ((Running, 4), None));
    case.run(|op, by| op.retry_after(HOUR, by).and_then(|_| op.request_cancel(by)));
    assert_eq!((case.stands(), case.get().due_at()), ((Canceled, 5), None));
}

fn an_interruption_backs_off_and_a_takeover_does_not(place: &impl Place) {
    let (case, _) = place.claimed(Fetch);
    place.advance(SILENCE);
    assert_eq!(case.claim("worker-2").attempt(), 2);
    case.run(|op, by| op.mark_unknown(by).and_then(|_| op.reconcile(Finding::Interrupted, by)));
    assert!(case.get().not_before() >= Some(place.now() + 2 * SECOND));
}

fn three_deploys_spend_no_retry(place: &impl Place) {
    let case = place.accepted(Render);
    for frame in 1..=3 {
        let claim = case.claim("worker");
        case.through(&claim, |op, by| op.checkpoint(&frame, by));
        // Even a worker that was taken for silent can hand its work back.
        case.falls_due_in(SILENCE);
        assert_eq!(case.through(&claim, |op, by| op.release(by)), APPLIED);
        assert_eq!((case.stands(), case.get().not_before()), ((Queued, frame + 1), None));
        case.refuses(ErrorKind::Superseded, |op, by| op.with_claim(&claim, |op| op.release(by)));
    }
    case.refuses(ErrorKind::IllegalMove, |op, by| op.release(by));
    case.claim("worker");
    case.run(|op, by| op.retry(by));
    case.claim("worker");
    case.refuses(ErrorKind::RetriesExhausted, |op, by| op.retry(by));
    assert_eq!(case.get().last_checkpoint().unwrap(), Some(3));
    case.run(|op, by| op.complete((), by));
    assert_eq!(case.stands(), (Completed, 5));
}

fn a_release_leaves_an_effect_in_doubt_and_honors_a_cancel_request(place: &impl Place) {
    let ((case, _), send) = (place.claimed(Plain), Effect::<()>::new("send"));
    case.run(|op, by| op.begin_effect(&send, &1, by).and_then(|_| op.release(by)));
    case.claim("worker-2");
    case.refuses(ErrorKind::EffectInDoubt, |op, by| op.begin_effect(&send, &1, by));
    case.run(|op, by| op.request_cancel(by));
    assert_eq!(case.run(|op, by| op.release(by)), CANCELED_INSTEAD);
}

fn a_wait_that_a_fast_clock_set_is_rescheduled(place: &Stored) {
    let ((case, _), fetches) = (place.claimed(Fetch), place.tracker::<Fetch>());
    case.run(|op, _| op.retry_after(HOUR, By::new("fast").at(START + YEAR)));
    let health = block_on(fetches.health()).unwrap();
    assert_eq!((health.future_dated().total(), health.backing_off()), (1, 1));
    assert!(health.to_string().contains("Backing off: 1"));
    assert_eq!(block_on(fetches.reschedule()).unwrap().done(), 1);
    case.falls_due_in(HOUR);
    case.claim("worker");
}

fn a_claim_releases_and_retries_durably(place: &Stored) {
    let ((case, claim), fetches) = (place.claimed(Fetch), place.tracker::<Fetch>());
    block_on(claim.release(&fetches)).unwrap();
    block_on(case.claim("worker-2").retry_after(&fetches, MINUTE)).unwrap();
    assert_eq!((case.stands(), case.get().not_before()), ((Queued, 3), Some(START + MINUTE)));
    assert_eq!(case.actions()[2..], [Action::Release, Action::Start, Action::Retry]);
}
