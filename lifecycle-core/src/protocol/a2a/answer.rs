//! A client's message as decisions, and our errors as A2A's.

use alloc::{
    format,
    string::{String, ToString},
    vec,
    vec::Vec,
};

use serde_json::{Value, json};

use crate::{
    By, Decision, Digest, Error, ErrorKind, Operation, PendingPause, Resolution, Standard,
    base::{error::error, named::excerpt},
    engine::Fingerprint,
    markers::AnyState,
    protocol::{
        answer::{check_addressee, decide_all, decision_on, for_client, put_to_client, read_typed},
        describe, field, text_of,
    },
};

const TASK_NOT_FOUND: i32 = -32001;
const UNSUPPORTED_OPERATION: i32 = -32004;

const FIELDS: [&str; 5] = ["pause", "question", "digest", "decision", "value"];

/// Makes the decisions that a client's `Message`, or the request that holds it, means. Call it
/// inside `Tracker::update`, with the actor that you have authenticated.
///
/// Each data part is one decision. It repeats the `pause` of the task's `metadata.lifecycle`, names
/// any `question`, and has a `decision` of `approve` or `refuse`, a `value`, or both. Any text is
/// then a comment. Text alone answers the one open question, if that asks for a value; it never
/// approves anything. A message that is sent again changes nothing.
///
/// ```
/// use lifecycle_core::{Lifecycle, State, a2a};
/// # #[derive(Lifecycle, serde::Serialize, serde::Deserialize)]
/// # #[lifecycle(kind = "refund")]
/// # struct Refund;
///
/// let mut op = Refund.accept("refund-7", "api")?.pause("Refund 25.00?".into(), "agent")?.erase();
/// let message = serde_json::json!({
///     "messageId": "message-1",
///     "taskId": "refund-7",
///     "role": "ROLE_USER",
///     "parts": [{ "text": "Yes, go ahead." }, { "data": { "pause": "2", "decision": "approve" } }],
/// });
/// a2a::answer(&mut op, &message, "reviewer")?;
/// assert_eq!(op.state(), State::Queued);
/// # Ok::<(), lifecycle_core::Error>(())
/// ```
///
/// # Errors
///
/// [`IllegalMove`](ErrorKind::IllegalMove) unless the task waits for a person;
/// [`InvalidInput`](ErrorKind::InvalidInput) if the message is malformed, or names another task or
/// context; and those of [`decide`](Operation::decide). None of the decisions is then made.
pub fn answer<'a, J: Standard, H>(
    op: &mut Operation<J, AnyState, H>,
    message: &Value,
    by: impl Into<By<'a>>,
) -> Result<(), Error> {
    let (message, by) = (field(message, "message").unwrap_or(message), by.into());
    let either = |name, in_protobuf| field(message, name).or(field(message, in_protobuf));
    check_addressee("taskId", either("taskId", "task_id"), op.id())?;
    let context = op.conversation().unwrap_or(op.id());
    check_addressee("contextId", either("contextId", "context_id"), context)?;

    let id = either("messageId", "message_id").and_then(Value::as_str).filter(|it| !it.is_empty());
    let id = id.ok_or_else(|| error!(InvalidInput, "there is no `messageId`; pass a message"))?;
    // Hashed with the actor, so that a client can use up nobody else's event id.
    let event = Digest::of(&("a2a", op.untyped().origin(&by)?.actor, id))?.to_string();
    if op.engine().remembers(Some(Fingerprint::of_command(&event))) {
        return Ok(());
    }
    let pause = put_to_client(op)
        .ok_or_else(|| error!(IllegalMove, "the task is {}, and asks nothing", op.state()))?;

    let parts = message["parts"].as_array().map_or(&[][..], Vec::as_slice);
    if parts.iter().any(|part| !part["text"].is_string() && field(part, "data").is_none()) {
        return Err(error!(InvalidInput, "an answer has only text and data parts"));
    }
    let data = parts.iter().filter_map(|part| field(part, "data"));
    let mut decisions = data.map(|it| read_data(it, pause)).collect::<Result<Vec<_>, _>>()?;
    let mut comment = text_of(&message["parts"]);
    if decisions.is_empty() {
        decisions = vec![read_text(comment.take(), message, pause)?];
    }
    let (by, mut event) = (comment.into_iter().fold(by.bare(), By::note), Some(event));
    let signed = |decision| (decision, event.take().into_iter().fold(by.clone(), By::event));
    decide_all(op, decisions.into_iter().map(signed).collect())
}

