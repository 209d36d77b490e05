//! Tasks of the Agent2Agent (A2A) protocol: [`task`], [`answer`] and [`error`] to serve one, and
//! [`report`] to follow one.
//!
//! | Operation | A2A 1.0 `TASK_STATE_` | Read back as |
//! |---|---|---|
//! | accepted, queued | `SUBMITTED` | queued |
//! | running, or paused for anything but a person | `WORKING` | running |
//! | paused for a person, or by a report | `INPUT_REQUIRED` | awaiting approval |
//! | | `AUTH_REQUIRED` | awaiting approval |
//! | completed | `COMPLETED` | completed |
//! | failed | `FAILED` | failed |
//! | canceled: rejected | `REJECTED` | canceled: rejected |
//! | canceled: any other cause | `CANCELED` | canceled |
//! | unknown | `UNSPECIFIED` | unknown |
//!
//! # What is lost
//!
//! In a task:
//!
//! - `UNSPECIFIED` is the state's default value, which a protobuf encoder omits.
//! - Work that is queued again, after an approval or a retry, goes back to `SUBMITTED`.
//! - Only the sentence tells of a pending cancel request, silence, or effects in doubt. The history
//!   and a failure's typed error are left out.
//! - `contextId` changes if a conversation is linked later. The status message gets a new
//!   `messageId` whenever its text changes.
//!
//! In a report:
//!
//! - `metadata.lifecycle` is not read. A request for input is a pause with no prompt and nothing to
//!   decide here: answer the remote task.
//! - A status with no time cannot go back from awaiting approval to running, and one whose time
//!   stays the same does not leave `unknown`. Number your polls with [`Report::sequence`].

mod answer;

use alloc::{format, vec::Vec};

use serde_json::{Value, json};

pub use self::answer::{answer, error};
use super::{
    answer::schema_of, describe, field, last_news, output, progress_message, text_of, time_field,
    with_reason,
};
use crate::{
    By, Cause, Digest, Error, Operation, PauseReason, PendingPause, Question, Quorum, Report,
    Standard, State, Status, Timestamp, base::error::error,
};

/// An operation or a snapshot as an A2A 1.0 `Task`, as it stands at `now`.
///
/// The status message has the [sentence](crate::Status::sentence), then any pause's prompt, ending's
/// reason or progress message, and each open question's prompt. The output is the one artifact.
/// `contextId` is the operation's conversation, or else its id. `metadata.lifecycle` has the exact
/// `state` and `attempt`, and any `cause`, `pause`, `digest`, `approvers`, `questions`, `progress`,
/// `not_before`, `undos_owed` and `effects_undone`.
///
/// A2A never restarts a task that has ended, so a client stops watching at a failure even if an
/// operator retries it later. The library's own retries never show as a failure.
///
/// ```
/// use lifecycle_core::{Lifecycle, a2a};
/// # #[derive(Lifecycle, serde::Serialize, serde::Deserialize)]
/// # #[lifecycle(kind = "export", output = String)]
/// # struct Export;
///
/// let op = Export.accept("export-42", "api")?.start("worker-1")?;
/// let op = op.complete("orders.csv".into(), "worker-1")?;
///
/// let task = a2a::task(&op, op.changed_at())?;
/// assert_eq!(task["status"]["state"], "TASK_STATE_COMPLETED");
/// assert_eq!(task["artifacts"][0]["parts"][0]["text"], "orders.csv");
/// # Ok::<(), lifecycle_core::Error>(())
/// ```
///
/// # Errors
///
/// As [`Operation::output`], and [`Unencodable`](crate::ErrorKind::Unencodable) for an output that
/// JSON cannot hold, such as a map whose keys are tuples.
pub fn task<J: Standard, S, H>(op: &Operation<J, S, H>, now: Timestamp) -> Result<Value, Error> {
    let (id, status) = (op.id(), op.status(now));
    let context = op.conversation().unwrap_or(id);
    let pause = op.pending_pause().filter(|_| op.state() == State::AwaitingApproval);
    let texts = [Some(status.sentence()), pause.and_then(PendingPause::prompt), op.reason()];
    let prompts = pause.into_iter().flat_map(PendingPause::open_questions).map(Question::prompt);
    let more: Vec<_> = progress_message(op).into_iter().chain(prompts).collect();
    let parts = texts.iter().flatten().chain(&more).map(|text| json!({ "text": text }));
    let parts: Vec<_> = parts.collect();

    // A client drops a message whose id it has seen, and the sentence changes as time passes.
    let digest = if more.is_empty() { Digest::of(&texts)? } else { Digest::of(&(texts, more))? };
    let text_id = format!("{digest}");
    let text_id = text_id.get(..16).unwrap_or_default();

    let mut task = json!({
        "id": id,
        "contextId": context,
        "status": {
            "state": state_name(op.state(), op.cause(), pause),
            "timestamp": last_news(op),
            "message": {
                "messageId": format!("{id}/{}/{text_id}", op.entry_count()),
                "taskId": id,
                "contextId": context,
                "role": "ROLE_AGENT",
                "parts": parts,
            },
        },
        "metadata": { "lifecycle": metadata(&status, pause) },
    });
    if let Some(output) = output(op)? {
        let kind = if output.is_string() { "text" } else { "data" };
        task["artifacts"] = json!([{ "artifactId": "output", "parts": [{ kind: output }] }]);
    }
    Ok(task)
}

