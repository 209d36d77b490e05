//! The frame of every form that changes something, and the forms that decide.
//!
//! What the operator saw travels in the form's address, since a browser rewrites the line breaks in a
//! field. The reason is a text area so that Enter presses no button.

use lifecycle_core::{
    __console::{AnyJobType, Erased, Seen},
    Digest, Status,
};
use maud::{Markup, html};

use super::{
    layout::alert,
    link::{Button, Field, Link, Route},
    outcome::Refusal,
    parts::{lines, text, when},
    visit::Visit,
};
use crate::requests::{Request, hint, requests};

/// Draws the forms of one operation.
pub struct Forms<'a> {
    pub visit: &'a Visit,
    pub job_type: &'a AnyJobType,
    pub id: &'a str,
    /// `None` if the operation cannot be read.
    pub seen: Option<Seen>,
    /// The inbox that they stand in, and come back to.
    pub inbox: Option<&'a Link>,
    pub refusal: Option<&'a Refusal>,
}

/// One form.
pub struct Form<'a> {
    /// Tells it from every other, from one drawing of a page to the next. What was typed goes back
    /// only into a form with the same key.
    pub key: String,
    target: Link,
    refusal: Option<&'a Refusal>,
    is_shown: bool,
}

impl<'a> Forms<'a> {
    /// The form for this button, and for what `about` adds to its address.
    pub fn form(&self, button: Button, about: impl FnOnce(Link) -> Link) -> Form<'a> {
        let target = about(Link::to(Route::Act))
            .with(Field::Kind, self.job_type.kind())
            .with(Field::Id, self.id)
            .with_any(Field::Created, self.seen.map(|it| it.created_at));
        let actor = self.visit.operator.as_ref().map(|it| it.actor());
        let digest = Digest::of(&(target.to_string(), button.name(), actor));
        let key: String = digest
            .iter()
            .flat_map(|it| it.as_bytes())
            .take(12)
            .map(|it| format!("{it:02x}"))
            .collect();
        Form {
            target: target
                .with_any(Field::Entries, self.seen.map(|it| it.entries))
                .with_any(Field::Back, self.inbox)
                .with(Field::Form, &key),
            refusal: self.refusal.filter(|it| it.is_of(&key)),
            is_shown: actor.is_some(),
            key,
        }
    }

    /// Each thing that is asked, with its buttons if the visitor may answer.
    pub fn decisions(&self, status: &Status<Erased>) -> Markup {
        html! { @for request in requests(status) { (self.decision(request, status)) } }
    }

    fn decision(&self, request: Request<'_>, status: &Status<Erased>) -> Markup {
        let form = self.form(Button::Approve, |link| {
            link.with(Field::Pause, request.pause.id())
                .with_any(Field::Question, request.question())
                .with_any(Field::Digest, request.digest())
        });
        let may_approve =
            self.visit.operator.as_ref().is_some_and(|it| request.takes_yes_from(it.actor()));
        let warning = request.edit_warning();
        let fields = html! {
            @match request.form(self.job_type).as_ref().filter(|_| may_approve).map(hint) {
                Some(hint) if request.needs_value() => (form.value(&format!("Answer: {hint}"))),
                Some(hint) => details open[form.typed(Field::Value).is_some() || warning.is_some()] {
                    summary { "Edit the proposal" }
                    (form.value(&format!("Approve this in its place: {hint}")))
                },
                None => {}
            }
            (form.reason())
            .buttons {
                @if may_approve {
                    button.primary name=(Field::Button) value=(Button::Approve) {
                        @if request.needs_value() { "Answer" } @else { "Approve" }
                    }
                }
                button.danger name=(Field::Button) value=(Button::Refuse) { "Refuse" }
            }
        };
        html! {
            .request data-key=(form.key) {
                div {
                    p.prompt { (lines(request.prompt().unwrap_or("May it go on?"))) }
                    @if let Some(warning) = warning { p.notice.warn { (warning) } }
                    p.faint {
                        @if let Some(name) = request.question() { "Question " code { (text(name)) } " · " }
                        @if let Some(approvers) = request.approvers() { "Approvals: " (text(&approvers)) " · " }
                        @match request.pause.deadline() {
                            Some(deadline) => { "Deadline " (when(deadline, status.as_of())) }
                            None => "No deadline",
                        }
                    }
                }
                (form.around(fields))
            }
        }
    }
}

impl Form<'_> {
    /// Nothing, for a visitor who may only read.
    pub fn around(&self, fields: Markup) -> Markup {
        html! {
            @if self.is_shown {
                // A browser would put back what was typed by the form's place on the page, where
                // another operation's may now stand.
                form method="post" action=(self.target) data-key=(self.key) autocomplete="off" {
                    @if let Some(refusal) = self.refusal { (alert(refusal.take_up())) }
                    (fields)
                }
            }
        }
    }

    pub fn was_refused(&self) -> bool {
        self.refusal.is_some()
    }

    /// What this field held when the form was refused.
    pub fn typed(&self, field: Field) -> Option<&str> {
        self.refusal?.typed.text(field)
    }

    pub fn reason(&self) -> Markup {
        let is_first = self.was_refused() && self.typed(Field::Value).is_none();
        html! {
            label { "Reason"
                textarea name=(Field::Reason) rows="2" required autofocus[is_first] { (self.typed(Field::Reason).unwrap_or_default()) }
            }
        }
    }

    pub fn value(&self, label: &str) -> Markup {
        let typed = self.typed(Field::Value);
        html! {
            label { (text(label))
                textarea name=(Field::Value) rows="2" spellcheck="false" autofocus[typed.is_some()] { (typed.unwrap_or_default()) }
            }
        }
    }
}
