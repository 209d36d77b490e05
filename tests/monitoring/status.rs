use lifecycle_core::{
    Action, Blocker, Decision, Digest, Error, Operation, Overdue, Pause, PauseReason, Report,
    Staleness, State,
};
use serde_json::json;

use crate::fixtures::*;

/// What is said, half a minute in, of a running operation that `act` was done to.
fn said<T>(act: impl FnOnce(&mut Operation<Export>) -> Result<T, Error>) -> String {
    let mut op = running("export-1");
    act(&mut op).unwrap();
    let status = op.status(at(30));
    assert!(!to_json(&status).to_string().contains(SECRET));
    status.to_string()
}

#[test]
fn each_state_has_a_sentence() {
    let who = || by("worker-1", 10);
    let paused = |reason| said(|op| op.pause(Pause::new(reason), who()));
    let refuse = |op: &mut Operation<Export>| op.decide(Decision::refuse(3.into()), who());
    let mut rejected = accepted("export-1");
    rejected.reject(SECRET, who()).unwrap();

    let cases = [
        (
            accepted("a").status(at(30)).to_string(),
            "Accepted 30s ago, and not known to have started.",
        ),
        (said(|op| op.retry(who())), "Queued for 20s, waiting for a worker."),
        (said(|op| op.checkpoint(&SECRET.into(), who())), "Running when last heard from, 20s ago."),
        (paused(PauseReason::HumanInput), "Paused for 20s, waiting for a person's decision."),
        (paused(PauseReason::ExternalSystem), "Paused for 20s, waiting for another system."),
        (paused(PauseReason::RateLimit), "Paused for 20s, waiting for a rate limit to lift."),
        (paused(PauseReason::ScheduledDelay), "Paused for 20s, waiting for a scheduled time."),
        (
            said(|op| op.observe(Report::new(State::AwaitingApproval, who()))),
            "Paused for 20s, waiting for an approval elsewhere.",
        ),
        (said(|op| op.complete(SECRET.into(), who().note(SECRET))), "Completed."),
        (said(|op| op.fail(SECRET, who())), "Failed, and may be retried."),
        (
            said(|op| op.fail(SECRET, who()).and_then(|_| op.request_cancel(who()))),
            "Failed, and cannot be retried.",
        ),
        (rejected.status(at(30)).to_string(), "Canceled: it was turned away at intake."),
        (
            said(|op| op.pause(Pause::approval(), who()).and_then(|_| refuse(op))),
            "Canceled: approval was refused.",
        ),
        (
            said(|op| {
                op.pause(Pause::approval().deadline(at(10)), who()).and_then(|_| op.sweep(who()))
            }),
            "Canceled: no decision came by the deadline.",
        ),
        (said(|op| op.observe(Report::new(State::Canceled, who()))), "Canceled."),
        (
            said(|op| op.mark_unknown(who())),
            "The outcome is unknown: it may have completed, failed or neither. \
             The last news was 30s ago.",
        ),
    ];
    for (sentence, expected) in cases {
        assert_eq!(sentence, expected);
    }
}

#[test]
fn stopping_is_claimed_only_once_the_worker_has_confirmed_it() {
    let who = || by("operator", 10);
    assert_eq!(
        said(|op| op.request_cancel(who())),
        "Running when last heard from, 30s ago. It was asked to stop, and may still complete."
    );
    assert_eq!(
        said(|op| op.cancel(who())),
        "Canceled on request. Nothing confirms that the work stopped."
    );
    assert_eq!(
        said(|op| op.request_cancel(who()).and_then(|_| op.fail("stopping", by("worker-1", 11)))),
        "Canceled on request."
    );
}

#[test]
fn an_effect_in_doubt_outlives_the_ending() -> Result<(), Error> {
    let mut op = running("export-1");
    let _ = op.begin_effect(&UPLOAD, SECRET, by("worker-1", 1))?;
    assert_eq!(op.status(at(2)).blocker(), None);
    op.fail(SECRET, by("worker-1", 2))?;

    let status = op.status(at(3));
    assert_eq!(
        status.sentence(),
        "Failed, and may be retried. One external action may or may not have happened."
    );
    assert_eq!(status.effects_in_doubt(), ["upload"]);
    assert_eq!(to_json(&status)["blocker"], json!({ "kind": "effect_in_doubt" }));
    Ok(())
}