fn state_name(state: State, cause: Option<Cause>, pause: Option<&PendingPause>) -> &'static str {
    let awaits_person = pause.is_none_or(|pause| pause.reason() == PauseReason::HumanInput);
    match state {
        State::Accepted | State::Queued => "TASK_STATE_SUBMITTED",
        State::AwaitingApproval if awaits_person => "TASK_STATE_INPUT_REQUIRED",
        State::Running | State::AwaitingApproval => "TASK_STATE_WORKING",
        State::Completed => "TASK_STATE_COMPLETED",
        State::Failed => "TASK_STATE_FAILED",
        State::Canceled if cause == Some(Cause::Rejected) => "TASK_STATE_REJECTED",
        State::Canceled => "TASK_STATE_CANCELED",
        State::Unknown => "TASK_STATE_UNSPECIFIED",
    }
}

/// What A2A's states cannot say, and what a [`Decision`](crate::Decision) has to name.
fn metadata(status: &Status, pause: Option<&PendingPause>) -> Value {
    let mut metadata = json!({ "state": status.state(), "attempt": status.attempt() });
    if let Some(progress) = status.progress() {
        metadata["progress"] = json!(progress);
    }
    if status.steps_done() > 0 {
        metadata["steps_done"] = status.steps_done().into();
    }
    if let Some(time) = status.not_before() {
        metadata["not_before"] = json!(time);
    }
    if let Some(pause) = pause.filter(|pause| !pause.questions().is_empty()) {
        metadata["questions"] = pause.questions().iter().map(question_metadata).collect();
    }
    for (field, names) in
        [("undos_owed", status.undos_owed()), ("effects_undone", status.effects_undone())]
    {
        if !names.is_empty() {
            metadata[field] = json!(names);
        }
    }
    if let Some(cause) = status.cause() {
        metadata["cause"] = json!(cause);
    }
    if let Some(pause) = pause {
        // As text, because A2A carries every number in metadata as a float.
        metadata["pause"] = format!("{}", pause.id()).into();
    }
    if let Some(digest) = pause.and_then(PendingPause::digest) {
        metadata["digest"] = json!(digest);
    }
    if let Some(quorum) = pause.and_then(PendingPause::quorum) {
        metadata["approvers"] = quorum_metadata(quorum);
    }
    metadata
}

/// A question without who answered it, since a task shows no actor.
fn question_metadata(question: &Question) -> Value {
    let (name, prompt, digest) = (question.name(), question.prompt(), question.digest());
    let mut shown = json!({ "name": name, "prompt": prompt, "digest": digest });
    if let Some(answer) = question.answer() {
        shown["resolution"] = json!(answer.resolution());
    }
    if let Some(quorum) = question.quorum() {
        shown["approvers"] = quorum_metadata(quorum);
    }
    if let Some(form) = question.form() {
        shown["schema"] = schema_of(form);
        shown["needs_value"] = question.needs_value().into();
    }
    shown
}