fn read_data<E>(data: &Value, pause: &PendingPause) -> Result<Decision<E>, Error> {
    let mut names = data.as_object().into_iter().flat_map(|fields| fields.keys());
    if let Some(name) = names.find(|name| !FIELDS.contains(&name.as_str())) {
        return Err(error!(InvalidInput, "a decision has {FIELDS:?}, and no {:?}", excerpt(name)));
    }
    let named = field(data, "pause").ok_or_else(|| {
        error!(InvalidInput, "a decision names the `pause` of the task's `metadata.lifecycle`")
    })?;
    check_pause(named, pause)?;
    let text = |name| match field(data, name) {
        None => Ok(None),
        Some(Value::String(text)) => Ok(Some(text.as_str())),
        Some(other) => Err(error!(InvalidInput, "the `{name}` is {}, not text", describe(other))),
    };
    let (question, value) = (pause.open_question(text("question")?)?, data.get("value"));
    let resolution = match text("decision")? {
        Some("approve") => Resolution::Approved,
        Some("refuse") => Resolution::Refused,
        None if question.is_some_and(|it| it.needs_value()) => Resolution::Approved,
        _ => return Err(error!(InvalidInput, "the `decision` must be approve or refuse")),
    };
    let decision =
        value.into_iter().fold(decision_on(pause, question, resolution), Decision::value);
    let digest = text("digest")?.map(str::parse::<Digest>).transpose()?;
    Ok(digest.into_iter().fold(decision, Decision::digest))
}

fn read_text<E>(
    text: Option<String>,
    message: &Value,
    pause: &PendingPause,
) -> Result<Decision<E>, Error> {
    field(&message["metadata"]["lifecycle"], "pause")
        .map_or(Ok(()), |it| check_pause(it, pause))?;
    let open: Vec<_> = pause.open_questions().collect();
    if let ([question], Some(text)) = (&open[..], text)
        && let Some(form) = question.form().filter(|_| question.needs_value())
    {
        let decision = decision_on(pause, Some(question), Resolution::Approved);
        return Ok(decision.value(&read_typed(&text, form)));
    }
    Err(error!(
        InvalidInput,
        "text alone cannot decide this; add a data part with the `pause`, any `question`, and a \
         `decision` or a `value`"
    ))
}

fn check_pause(named: &Value, pause: &PendingPause) -> Result<(), Error> {
    let id = pause.id();
    if *named == format!("{id}") || named.as_f64() == Some(u64::from(id) as f64) {
        return Ok(());
    }
    Err(error!(WrongPause, "pause {id} is pending, not {}", describe(named)))
}

/// An error as the `error` of a JSON-RPC response.
///
/// An unknown task is `TaskNotFoundError`, and a task that asks nothing is
/// `UnsupportedOperationError`. Whatever else was wrong with the request is `-32602`. The rest is
/// `-32603`, with a message that says nothing of the cause, so log those.
pub fn error(error: &Error) -> Value {
    let (code, message) = for_client(error);
    let (code, reason) = match error.kind() {
        ErrorKind::NotFound | ErrorKind::Purged => (TASK_NOT_FOUND, "TASK_NOT_FOUND"),
        ErrorKind::IllegalMove => (UNSUPPORTED_OPERATION, "UNSUPPORTED_OPERATION"),
        _ => return json!({ "code": code, "message": message }),
    };
    let info = json!({
        "@type": "type.googleapis.com/google.rpc.ErrorInfo",
        "reason": reason,
        "domain": "a2a-protocol.org",
    });
    json!({ "code": code, "message": message, "data": [info] })
}
