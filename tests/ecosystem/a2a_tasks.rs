//! A2A tasks, against the official SDK's types.

use a2a::{StreamResponse, Task, TaskState};
use lifecycle_core::{
    Cause, Digest, ErrorKind, Outcome, Pause, Report, State, States,
    a2a::{report, task},
    limits::MAX_NOTE,
};
use serde_json::{Value, json};

use crate::support::*;

fn status(state: &str, minutes: u64) -> Value {
    json!({ "state": state, "timestamp": minute(minutes) })
}

#[test]
fn the_sdk_parses_every_state_and_cause_and_what_it_sends_reads_back() {
    use {Cause::*, State::*, TaskState as A2a};
    let expected = [
        ("accepted", A2a::Submitted, Queued, None),
        ("queued", A2a::Submitted, Queued, None),
        ("running", A2a::Working, Running, None),
        ("awaiting-approval", A2a::InputRequired, AwaitingApproval, None),
        ("awaiting-rate-limit", A2a::Working, Running, None),
        ("completed", A2a::Completed, Completed, None),
        ("failed", A2a::Failed, Failed, None),
        ("canceled-requested", A2a::Canceled, Canceled, Some(Unspecified)),
        ("canceled-rejected", A2a::Rejected, Canceled, Some(Rejected)),
        ("canceled-refused", A2a::Canceled, Canceled, Some(Unspecified)),
        ("canceled-expired", A2a::Canceled, Canceled, Some(Unspecified)),
        ("canceled-unspecified", A2a::Canceled, Canceled, Some(Unspecified)),
        ("unknown", A2a::Unspecified, Unknown, None),
    ];
    let tasks = printed_tasks("a2a");
    assert_eq!(tasks.len(), expected.len());
    for (json, (id, a2a_state, state, cause)) in tasks.iter().zip(expected) {
        let parsed: Task = serde_json::from_value(json.clone()).unwrap();
        assert_eq!((parsed.id.as_str(), &parsed.status.state), (id, &a2a_state));
        assert_eq!(json!(parsed), *json, "the SDK dropped or changed a field");

        let op = after(report(&json!(StreamResponse::Task(parsed)), at(5)));
        assert_eq!((op.state(), op.cause()), (state, cause), "{id}");
    }
}

#[test]
fn the_example_shows_every_state_and_cause() {
    let tasks = printed_tasks("a2a");
    let shows = |key, name| tasks.iter().any(|task| task["metadata"]["lifecycle"][key] == name);
    assert!(State::all().all(|it| shows("state", it.name())));
    assert!(Cause::ALL.iter().all(|it| shows("cause", it.name())));
}

#[test]
fn a_pause_carries_its_question_and_what_a_decision_must_name() {
    let (mut op, digest) = (running(), Digest::of("index").unwrap());
    op.link_conversation("chat-1", at(1)).unwrap();
    op.pause(Pause::approval().prompt("Search everything?").digest(digest), at(2)).unwrap();
    let expected = json!({
        "id": "search-1",
        "contextId": "chat-1",
        "status": {
            "state": "TASK_STATE_INPUT_REQUIRED",
            "timestamp": "2026-03-01T10:02:00Z",
            "message": {
                "messageId": message_id(&op, 5),
                "taskId": "search-1",
                "contextId": "chat-1",
                "role": "ROLE_AGENT",
                "parts": [
                    { "text": op.status(minute(5)).sentence() },
                    { "text": "Search everything?" },
                ],
            },
        },
        "metadata": { "lifecycle":
            { "state": "awaiting_approval", "attempt": 1, "pause": "4", "digest": digest },
        },
    });
    assert_eq!(task(&op, minute(5)).unwrap(), expected);

    op.fail("the host died", at(3)).unwrap();
    let failed = task(&op, minute(5)).unwrap();
    assert_eq!(failed["metadata"]["lifecycle"], json!({ "state": "failed", "attempt": 1 }));
    assert_eq!(failed["status"]["message"]["parts"][1], json!({ "text": "the host died" }));
}

#[test]
fn an_output_is_one_artifact_if_json_can_hold_it() {
    let artifacts = |output| {
        let mut op = running();
        op.complete(output, at(2)).unwrap();
        task(&op, minute(5)).unwrap().get("artifacts").cloned()
    };
    let one = |part| Some(json!([{ "artifactId": "output", "parts": [part] }]));
    assert_eq!(artifacts(json!("3 hits")), one(json!({ "text": "3 hits" })));
    assert_eq!(artifacts(json!({ "hits": 3 })), one(json!({ "data": { "hits": 3 } })));
    assert_eq!(artifacts(Value::Null), None);
    assert_eq!(task(&completed_grid(), minute(5)).unwrap_err().kind(), ErrorKind::Unencodable);
}