fn quorum_metadata(quorum: &Quorum) -> Value {
    json!({ "needed": quorum.needed(), "given": quorum.approvers().len() })
}

/// Reads what an A2A 1.0 or 0.3 agent sent as a report.
///
/// `json` is a `Task`, a `TaskStatusUpdateEvent`, a `StreamResponse` that holds either (the body of
/// a push notification), a `TaskStatus`, or a state alone. The status's timestamp becomes the
/// source time if it is a valid time with a zone, and its message the reason of a failure or a
/// cancellation.
///
/// A2A has no attempts, so name one with [`Report::attempt`] if each try is a task of its own.
/// Artifacts are not read: add what you need of them with [`Report::output`].
///
/// ```
/// use lifecycle_core::{Lifecycle, State, a2a};
/// # #[derive(Lifecycle, serde::Serialize, serde::Deserialize)]
/// # #[lifecycle(kind = "research")]
/// # struct Research;
///
/// let push = serde_json::json!({ "statusUpdate": {
///     "taskId": "remote-7",
///     "contextId": "chat-1",
///     "status": { "state": "TASK_STATE_WORKING", "timestamp": "2026-03-01T10:00:00Z" },
/// }});
/// let mut op = Research.accept("research-1", "api")?.erase();
/// op.observe(a2a::report(&push, "research-agent")?.attempt(1))?;
/// assert_eq!(op.state(), State::Running);
/// # Ok::<(), lifecycle_core::Error>(())
/// ```
///
/// # Errors
///
/// [`InvalidInput`](crate::ErrorKind::InvalidInput) if there is no state (as in a message or an
/// artifact update), or if A2A does not define it.
pub fn report<'a, J: Standard>(
    json: &Value,
    by: impl Into<By<'a>>,
) -> Result<Report<'a, J>, Error> {
    let event = ["task", "statusUpdate", "status_update"].iter().find_map(|name| field(json, name));
    let event = event.unwrap_or(json);
    let status = event.get("status").filter(|status| status.is_object()).unwrap_or(event);
    let (state, cause) = read_state(status)?;

    let mut report = Report::new(state, by).source_time(time_field(status, "timestamp"));
    if let Some(cause) = cause {
        report = report.cause(cause);
    }
    // 0.3's protobuf calls the parts `content`, and the message `update` unless it is told not to.
    let message = field(status, "message").unwrap_or(&status["update"]);
    let text = text_of(&message["parts"]).or_else(|| text_of(&message["content"]));
    Ok(with_reason(report, text.as_deref()))
}

fn read_state(status: &Value) -> Result<(State, Option<Cause>), Error> {
    let name = if status.is_object() { field(status, "state") } else { Some(status) };
    let name = name.ok_or_else(|| {
        error!(InvalidInput, "there is no A2A `state`; pass a task, a status update or a status")
    })?;
    let state = match name.as_str().unwrap_or_default() {
        "TASK_STATE_SUBMITTED" | "submitted" => State::Queued,
        "TASK_STATE_WORKING" | "working" => State::Running,
        "TASK_STATE_INPUT_REQUIRED" | "input-required" => State::AwaitingApproval,
        "TASK_STATE_AUTH_REQUIRED" | "auth-required" => State::AwaitingApproval,
        "TASK_STATE_COMPLETED" | "completed" => State::Completed,
        "TASK_STATE_FAILED" | "failed" => State::Failed,
        "TASK_STATE_CANCELED" | "TASK_STATE_CANCELLED" | "canceled" => State::Canceled,
        "TASK_STATE_REJECTED" | "rejected" => return Ok((State::Canceled, Some(Cause::Rejected))),
        "TASK_STATE_UNSPECIFIED" | "unknown" => State::Unknown,
        _ => {
            return Err(error!(
                InvalidInput,
                "{} is not an A2A task state, such as \"TASK_STATE_WORKING\" or, in 0.3, \"working\"",
                describe(name)
            ));
        }
    };
    Ok((state, None))
}
