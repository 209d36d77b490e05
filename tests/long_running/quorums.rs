//! Pauses and questions that need several people.

use lifecycle_core::{
    Action, BoxError, Cause, Command, Decision, Digest, Effect, ErrorKind, Intent, Lifecycle,
    Pause, PauseId, PauseReason, Resolution,
    State::{AwaitingApproval, Canceled, Queued},
    Status, block_on,
};
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::{
    jobs::{HOUR, Payout},
    place::{Case, Place, Stored},
};

scenarios! {
    anywhere: [
        only_the_last_of_the_different_people_lets_it_go_on,
        any_refusal_refuses_and_a_rerun_counts_afresh,
        a_yes_too_few_at_the_deadline_is_an_expiry,
        terms_that_nobody_could_meet_are_refused,
        an_effect_takes_no_approval_from_fewer_people_than_it_demands,
        all_must_agree_on_any_edits,
        each_question_has_its_own_approvers,
        a_guard_sees_the_decision_and_who_has_said_yes,
    ],
    stored: [health_counts_what_is_partly_approved],
}

const PAY: Effect<()> = Effect::new("pay").needs_approvers(2);

fn digest() -> Digest {
    Digest::of(&2500_u64).unwrap()
}

fn two() -> Pause {
    Pause::approval().digest(digest()).approvers(2).excluding("requester")
}

fn yes(pause: PauseId) -> Decision<u64> {
    Decision::approve(pause).digest(digest())
}

fn say(case: &Case<Payout, impl Place>, who: &'static str, decision: Decision<u64>) {
    case.run(|op, _| op.decide(&decision, case.by(who)));
}

fn may_pay(case: &Case<Payout, impl Place>, cents: u64) -> bool {
    match case.attempt(|op, by| op.begin_effect(&PAY, &cents, by)) {
        Err(error) if error.kind() == ErrorKind::NotApproved => false,
        begun => matches!(begun.unwrap(), Intent::Run(_)),
    }
}

fn only_the_last_of_the_different_people_lets_it_go_on(place: &impl Place) {
    let case = place.accepted(Payout);
    let pause = case.pause(two());
    case.refuses(ErrorKind::ExcludedApprover, |op, _| op.decide(yes(pause), case.by("requester")));
    say(&case, "finance", yes(pause));
    case.refuses(ErrorKind::SameApprover, |op, _| op.decide(yes(pause), case.by("finance")));
    assert!(case.last_entry().to_string().ends_with("by finance: endorse, pause #2"));

    let status = case.get().status(place.now());
    assert_eq!(
        status.sentence(),
        "Paused for 0s, waiting for 1 more of the 2 approvals that it needs."
    );
    let quorum = json!({ "needed": 2, "excluded": ["requester"], "approvers": ["finance"] });
    assert_eq!(json!(status)["blocker"]["quorum"], quorum);
    let read: Status = serde_json::from_value(json!(status)).unwrap();
    assert_eq!(read.blocker(), status.blocker());

    case.run(|op, by| op.fail("the host died", by).and_then(|_| op.retry(by)));
    assert_eq!(case.stands(), (AwaitingApproval, 2));
    say(&case, "audit", yes(pause));
    case.claim("worker");
    assert!(may_pay(&case, 2500));
}

fn any_refusal_refuses_and_a_rerun_counts_afresh(place: &impl Place) {
    let case = place.accepted(Payout);
    let mut pause = case.pause(two());
    for refuser in ["audit", "finance", "requester"] {
        say(&case, "finance", yes(pause));
        assert_eq!(case.get().state(), AwaitingApproval);
        say(&case, refuser, Decision::refuse(pause).digest(digest()));
        assert_eq!((case.get().state(), case.get().cause()), (Canceled, Some(Cause::Refused)));

        case.run(|op, by| op.rerun(by));
        pause = case.get().pending_pause().unwrap().id();
        case.refuses(ErrorKind::ExcludedApprover, |op, _| {
            op.decide(yes(pause), case.by("requester"))
        });
    }
}

fn a_yes_too_few_at_the_deadline_is_an_expiry(place: &impl Place) {
    let case = place.accepted(Payout);
    say(&case, "finance", yes(case.pause(two().timeout(HOUR))));
    case.falls_due_in(HOUR);
    assert_eq!(case.get().cause(), Some(Cause::Expired));
}

