//! Asking the system that owns the work.

use lifecycle_core::{
    Action, ErrorKind, Lifecycle, Outcome, Pause, Reason, Report,
    State::{self, AwaitingApproval, Canceled, Completed, Failed, Queued, Running},
    States, Tracker, block_on,
};
use serde::{Deserialize, Serialize};

use crate::{
    jobs::{CANCELED_INSTEAD, OVERTAKEN, Payout, REPEATED, SECOND, SILENCE, START},
    place::{Case, ID, Place, Stored},
};

scenarios! {
    anywhere: [
        a_provider_that_keeps_saying_running_is_never_silent,
        it_follows_a_provider_that_went_back,
        an_answer_with_the_last_attempts_stamp_fails_no_retry,
        it_passes_no_approval,
        it_reopens_no_ending,
        it_honors_a_cancel_request_and_the_attempt,
    ],
    stored: [an_answer_that_was_overtaken_is_dropped, it_settles_a_tie_on_an_own_machine],
}

fn refresh(case: &Case<Payout, impl Place>, state: State) -> Outcome {
    case.run(|op, _| op.refresh(case.report(state)))
}

fn a_provider_that_keeps_saying_running_is_never_silent(place: &impl Place) {
    let (case, _) = place.claimed(Payout);
    for _ in 0..5 {
        place.advance(SILENCE - SECOND);
        assert!(!case.sweep());
        assert_eq!(refresh(&case, Running), Outcome::Confirmed(Reason::FreshEvidence));
    }
    case.falls_due_in(SILENCE);
    assert!(refresh(&case, Running).is_applied());
    assert_eq!(case.actions()[2..], [Action::Silence, Action::Refresh]);
}

fn it_follows_a_provider_that_went_back(place: &impl Place) {
    let case = place.accepted(Payout);
    case.observe(case.report(Running).sequence(4));
    assert!(refresh(&case, Queued).is_applied());
    case.unchanged_by(|| case.observe(case.report(Running).sequence(4)));
    assert!(case.observe(case.report(Running).sequence(5)).is_applied());
}

fn it_passes_no_approval(place: &impl Place) {
    let case = place.accepted(Payout);
    case.pause(Pause::approval());
    for state in [State::Accepted, Queued, Running, Completed] {
        assert_eq!(refresh(&case, state), Outcome::Conflict(Reason::PausePending));
    }
    assert_eq!(case.stands(), (AwaitingApproval, 1));
}

fn it_reopens_no_ending(place: &impl Place) {
    let (case, _) = place.claimed(Payout);
    assert!(refresh(&case, Failed).is_applied());
    assert_eq!(case.unchanged_by(|| refresh(&case, Failed)), REPEATED);
    for state in [Running, Completed] {
        assert_eq!(refresh(&case, state), Outcome::Conflict(Reason::AlreadyEnded));
    }
    case.run(|op, _| op.refresh(case.report(Failed).reason("no funds").permanent()));
    assert_eq!((case.get().reason(), case.get().is_final()), (Some("no funds"), true));
}

fn it_honors_a_cancel_request_and_the_attempt(place: &impl Place) {
    let (case, _) = place.claimed(Payout);
    case.run(|op, by| op.retry(by).and_then(|_| op.start(by)).and_then(|_| op.request_cancel(by)));
    case.unchanged_by(|| case.run(|op, _| op.refresh(case.report(Failed).attempt(1))));
    assert_eq!((refresh(&case, Queued), case.stands()), (CANCELED_INSTEAD, (Canceled, 2)));
}

fn an_answer_that_was_overtaken_is_dropped(place: &Stored) {
    let (case, payouts) = (place.accepted(Payout), place.tracker::<Payout>());
    let refreshed = block_on(payouts.refresh(ID, async |_| {
        case.claim("worker");
        Ok(Report::new(Queued, "poller"))
    }));
    assert_eq!((refreshed.unwrap().into_value(), case.stands()), (OVERTAKEN, (Running, 1)));
    let down = case.unchanged_by(|| block_on(payouts.refresh(ID, async |_| Err("502".into()))));
    assert_eq!(down.unwrap_err().kind(), ErrorKind::Probe);
}

#[derive(States, Clone, Copy, Debug, PartialEq)]
enum Standing {
    #[lifecycle(tag = 0, initial, to(PastDue, Closed))]
    Active,
    #[lifecycle(tag = 1, to(Closed), back(Active))]
    PastDue,
    #[lifecycle(tag = 2, terminal)]
    Closed,
}

#[derive(Lifecycle, Serialize, Deserialize)]
#[lifecycle(kind = "subscription", states = Standing)]
struct Subscription;

fn it_settles_a_tie_on_an_own_machine(place: &Stored) {
    let plans =
        Tracker::<Subscription, _>::new(place.store.clone()).with_clock(place.clock().clone());
    block_on(plans.create(ID, &Subscription, "api")).unwrap();
    let hear = |state| {
        let report = Report::new(state, "webhook").source_time(START);
        block_on(plans.update(ID, |op| op.observe(&report))).unwrap().operation().state()
    };
    assert_eq!([Standing::PastDue, Standing::Active].map(hear), [Standing::PastDue; 2]);
    let refreshed =
        block_on(plans.refresh(ID, async |_| Ok(Report::new(Standing::Active, "poller"))));
    assert_eq!(refreshed.unwrap().operation().state(), Standing::Active);
    assert_eq!(hear(Standing::PastDue), Standing::Active);

    block_on(plans.create("confirmed", &Subscription, "api")).unwrap();
    let tie = |state| Report::new(state, "webhook").source_time(START);
    block_on(plans.observe("confirmed", tie(Standing::Active))).unwrap();
    let active = async |_| Ok(Report::new(Standing::Active, "poller"));
    block_on(plans.refresh("confirmed", active)).unwrap();
    let late = block_on(plans.observe("confirmed", tie(Standing::PastDue))).unwrap();
    assert_eq!(late.operation().state(), Standing::Active);
}

fn an_answer_with_the_last_attempts_stamp_fails_no_retry(place: &impl Place) {
    let case = place.accepted(Payout);
    case.observe(case.report(Failed).sequence(5));
    case.run(|op, by| op.retry(by));
    let outcome = case.run(|op, _| op.refresh(case.report(Failed).sequence(5)));
    assert_eq!((outcome, case.stands()), (Outcome::Stale(Reason::EarlierAttempt), (Queued, 2)));
}
