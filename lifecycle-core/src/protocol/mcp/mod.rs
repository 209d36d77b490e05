//! Tasks of the Model Context Protocol (MCP): [`task`], [`answer`] and [`error`] to serve one, and
//! [`report`] to follow one.
//!
//! They follow the `io.modelcontextprotocol/tasks` extension of 2026-07-28.
//!
//! | Operation | MCP status | Read back as |
//! |---|---|---|
//! | paused here for a person | `input_required` | awaiting approval |
//! | any other open state, unknown included | `working` | running |
//! | completed | `completed` | completed |
//! | failed | `completed`, with `isError` in the result | failed |
//! | | `failed`, which is for JSON-RPC errors | failed |
//! | canceled | `cancelled` | canceled |
//!
//! To answer a request with a task, add the `resultType` that it calls for: `task` when a call
//! creates one, and `complete` for `tasks/get`.
//!
//! In a client's answer, the content is a struct's fields or else `answer`, with any `comment`
//! beside it. What a flat form cannot hold is typed as JSON.
//!
//! # What is lost
//!
//! In a task:
//!
//! - Only the sentence tells of `unknown`, why it is paused or canceled, a pending cancel request,
//!   silence, or effects in doubt. The attempt, the history and a failure's typed error are left
//!   out.
//! - A form offers no edits to what is to be approved, since a client that fills in blanks would
//!   make some. Refuse with a comment, or `ask` for the value.
//!
//! In a report:
//!
//! - A request for input is a pause with no prompt and nothing to decide here: answer the remote
//!   task.
//! - A status with no time cannot go back from awaiting approval to running, and one whose time
//!   stays the same does not leave `unknown`. Number your polls with [`Report::sequence`].
//! - A `completed` with no `result` is an error if the task has `ttlMs`, since the result may say
//!   `isError`: call `tasks/get`. A bare name or a 2025-11-25 task is taken as completed.

mod answer;

use alloc::{format, string::String};

use serde_json::{Value, json};

use self::answer::input_requests;
pub use self::answer::{answer, error};
use super::{
    answer::put_to_client, describe, field, last_news, output, progress_message, text_of,
    time_field, with_reason,
};
use crate::{By, Error, Operation, Report, Standard, State, Timestamp, base::error::error};

/// An operation or a snapshot as the `DetailedTask` of a tool call, as it stands at `now`.
///
/// `statusMessage` is the [sentence](crate::Status::sentence), which counts any progress, and then
/// the progress message. The result holds the output, or the reason of a failure. A pause for a
/// person is one elicitation, whose key is the pause's id. One with questions has an elicitation for
/// each that is open, whose key is that id, a `/` and the question's name, and whose form is that of
/// the value that it asks for.
/// `ttlMs` is null, which promises to keep the task for good: set it if you purge.
///
/// MCP never restarts a task that has ended, so a client stops polling at a failure even if an
/// operator retries it later. The library's own retries never show as a failure.
///
/// ```
/// use lifecycle_core::{Lifecycle, mcp};
/// # #[derive(Lifecycle, serde::Serialize, serde::Deserialize)]
/// # #[lifecycle(kind = "export")]
/// # struct Export;
///
/// let op = Export.accept("export-42", "api")?.fail("the disk is full", "worker-1")?;
///
/// let task = mcp::task(&op, op.changed_at())?;
/// assert_eq!(task["status"], "completed");
/// assert_eq!(task["result"]["isError"], true);
/// # Ok::<(), lifecycle_core::Error>(())
/// ```
///
/// # Errors
///
/// As [`Operation::output`], and [`Unencodable`](crate::ErrorKind::Unencodable) for an output that
/// JSON cannot hold, such as a map whose keys are tuples.
pub fn task<J: Standard, S, H>(op: &Operation<J, S, H>, now: Timestamp) -> Result<Value, Error> {
    let status = op.status(now);
    let message = match progress_message(op) {
        Some(message) => format!("{status}\n{message}"),
        None => status.sentence().into(),
    };
    let mut task = json!({
        "taskId": op.id(),
        "statusMessage": message,
        "createdAt": op.created_at(),
        "lastUpdatedAt": last_news(op),
        "ttlMs": null,
    });
    let name = match (op.state(), put_to_client(op)) {
        (_, Some(pause)) => {
            task["inputRequests"] = input_requests(pause);
            "input_required"
        }
        (State::Completed, _) => {
            task["result"] = tool_result(output(op)?, false);
            "completed"
        }
        (State::Failed, _) => {
            task["result"] = tool_result(op.reason().map(Value::from), true);
            "completed"
        }
        (State::Canceled, _) => "cancelled",
        _ => "working",
    };
    task["status"] = name.into();
    Ok(task)
}

