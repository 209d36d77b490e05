//! MCP tasks, against the official SDK's types.

use lifecycle_core::{
    ErrorKind, Pause, State,
    mcp::{report, task},
};
use rmcp::model::{CallToolResult, DetailedTask, GetTaskResult, TaskPayload, TaskStatus};
use serde_json::{Value, json};

use crate::support::*;

#[test]
fn the_sdk_parses_every_state_and_cause_and_what_it_sends_reads_back() {
    use {State::*, TaskStatus as Mcp};
    let expected = [
        ("accepted", Mcp::Working, Running),
        ("queued", Mcp::Working, Running),
        ("running", Mcp::Working, Running),
        ("awaiting-approval", Mcp::InputRequired, AwaitingApproval),
        ("awaiting-rate-limit", Mcp::Working, Running),
        ("completed", Mcp::Completed, Completed),
        ("failed", Mcp::Completed, Failed),
        ("canceled-requested", Mcp::Cancelled, Canceled),
        ("canceled-rejected", Mcp::Cancelled, Canceled),
        ("canceled-refused", Mcp::Cancelled, Canceled),
        ("canceled-expired", Mcp::Cancelled, Canceled),
        ("canceled-unspecified", Mcp::Cancelled, Canceled),
        ("unknown", Mcp::Working, Running),
    ];
    let tasks = printed_tasks("mcp");
    assert_eq!(tasks.len(), expected.len());
    for (json, (id, status, state)) in tasks.iter().zip(expected) {
        let parsed: DetailedTask = serde_json::from_value(json.clone()).unwrap();
        assert_eq!((parsed.task.task_id.as_str(), parsed.status()), (id, status));
        assert_eq!(json!(parsed), *json, "the SDK dropped or changed a field");
        if let TaskPayload::Completed { result } = &parsed.payload {
            let result: CallToolResult = serde_json::from_value(json!(result)).unwrap();
            assert_eq!(result.is_error, Some(state == Failed));
            assert_eq!(json!(result), json["result"]);
        }

        let op = after(report(&json!(GetTaskResult::new(parsed)), at(5)));
        assert_eq!(op.state(), state, "{id}");
        assert_eq!(json!(op.history().last().unwrap().source_time()), json["lastUpdatedAt"]);
    }
}

#[test]
fn a_pause_for_a_person_is_an_elicitation_under_its_id() {
    let mut op = running();
    op.pause(Pause::approval().prompt("Search everything?"), at(2)).unwrap();
    let expected = json!({
        "taskId": "search-1",
        "status": "input_required",
        "statusMessage": op.status(minute(5)).sentence(),
        "createdAt": "2026-03-01T10:00:00Z",
        "lastUpdatedAt": "2026-03-01T10:02:00Z",
        "ttlMs": null,
        "inputRequests": { "3": {
            "method": "elicitation/create",
            "params": {
                "mode": "form",
                "message": "Search everything?",
                "requestedSchema": { "type": "object", "properties": {} },
            },
        }},
    });
    assert_eq!(task(&op, minute(5)).unwrap(), expected);
}

#[test]
fn a_pause_that_is_decided_elsewhere_asks_the_client_nothing() {
    let json = task(&after(report(&json!("input_required"), at(1))), minute(5)).unwrap();
    assert_eq!((&json["status"], json.get("inputRequests")), (&json!("working"), None));
}

#[test]
fn an_output_is_the_result_if_json_can_hold_it() {
    let result = |output| {
        let mut op = running();
        op.complete(output, at(2)).unwrap();
        let result = &task(&op, minute(5)).unwrap()["result"];
        (result["content"].clone(), result.get("structuredContent").cloned())
    };
    let text = |text| json!([{ "type": "text", "text": text }]);
    assert_eq!(result(json!("3 hits")), (text("3 hits"), Some(json!("3 hits"))));
    assert_eq!(result(json!([1, 2])), (text("[1,2]"), Some(json!([1, 2]))));
    assert_eq!(result(json!({ "hits": 3 })), (text(r#"{"hits":3}"#), Some(json!({ "hits": 3 }))));
    assert_eq!(result(Value::Null), (json!([]), None));
    assert_eq!(task(&completed_grid(), minute(5)).unwrap_err().kind(), ErrorKind::Unencodable);
}

#[test]
fn both_kinds_of_failure_are_failures_with_their_reasons() {
    let error = json!({ "isError": true, "content": [{ "type": "text", "text": "no index" }] });
    for (json, reason) in [
        (json!({ "status": "completed", "statusMessage": "done", "result": error }), "no index"),
        (json!({ "status": "failed", "error": { "code": -32603, "message": "oops" } }), "oops"),
        (json!({ "status": "failed", "ttl": 60_000, "statusMessage": "too slow" }), "too slow"),
    ] {
        let op = after(report(&json, at(5)));
        assert_eq!((op.state(), op.reason()), (State::Failed, Some(reason)));
    }
}

#[test]
fn a_task_of_the_2025_specification_needs_no_result() {
    let json = json!({ "task": { "taskId": "remote-7", "status": "completed", "ttl": null } });
    assert_eq!(after(report(&json, at(5))).state(), State::Completed);
}

#[test]
fn what_mcp_does_not_define_is_an_error_that_names_it() {
    for (json, naming) in [
        (json!("canceled"), "\"canceled\""),
        (json!({ "status": "input-required" }), "\"input-required\""),
        (json!({ "status": { "state": "working" } }), "an object"),
        (json!({ "taskId": "remote-7" }), "no MCP `status`"),
        (json!({ "status": "completed", "ttlMs": null }), "no `result`"),
        (json!({ "status": "completed", "result": "ok" }), "no `result`"),
        (json!({ "status": "completed", "result": { "isError": "yes" } }), "`isError` is \"yes\""),
    ] {
        assert_refused(report(&json, "server"), naming);
    }
}

#[test]
fn a_time_with_no_zone_is_no_stamp() {
    let task = json!({ "status": "cancelled", "lastUpdatedAt": "2026-03-01T10:00:00" });
    let op = after(report(&task, at(1)));
    assert_eq!((op.state(), op.history().last().unwrap().source_time()), (State::Canceled, None));
}
