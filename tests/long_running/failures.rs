//! Failures that are permanent, or have a typed error.

use lifecycle_core::{
    ErrorKind, Failure, Lifecycle, Outcome, Pause, Reason,
    State::{Canceled, Completed, Failed, Queued, Running},
    block_on,
};
use serde::{Deserialize, Serialize};

use crate::{
    jobs::{APPLIED, CANCELED_INSTEAD, REPEATED},
    place::{ID, Place, Stored},
};

#[derive(Lifecycle, Serialize, Deserialize)]
#[lifecycle(kind = "download", error = u16)]
struct Download;

const FILLED_IN: Outcome = Outcome::Confirmed(Reason::MissingData);

scenarios! {
    anywhere: [
        a_permanent_failure_is_final_until_it_is_amended,
        an_error_belongs_to_its_attempt,
        a_later_command_makes_a_failure_permanent,
        a_later_report_makes_a_failure_permanent,
        an_earlier_attempts_permanent_failure_is_stale,
        a_cancel_request_keeps_the_error,
    ],
    stored: [a_claim_repeats_its_failure_safely, a_permanent_failure_at_a_pause_can_be_purged],
}

fn gone() -> Failure<u16> {
    Failure::new("gone").error(410).permanent()
}

fn a_permanent_failure_is_final_until_it_is_amended(place: &impl Place) {
    let (case, _) = place.claimed(Download);
    assert_eq!(case.run(|op, by| op.fail_with(gone(), by)), APPLIED);
    let op = case.get();
    assert_eq!((op.is_final(), op.reason(), op.error().unwrap()), (true, Some("gone"), Some(410)));
    assert_eq!(op.status(place.now()).sentence(), "Failed permanently.");
    assert!(case.last_entry().to_string().ends_with("fail \"gone\", permanent"));
    case.refuses(ErrorKind::PermanentFailure, |op, by| op.retry(by));
    assert_eq!(
        case.observe(case.report(Running).attempt(2)),
        Outcome::Conflict(Reason::AlreadyEnded)
    );

    case.run(|op, by| op.amend(Failed, "the page is back", by));
    assert_eq!(case.get().error().unwrap(), None);
    assert_eq!(case.run(|op, by| op.retry(by)), APPLIED);
}

fn an_error_belongs_to_its_attempt(place: &impl Place) {
    let (case, _) = place.claimed(Download);
    case.run(|op, by| op.fail_with(Failure::new("busy").error(503), by));
    assert_eq!((case.get().is_final(), case.get().error().unwrap()), (false, Some(503)));
    case.run(|op, by| op.retry(by).and_then(|_| op.fail("lost", by)));
    assert_eq!(case.get().error().unwrap(), None);
}

fn a_later_command_makes_a_failure_permanent(place: &impl Place) {
    let (case, _) = place.claimed(Download);
    case.run(|op, by| op.fail("first", by));
    assert_eq!(case.run(|op, by| op.fail_with(gone(), by)), APPLIED);
    let op = case.get();
    assert_eq!((op.is_final(), op.reason(), op.error().unwrap()), (true, Some("first"), Some(410)));
}

fn a_later_report_makes_a_failure_permanent(place: &impl Place) {
    let (case, _) = place.claimed(Download);
    case.observe(case.report(Failed));
    let last_word = || case.report(Failed).permanent().error(&410);
    assert_eq!(case.observe(last_word()), FILLED_IN);
    assert!(case.get().is_final() && case.last_entry().is_permanent());
    assert_eq!(case.unchanged_by(|| case.observe(last_word())), REPEATED);
    assert_eq!(case.unchanged_by(|| case.observe(case.report(Failed).error(&500))), REPEATED);
    case.refuses(ErrorKind::InvalidInput, |op, _| op.observe(case.report(Completed).permanent()));
}

fn an_earlier_attempts_permanent_failure_is_stale(place: &impl Place) {
    let (case, _) = place.claimed(Download);
    case.run(|op, by| op.retry(by));
    case.unchanged_by(|| case.observe(case.report(Failed).attempt(1).permanent()));
    assert_eq!(case.stands(), (Queued, 2));
    assert!(case.observe(case.report(Failed).attempt(2).permanent()).is_applied());
    assert!(case.get().is_final() && case.last_entry().is_permanent());
}

fn a_cancel_request_keeps_the_error(place: &impl Place) {
    let (case, _) = place.claimed(Download);
    case.run(|op, by| op.request_cancel(by));
    assert_eq!(case.run(|op, by| op.fail_with(gone(), by)), CANCELED_INSTEAD);
    assert_eq!((case.stands(), case.get().error().unwrap()), ((Canceled, 1), Some(410)));
}

fn a_claim_repeats_its_failure_safely(place: &Stored) {
    let ((case, claim), downloads) = (place.claimed(Download), place.tracker::<Download>());
    let fail = || block_on(claim.fail_with(&downloads, gone())).unwrap().into_value();
    assert_eq!((fail(), case.unchanged_by(fail)), (APPLIED, REPEATED));
}

fn a_permanent_failure_at_a_pause_can_be_purged(place: &Stored) {
    let case = place.accepted(Download);
    case.pause(Pause::approval());
    case.run(|op, by| op.fail_with(gone(), by));
    block_on(place.tracker::<Download>().purge(ID)).unwrap();
}
