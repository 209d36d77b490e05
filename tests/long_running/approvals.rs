//! Pauses, and what may and may not resolve them.

use lifecycle_core::{
    Action, Cause, ClaimOutcome, Decision, Digest, ErrorKind, Finding, Operation, Outcome, Pause,
    PauseId, PauseReason, Reason, Resolution, Standard,
    State::{self, AwaitingApproval, Canceled, Completed, Failed, Queued, Running},
    block_on, limits,
};

use crate::{
    jobs::{APPLIED, HOUR, MINUTE, Payout, Plain, START, TICK, YEAR},
    place::{ID, Place, Stored},
};

scenarios! {
    anywhere: [
        an_approval_queues_the_work_and_names_who_gave_it,
        an_old_decision_does_not_answer_a_new_question,
        a_second_decision_is_refused,
        a_decision_must_name_the_digest,
        a_refusal_cancels,
        a_refusal_on_a_pause_that_resumes_reaches_the_agent,
        an_expiry_on_a_pause_that_resumes_reaches_the_agent,
        a_pause_with_no_deadline_is_pending_after_a_year,
        a_pause_expires_at_its_deadline_and_no_sooner,
        a_sweep_expires_a_due_approval,
        a_scheduled_delay_comes_due_as_queued,
        a_claim_ends_a_rate_limit_that_is_over,
        no_command_gets_past_a_pending_approval,
        no_report_gets_past_a_pending_approval,
        failing_and_retrying_comes_back_to_the_approval,
        no_finding_gets_past_a_pending_approval,
        an_amendment_gets_past_a_pending_approval,
        the_provider_may_complete_an_approved_attempt,
        a_pause_that_a_report_opened_needs_no_decision,
        edits_last_until_the_next_answer,
        an_overlong_prompt_is_cut,
    ],
    stored: [of_a_racing_approval_and_expiry_one_wins],
}

fn resolution<J: Standard>(op: &Operation<J>) -> Option<Resolution> {
    op.answer().map(|answer| answer.resolution())
}

fn an_approval_queues_the_work_and_names_who_gave_it(place: &impl Place) {
    let (case, _) = place.claimed(Payout);
    let digest = Digest::of(&10).unwrap();
    let id = case.pause(Pause::approval().prompt("Pay 10?").digest(digest).timeout(HOUR));
    let (op, opened) = (case.get(), case.last_entry());
    let pause = op.pending_pause().unwrap();
    assert_eq!((id, op.state(), op.answer()), (PauseId::from(3), AwaitingApproval, None));
    assert_eq!((pause.prompt(), pause.digest()), (Some("Pay 10?"), Some(digest)));
    assert_eq!((pause.reason(), pause.deadline()), (PauseReason::HumanInput, Some(START + HOUR)));
    assert_eq!((opened.pause(), opened.text()), (Some(id), Some("Pay 10?")));

    let yes = Decision::approve(id).digest(digest);
    assert_eq!(case.run(|op, _| op.decide(yes.clone(), case.by("reviewer"))), APPLIED);
    let (op, decided) = (case.get(), case.last_entry());
    let answer = op.answer().unwrap();
    assert_eq!((case.stands(), op.pending_pause(), op.due_at()), ((Queued, 1), None, None));
    assert_eq!((answer.pause(), answer.actor()), (id, "reviewer"));
    assert_eq!(answer.resolution(), Resolution::Approved);
    assert_eq!((decided.pause(), decided.resolution()), (Some(id), Some(Resolution::Approved)));
}

fn an_old_decision_does_not_answer_a_new_question(place: &impl Place) {
    let case = place.accepted(Payout);
    let first = case.pause(Pause::approval());
    case.run(|op, by| op.decide(Decision::approve(first), by));
    let second = case.pause(Pause::approval());

    case.refuses(ErrorKind::AlreadyResolved, |op, by| op.decide(Decision::approve(first), by));
    let message =
        case.refuses(ErrorKind::WrongPause, |op, by| op.decide(Decision::approve(9.into()), by));
    assert_eq!(message, "pause 4 is pending, not 9");
    assert_eq!(case.get().pending_pause().unwrap().id(), second);

    case.run(|op, by| op.decide(Decision::approve(second), by));
    case.refuses(ErrorKind::WrongPause, |op, by| op.decide(Decision::refuse(first), by));
}

