//! What the two ways in share: a client's answers as decisions, and our errors as JSON-RPC's.

use alloc::{
    string::{String, ToString},
    vec::Vec,
};

use serde_json::{Map, Value, json};

use crate::{
    By, Decision, Error, ErrorKind, Form, Operation, PauseReason, PendingPause, Question,
    Resolution, Standard, State, base::error::error, markers::AnyState,
};

pub(super) const INVALID_PARAMS: i32 = -32602;
const INTERNAL_ERROR: i32 = -32603;

/// The pause that a task puts to its client. A client decides no other.
pub(super) fn put_to_client<J: Standard, S, H>(op: &Operation<J, S, H>) -> Option<&PendingPause> {
    let pause = op.pending_pause().filter(|_| op.state() == State::AwaitingApproval);
    pause.filter(|pause| pause.reason() == PauseReason::HumanInput)
}

/// A decision on what the client was shown. A pause's id is never used twice, so it fixes the digest.
pub(super) fn decision_on<E>(
    pause: &PendingPause,
    question: Option<&Question>,
    resolution: Resolution,
) -> Decision<E> {
    let decision = match resolution {
        Resolution::Approved => Decision::approve(pause.id()),
        _ => Decision::refuse(pause.id()),
    };
    match question {
        Some(question) => decision.question(question.name()).digest(question.digest()),
        None => decision.digest(pause.digest()),
    }
}

/// Makes all the decisions, or none.
pub(super) fn decide_all<J: Standard, H>(
    op: &mut Operation<J, AnyState, H>,
    decisions: Vec<(Decision<J::Edits>, By<'_>)>,
) -> Result<(), Error> {
    let mut trial = op.clone();
    for (decision, by) in decisions {
        trial.decide(decision, by)?;
    }
    *op = trial;
    Ok(())
}

/// Refuses an answer that names another task or context than the one that it is applied to.
pub(super) fn check_addressee(name: &str, given: Option<&Value>, ours: &str) -> Result<(), Error> {
    match given {
        Some(given) if given != ours && given != "" => {
            Err(error!(InvalidInput, "the `{name}` {} is not this task's", super::describe(given)))
        }
        _ => Ok(()),
    }
}

/// What a person typed, as a value of this form. Text that is no JSON is left for the form to refuse.
pub(super) fn read_typed(text: &str, form: &Form) -> Value {
    let parsed = if form.is_text() { None } else { serde_json::from_str(text).ok() };
    parsed.unwrap_or_else(|| text.into())
}

/// A form as a JSON Schema.
pub(super) fn schema_of(form: &Form) -> Value {
    match form {
        Form::Any => json!({}),
        Form::Text => json!({ "type": "string" }),
        Form::Boolean => json!({ "type": "boolean" }),
        Form::Number => json!({ "type": "number" }),
        Form::Integer { min, max } => {
            let mut schema = json!({ "type": "integer" });
            // Many clients read numbers as floats, which would round a wider bound.
            if let Ok(min) = i32::try_from(*min) {
                schema["minimum"] = min.into();
            }
            if let Ok(max) = u32::try_from(*max) {
                schema["maximum"] = max.into();
            }
            schema
        }
        Form::Choice { options } => json!({ "type": "string", "enum": options }),
        Form::List { item } => json!({ "type": "array", "items": schema_of(item) }),
        Form::Optional { value } => schema_of(value),
        Form::Fields { fields } => {
            object_schema(fields.iter().map(|(name, form)| (name.as_str(), form)), schema_of)
        }
    }
}

pub(super) fn object_schema<'f>(
    fields: impl Iterator<Item = (&'f str, &'f Form)> + Clone,
    schema_of: fn(&Form) -> Value,
) -> Value {
    let properties: Map<_, _> =
        fields.clone().map(|(name, form)| (name.into(), schema_of(form))).collect();
    let required = fields.filter(|(_, form)| !matches!(form, Form::Optional { .. } | Form::Any));
    let required: Vec<_> = required.map(|(name, _)| name).collect();
    json!({ "type": "object", "properties": properties, "required": required })
}

/// An error's JSON-RPC code, and what a client may be told: no other actor, and nothing of the store.
pub(super) fn for_client(error: &Error) -> (i32, String) {
    use ErrorKind::*;
    match error.kind() {
        NotFound | Purged => (INVALID_PARAMS, "there is no such task".into()),
        AlreadyResolved | AlreadyDecided => {
            (INVALID_PARAMS, "that has already been answered, or its time is over".into())
        }
        InvalidInput | Limit | IllegalMove | Guard | WrongPause | WrongDigest | WrongQuestion
        | WrongAnswer | SameApprover | ExcludedApprover => (INVALID_PARAMS, error.to_string()),
        Store(_) | MaybeCommitted(_) | Contended => {
            (INTERNAL_ERROR, "the task cannot be reached just now; try again".into())
        }
        _ => (INTERNAL_ERROR, "the server failed".into()),
    }
}
