//! Owning an unknown operation, and leaving `unknown` on evidence.

use lifecycle_core::{
    Action, Cancellation, Cause, ErrorKind, Finding, Outcome, Overdue, Reason, Search,
    State::{Canceled, Completed, Failed, Queued, Running, Unknown},
    block_on, limits,
};

use crate::{
    jobs::{APPLIED, HOUR, MINUTE, OVERTAKEN, Payout, Plain, REPEATED, Render, SILENCE, START},
    place::{ID, Place, Stored},
};

scenarios! {
    anywhere: [
        each_finding_leads_to_its_state,
        an_interruption_fails_once_retries_are_used_up,
        work_that_never_ran_supersedes_its_claim,
        unknown_has_no_verb_that_guesses,
        only_a_newer_report_leaves_unknown,
        the_owner_defaults_to_the_kind_and_the_time_to_an_hour,
        an_assignment_lasts_for_one_spell,
        a_probe_that_cannot_tell_is_recorded_once_a_spell,
    ],
    stored: [
        with_the_provider_gone_it_is_overdue_and_can_be_canceled,
        a_probe_is_asked_only_of_an_unknown_operation,
        a_failed_probe_changes_nothing,
        a_finding_about_an_earlier_spell_is_dropped,
    ],
}

fn each_finding_leads_to_its_state(place: &impl Place) {
    let case = place.accepted(Payout);
    for (finding, state, attempts_opened, data) in [
        (Finding::Completed(Some("paid".to_owned())), Completed, 0, Some("paid")),
        (Finding::Completed(None), Completed, 0, None),
        (Finding::Failed("no funds".into()), Failed, 0, Some("no funds")),
        (Finding::Canceled, Canceled, 0, None),
        (Finding::Running, Running, 0, None),
        (Finding::NeverRan, Queued, 0, None),
        (Finding::Interrupted, Queued, 1, None),
        (Finding::CannotTell, Unknown, 0, None),
    ] {
        case.run(|op, by| op.amend(Running, "for the next finding", by));
        case.run(|op, by| op.mark_unknown(by));
        let attempt = case.get().attempt();
        assert_eq!(case.run(|op, by| op.reconcile(finding.clone(), by)), APPLIED);

        let op = case.get();
        assert_eq!(case.stands(), (state, attempt + attempts_opened), "{finding:?}");
        assert_eq!(op.output().unwrap().as_deref().or(op.reason()), data);
        assert_eq!(op.cause(), (state == Canceled).then_some(Cause::Unspecified));
        assert_eq!(case.last_entry().action(), Action::Reconcile);
    }
}

fn an_interruption_fails_once_retries_are_used_up(place: &impl Place) {
    let case = place.accepted(Render);
    for stands in [(Queued, 2), (Failed, 2)] {
        case.claim("worker-1");
        case.run(|op, by| op.mark_unknown(by));
        case.run(|op, by| op.reconcile(Finding::Interrupted, by));
        assert_eq!(case.stands(), stands);
        place.advance(crate::jobs::MINUTE);
    }
    assert_eq!(case.get().reason(), Some("interrupted, with no retry left"));
}

fn work_that_never_ran_supersedes_its_claim(place: &impl Place) {
    let (case, first) = place.claimed(Plain);
    case.run(|op, by| op.mark_unknown(by));
    case.run(|op, by| op.reconcile(Finding::NeverRan, by));
    assert_eq!(case.claim("worker-2").attempt(), first.attempt());
    case.refuses(ErrorKind::Superseded, |op, by| op.with_claim(&first, |op| op.complete((), by)));
}

fn unknown_has_no_verb_that_guesses(place: &impl Place) {
    let (case, _) = place.claimed(Plain);
    case.refuses(ErrorKind::IllegalMove, |op, by| op.reconcile(Finding::Canceled, by));
    case.run(|op, by| op.mark_unknown(by));
    case.refuses(ErrorKind::IllegalMove, |op, by| op.retry(by));
    case.refuses(ErrorKind::IllegalMove, |op, by| op.restart(by));
    case.refuses(ErrorKind::IllegalMove, |op, by| op.start(by));
    case.refuses(ErrorKind::IllegalMove, |op, by| op.fail("timed out", by));
    case.refuses(ErrorKind::IllegalMove, |op, by| op.complete((), by));
    case.refuses(ErrorKind::IllegalMove, |op, by| op.mark_unknown(by));
    let essay = Finding::Failed("x".repeat(limits::MAX_NOTE + 1));
    case.run(|op, by| op.reconcile(essay.clone(), by));
    assert_eq!(case.get().reason().map(str::len), Some(limits::MAX_NOTE));
}

fn only_a_newer_report_leaves_unknown(place: &impl Place) {
    let case = place.accepted(Payout);
    case.observe(case.report(Running).sequence(5));
    case.falls_due_in(SILENCE);
    assert_eq!(case.observe(case.report(Running).sequence(5)), Outcome::Stale(Reason::OldStamp));
    let shrug = case.observe(case.report(Unknown).sequence(6));
    assert_eq!(
        (shrug, case.get().updated_at()),
        (Outcome::Confirmed(Reason::FreshEvidence), START)
    );
    let news = case.observe(case.report(Running).sequence(7));
    assert_eq!((news, case.stands()), (Outcome::Applied(Reason::FreshEvidence), (Running, 1)));
}