fn tool_result(value: Option<Value>, is_error: bool) -> Value {
    let mut result = json!({ "resultType": "complete", "content": [], "isError": is_error });
    if let Some(value) = value {
        let text = value.as_str().map_or_else(|| format!("{value}"), String::from);
        result["content"] = json!([{ "type": "text", "text": text }]);
        // A failure's reason is no output, and would not fit the tool's output schema.
        if !is_error {
            result["structuredContent"] = value;
        }
    }
    result
}

/// Reads what an MCP server sent as a report.
///
/// `json` is a task (the result of `tasks/get`, or the parameters of a task notification) or a
/// status alone. Tasks of the 2025-11-25 specification are read too. `lastUpdatedAt` becomes the
/// source time if it is a valid time with a zone. A tool's error text, a JSON-RPC error's message
/// or else the status message becomes the reason of a failure or a cancellation.
///
/// MCP has no attempts, so name one with [`Report::attempt`] if each try is a task of its own. A
/// successful result is not read: add what you need of it with [`Report::output`].
///
/// ```
/// use lifecycle_core::{Lifecycle, State, mcp};
/// # #[derive(Lifecycle, serde::Serialize, serde::Deserialize)]
/// # #[lifecycle(kind = "search")]
/// # struct Search;
///
/// let task = serde_json::json!({
///     "taskId": "remote-7",
///     "status": "completed",
///     "createdAt": "2026-03-01T10:00:00Z",
///     "lastUpdatedAt": "2026-03-01T10:00:05Z",
///     "ttlMs": null,
///     "result": { "isError": true, "content": [{ "type": "text", "text": "no such index" }] },
/// });
/// let mut op = Search.accept("search-1", "agent")?.erase();
/// op.observe(mcp::report(&task, "search-server")?.attempt(1))?;
/// assert_eq!((op.state(), op.reason()), (State::Failed, Some("no such index")));
/// # Ok::<(), lifecycle_core::Error>(())
/// ```
///
/// # Errors
///
/// [`InvalidInput`](crate::ErrorKind::InvalidInput) if there is no status, if MCP does not define
/// it, or if a `completed` task does not show whether its tool failed.
pub fn report<'a, J: Standard>(
    json: &Value,
    by: impl Into<By<'a>>,
) -> Result<Report<'a, J>, Error> {
    // The 2025-11-25 specification wraps a new task in an object.
    let task = field(json, "task").unwrap_or(json);
    let report = Report::new(read_state(task)?, by).source_time(time_field(task, "lastUpdatedAt"));
    let tool_text = text_of(&task["result"]["content"]);
    let reason = tool_text.as_deref().or(task["error"]["message"].as_str());
    Ok(with_reason(report, reason.or(task["statusMessage"].as_str())))
}

fn read_state(task: &Value) -> Result<State, Error> {
    let name = if task.is_object() { field(task, "status") } else { Some(task) };
    let name = name.ok_or_else(|| error!(InvalidInput, "there is no MCP `status`; pass a task"))?;
    match name.as_str().unwrap_or_default() {
        "working" => Ok(State::Running),
        "input_required" => Ok(State::AwaitingApproval),
        "completed" => ending_of_completed(task),
        "failed" => Ok(State::Failed),
        "cancelled" => Ok(State::Canceled),
        _ => Err(error!(
            InvalidInput,
            "{} is not an MCP task status: those are working, input_required, completed, failed \
             and cancelled",
            describe(name)
        )),
    }
}

/// MCP's `completed` also covers a tool's failure. Ours is final, so a task that does not show
/// which it was is refused.
fn ending_of_completed(task: &Value) -> Result<State, Error> {
    // Before the extension, which brought `ttlMs`, a tool's failure had the status `failed`.
    let needs_result = task.get("ttlMs").is_some();
    if field(task, "result").map_or(needs_result, |result| !result.is_object()) {
        return Err(error!(
            InvalidInput,
            "the completed MCP task has no `result` object to say whether its tool failed; \
             pass the answer to `tasks/get`"
        ));
    }
    match &task["result"]["isError"] {
        Value::Bool(true) => Ok(State::Failed),
        Value::Bool(false) | Value::Null => Ok(State::Completed),
        other => Err(error!(InvalidInput, "`isError` is {}, not true or false", describe(other))),
    }
}
