//! Each deadline, to the microsecond.

use lifecycle_core::{
    Action, Outcome, Overdue, Pause, PauseReason, Reason, Standard,
    State::{Accepted, AwaitingApproval, Completed, Queued, Running, Unknown},
};

use crate::{
    jobs::{APPLIED, HOUR, MINUTE, Payout, Plain, SECOND, SILENCE, START, Urgent, YEAR},
    place::{Case, Place},
};

scenarios! {
    anywhere: [
        silence_is_unknown_and_the_same_worker_may_complete,
        a_ten_hour_job_that_sends_heartbeats_is_untouched,
        only_news_of_the_work_puts_off_silence,
        a_job_with_no_deadlines_is_never_due_while_a_provider_runs_it,
        each_long_wait_for_a_worker_is_flagged_once,
        a_long_pause_is_flagged_and_still_expires,
        a_timed_wait_is_not_overdue_before_its_time,
        a_timed_wait_with_no_time_is_flagged,
        an_ignored_cancel_request_is_flagged_once,
        an_amendment_clears_the_flags,
        one_sweep_does_all_that_is_due,
    ],
}

fn flags<J: Standard>(case: &Case<J, impl Place>) -> Vec<Overdue> {
    case.get().history().filter_map(|entry| entry.overdue()).collect()
}

fn silence_is_unknown_and_the_same_worker_may_complete(place: &impl Place) {
    let (case, claim) = place.claimed(Payout);
    case.falls_due_in(SILENCE);
    let op = case.get();
    assert_eq!((op.state(), op.confirmed_state()), (Unknown, Some(Running)));
    assert_eq!((op.updated_at(), case.last_entry().action()), (START, Action::Silence));

    assert_eq!(case.through(&claim, |op, by| op.complete("paid".into(), by)), APPLIED);
    assert_eq!((case.stands(), case.get().due_at()), ((Completed, 1), None));
}

fn a_ten_hour_job_that_sends_heartbeats_is_untouched(place: &impl Place) {
    let (case, claim) = place.claimed(Payout);
    while place.now() < START + 10 * HOUR {
        place.advance(SILENCE - SECOND);
        assert!(!case.sweep());
        let heard = case.through(&claim, |op, by| op.heartbeat(by));
        assert_eq!(heard, Outcome::Confirmed(Reason::Command));
    }
    assert_eq!(case.actions(), [Action::Accept, Action::Start]);
}

fn only_news_of_the_work_puts_off_silence(place: &impl Place) {
    let (case, _) = place.claimed(Payout);
    let is_news = |step: &dyn Fn() -> Outcome| {
        place.advance(SECOND);
        step();
        case.get().due_at() == Some(place.now() + SILENCE)
    };
    assert!(is_news(&|| case.run(|op, by| op.checkpoint(&1, by))));
    assert!(is_news(&|| case.run(|op, by| op.spend(1, by))));
    assert!(is_news(&|| case.observe(case.report(Running).sequence(5))));
    assert!(!is_news(&|| case.observe(case.report(Running).sequence(5))));
    assert!(!is_news(&|| case.run(|op, by| op.annotate("told the customer", by))));
    assert!(!is_news(&|| case.run(|op, by| op.set_budget(20, by))));
}

fn a_job_with_no_deadlines_is_never_due_while_a_provider_runs_it(place: &impl Place) {
    let case = place.accepted(Plain);
    assert_eq!(case.get().due_at(), None);
    case.observe(case.report(Running));
    place.advance(YEAR);
    assert!(!case.unchanged_by(|| case.sweep()));
}

fn each_long_wait_for_a_worker_is_flagged_once(place: &impl Place) {
    let case = place.accepted(Urgent);
    case.falls_due_in(10 * MINUTE);
    let op = case.get();
    assert_eq!((op.state(), op.due_at()), (Accepted, Some(START + 20 * MINUTE)));
    assert_eq!(op.overdue(place.now()).collect::<Vec<_>>(), [Overdue::Queued]);
    assert_eq!(op.overdue(START).count(), 0);

    case.run(|op, by| op.enqueue(by));
    case.falls_due_in(10 * MINUTE);
    assert_eq!((case.stands(), flags(&case)), ((Queued, 1), vec![Overdue::Queued; 2]));
}

fn a_long_pause_is_flagged_and_still_expires(place: &impl Place) {
    let case = place.accepted(Urgent);
    case.pause(Pause::approval().timeout(3 * HOUR));
    case.falls_due_in(HOUR);
    assert_eq!((case.stands(), flags(&case)), ((AwaitingApproval, 1), vec![Overdue::Parked]));
    case.falls_due_in(2 * HOUR);
    assert_eq!(case.last_entry().action(), Action::Expire);
}

fn a_timed_wait_is_not_overdue_before_its_time(place: &impl Place) {
    let case = place.accepted(Urgent);
    case.pause(Pause::new(PauseReason::ScheduledDelay).timeout(3 * HOUR));
    case.falls_due_in(3 * HOUR);
    assert_eq!((case.stands(), flags(&case)), ((Queued, 1), vec![]));
}

fn a_timed_wait_with_no_time_is_flagged(place: &impl Place) {
    let case = place.accepted(Urgent);
    case.pause(Pause::new(PauseReason::RateLimit));
    case.falls_due_in(HOUR);
    assert_eq!(flags(&case), [Overdue::Parked]);
}

fn an_ignored_cancel_request_is_flagged_once(place: &impl Place) {
    let (case, _) = place.claimed(Urgent);
    case.run(|op, by| op.request_cancel(by));
    case.falls_due_in(MINUTE);
    assert_eq!((case.stands(), flags(&case)), ((Running, 1), vec![Overdue::Cancel]));

    case.run(|op, by| op.mark_unknown(by));
    assert_eq!(case.get().overdue(place.now()).collect::<Vec<_>>(), [Overdue::Cancel]);
    case.falls_due_in(HOUR);
    assert_eq!(flags(&case), [Overdue::Cancel, Overdue::Reconcile]);
}

fn an_amendment_clears_the_flags(place: &impl Place) {
    let case = place.accepted(Urgent);
    for _ in 0..2 {
        case.run(|op, by| op.amend(Running, "it is running after all", by));
        case.run(|op, by| op.request_cancel(by));
        case.falls_due_in(MINUTE);
    }
    assert_eq!(flags(&case), [Overdue::Cancel; 2]);
}

fn one_sweep_does_all_that_is_due(place: &impl Place) {
    let (case, _) = place.claimed(Payout);
    case.run(|op, by| op.request_cancel(by));
    place.advance(YEAR);
    assert!(case.sweep());
    assert_eq!(case.actions()[3..], [Action::Silence, Action::Flag]);
    // The time to reconcile runs from when the silence was noticed.
    case.falls_due_in(15 * MINUTE);
    assert_eq!(flags(&case), [Overdue::Cancel, Overdue::Reconcile]);
    assert_eq!(case.stands(), (Unknown, 1));
}
