//! A pause as MCP's input requests, and the responses to them as decisions.

use alloc::{format, string::String, vec, vec::Vec};

use serde_json::{Map, Value, json};

use crate::{
    By, Decision, Error, Form, Operation, PendingPause, Question, Resolution, Standard,
    base::{error::error, named::excerpt},
    markers::AnyState,
    protocol::{
        answer::{
            check_addressee, decide_all, decision_on, for_client, object_schema, put_to_client,
            read_typed, schema_of,
        },
        describe, field,
    },
};

/// The one field of the form for a value that is no struct.
const ANSWER: &str = "answer";
/// The one field of the form for an approval.
const COMMENT: &str = "comment";

/// Each thing that is still to be answered, under its key.
fn open_requests(pause: &PendingPause) -> Vec<(String, Option<&Question>)> {
    let id = pause.id();
    if pause.questions().is_empty() {
        return vec![(format!("{id}"), None)];
    }
    pause.open_questions().map(|it| (format!("{id}/{}", it.name()), Some(it))).collect()
}

pub(super) fn input_requests(pause: &PendingPause) -> Value {
    let elicitation = |question: Option<&Question>| {
        let message = question.map(Question::prompt).or(pause.prompt());
        json!({
            "method": "elicitation/create",
            "params": {
                "mode": "form",
                "message": message.unwrap_or("Approve this task?"),
                "requestedSchema": requested_schema(question),
            },
        })
    };
    open_requests(pause).into_iter().map(|(key, question)| (key, elicitation(question))).collect()
}

/// An approval offers no edits: a client that fills a form's blanks with zeros would make some.
fn requested_schema(question: Option<&Question>) -> Value {
    match (form_asked_for(question), question.and_then(Question::form)) {
        (Some(form), _) => object_schema(fields_of(form).into_iter(), property_schema),
        (None, Some(_)) => {
            json!({ "type": "object", "properties": { COMMENT: { "type": "string" } } })
        }
        (None, None) => json!({ "type": "object", "properties": {} }),
    }
}

fn form_asked_for(question: Option<&Question>) -> Option<&Form> {
    question.filter(|it| it.needs_value())?.form()
}

fn fields_of(form: &Form) -> Vec<(&str, &Form)> {
    match form {
        Form::Fields { fields } => fields.iter().map(|(name, it)| (name.as_str(), it)).collect(),
        _ => vec![(ANSWER, form)],
    }
}

/// MCP's forms are flat, so anything else is typed in as JSON.
fn property_schema(form: &Form) -> Value {
    if is_flat(form) {
        return schema_of(form);
    }
    json!({ "type": "string", "description": format!("As JSON: {form}") })
}

fn is_flat(form: &Form) -> bool {
    match form {
        Form::Optional { value } => is_flat(value),
        Form::List { item } => matches!(**item, Form::Choice { .. }),
        Form::Any | Form::Fields { .. } => false,
        _ => true,
    }
}

