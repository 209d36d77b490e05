//! Tells the operator what became of a form.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use lifecycle_core::Action;
use maud::{Markup, html};

use super::{
    layout::alert,
    link::{Button, Field, Fields},
    parts::{lines, operation_link, text},
    visit::Visit,
};
use crate::{act::EDITED, briefing::deed, problem::Problem};

const SENT_TWICE: &str = " The form was sent twice, and applied once.";

/// A form that was refused, with what was typed in it.
pub struct Refusal {
    pub problem: Problem,
    pub typed: Fields,
    key: Option<String>,
    /// Whether the page has drawn it in its form.
    is_taken_up: AtomicBool,
}

impl Refusal {
    pub fn new(visit: &Visit, problem: Problem, typed: Fields) -> Self {
        let key = visit.query.text(Field::Form).map(String::from);
        Self { problem, typed, key, is_taken_up: false.into() }
    }

    pub fn is_of(&self, form: &str) -> bool {
        self.key.as_deref() == Some(form)
    }

    pub fn take_up(&self) -> &Problem {
        self.is_taken_up.store(true, Relaxed);
        &self.problem
    }

    /// For the top of a page that has been drawn, if its form is no longer there.
    pub fn left_over(&self) -> Markup {
        html! {
            @if !self.is_taken_up.load(Relaxed) {
                (alert(&self.problem))
                @for (field, what) in [(Field::Value, "value"), (Field::Reason, "reason")] {
                    @if let Some(typed) = self.typed.text(field).filter(|it| !it.trim().is_empty()) {
                        p.faint { "Your " (what) " was: " (lines(typed)) }
                    }
                }
            }
        }
    }
}

/// What the form that led here has done, if one did.
pub async fn receipt(visit: &Visit, names_operation: bool) -> Result<Markup, Problem> {
    let query = &visit.query;
    let (Some(kind), Some(id)) = (query.text(Field::Of), query.text(Field::Id)) else {
        return Ok(html! {});
    };
    let is_repeat = query.text(Field::Repeat).is_some();
    let words = match (query.parsed(Field::Button)?, query.parsed::<u64>(Field::Recorded)?) {
        (Some(Button::Probe), _) => {
            html! { "The other system has answered." @if is_repeat { (SENT_TWICE) } }
        }
        (Some(Button::PutBack | Button::Discard), _) if is_repeat => {
            html! { "That message had already been dealt with." }
        }
        (Some(Button::PutBack), _) => html! { "The message was put back, and will be sent again." },
        (Some(Button::Discard), _) => html! { "The message was discarded." },
        (_, Some(number @ 1..)) => {
            let job_type = visit.console.job_type(kind)?;
            // The change is made, so a failure to read it back must not look like its refusal.
            let (operation, entries) =
                (job_type.get(id).await, job_type.entries(id, number - 1, 1).await);
            let (Ok(operation), Ok([entry])) = (operation, entries.as_deref()) else {
                return Ok(html! {});
            };
            html! {
                (deed(entry, &operation)) " by " (text(entry.actor()))
                @if let Some(noted) = entry.text().filter(|_| entry.action() == Action::Annotate) { ": " (text(noted)) }
                "."
                @if let Some(edit) = entry.note().and_then(|it| it.lines().next()).filter(|it| it.starts_with(EDITED)) { " " (text(edit)) }
                @if is_repeat { (SENT_TWICE) }
            }
        }
        _ => return Ok(html! {}),
    };
    Ok(html! {
        p #receipt .notice.good role="status" data-form=[query.text(Field::Form)] {
            @if names_operation { (operation_link(kind, id)) ": " }
            (words)
        }
    })
}