#[test]
fn both_versions_of_every_state_are_read_in_every_envelope() {
    let states = [
        ("TASK_STATE_SUBMITTED", "submitted", State::Queued),
        ("TASK_STATE_WORKING", "working", State::Running),
        ("TASK_STATE_INPUT_REQUIRED", "input-required", State::AwaitingApproval),
        ("TASK_STATE_AUTH_REQUIRED", "auth-required", State::AwaitingApproval),
        ("TASK_STATE_COMPLETED", "completed", State::Completed),
        ("TASK_STATE_FAILED", "failed", State::Failed),
        ("TASK_STATE_CANCELED", "canceled", State::Canceled),
        ("TASK_STATE_REJECTED", "rejected", State::Canceled),
        ("TASK_STATE_UNSPECIFIED", "unknown", State::Unknown),
    ];
    for (name, state) in states.into_iter().flat_map(|(new, old, it)| [(new, it), (old, it)]) {
        assert_eq!(after(report(&json!(name), at(5))).state(), state);
        let event = json!({ "taskId": "remote-7", "status": status(name, 3) });
        for json in [
            &event["status"],
            &event,
            &json!({ "task": event }),
            &json!({ "statusUpdate": event }),
            &json!({ "status_update": event, "task": null }),
        ] {
            let op = after(report(json, at(5)));
            assert_eq!(op.state(), state, "{json}");
            assert_eq!(op.history().last().unwrap().source_time(), Some(minute(3)));
        }
    }
}

#[test]
fn pushes_in_any_order_end_in_the_newest_state() {
    let history = [("submitted", 1), ("working", 2), ("input-required", 3), ("working", 4)];
    for seed in 0..100 {
        let (mut op, mut pushes) = (accepted(), history.repeat(2));
        fastrand::Rng::with_seed(seed).shuffle(&mut pushes);
        for (state, minutes) in pushes {
            op.observe(report(&status(state, minutes), at(5)).unwrap()).unwrap();
        }
        assert_eq!(op.state(), State::Running, "seed {seed}");
    }
}

#[test]
fn a_task_that_goes_on_after_a_failure_counts_only_as_a_later_attempt() {
    let mut op = after(report(&status("failed", 1), at(5)));
    let working: Report<Search> = report(&status("working", 2), at(5)).unwrap();
    assert!(matches!(op.observe(&working).unwrap(), Outcome::Stale(_)));
    assert!(op.observe(working.attempt(2)).unwrap().is_applied());
    assert_eq!((op.state(), op.attempt()), (State::Running, 2));
}

#[test]
fn a_heartbeat_shows_as_fresh_evidence_to_a_follower() {
    let mut served = running();
    let poll = |served: &_| report(&task(served, minute(5)).unwrap(), at(5));
    let mut follower = after(poll(&served));
    assert!(matches!(follower.observe(poll(&served).unwrap()), Ok(Outcome::Duplicate(_))));
    served.heartbeat(at(4)).unwrap();
    assert!(matches!(follower.observe(poll(&served).unwrap()), Ok(Outcome::Confirmed(_))));
}

#[test]
fn a_message_is_the_reason_and_no_message_can_lose_the_ending() {
    let reason = |state, text: &str| {
        let parts = json!([{ "kind": "text", "text": text }, { "data": {} }, { "text": "sorry" }]);
        let json = json!({ "state": state, "message": { "parts": parts } });
        after(report(&json, at(5))).reason().map(String::from)
    };
    assert_eq!(reason("rejected", "over quota").unwrap(), "over quota\nsorry");
    assert_eq!(reason("failed", "a\0b").unwrap(), "a\u{fffd}b\nsorry");
    assert!(
        reason("failed", &"€".repeat(MAX_NOTE)).unwrap().ends_with("€ [cut from 196614 bytes]")
    );
    assert_eq!(reason("completed", "done"), None);
}

#[test]
fn what_a2a_does_not_define_is_an_error_that_names_it() {
    for (json, naming) in [
        (json!("TASK_STATE_PAUSED"), "\"TASK_STATE_PAUSED\""),
        (json!({ "status": { "state": "cancelled" } }), "\"cancelled\""),
        (json!({ "state": "input_required" }), "\"input_required\""),
        (json!({ "state": "\u{1b}[2J" }), "\"\\u{1b}[2J\""),
        (json!({ "state": 3 }), "3 is not"),
        (json!({ "status": {} }), "no A2A `state`"),
        (json!({ "status": "completed" }), "no A2A `state`"),
        (json!({ "artifactUpdate": { "taskId": "remote-7" } }), "no A2A `state`"),
        (json!([]), "an array"),
    ] {
        assert_refused(report(&json, "agent"), naming);
    }
}

fn message_id(op: &lifecycle_core::Operation<Search>, minutes: u64) -> Value {
    task(op, minute(minutes)).unwrap()["status"]["message"]["messageId"].take()
}

#[test]
fn a_message_keeps_its_id_only_while_its_text_stays() {
    let mut op = running();
    assert_eq!(message_id(&op, 2), message_id(&op, 2));
    assert_ne!(message_id(&op, 2), message_id(&op, 3));
    op.complete(json!(1), at(4)).unwrap();
    assert_eq!(message_id(&op, 5), message_id(&op, 60));
}

#[test]
fn an_ending_is_taken_as_the_protobuf_of_0_3_writes_it() {
    let message = json!({ "content": [{ "text": "no longer needed" }] });
    for field in ["message", "update"] {
        let op = after(report(&json!({ "state": "TASK_STATE_CANCELLED", field: message }), at(1)));
        assert_eq!((op.state(), op.reason()), (State::Canceled, Some("no longer needed")));
    }
}

#[test]
fn a_time_that_cannot_be_placed_is_no_stamp() {
    for time in [json!("2026-03-01T10:00:00.123456"), json!("noon"), json!(17)] {
        let op = after(report(&json!({ "state": "failed", "timestamp": time }), at(1)));
        assert_eq!((op.state(), op.history().last().unwrap().source_time()), (State::Failed, None));
    }
}
