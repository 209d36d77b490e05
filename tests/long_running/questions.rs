//! Several questions in one pause.

use lifecycle_core::{
    Decision, Digest, Effect, EffectOutcome, Error, ErrorKind, Intent, Pause, PauseId, PauseReason,
    Resolution,
    State::{AwaitingApproval, Queued},
    block_on,
    limits::MAX_QUESTIONS,
};
use serde_json::json;

use crate::{
    jobs::{HOUR, Payout},
    place::{Case, Place, Stored},
};

scenarios! {
    anywhere: [
        each_has_its_own_prompt,
        each_is_decided_apart_and_a_refusal_cancels_nothing,
        an_approval_serves_only_its_own_effect,
        edits_take_the_place_of_one_proposal_and_outlast_the_next_pause,
        the_deadline_resumes_with_what_was_decided,
        a_wrong_decision_changes_nothing,
        malformed_questions_are_refused,
        every_answer_of_the_largest_pause_is_kept,
        a_retry_comes_back_to_the_open_questions,
        an_amendment_or_a_second_asking_withdraws_an_approval,
        a_no_withdraws_a_whole_pauses_yes_to_the_same_arguments,
        a_yes_from_before_a_revocation_serves_no_new_run,
    ],
    stored: [health_counts_the_open_questions],
}

fn digest(cents: u64) -> Digest {
    Digest::of(&cents).unwrap()
}

fn both() -> Pause {
    Pause::approval().question("refund", "Refund?", digest(25)).question(
        "credit",
        "Credit?",
        digest(10),
    )
}

fn yes(pause: PauseId, name: &str, cents: u64) -> Decision<u64> {
    Decision::approve(pause).question(name).digest(digest(cents))
}

fn no(pause: PauseId, name: &str, cents: u64) -> Decision<u64> {
    Decision::refuse(pause).question(name).digest(digest(cents))
}

fn decide(case: &Case<Payout, impl Place>, decision: Decision<u64>, who: &'static str) {
    case.run(|op, _| op.decide(&decision, case.by(who)));
}

/// Whether the effect may run with these arguments. Only a missing approval may stop it.
fn may_run(case: &Case<Payout, impl Place>, name: &'static str, cents: u64) -> bool {
    let effect = Effect::<()>::new(name).needs_approval();
    match case.attempt(|op, by| op.begin_effect(&effect, &cents, by)).as_ref().map_err(Error::kind)
    {
        Ok(Intent::Run(_)) => true,
        Err(ErrorKind::NotApproved) => false,
        other => panic!("{other:?}"),
    }
}

fn each_has_its_own_prompt(place: &impl Place) {
    let case = place.accepted(Payout);
    case.pause(both());
    let op = case.get();
    let asked = op.pending_pause().unwrap().questions().iter().map(|it| (it.name(), it.prompt()));
    assert_eq!(asked.collect::<Vec<_>>(), [("refund", "Refund?"), ("credit", "Credit?")]);
}

fn each_is_decided_apart_and_a_refusal_cancels_nothing(place: &impl Place) {
    let (case, _) = place.claimed(Payout);
    let pause = case.pause(both());
    decide(&case, no(pause, "credit", 10), "support");
    let status = case.get().status(place.now());
    assert_eq!(
        status.sentence(),
        "Paused for 0s, waiting for a person's decision on 1 of its 2 questions."
    );
    assert_eq!(json!(status)["blocker"]["questions"][1]["resolution"], "refused");
    assert!(
        case.last_entry().to_string().ends_with("decide_question \"credit\", pause #3 refused")
    );

    decide(&case, yes(pause, "refund", 25), "finance");
    let op = case.get();
    assert_eq!((op.state(), op.answer().unwrap().resolution()), (Queued, Resolution::Decided));
    assert_eq!(
        ["credit", "refund"].map(|it| op.answer_to(it).unwrap().actor()),
        ["support", "finance"]
    );
    case.claim("worker-2");
    assert_eq!((may_run(&case, "credit", 10), may_run(&case, "refund", 25)), (false, true));
}

fn an_approval_serves_only_its_own_effect(place: &impl Place) {
    let case = place.accepted(Payout);
    let same = |pause: Pause, name| pause.question(name, "?", digest(7));
    let pause = case.pause(["delete", "read", "copy"].into_iter().fold(Pause::approval(), same));
    decide(&case, no(pause, "delete", 7), "support");
    decide(&case, yes(pause, "read", 7), "support");
    decide(&case, no(pause, "copy", 7), "support");
    case.claim("worker");
    let allowed = ["delete", "copy", "other", "read"].map(|name| may_run(&case, name, 7));
    assert_eq!(allowed, [false, false, false, true]);
}

fn edits_take_the_place_of_one_proposal_and_outlast_the_next_pause(place: &impl Place) {
    let case = place.accepted(Payout);
    let pause = case.pause(both());
    decide(&case, yes(pause, "refund", 25).edits(20), "finance");
    decide(&case, yes(pause, "credit", 10).edits(9), "finance");
    let again = case.pause(Pause::approval().question("credit", "Really?", digest(10)));
    decide(&case, yes(again, "credit", 10), "finance");
    case.claim("worker");
    assert_eq!(["refund", "credit"].map(|it| case.get().edits_to(it).unwrap()), [Some(20), None]);
    assert_eq!([25, 20].map(|cents| may_run(&case, "refund", cents)), [false, true]);
    assert_eq!([9, 10].map(|cents| may_run(&case, "credit", cents)), [false, true]);
}