#[test]
fn silence_is_warned_of_before_any_sweep() {
    let op = running("export-1");
    assert_eq!(op.status(at(59)).staleness(), None);
    let status = op.status(at(60));
    assert_eq!((status.state(), status.staleness()), (State::Running, Some(Staleness::Silent)));
    assert_eq!(
        status.sentence(),
        "Running when last heard from, 1m ago; it may have stopped since."
    );
    assert_eq!(to_json(&status)["staleness"], "silent");
}

#[test]
fn expiry_is_offered_only_once_it_would_work() -> Result<(), Error> {
    let mut op = running("export-1");
    op.pause(Pause::approval().deadline(at(100)), by("worker-1", 0))?;
    for (second, is_due) in [(99, false), (100, true)] {
        let status = op.status(at(second));
        assert_eq!(status.allowed().contains(&Action::Expire), is_due);
        assert_eq!(to_json(&status)["staleness"] == "pause_due", is_due);
        assert_eq!(status.sentence().contains("the deadline has passed"), is_due);
        assert_eq!(op.clone().expire(3.into(), by("sweeper", second)).is_ok(), is_due);
    }
    Ok(())
}

#[test]
fn the_json_of_a_pause_is_frozen() -> Result<(), Error> {
    let (mut op, digest) = (running("export-1"), Digest::of(&7)?);
    op.spend(4, by("worker-1", 1))?;
    op.pause(
        Pause::approval().prompt("Go on?").digest(digest).deadline(at(60)),
        by("worker-1", 2),
    )?;

    assert_eq!(
        to_json(&op.status(at(5))),
        json!({
            "kind": "export",
            "id": "export-1",
            "as_of": "2026-03-01T10:00:05Z",
            "state": "awaiting_approval",
            "attempt": 1,
            "is_final": false,
            "sentence": "Paused for 3s, waiting for a person's decision.",
            "last_event": {
                "at": "2026-03-01T10:00:02Z", "action": "pause", "actor": "worker-1",
                "previous_state": "running",
            },
            "blocker": {
                "kind": "pause", "pause": 4, "reason": "human_input", "prompt": "Go on?",
                "digest": digest.to_string(), "deadline": "2026-03-01T10:01:00Z",
            },
            "effects_in_doubt": [],
            "overdue": [],
            "timings": op.timings(at(5)),
            "spent": 4,
            "budget": 10,
            "allowed": [
                "amend", "annotate", "link", "fail", "request_cancel", "cancel", "decide",
                "checkpoint", "set_budget", "mark_unknown",
            ],
        })
    );
    op.decide(Decision::refuse(4.into()).digest(digest), by("reviewer", 6))?;
    assert_eq!(to_json(&op.status(at(6)))["cause"], "refused");

    let mut op = running("export-2");
    op.observe(Report::new(State::AwaitingApproval, by("webhook", 1)))?;
    assert_eq!(to_json(&op.status(at(1)))["blocker"], json!({ "kind": "external_pause" }));
    Ok(())
}

#[test]
fn an_unknown_operation_names_its_owner_and_what_is_overdue() -> Result<(), Error> {
    let mut op = running("export-1");
    op.request_cancel(by("operator", 10))?;
    op.sweep(by("sweeper", 60))?;

    let status = op.status(at(3660));
    assert!(matches!(status.blocker(), Some(Blocker::Unknown { owner, .. }) if owner == "data"));
    assert_eq!(status.overdue(), [Overdue::Cancel, Overdue::Reconcile]);
    assert!(!status.allowed().contains(&Action::Retry));

    let status = to_json(&status);
    assert_eq!(status["staleness"], "lost_track");
    assert_eq!(
        status["blocker"],
        json!({ "kind": "unknown", "owner": "data", "reconcile_by": "2026-03-01T11:01:00Z" })
    );
    assert_eq!(
        status["cancel_request"],
        json!({
            "actor": "operator", "at": "2026-03-01T10:00:10Z", "deadline": "2026-03-01T10:00:40Z",
        })
    );
    Ok(())
}
