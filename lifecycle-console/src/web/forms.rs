//! The forms that change an operation.
//!
//! What the operator saw travels in the form's address, since a browser rewrites the line breaks in a
//! field. The reason is a text area so that Enter presses no button.

use lifecycle_core::{
    __console::{AnyJobType, AnyOperation, Change, Erased, printable},
    Status,
};
use maud::{Markup, display, html};

use super::{
    link::{Button, Field, Link, Route},
    parts::{lines, text, when},
    visit::Visit,
};
use crate::offers::{Request, requests};

pub struct Forms<'a> {
    pub visit: &'a Visit,
    pub job_type: &'a AnyJobType,
    pub operation: &'a AnyOperation,
    pub status: &'a Status<Erased>,
}

impl Forms<'_> {
    /// Each thing that is asked, with its buttons if the visitor may answer.
    pub fn decisions(&self) -> Markup {
        html! { @for request in requests(self.status) { (self.decision(request)) } }
    }

    fn decision(&self, request: Request<'_>) -> Markup {
        let target = self
            .target()
            .with(Field::Pause, request.pause.id())
            .with_any(Field::Question, request.question())
            .with_any(Field::Digest, request.digest());
        html! {
            .request {
                div {
                    p.prompt { (lines(request.prompt().unwrap_or("May it go on?"))) }
                    p.faint {
                        @if let Some(name) = request.question() { "Question " code { (text(name)) } " · " }
                        @if let Some(approvers) = request.approvers() { "Approvers: " (text(&approvers)) " · " }
                        @match request.pause.deadline() {
                            Some(deadline) => { "Deadline " (when(deadline, self.status.as_of())) }
                            None => "No deadline",
                        }
                    }
                }
                @if self.visit.operator.is_some() {
                    form method="post" action=(target) {
                        @if let Some(form) = request.form() {
                            label { "Answer: " (text(&form.to_string())) textarea name=(Field::Value) rows="2" {} }
                        }
                        (reason())
                        .buttons {
                            button.primary name=(Field::Button) value=(Button::Approve) {
                                @if request.form().is_some() { "Answer" } @else { "Approve" }
                            }
                            button.danger name=(Field::Button) value=(Button::Refuse) { "Refuse" }
                        }
                    }
                }
            }
        }
    }

    /// Every other change that is allowed now.
    pub fn changes(&self, has_conflict: bool) -> Markup {
        let is_parent = self.operation.is_parent();
        let cancel = if is_parent { "Cancel it and its descendants" } else { "Cancel it" };
        let allows = |change| self.operation.offers(&change, self.status.as_of());
        let buttons = [
            (allows(Change::Retry), Button::Retry, "Retry"),
            (allows(Change::Rerun), Button::Rerun, "Rerun with fresh retries"),
            (allows(Change::Expedite), Button::Expedite, "Run now"),
            (has_conflict, Button::Dismiss, "Dismiss the conflict"),
            (allows(Change::RequestCancel), Button::Cancel, cancel),
        ];
        let buttons: Vec<_> = buttons.into_iter().filter(|it| it.0).collect();
        html! {
            @if !buttons.is_empty() {
                form method="post" action=(self.target()) {
                    (reason())
                    .buttons {
                        @for (_, button, label) in buttons {
                            button.danger[button == Button::Cancel] name=(Field::Button) value=(button) { (label) }
                        }
                    }
                }
            }
            details {
                summary { "Amend the record" }
                p.faint { "For when the record is wrong. It sets the state, whatever the machine's edges say." }
                @if is_parent { p.notice.warn { "Ending a parent can cancel all its descendants." } }
                form method="post" action=(self.target()) {
                    label { "The true state"
                        select name=(Field::To) required {
                            option value="" { "Choose" }
                            @for state in self.job_type.machine().states() {
                                option value=(state.name()) { (display(printable(state.name()))) }
                            }
                        }
                    }
                    (reason())
                    .buttons { button.danger name=(Field::Button) value=(Button::Amend) { "Amend" } }
                }
            }
        }
    }

    fn target(&self) -> Link {
        let seen = self.operation.seen();
        Link::to(Route::Act)
            .with(Field::Kind, self.job_type.kind())
            .with(Field::Id, self.operation.id())
            .with(Field::Created, seen.created_at)
            .with(Field::Entries, seen.entries)
    }
}

fn reason() -> Markup {
    html! { label { "Reason" textarea name=(Field::Reason) rows="2" required {} } }
}