fn terms_that_nobody_could_meet_are_refused(place: &impl Place) {
    let (case, _) = place.claimed(Payout);
    let crowd = (0..65).fold(Pause::approval(), |pause, n| pause.excluding(n.to_string()));
    for (pause, kind) in [
        (two().approvers(0), ErrorKind::EmptyQuorum),
        (two().excluding(""), ErrorKind::InvalidInput),
        (Pause::new(PauseReason::RateLimit).approvers(2), ErrorKind::InvalidInput),
        (crowd, ErrorKind::Limit),
    ] {
        case.refuses(kind, |op, by| op.pause(pause.clone(), by));
    }
    let free = Effect::<()>::new("pay").needs_approvers(0);
    case.refuses(ErrorKind::EmptyQuorum, |op, by| op.begin_effect(&free, &1, by));
}

fn an_effect_takes_no_approval_from_fewer_people_than_it_demands(place: &impl Place) {
    let case = place.accepted(Payout);
    say(&case, "finance", yes(case.pause(two().approvers(1))));
    say(&case, "audit", yes(case.pause(two().approvers(1))));
    let asked = Pause::approval().question("pay", "Pay?", digest());
    say(&case, "finance", yes(case.pause(asked)).question("pay"));
    case.claim("worker");
    assert!(!may_pay(&case, 2500));

    let pause = case.pause(two().approvers(3));
    ["finance", "audit", "legal"].into_iter().for_each(|who| say(&case, who, yes(pause)));
    case.claim("worker");
    assert!(may_pay(&case, 2500));
    let other = Effect::<()>::new("other").needs_approvers(2);
    case.refuses(ErrorKind::NotApproved, |op, by| op.begin_effect(&other, &2500, by));
}

fn all_must_agree_on_any_edits(place: &impl Place) {
    let case = place.accepted(Payout);
    let pause = case.pause(two());
    say(&case, "finance", yes(pause).edits(2000));
    for other in [yes(pause), yes(pause).edits(9000)] {
        case.refuses(ErrorKind::WrongDigest, |op, by| op.decide(&other, by));
    }
    say(&case, "audit", yes(pause).edits(2000));
    case.claim("worker");
    assert_eq!((may_pay(&case, 2500), may_pay(&case, 2000)), (false, true));
}

fn each_question_has_its_own_approvers(place: &impl Place) {
    let case = place.accepted(Payout);
    let both =
        Pause::approval().question("pay", "Pay?", digest()).question("tip", "Tip?", digest());
    let pause = case.pause(both.approvers(2));
    say(&case, "finance", yes(pause).question("pay"));
    say(&case, "finance", yes(pause).question("tip"));
    say(&case, "audit", yes(pause).question("pay"));
    assert_eq!(
        case.get().status(place.now()).sentence(),
        "Paused for 0s, waiting for decisions on 1 of its 2 questions, with 1 of the 2 approvals still to come."
    );
    say(&case, "audit", Decision::refuse(pause).question("tip").digest(digest()));
    assert_eq!(case.get().answer_to("tip").unwrap().resolution(), Resolution::Refused);
    case.claim("worker");
    assert!(may_pay(&case, 2500));
}

fn a_guard_sees_the_decision_and_who_has_said_yes(place: &impl Place) {
    #[derive(Lifecycle, Serialize, Deserialize)]
    #[lifecycle(kind = "wire", edits = u64, guard = manager_last)]
    struct Wire;

    fn manager_last(command: &Command<'_, Wire>) -> Result<(), BoxError> {
        if command.edits()?.is_some_and(|cents| cents > 2500) {
            return Err("the sum may only go down".into());
        }
        let is_yes = command.resolution() == Some(Resolution::Approved);
        if is_yes && command.approvers() == ["clerk"] && command.actor() != "manager" {
            return Err("a manager must follow the clerk".into());
        }
        Ok(())
    }

    let case = place.accepted(Wire);
    let pause = case.pause(two());
    case.refuses(ErrorKind::Guard, |op, _| op.decide(yes(pause).edits(9000), case.by("clerk")));
    case.run(|op, _| op.decide(yes(pause), case.by("clerk")));
    case.refuses(ErrorKind::Guard, |op, _| op.decide(yes(pause), case.by("intern")));
    case.run(|op, _| op.decide(yes(pause), case.by("manager")));
    assert_eq!(case.get().state(), Queued);
    assert_eq!(case.actions()[2..], [Action::Endorse, Action::Decide]);
}

fn health_counts_what_is_partly_approved(place: &Stored) {
    let (case, health) =
        (place.accepted(Payout), || block_on(place.tracker::<Payout>().health()).unwrap());
    let pause = case.pause(two());
    assert_eq!(health().partly_approved(), 0);
    say(&case, "finance", yes(pause));
    assert!(health().to_string().contains("Partly approved: 1"));
}
