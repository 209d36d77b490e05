//! One host's clock is ahead of the others'.

use lifecycle_core::{
    Action, By, ClaimOutcome, Effect, EffectOutcome, ErrorKind, Intent, Overdue, Pause,
    PauseReason, Staleness,
    State::{AwaitingApproval, Queued, Running, Unknown},
    block_on,
};

use crate::{
    jobs::{HOUR, MINUTE, Payout, Render, SECOND, SILENCE, START, Urgent, YEAR},
    place::{ID, Place, Stored},
};

scenarios!(
    anywhere: [
        a_fast_note_turns_off_no_silence_deadline,
        a_fast_note_turns_off_no_other_deadline,
        a_new_segment_forgets_a_fast_heartbeat,
        a_slow_clock_does_not_silence_a_live_worker,
        an_effect_first_tried_in_the_future_is_not_repeated,
        an_effect_first_tried_in_the_future_is_not_taken_over,
    ],
    stored: [
        a_sign_of_life_in_the_future_is_shown_and_repaired,
        an_effect_begun_in_the_future_is_listed_until_it_is_repaired,
        a_pause_opened_in_the_future_is_repaired,
        a_pause_opened_in_the_future_is_repaired_after_a_retry,
    a_callback_wait_opened_in_the_future_is_repaired_after_the_providers_retry,
    a_rate_limit_opened_in_the_future_is_repaired_after_a_retry,
    a_rate_limit_is_repaired_though_the_fast_host_moved_it_again,
        a_fast_sweep_and_a_fast_cancel_request_are_repaired,
        a_wait_scheduled_in_the_future_stays_listed,
        a_fast_stamp_is_forgotten_by_the_repair,
        a_fast_note_does_not_put_off_a_purge,
    ],
);

const DAY: std::time::Duration = std::time::Duration::from_hours(24);
const SEND: Effect<()> = Effect::new("send").repeatable_for(HOUR);

fn fast() -> By<'static> {
    By::new("fast-host").at(START + YEAR)
}

fn a_fast_note_turns_off_no_silence_deadline(place: &impl Place) {
    let case = place.accepted(Payout);
    case.run(|op, _| op.annotate("looked at it", fast()));
    let claim = case.claim("worker-1");
    place.advance(20 * SECOND);
    case.through(&claim, |op, by| op.checkpoint(&1, by));
    place.advance(10 * SECOND);
    let status = case.get().status(place.now());
    assert_eq!(status.sentence(), "Running when last heard from, 10s ago.");

    case.falls_due_in(SILENCE - 10 * SECOND);
    let op = case.get();
    assert_eq!((op.state(), op.reconcile_by()), (Unknown, Some(place.now() + 15 * MINUTE)));
    assert!(op.history().map(|entry| entry.at()).is_sorted());
}

fn a_fast_note_turns_off_no_other_deadline(place: &impl Place) {
    let case = place.accepted(Urgent);
    let flagged_in = |time, deadline| {
        case.falls_due_in(time);
        assert_eq!(case.last_entry().overdue(), Some(deadline));
    };
    case.run(|op, _| op.annotate("looked at it", fast()));
    case.run(|op, by| op.enqueue(by));
    flagged_in(10 * MINUTE, Overdue::Queued);
    case.observe(case.report(AwaitingApproval));
    flagged_in(HOUR, Overdue::Parked);
    case.run(|op, by| op.start(by));
    case.run(|op, by| op.request_cancel(by));
    flagged_in(MINUTE, Overdue::Cancel);
}

fn a_new_segment_forgets_a_fast_heartbeat(place: &impl Place) {
    let (case, _) = place.claimed(Payout);
    case.run(|op, _| op.heartbeat(fast()));
    case.run(|op, by| op.retry(by));
    case.claim("worker-2");
    case.falls_due_in(SILENCE);
}

fn a_slow_clock_does_not_silence_a_live_worker(place: &impl Place) {
    let (case, _) = place.claimed(Payout);
    let slow = By::new("slow-host").at(START - DAY);
    case.run(|op, _| op.spend(1, &slow));
    case.run(|op, _| op.heartbeat(&slow));
    case.falls_due_in(SILENCE);
}

