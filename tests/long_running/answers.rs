//! What a person said, and when it is too late to say it.

use lifecycle_core::{
    Action, Decision, Digest, Effect, ErrorKind, Intent, Pause, PauseReason, Resolution,
    State::AwaitingApproval,
};

use crate::{
    jobs::{HOUR, MINUTE, Payout, TICK},
    place::Place,
};

scenarios!(anywhere: [
    an_edit_outlasts_every_wait_that_is_not_for_a_person,
    a_refusal_outlasts_a_timed_wait,
    a_decision_with_edits_replaces_them_at_any_pause,
    another_systems_yes_is_no_persons_answer,
    a_wait_that_elapses_withdraws_no_approval,
    a_decision_is_taken_until_the_deadline_and_no_longer,
    going_back_to_a_pause_does_not_revive_it,
]);

const PAY: Effect<String> = Effect::new("pay").needs_approval();

fn proposal(cents: u64) -> Digest {
    Digest::of(&cents).unwrap()
}

fn an_edit_outlasts_every_wait_that_is_not_for_a_person(place: &impl Place) {
    let case = place.accepted(Payout);
    let asked = case.pause(Pause::approval().digest(proposal(9000)));
    case.run(|op, by| op.decide(Decision::approve(asked).digest(proposal(9000)).edits(2500), by));
    for reason in [PauseReason::RateLimit, PauseReason::ScheduledDelay, PauseReason::ExternalSystem]
    {
        case.pause(Pause::new(reason).timeout(MINUTE).always_resume());
        case.falls_due_in(MINUTE);
        let cut_short = case.pause(Pause::new(reason));
        case.run(|op, by| op.decide(Decision::approve(cut_short), by));

        let op = case.get();
        assert_eq!(op.edits().unwrap(), Some(2500), "{reason}");
        assert_eq!(op.answer().unwrap().pause(), cut_short);
        assert_eq!(op.human_answer().unwrap().pause(), asked);
    }
    case.refuses(ErrorKind::AlreadyResolved, |op, by| op.decide(Decision::approve(asked), by));
    case.claim("worker-1");
    assert!(matches!(case.run(|op, by| op.begin_effect(&PAY, &2500, by)), Intent::Run(_)));
}

fn a_refusal_outlasts_a_timed_wait(place: &impl Place) {
    let case = place.accepted(Payout);
    let asked = case.pause(Pause::approval().always_resume());
    case.run(|op, _| op.decide(Decision::refuse(asked), case.by("reviewer")));
    case.pause(Pause::new(PauseReason::RateLimit).timeout(MINUTE));
    case.falls_due_in(MINUTE);
    let op = case.get();
    let answer = op.human_answer().unwrap();
    assert_eq!((answer.resolution(), answer.actor()), (Resolution::Refused, "reviewer"));

    let again = case.pause(Pause::approval());
    case.run(|op, by| op.decide(Decision::approve(again), by));
    assert_eq!(case.get().human_answer().unwrap().pause(), again);
}

fn a_decision_with_edits_replaces_them_at_any_pause(place: &impl Place) {
    let case = place.accepted(Payout);
    for (reason, cents) in [(PauseReason::HumanInput, 1), (PauseReason::RateLimit, 2)] {
        let id = case.pause(Pause::new(reason));
        case.run(|op, by| op.decide(Decision::approve(id).edits(cents), by));
        let op = case.get();
        assert_eq!((op.edits().unwrap(), op.human_answer().unwrap().pause()), (Some(cents), id));
    }
}

fn another_systems_yes_is_no_persons_answer(place: &impl Place) {
    let case = place.accepted(Payout);
    let id = case.pause(Pause::new(PauseReason::ExternalSystem));
    case.run(|op, by| op.decide(Decision::approve(id), by));
    assert_eq!(case.get().human_answer(), None);
}

fn a_wait_that_elapses_withdraws_no_approval(place: &impl Place) {
    let case = place.accepted(Payout);
    let id = case.pause(Pause::approval().digest(proposal(2500)));
    case.run(|op, by| op.decide(Decision::approve(id).digest(proposal(2500)), by));
    case.pause(Pause::new(PauseReason::ScheduledDelay).digest(proposal(2500)).timeout(HOUR));
    case.falls_due_in(HOUR);
    case.claim("worker-1");
    assert!(matches!(case.run(|op, by| op.begin_effect(&PAY, &2500, by)), Intent::Run(_)));
}

fn a_decision_is_taken_until_the_deadline_and_no_longer(place: &impl Place) {
    let case = place.accepted(Payout);
    let may_decide = || case.get().status(place.now()).allowed().contains(&Action::Decide);
    let id = case.pause(Pause::approval().timeout(5 * MINUTE));
    place.advance(5 * MINUTE - TICK);
    assert!(may_decide());
    case.run(|op, by| op.decide(Decision::approve(id), by));

    let id = case.pause(Pause::approval().timeout(5 * MINUTE));
    place.advance(5 * MINUTE);
    for is_swept in [false, true] {
        assert!(!may_decide());
        for decision in [Decision::approve(id), Decision::refuse(id)] {
            let message =
                case.refuses(ErrorKind::AlreadyResolved, |op, by| op.decide(&decision, by));
            assert!(message.contains("expired"), "{message}");
        }
        assert_eq!(case.sweep(), !is_swept);
    }
}

fn going_back_to_a_pause_does_not_revive_it(place: &impl Place) {
    let case = place.accepted(Payout);
    let id = case.pause(Pause::approval().timeout(MINUTE));
    case.run(|op, by| op.fail("the host died", by));
    place.advance(HOUR);
    case.run(|op, by| op.retry(by));
    case.refuses(ErrorKind::AlreadyResolved, |op, by| op.decide(Decision::approve(id), by));
    case.run(|op, by| op.amend(AwaitingApproval, "ask again", by));
    case.refuses(ErrorKind::AlreadyResolved, |op, by| op.decide(Decision::approve(id), by));
}
