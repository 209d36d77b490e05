//! Takes a form, and makes its change.

use axum::{
    body::{Body, to_bytes},
    response::{IntoResponse, Redirect, Response},
};
use clap::ValueEnum;
use lifecycle_core::__console::{AnyJobType, Change, Fate, Seen};

use super::{
    inbox,
    layout::{Page, Section},
    link::{Button, Field, Fields, Link, Route},
    operation,
    outcome::Refusal,
    visit::Visit,
};
use crate::{
    act::{Act, ask, was_answered},
    offers::{Fact, Plain, Settlement},
    problem::{Fault, Problem},
    requests::{Reply, Verdict},
};

const MAX_FORM: usize = 64 * 1024;

pub async fn answer(visit: Visit, body: Body) -> Response {
    let Ok(form) = to_bytes(body, MAX_FORM).await.map(|bytes| Fields::parse(&bytes)) else {
        let message =
            format!("the form was cut short, or is over {MAX_FORM} bytes; nothing changed");
        return visit.answer(Err(Problem::new(Fault::TooLarge, message)));
    };
    match carry_out(&visit, &form).await {
        Ok(result) => Redirect::to(&result.to_string()).into_response(),
        Err(problem) => {
            visit.answer(Ok(refused(&visit, Refusal::new(&visit, problem, form)).await))
        }
    }
}

/// Redirects a `GET` of the form's address to where the form was. A refused form leaves that address
/// in the browser, which may open it again, as after a sign-in.
pub async fn revisit(visit: Visit) -> Redirect {
    Redirect::to(&origin(&visit.query).to_string())
}

/// The query of the inbox that the form stood in, if it did.
fn inbox_of(query: &Fields) -> Option<Fields> {
    let rest = query.text(Field::Back)?.strip_prefix(Route::Inbox.name())?;
    Some(Fields::parse(rest.trim_start_matches('?').as_bytes()))
}

/// The page that the form stood in.
fn origin(query: &Fields) -> Link {
    match (inbox_of(query), query.text(Field::Kind), query.text(Field::Id)) {
        (Some(inbox), ..) => Link::keeping(Route::Inbox, &inbox),
        (_, Some(kind), Some(id)) => Link::operation(kind, id),
        _ => Link::to(Route::Overview),
    }
}

/// Gives the page that says what was done.
async fn carry_out(visit: &Visit, form: &Fields) -> Result<Link, Problem> {
    let Some(actor) = visit.operator.as_ref().map(|it| it.actor()) else {
        let message =
            "these pages are read-only, because the application named no operator for this request";
        return Err(Problem::new(Fault::Forbidden, message));
    };
    let (job_type, query) = (visit.job_type()?, &visit.query);
    let (id, button) = (query.required_text(Field::Id)?, form.required::<Button>(Field::Button)?);
    let receipt = origin(query)
        .with(Field::Id, id)
        .with(Field::Of, job_type.kind())
        .with_any(Field::Form, query.text(Field::Form));
    if button == Button::Probe {
        let (receipt, seen) =
            (receipt.with(Field::Button, button.name()), query.required(Field::Entries)?);
        return match ask(job_type, id, actor).await {
            Err(it)
                if it.fault == Fault::Refused
                    && was_answered(job_type, id, seen, actor).await? =>
            {
                Ok(receipt.with(Field::Repeat, "yes"))
            }
            asked => asked.map(|_| receipt),
        };
    }
    let reason = typed(form, Field::Reason).unwrap_or_default();
    let act = Act::new(actor, &reason, format!("{query:?}{form:?}"))?;
    let (receipt, is_repeat) = if let Button::PutBack | Button::Discard = button {
        let fate = if button == Button::PutBack { Fate::PutBack } else { Fate::Discard };
        let was_there = act.dispose(job_type, id, query.required(Field::Message)?, fate).await?;
        (receipt.with(Field::Button, button.name()), !was_there)
    } else {
        let seen = Seen {
            created_at: query.required(Field::Created)?,
            entries: query.required(Field::Entries)?,
        };
        let (change, edit) = match button {
            Button::Approve | Button::Refuse => decision(job_type, id, button, query, form).await?,
            _ => (change(job_type, id, button, query, form).await?, None),
        };
        let done = act.editing(edit.as_deref()).change(job_type, id, seen, &change).await?;
        (receipt.with(Field::Recorded, done.entry.number()), done.is_repeat)
    };
    Ok(receipt.with_any(Field::Repeat, is_repeat.then_some("yes")))
}

fn typed(form: &Fields, field: Field) -> Option<String> {
    form.text(field).filter(|it| !it.trim().is_empty()).map(|it| it.replace("\r\n", "\n"))
}

fn choice<T: ValueEnum>(name: &str) -> Result<T, Problem> {
    T::from_str(name, false).map_err(Problem::bad_input)
}

/// With what was typed in place of the proposal.
async fn decision(
    job_type: &AnyJobType,
    id: &str,
    button: Button,
    query: &Fields,
    form: &Fields,
) -> Result<(Change, Option<String>), Problem> {
    let value = typed(form, Field::Value);
    let reply = Reply {
        verdict: if button == Button::Approve { Verdict::Approve } else { Verdict::Refuse },
        pause: query.required(Field::Pause)?,
        question: query.text(Field::Question),
        digest: query.parsed(Field::Digest)?,
        typed: value.as_deref(),
    };
    let status = job_type.get(id).await?.status(job_type.now());
    Ok((reply.change(job_type, &status)?, reply.edit(&status).map(String::from)))
}

async fn change(
    job_type: &AnyJobType,
    id: &str,
    button: Button,
    query: &Fields,
    form: &Fields,
) -> Result<Change, Problem> {
    let value = typed(form, Field::Value);
    match button {
        Button::Happened | Button::DidNotHappen | Button::Declined | Button::Corrected => {
            let effect =
                job_type.unsettled(&job_type.get(id).await?, query.required_text(Field::Effect)?);
            choice::<Settlement>(button.name())?.change(&effect, value.as_deref())
        }
        Button::Undone => Ok(Change::Revoke(query.required(Field::Effect)?)),
        Button::Reconcile => Ok(choice::<Fact>(form.required_text(Field::To)?)?.change()),
        Button::Amend => Ok(Change::Amend(form.required(Field::To)?)),
        _ => Ok(choice::<Plain>(button.name())?.change()),
    }
}

/// The page that the form stood in, with the cause and what was typed.
async fn refused(visit: &Visit, refusal: Refusal) -> Page {
    let page = match inbox_of(&visit.query) {
        // Nobody should wait for a store that hangs a second time.
        _ if refusal.problem.fault == Fault::StoreDown => None,
        Some(query) => inbox::draw(&Visit { query, ..visit.clone() }, Some(&refusal)).await.ok(),
        None => operation::draw(visit, Some(&refusal)).await.ok(),
    };
    let alone = || Page::new("Not done", Section::Other, refusal.left_over());
    page.unwrap_or_else(alone).failing(Some(&refusal.problem))
}