fn an_effect_first_tried_in_the_future_is_not_repeated(place: &impl Place) {
    let (case, _) = place.claimed(Payout);
    let ahead = By::new("fast-host").at(START + DAY);
    assert!(matches!(case.run(|op, _| op.begin_effect(&SEND, &(), &ahead)), Intent::Run(_)));
    case.run(|op, _| op.finish_effect(&SEND, &EffectOutcome::InDoubt, &ahead));
    place.advance(20 * HOUR);
    case.refuses(ErrorKind::EffectInDoubt, |op, by| op.begin_effect(&SEND, &(), by));

    // The date that it was given passes, but a correct clock has shown it to be false.
    case.run(|op, by| op.retry(by));
    place.advance(4 * HOUR + MINUTE);
    case.claim("worker-2");
    case.refuses(ErrorKind::EffectInDoubt, |op, by| op.begin_effect(&SEND, &(), by));
}

fn an_effect_first_tried_in_the_future_is_not_taken_over(place: &impl Place) {
    let (case, _) = place.claimed(Render);
    let _ = case.run(|op, _| op.begin_effect(&SEND, &(), By::new("fast").at(START + DAY)));
    place.advance(20 * HOUR);
    case.run(|op, by| op.mark_unknown(by));
    case.run(|op, by| op.reconcile(lifecycle_core::Finding::Running, by));
    place.advance(SILENCE);
    assert_eq!(case.run(|op, by| op.claim(by)), ClaimOutcome::NeedsReconciling);
    assert!(case.actions().contains(&Action::Silence));
}

fn a_sign_of_life_in_the_future_is_shown_and_repaired(place: &Stored) {
    let ((case, _), payouts) = (place.claimed(Payout), place.tracker::<Payout>());
    case.run(|op, _| op.checkpoint(&1, fast()));
    case.run(|op, _| op.heartbeat(fast()));
    let status = case.get().status(place.now());
    assert_eq!(status.staleness(), Some(Staleness::FutureDated));
    assert!(status.sentence().contains("dated 365d in the future"), "{status}");
    let health = block_on(payouts.health()).unwrap();
    let [listed] = health.future_dated().items() else { panic!("{health}") };
    assert_eq!((listed.id(), listed.state(), listed.dated()), (ID, Running, START + YEAR));
    assert!(health.to_string().contains("correct the clock"));
    assert_eq!(serde_json::json!(health)["future_dated"]["total"], 1);

    assert_eq!(block_on(payouts.reschedule()).unwrap().done(), 1);
    assert!(block_on(payouts.health()).unwrap().future_dated().is_empty());
    case.falls_due_in(SILENCE);
    assert_eq!(case.stands(), (Unknown, 1));
}

fn an_effect_begun_in_the_future_is_listed_until_it_is_repaired(place: &Stored) {
    const PAY: Effect<()> = Effect::new("pay").takes_up_to(MINUTE);
    let ((case, _), payouts) = (place.claimed(Payout), place.tracker::<Payout>());
    assert!(matches!(case.run(|op, _| op.begin_effect(&PAY, &(), fast())), Intent::Run(_)));
    case.run(|op, by| op.mark_unknown(by));
    place.advance(HOUR);
    assert_eq!(block_on(payouts.health()).unwrap().future_dated().total(), 1);

    assert_eq!(block_on(payouts.reschedule()).unwrap().done(), 1);
    assert!(block_on(payouts.health()).unwrap().future_dated().is_empty());
    case.refuses(ErrorKind::NotDue, |op, by| op.reconcile_effect(&PAY, &EffectOutcome::Failed, by));
    place.advance(MINUTE);
    assert!(case.run(|op, by| op.reconcile_effect(&PAY, &EffectOutcome::Failed, by)).is_applied());
}

fn a_pause_opened_in_the_future_is_repaired(place: &Stored) {
    let case = place.accepted(Payout);
    case.run(|op, _| op.pause(Pause::approval().timeout(HOUR), fast()));
    assert_eq!(block_on(place.tracker::<Payout>().reschedule()).unwrap().done(), 1);
    case.falls_due_in(HOUR);
    assert_eq!(case.last_entry().action(), Action::Expire);
}