fn a_second_decision_is_refused(place: &impl Place) {
    let case = place.accepted(Payout);
    let id = case.pause(Pause::approval());
    let click = case.by("reviewer").event("click-1");
    case.run(|op, _| op.decide(Decision::approve(id), &click));

    for second in [Decision::approve(id), Decision::refuse(id)] {
        let message =
            case.refuses(ErrorKind::AlreadyResolved, |op, by| op.decide(second.clone(), by));
        assert_eq!(message, "pause 2 was already approved, by \"reviewer\"");
    }
    let resent = case.unchanged_by(|| case.run(|op, _| op.decide(Decision::approve(id), &click)));
    assert_eq!(resent, Outcome::Duplicate(Reason::KnownEvent));
}

fn a_decision_must_name_the_digest(place: &impl Place) {
    let case = place.accepted(Payout);
    let (ten, thousand) = (Digest::of(&10).unwrap(), Digest::of(&1000).unwrap());
    let id = case.pause(Pause::approval().digest(ten));
    for decision in [Decision::approve(id), Decision::refuse(id)] {
        for wrong in [None, Some(thousand)] {
            case.refuses(ErrorKind::WrongDigest, |op, by| {
                op.decide(decision.clone().digest(wrong), by)
            });
        }
    }
    case.run(|op, by| op.decide(Decision::approve(id).digest(ten), by));

    let id = case.pause(Pause::approval());
    case.refuses(ErrorKind::WrongDigest, |op, by| op.decide(Decision::approve(id).digest(ten), by));
}

fn a_refusal_cancels(place: &impl Place) {
    let case = place.accepted(Payout);
    let id = case.pause(Pause::approval());
    case.run(|op, by| op.decide(Decision::refuse(id), by));
    let op = case.get();
    assert_eq!((op.state(), op.cause()), (Canceled, Some(Cause::Refused)));
    assert_eq!(resolution(&op), Some(Resolution::Refused));
    case.refuses(ErrorKind::AlreadyResolved, |op, by| op.decide(Decision::approve(id), by));
}

fn a_refusal_on_a_pause_that_resumes_reaches_the_agent(place: &impl Place) {
    let (case, _) = place.claimed(Payout);
    let id = case.pause(Pause::approval().always_resume());
    case.run(|op, by| op.decide(Decision::refuse(id), by));
    case.claim("worker-2");
    assert_eq!((case.stands(), resolution(&case.get())), ((Running, 1), Some(Resolution::Refused)));
}

fn an_expiry_on_a_pause_that_resumes_reaches_the_agent(place: &impl Place) {
    let case = place.accepted(Payout);
    case.pause(Pause::approval().timeout(HOUR).always_resume());
    case.falls_due_in(HOUR);
    assert_eq!((case.stands(), resolution(&case.get())), ((Queued, 1), Some(Resolution::Expired)));
}

fn a_pause_with_no_deadline_is_pending_after_a_year(place: &impl Place) {
    let (case, _) = place.claimed(Payout);
    let id = case.pause(Pause::approval());
    place.advance(YEAR);
    assert!(!case.unchanged_by(|| case.sweep()));
    case.refuses(ErrorKind::NoDeadline, |op, by| op.expire(id, by));
    assert_eq!(case.run(|op, by| op.decide(Decision::approve(id), by)), APPLIED);
}

fn a_pause_expires_at_its_deadline_and_no_sooner(place: &impl Place) {
    let case = place.accepted(Payout);
    let id = case.pause(Pause::approval().timeout(MINUTE).deadline(START + HOUR));
    place.advance(HOUR - TICK);
    case.refuses(ErrorKind::NotDue, |op, by| op.expire(id, by));
    place.advance(TICK);
    case.refuses(ErrorKind::WrongPause, |op, by| op.expire(9.into(), by));
    assert_eq!(case.run(|op, by| op.expire(id, by)), APPLIED);
    assert_eq!(case.get().cause(), Some(Cause::Expired));
    case.refuses(ErrorKind::AlreadyResolved, |op, by| op.expire(id, by));
}