fn the_deadline_resumes_with_what_was_decided(place: &impl Place) {
    let case = place.accepted(Payout);
    let pause = case.pause(both().timeout(HOUR));
    decide(&case, yes(pause, "refund", 25), "finance");
    case.falls_due_in(HOUR);
    case.refuses(ErrorKind::AlreadyResolved, |op, by| op.decide(yes(pause, "credit", 10), by));
    assert_eq!(case.get().answer_to("credit").unwrap().resolution(), Resolution::Expired);
    case.claim("worker");
    assert_eq!((may_run(&case, "credit", 10), may_run(&case, "refund", 25)), (false, true));
}

fn a_wrong_decision_changes_nothing(place: &impl Place) {
    let case = place.accepted(Payout);
    let plain = case.pause(Pause::approval());
    case.refuses(ErrorKind::WrongQuestion, |op, by| {
        op.decide(Decision::approve(plain).question("a"), by)
    });
    decide(&case, Decision::approve(plain), "finance");
    let pause = case.pause(both());
    decide(&case, no(pause, "credit", 10), "support");
    for (decision, kind) in [
        (yes(pause, "wire", 25), ErrorKind::WrongQuestion),
        (Decision::approve(pause), ErrorKind::WrongQuestion),
        (yes(pause, "credit", 10), ErrorKind::AlreadyDecided),
        (yes(pause, "refund", 10), ErrorKind::WrongDigest),
    ] {
        case.refuses(kind, |op, by| op.decide(&decision, by));
    }
}

fn malformed_questions_are_refused(place: &impl Place) {
    let case = place.accepted(Payout);
    let numbered = |pause: Pause, n: usize| pause.question(n.to_string(), "?", digest(1));
    for (pause, kind) in [
        (both().question("refund", "Again?", digest(1)), ErrorKind::InvalidInput),
        (both().question("", "Who?", digest(1)), ErrorKind::InvalidInput),
        (both().digest(digest(1)), ErrorKind::InvalidInput),
        (numbered(Pause::new(PauseReason::RateLimit), 0), ErrorKind::InvalidInput),
        ((0..=MAX_QUESTIONS).fold(Pause::approval(), numbered), ErrorKind::Limit),
    ] {
        case.refuses(kind, |op, by| op.pause(pause.clone(), by));
    }
}

fn every_answer_of_the_largest_pause_is_kept(place: &impl Place) {
    let case = place.accepted(Payout);
    let names = Vec::from_iter((0..MAX_QUESTIONS).map(|number| number.to_string()));
    let ask = |pause: Pause, name: &String| pause.question(name.as_str(), "?", digest(7));
    let pause = case.pause(names.iter().fold(Pause::approval(), ask));
    names.iter().for_each(|name| decide(&case, no(pause, name, 7), "support"));
    assert!(names.iter().all(|name| case.get().answer_to(name).is_some()));
}

fn a_retry_comes_back_to_the_open_questions(place: &impl Place) {
    let case = place.accepted(Payout);
    let pause = case.pause(both());
    decide(&case, yes(pause, "refund", 25), "finance");
    case.run(|op, by| op.fail("the host died", by).and_then(|_| op.retry(by)));
    assert_eq!(case.stands(), (AwaitingApproval, 2));
    decide(&case, yes(pause, "credit", 10), "finance");
    case.claim("worker");
    assert!(may_run(&case, "refund", 25) && may_run(&case, "credit", 10));
}

fn an_amendment_or_a_second_asking_withdraws_an_approval(place: &impl Place) {
    let case = place.accepted(Payout);
    let pause = case.pause(both());
    decide(&case, yes(pause, "refund", 25), "finance");
    decide(&case, yes(pause, "credit", 10), "finance");
    let again = case.pause(Pause::approval().question("credit", "Really?", digest(10)));
    decide(&case, no(again, "credit", 10), "finance");
    case.claim("worker");
    assert!(!may_run(&case, "credit", 10));

    case.run(|op, by| op.amend(AwaitingApproval, "approved by mistake", by));
    decide(&case, yes(case.get().pending_pause().unwrap().id(), "credit", 10), "finance");
    case.claim("worker");
    assert!(!may_run(&case, "refund", 25) && may_run(&case, "credit", 10));
}

fn a_no_withdraws_a_whole_pauses_yes_to_the_same_arguments(place: &impl Place) {
    let case = place.accepted(Payout);
    for cents in [10, 99] {
        let pause = case.pause(Pause::approval().digest(digest(cents)));
        decide(&case, Decision::approve(pause).digest(digest(cents)), "finance");
    }
    let pause = case.pause(Pause::approval().question("credit", "Really?", digest(10)));
    decide(&case, no(pause, "credit", 10), "finance");
    case.claim("worker");
    assert!(!may_run(&case, "credit", 10) && may_run(&case, "other", 99));
}

fn a_yes_from_before_a_revocation_serves_no_new_run(place: &impl Place) {
    let case = place.accepted(Payout);
    let approve = || {
        let pause = case.pause(Pause::approval().question("credit", "Credit?", digest(10)));
        decide(&case, yes(pause, "credit", 10), "finance");
        case.claim("worker");
    };
    approve();
    assert!(may_run(&case, "credit", 10));
    case.run(|op, by| op.finish_effect(&Effect::new("credit"), &EffectOutcome::Succeeded(()), by));
    approve();
    case.run(|op, by| op.revoke_effect("credit", "it bounced", by));
    assert!(!may_run(&case, "credit", 10));
}

fn health_counts_the_open_questions(place: &Stored) {
    let case = place.accepted(Payout);
    decide(&case, yes(case.pause(both()), "refund", 25), "finance");
    assert_eq!(json!(block_on(place.tracker::<Payout>().health()).unwrap())["open_questions"], 1);
}
