//! Takes a form, and makes its change.

use axum::{
    body::{Body, to_bytes},
    response::{IntoResponse, Redirect, Response},
};
use lifecycle_core::__console::{Change, Seen};
use maud::html;
use serde_json::Value;

use super::{
    layout::{Page, Section, alert},
    link::{Button, Field, Fields, Link, Route},
    operation,
    parts::lines,
    visit::Visit,
};
use crate::{
    act::Act,
    offers::{Verdict, typed_value},
    problem::{Fault, Problem},
};

const MAX_FORM: usize = 64 * 1024;

pub async fn answer(visit: Visit, body: Body) -> Response {
    let Some(operator) = &visit.operator else {
        let message =
            "these pages are read-only, because the application named no operator for this request";
        return visit.answer(Err(Problem::new(Fault::Forbidden, message)));
    };
    let Ok(form) = to_bytes(body, MAX_FORM).await.map(|bytes| Fields::parse(&bytes)) else {
        let message =
            format!("the form was cut short, or is over {MAX_FORM} bytes; nothing changed");
        return visit.answer(Err(Problem::new(Fault::TooLarge, message)));
    };
    match make_change(&visit, operator.actor(), &form).await {
        Ok(result) => Redirect::to(&result.to_string()).into_response(),
        Err(problem) => visit.answer(Ok(refusal(&visit, &problem, &form).await)),
    }
}

/// Redirects a `GET` of the form's address to the operation. A refused form leaves that address in
/// the browser, which may open it again.
pub async fn revisit(visit: Visit) -> Redirect {
    let link = match (visit.query.text(Field::Kind), visit.query.text(Field::Id)) {
        (Some(kind), Some(id)) => Link::operation(kind, id),
        _ => Link::to(Route::Overview),
    };
    Redirect::to(&link.to_string())
}

async fn make_change(visit: &Visit, actor: &str, form: &Fields) -> Result<Link, Problem> {
    let (job_type, query) = (visit.job_type()?, &visit.query);
    let id = query.required_text(Field::Id)?;
    let seen = Seen {
        created_at: query.required(Field::Created)?,
        entries: query.required(Field::Entries)?,
    };
    let reason = form.text(Field::Reason).unwrap_or_default().replace("\r\n", "\n");
    let value = match form.text(Field::Value) {
        Some(text) => {
            let status = job_type.get(id).await?.status(job_type.now());
            Some(typed_value(&status, query.text(Field::Question), &text.replace("\r\n", "\n")))
        }
        None => None,
    };
    let act = Act { change: &change(query, form, value)?, actor, reason: &reason };
    let (_, entry) = act.on(job_type, id, seen).await?;
    Ok(Link::operation(job_type.kind(), id).with(Field::Recorded, entry.number()))
}

fn change(query: &Fields, form: &Fields, value: Option<Value>) -> Result<Change, Problem> {
    let decide = |verdict: Verdict| -> Result<Change, Problem> {
        Ok(verdict.on(
            query.required(Field::Pause)?,
            query.text(Field::Question),
            query.parsed(Field::Digest)?,
            value,
        ))
    };
    Ok(match form.required(Field::Button)? {
        Button::Approve => decide(Verdict::Approve)?,
        Button::Refuse => decide(Verdict::Refuse)?,
        Button::Cancel => Change::RequestCancel,
        Button::Retry => Change::Retry,
        Button::Rerun => Change::Rerun,
        Button::Expedite => Change::Expedite,
        Button::Dismiss => Change::DismissConflicts,
        Button::Amend => Change::Amend(form.required(Field::To)?),
    })
}

/// The operation's page, under a notice of why the change was refused and the reason that was
/// typed.
async fn refusal(visit: &Visit, problem: &Problem, form: &Fields) -> Page {
    let notice = html! {
        (alert(problem))
        @if let Some(reason) = form.text(Field::Reason).filter(|it| !it.trim().is_empty()) {
            p.faint { "Your reason was: " (lines(reason)) }
        }
    };
    let page = operation::under(visit, &notice).await;
    page.unwrap_or_else(|_| Page::new("Not done", Section::Other, notice)).failing(Some(problem))
}