fn a_sweep_expires_a_due_approval(place: &impl Place) {
    let case = place.accepted(Payout);
    case.pause(Pause::new(PauseReason::ExternalSystem).deadline(START + YEAR).timeout(HOUR));
    assert_eq!(case.last_entry().pause_reason(), Some(PauseReason::ExternalSystem));
    case.falls_due_in(HOUR);
    let op = case.get();
    assert_eq!((op.state(), op.cause(), op.actor()), (Canceled, Some(Cause::Expired), "sweeper"));
}

fn a_scheduled_delay_comes_due_as_queued(place: &impl Place) {
    let case = place.accepted(Payout);
    case.pause(Pause::new(PauseReason::ScheduledDelay).timeout(HOUR));
    case.falls_due_in(HOUR);
    assert_eq!((case.stands(), resolution(&case.get())), ((Queued, 1), Some(Resolution::Elapsed)));
}

fn a_claim_ends_a_rate_limit_that_is_over(place: &impl Place) {
    let case = place.accepted(Payout);
    case.pause(Pause::new(PauseReason::RateLimit).timeout(MINUTE));
    assert_eq!(case.unchanged_by(|| case.run(|op, by| op.claim(by))), ClaimOutcome::Parked);
    place.advance(MINUTE);
    case.claim("worker-1");
    assert_eq!(case.actions(), [Action::Accept, Action::Pause, Action::Expire, Action::Start]);
}

fn no_command_gets_past_a_pending_approval(place: &impl Place) {
    let (case, _) = place.claimed(Plain);
    case.pause(Pause::approval());
    case.refuses(ErrorKind::PausePending, |op, by| op.enqueue(by));
    let refusal = case.refuses(ErrorKind::PausePending, |op, by| op.start(by));
    assert!(refusal.contains("`decide`"), "{refusal}");
    case.refuses(ErrorKind::IllegalMove, |op, by| op.complete((), by));
    case.refuses(ErrorKind::IllegalMove, |op, by| op.retry(by));
    case.refuses(ErrorKind::IllegalMove, |op, by| op.pause(Pause::approval(), by));
}

fn no_report_gets_past_a_pending_approval(place: &impl Place) {
    let (case, _) = place.claimed(Payout);
    let id = case.pause(Pause::approval());
    let done = || case.report(Completed).event("event-9");
    for held in [case.report(Running).attempt(2), case.report(Queued).attempt(2), done()] {
        assert_eq!(case.observe(held), Outcome::Conflict(Reason::PausePending));
    }
    assert_eq!(case.observe(case.report(State::Unknown)), Outcome::Stale(Reason::PausePending));
    assert_eq!(case.stands(), (AwaitingApproval, 1));

    case.run(|op, by| op.decide(Decision::approve(id), by));
    assert_eq!(case.observe(done()), Outcome::Applied(Reason::Ending));
}

fn failing_and_retrying_comes_back_to_the_approval(place: &impl Place) {
    let (case, _) = place.claimed(Payout);
    let id = case.pause(Pause::approval().timeout(HOUR));
    case.run(|op, by| op.fail("the form was down", by));
    assert_eq!(case.get().due_at(), None);
    case.refuses(ErrorKind::IllegalMove, |op, by| op.decide(Decision::approve(id), by));
    let resumed = case.observe(case.report(Running).attempt(2));
    assert_eq!((resumed, case.stands()), (Outcome::Conflict(Reason::PausePending), (Failed, 1)));

    case.run(|op, by| op.retry(by));
    assert_eq!((case.stands(), case.last_entry().pause()), ((AwaitingApproval, 2), Some(id)));
    assert_eq!(case.get().due_at(), Some(START + HOUR));
    case.run(|op, by| op.decide(Decision::approve(id), by));
    assert_eq!(case.stands(), (Queued, 2));
}

fn no_finding_gets_past_a_pending_approval(place: &impl Place) {
    let (case, _) = place.claimed(Plain);
    let id = case.pause(Pause::approval());
    let contradiction = Outcome::Conflict(Reason::PausePending);
    for (finding, outcome) in [
        (Finding::Completed(Some(())), contradiction),
        (Finding::Running, contradiction),
        (Finding::NeverRan, APPLIED),
        (Finding::Interrupted, APPLIED),
    ] {
        case.run(|op, by| op.mark_unknown(by));
        assert_eq!(case.run(|op, by| op.reconcile(finding.clone(), by)), outcome);
        assert_eq!(case.stands(), (AwaitingApproval, 1));
        assert_eq!(case.get().pending_pause().unwrap().id(), id);
    }
    let conflicts: Vec<_> = case.get().history().filter_map(|entry| entry.conflict()).collect();
    assert_eq!(conflicts, [(Completed, 1), (Running, 1)]);
}