/// Makes the decisions that the parameters of a `tasks/update` mean. Call it inside
/// `Tracker::update`, with the actor that you have authenticated.
///
/// `accept` approves, or answers with the form's content, and `decline` refuses. `cancel`, for a
/// form that was dismissed, leaves the question open. As MCP requires, a key that is unknown or
/// already settled is ignored, so a request can be sent again.
///
/// ```
/// use lifecycle_core::{Lifecycle, State, mcp};
/// # #[derive(Lifecycle, serde::Serialize, serde::Deserialize)]
/// # #[lifecycle(kind = "refund")]
/// # struct Refund;
///
/// let mut op = Refund.accept("refund-7", "api")?.pause("Refund 25.00?".into(), "agent")?.erase();
/// let params = serde_json::json!({
///     "taskId": "refund-7",
///     "inputResponses": { "2": { "action": "accept" } },
/// });
/// mcp::answer(&mut op, &params, "reviewer")?;
/// assert_eq!(op.state(), State::Queued);
/// # Ok::<(), lifecycle_core::Error>(())
/// ```
///
/// # Errors
///
/// [`InvalidInput`](crate::ErrorKind::InvalidInput) if the parameters are malformed or name another
/// task, and those of [`decide`](Operation::decide). None of the decisions is then made.
pub fn answer<'a, J: Standard, H>(
    op: &mut Operation<J, AnyState, H>,
    params: &Value,
    by: impl Into<By<'a>>,
) -> Result<(), Error> {
    check_addressee("taskId", field(params, "taskId"), op.id())?;
    let responses = params["inputResponses"].as_object().ok_or_else(|| {
        error!(InvalidInput, "there is no `inputResponses`; pass the parameters of `tasks/update`")
    })?;
    let by = by.into();
    let now = op.untyped().origin(&by)?.now;
    let is_in_time = |pause: &&PendingPause| pause.deadline().is_none_or(|due| now < due);
    let Some(pause) = put_to_client(op).filter(is_in_time) else { return Ok(()) };

    let mut decisions = Vec::new();
    for (key, question) in open_requests(pause) {
        let Some(response) = responses.get(&key) else { continue };
        let read = read_response(response, pause, question, by.bare());
        decisions.extend(read.map_err(|error| error.about(format_args!("in {key:?}")))?);
    }
    decide_all(op, decisions)
}

fn read_response<'a, E>(
    response: &'a Value,
    pause: &PendingPause,
    question: Option<&Question>,
    by: By<'a>,
) -> Result<Option<(Decision<E>, By<'a>)>, Error> {
    let resolution = match response["action"].as_str() {
        Some("accept") => Resolution::Approved,
        Some("decline") => Resolution::Refused,
        Some("cancel") => return Ok(None),
        _ => {
            let action = describe(&response["action"]);
            return Err(error!(
                InvalidInput,
                "the `action` is {action}, not accept, decline or cancel"
            ));
        }
    };
    let (decision, content) = (decision_on(pause, question, resolution), &response["content"]);
    let mut fields = match content {
        _ if resolution == Resolution::Refused => Map::new(),
        Value::Null => Map::new(),
        Value::Object(fields) => fields.clone(),
        other => return Err(error!(InvalidInput, "the `content` is {}", describe(other))),
    };
    let (decision, comment) = match form_asked_for(question) {
        Some(_) if resolution == Resolution::Refused => (decision, None),
        Some(form) => (decision.value(&take_value(&mut fields, form)), None),
        None => {
            fields.retain(|name, value| name != COMMENT || !(value.is_string() || value.is_null()));
            (decision, content[COMMENT].as_str().filter(|text| !text.is_empty()))
        }
    };
    // To ignore it would approve something other than the client meant.
    if let Some(name) = fields.keys().next() {
        return Err(error!(WrongAnswer, "the form has no such field as {:?}", excerpt(name)));
    }
    Ok(Some((decision, comment.into_iter().fold(by, By::note))))
}

/// Takes the form's own fields out of `content`, as one value.
fn take_value(content: &mut Map<String, Value>, form: &Form) -> Value {
    let take = |(name, form): (&str, &Form)| {
        let value = match content.remove(name)? {
            Value::String(text) if !is_flat(form) => read_typed(&text, form),
            value => value,
        };
        Some((String::from(name), value))
    };
    let mut taken: Map<_, _> = fields_of(form).into_iter().filter_map(take).collect();
    match form {
        Form::Fields { .. } => taken.into(),
        _ => taken.remove(ANSWER).unwrap_or_default(),
    }
}

/// An error as the `error` of a JSON-RPC response.
///
/// An unknown task, and whatever was wrong with the request, is `-32602`. The rest is `-32603`, with
/// a message that says nothing of the cause, so log those.
pub fn error(error: &Error) -> Value {
    let (code, message) = for_client(error);
    json!({ "code": code, "message": message })
}