fn the_owner_defaults_to_the_kind_and_the_time_to_an_hour(place: &impl Place) {
    let case = place.accepted(Plain);
    assert_eq!((case.get().owner(), case.get().reconcile_by()), (None, None));
    case.run(|op, by| op.mark_unknown(by));
    let op = case.get();
    assert_eq!((op.owner(), op.reconcile_by()), (Some("plain"), Some(START + HOUR)));
}

fn an_assignment_lasts_for_one_spell(place: &impl Place) {
    let (case, _) = place.claimed(Payout);
    case.refuses(ErrorKind::IllegalMove, |op, by| op.assign("on-call", START, by));
    case.run(|op, by| op.mark_unknown(by));
    case.falls_due_in(15 * MINUTE);

    let later = place.now() + HOUR;
    case.refuses(ErrorKind::InvalidInput, |op, by| op.assign("", later, by));
    assert_eq!(case.run(|op, by| op.assign("on-call", later, by)), APPLIED);
    assert_eq!((case.get().owner(), case.get().reconcile_by()), (Some("on-call"), Some(later)));
    assert_eq!(case.last_entry().text(), Some("on-call"));
    case.falls_due_in(HOUR);
    assert_eq!(case.last_entry().overdue(), Some(Overdue::Reconcile));

    case.run(|op, by| op.reconcile(Finding::Running, by));
    case.run(|op, by| op.mark_unknown(by));
    assert_eq!(case.get().owner(), Some("payments"));
    case.falls_due_in(15 * MINUTE);
}

fn a_probe_that_cannot_tell_is_recorded_once_a_spell(place: &impl Place) {
    let (case, _) = place.claimed(Payout);
    let shrug = || case.run(|op, by| op.reconcile(Finding::CannotTell, by));
    for _ in 0..2 {
        case.run(|op, by| op.mark_unknown(by));
        place.advance(MINUTE);
        assert_eq!(shrug(), APPLIED);
        assert_eq!(case.unchanged_by(shrug), REPEATED);
        assert_eq!(case.get().reconcile_by(), Some(place.now() + 14 * MINUTE));
        case.run(|op, by| op.reconcile(Finding::Running, by));
    }
}

fn with_the_provider_gone_it_is_overdue_and_can_be_canceled(place: &Stored) {
    let ((case, _), payouts) = (place.claimed(Payout), place.tracker::<Payout>());
    case.falls_due_in(SILENCE);
    let probed = block_on(payouts.reconcile(ID, async |_| Ok(Finding::CannotTell), "recovery"));
    assert_eq!(probed.unwrap().into_value(), APPLIED);
    case.falls_due_in(15 * MINUTE);

    let page = block_on(payouts.search(&Search::oldest().state(Unknown), None, 10)).unwrap();
    let [op] = page.operations() else { panic!("{page:?}") };
    assert_eq!((op.id(), op.owner()), (ID, Some("payments")));
    assert_eq!(op.overdue(place.now()).collect::<Vec<_>>(), [Overdue::Reconcile]);
    assert_eq!(case.run(|op, by| op.cancel(by)), Cancellation::Ended(Canceled));
}

fn a_probe_is_asked_only_of_an_unknown_operation(place: &Stored) {
    let ((case, _), payouts) = (place.claimed(Payout), place.tracker::<Payout>());
    let unasked = payouts.reconcile(ID, async |_| panic!("the probe was asked"), "recovery");
    assert_eq!(case.unchanged_by(|| block_on(unasked)).unwrap().into_value(), OVERTAKEN);

    case.run(|op, by| op.mark_unknown(by));
    let asked = payouts.reconcile(
        ID,
        async |op| Ok(Finding::Completed(Some(format!("receipt for {}", op.id())))),
        "recovery",
    );
    let op = block_on(asked).unwrap().into_operation();
    assert_eq!(
        (op.output().unwrap().as_deref(), op.actor()),
        (Some("receipt for op-1"), "recovery")
    );
}

fn a_failed_probe_changes_nothing(place: &Stored) {
    let (case, payouts) = (place.accepted(Payout), place.tracker::<Payout>());
    case.run(|op, by| op.mark_unknown(by));
    let probed = payouts.reconcile(ID, async |_| Err("no route".into()), "recovery");
    let error = case.unchanged_by(|| block_on(probed)).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Probe);
    assert_eq!(error.to_string(), "the probe failed: no route");
}

fn a_finding_about_an_earlier_spell_is_dropped(place: &Stored) {
    let ((case, claim), payouts) = (place.claimed(Payout), place.tracker::<Payout>());
    case.run(|op, by| op.mark_unknown(by));
    let slow_probe = async |_| {
        case.through(&claim, |op, by| op.heartbeat(by));
        case.run(|op, by| op.mark_unknown(by));
        Ok(Finding::NeverRan)
    };
    let outcome = block_on(payouts.reconcile(ID, slow_probe, "recovery")).unwrap().into_value();
    assert_eq!((outcome, case.stands()), (OVERTAKEN, (Unknown, 1)));
}