fn a_pause_opened_in_the_future_is_repaired_after_a_retry(place: &Stored) {
    let case = place.accepted(Payout);
    case.run(|op, _| op.pause(Pause::approval().timeout(HOUR), fast()));
    case.run(|op, by| op.fail("it looks stuck", by));
    case.run(|op, by| op.retry(by));
    repair_payout(place);
    case.falls_due_in(HOUR);
    assert_eq!(case.last_entry().action(), Action::Expire);
}

/// Checks that health lists the payout until `reschedule` has repaired it.
#[track_caller]
fn repair_payout(place: &Stored) {
    let payouts = place.tracker::<Payout>();
    let misdated = || block_on(payouts.health()).unwrap().future_dated().total();
    assert_eq!(misdated(), 1);
    assert_eq!(block_on(payouts.reschedule()).unwrap().done(), 1);
    assert_eq!(misdated(), 0);
}

fn a_callback_wait_opened_in_the_future_is_repaired_after_the_providers_retry(place: &Stored) {
    let case = place.accepted(Payout);
    case.run(|op, _| op.pause(Pause::callback().timeout(HOUR), fast()));
    place.advance(MINUTE);
    case.observe(case.report(Running).attempt(2));
    assert_eq!(case.stands(), (AwaitingApproval, 2));
    repair_payout(place);
    case.falls_due_in(HOUR);
    assert_eq!(case.stands(), (Unknown, 2));
}

fn a_rate_limit_opened_in_the_future_is_repaired_after_a_retry(place: &Stored) {
    let case = place.accepted(Payout);
    case.run(|op, _| op.pause(Pause::new(PauseReason::RateLimit).timeout(HOUR), fast()));
    place.advance(MINUTE);
    case.run(|op, by| op.fail("it looks stuck", by));
    case.run(|op, by| op.retry(by));
    repair_payout(place);
    case.falls_due_in(HOUR);
    assert_eq!(case.stands(), (Queued, 2));
}

fn a_rate_limit_is_repaired_though_the_fast_host_moved_it_again(place: &Stored) {
    let case = place.accepted(Payout);
    case.run(|op, _| op.pause(Pause::new(PauseReason::RateLimit).timeout(HOUR), fast()));
    case.run(|op, _| op.fail("it looks stuck", fast()));
    case.run(|op, by| op.retry(by));
    repair_payout(place);
    case.falls_due_in(HOUR);
    assert_eq!(case.stands(), (Queued, 2));
}

fn a_fast_sweep_and_a_fast_cancel_request_are_repaired(place: &Stored) {
    let (case, jobs) = (place.accepted(Urgent), place.tracker::<Urgent>());
    let repair = || {
        assert_eq!(block_on(jobs.health()).unwrap().future_dated().total(), 1);
        assert_eq!(block_on(jobs.reschedule()).unwrap().done(), 1);
    };
    assert!(case.run(|op, _| op.sweep(fast())));
    repair();
    case.falls_due_in(20 * MINUTE);
    case.claim("worker-1");
    case.run(|op, _| op.request_cancel(fast()));
    repair();
    case.falls_due_in(MINUTE);
}

fn a_fast_stamp_is_forgotten_by_the_repair(place: &Stored) {
    let case = place.accepted(Payout);
    case.observe(lifecycle_core::Report::new(Running, fast()).source_time(START + YEAR));
    assert_eq!(block_on(place.tracker::<Payout>().reschedule()).unwrap().done(), 1);
    assert!(case.observe(case.report(AwaitingApproval).source_time(START)).is_applied());
}

fn a_fast_note_does_not_put_off_a_purge(place: &Stored) {
    let case = place.accepted(Payout);
    case.run(|op, _| op.annotate("looked at it", fast()));
    case.run(|op, by| op.cancel(by));
    let purged = |before| block_on(place.tracker::<Payout>().purge_ended(before)).unwrap().done();
    assert_eq!((purged(START), purged(START + HOUR)), (0, 1));
}

fn a_wait_scheduled_in_the_future_stays_listed(place: &Stored) {
    let (case, payouts) = (place.accepted(Payout), place.tracker::<Payout>());
    let wait = Pause::new(PauseReason::ScheduledDelay).timeout(MINUTE);
    case.run(|op, _| op.pause(wait.clone(), fast()));
    assert!(block_on(payouts.reschedule()).unwrap().failures().is_empty());
    assert_eq!(block_on(payouts.health()).unwrap().future_dated().total(), 1);
}