fn an_amendment_gets_past_a_pending_approval(place: &impl Place) {
    let case = place.accepted(Payout);
    let id = case.pause(Pause::approval());
    case.run(|op, by| op.amend(Queued, "approved by telephone", by));
    case.refuses(ErrorKind::WrongPause, |op, by| op.decide(Decision::refuse(id), by));
    assert_eq!(case.claim("worker-1").attempt(), 2);
}

fn the_provider_may_complete_an_approved_attempt(place: &impl Place) {
    let (case, _) = place.claimed(Payout);
    let id = case.pause(Pause::approval());
    case.run(|op, by| op.decide(Decision::approve(id), by));
    assert_eq!(case.observe(case.report(Completed).attempt(1)), Outcome::Applied(Reason::Ending));
    assert_eq!(case.stands(), (Completed, 1));
}

fn a_pause_that_a_report_opened_needs_no_decision(place: &impl Place) {
    let (case, _) = place.claimed(Payout);
    case.observe(case.report(AwaitingApproval));
    assert_eq!((case.stands(), case.get().pending_pause()), ((AwaitingApproval, 1), None));
    case.refuses(ErrorKind::WrongPause, |op, by| op.decide(Decision::approve(3.into()), by));
    assert_eq!(case.run(|op, by| op.start(by)), APPLIED);
}

fn edits_last_until_the_next_answer(place: &impl Place) {
    let case = place.accepted(Payout);
    let id = case.pause(Pause::approval());
    case.run(|op, by| op.decide(Decision::approve(id).edits(7), by));
    let id = case.pause(Pause::approval());
    assert_eq!(case.get().edits().unwrap(), Some(7));
    case.run(|op, by| op.decide(Decision::approve(id), by));
    assert_eq!(case.get().edits().unwrap(), None);
}

fn an_overlong_prompt_is_cut(place: &impl Place) {
    let case = place.accepted(Payout);
    case.pause(Pause::approval().prompt("?".repeat(limits::MAX_NOTE + 1)));
    let op = case.get();
    assert!(op.pending_pause().unwrap().prompt().unwrap().ends_with("? [cut from 65537 bytes]"));
}

/// Each side reads the pause as pending, and the other commits before it can.
fn of_a_racing_approval_and_expiry_one_wins(place: &Stored) {
    let (case, tracker) = (place.accepted(Payout), place.tracker::<Payout>());
    let resolutions =
        || case.get().history().filter_map(|entry| entry.resolution()).collect::<Vec<_>>();

    let id = case.pause(Pause::approval().timeout(HOUR));
    place.advance(HOUR);
    let just_in_time = case.by("reviewer").at(place.now() - crate::jobs::TICK);
    let mut rival = Some(|| case.run(|op, _| op.decide(Decision::approve(id), &just_in_time)));
    let swept = block_on(tracker.update(ID, |op| {
        rival.take().map(|approve| approve());
        op.sweep("sweeper")
    }));
    assert!(!swept.unwrap().into_value());
    assert_eq!(resolutions(), [Resolution::Approved]);

    let id = case.pause(Pause::approval().timeout(HOUR));
    place.advance(HOUR);
    let just_in_time = case.by("reviewer").at(place.now() - crate::jobs::TICK);
    let decided = case.attempt(|op, _| {
        case.sweep();
        op.decide(Decision::approve(id), &just_in_time)
    });
    assert_eq!(decided.unwrap_err().kind(), ErrorKind::AlreadyResolved);
    assert_eq!(resolutions(), [Resolution::Approved, Resolution::Expired]);
}

#[test]
fn a_pause_id_travels_as_its_number() {
    let id = PauseId::from(42);
    assert_eq!((id.to_string().as_str(), u64::from(id)), ("42", 42));
    assert_eq!("42".parse::<PauseId>().unwrap(), id);
    assert_eq!("p1".parse::<PauseId>().unwrap_err().kind(), ErrorKind::InvalidInput);
    assert_eq!(serde_json::to_string(&id).unwrap(), "42");
    assert_eq!(serde_json::from_str::<PauseId>("42").unwrap(), id);
}
