//! Small pieces that several pages share.

use std::{fmt::Display, time::Duration};

use lifecycle_core::{
    __console::{AnyJobType, AnyOperation, Census, Found, printable, span},
    State, Timestamp,
    types::StateInfo,
};
use maud::{Markup, Render, display, html};

use super::link::Link;
use crate::concerns::{brief_reason, particulars};

/// A page counts no more operations with one ending than this, so its cost does not grow with them.
pub const MOST_ENDED: usize = 5_000;

/// How many are in a state, as in `5000+` if the count stopped there.
pub fn count(census: &Census) -> String {
    format!("{}{}", census.count, if census.is_cut { "+" } else { "" })
}

/// Untrusted text, isolated so that right-to-left characters cannot reorder the words around it.
pub fn text(text: &str) -> Markup {
    html! { bdi { (display(printable(text))) } }
}

/// Like [`text`], keeping its line breaks.
pub fn lines(whole: &str) -> Markup {
    html! { @for (index, line) in whole.lines().enumerate() { @if index > 0 { br; } (text(line)) } }
}

pub fn when(time: Timestamp, now: Timestamp) -> Markup {
    html! {
        time datetime=(display(time)) title=(display(time)) {
            @if time > now { "in " (roughly(time.since(now))) } @else { (roughly(now.since(time))) " ago" }
        }
    }
}

pub fn roughly(length: Duration) -> impl Render {
    display(span(Duration::from_secs(length.as_secs())))
}

pub fn empty(message: impl Display) -> Markup {
    html! { p.empty { (display(message)) } }
}

/// The colour of a state. Its name always stands beside it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Tone {
    Waiting,
    Active,
    Paused,
    Good,
    Bad,
    Doubt,
}

impl Tone {
    pub fn of(state: StateInfo, job_type: &AnyJobType) -> Self {
        match state.name().parse().ok().filter(|_| job_type.is_standard()) {
            Some(State::Running) => Self::Active,
            Some(State::AwaitingApproval) => Self::Paused,
            Some(State::Completed) => Self::Good,
            Some(State::Failed) => Self::Bad,
            Some(State::Unknown) => Self::Doubt,
            Some(_) => Self::Waiting,
            None if job_type.is_success(state) => Self::Good,
            None if state.is_initial() || state.is_terminal() => Self::Waiting,
            None => Self::Active,
        }
    }
}

/// As a class of the style sheet.
impl Render for Tone {
    fn render_to(&self, html: &mut String) {
        html.push_str(match self {
            Self::Waiting => "waiting",
            Self::Active => "active",
            Self::Paused => "warn",
            Self::Good => "good",
            Self::Bad => "bad",
            Self::Doubt => "doubt",
        });
    }
}

pub fn badge(state: StateInfo, job_type: &AnyJobType) -> Markup {
    html! { span.badge.(Tone::of(state, job_type)) { (text(state.name())) } }
}

pub fn operation_link(kind: &str, id: &str) -> Markup {
    html! { a.id href=(Link::operation(kind, id)) { (text(id)) } }
}

/// The heading of a job type's two pages, with the tabs between them.
pub fn job_type_heading(kind: &str, is_list: bool) -> Markup {
    html! {
        .heading {
            h1 { (text(kind)) }
            nav.tabs aria-label="Views" {
                a href=(Link::list(kind)) aria-current=[is_list.then_some("page")] { "Operations" }
                a href=(Link::machine(kind)) aria-current=[(!is_list).then_some("page")] { "Machine" }
            }
        }
    }
}

pub fn operations_table(job_type: &AnyJobType, found: &Found) -> Markup {
    html! {
        table.rows {
            thead { tr { th { "Id" } th { "State" } th { "Status" } th.end { "Created" } } }
            tbody {
                @for operation in &found.operations { (row(job_type, operation)) }
                @for (id, error) in &found.unreadable {
                    tr {
                        td { (operation_link(job_type.kind(), id)) }
                        td { span.badge.(Tone::Bad) { "unreadable" } }
                        td.wide colspan="2" { (text(&error.to_string())) }
                    }
                }
            }
        }
    }
}

fn row(job_type: &AnyJobType, operation: &AnyOperation) -> Markup {
    let status = operation.status(job_type.now());
    html! {
        tr {
            td { (operation_link(job_type.kind(), operation.id())) }
            td { (badge(operation.state(), job_type)) }
            td.wide {
                (status.sentence())
                @if let Some(reason) = brief_reason(operation) { " " q.faint { (text(&reason)) } }
                @for it in particulars(&status) { " " span.particular { (text(&it)) } }
                @if !status.overdue().is_empty() { " " span.badge.(Tone::Bad) { "overdue" } }
            }
            td.end.faint data-label="Created" { (when(operation.seen().created_at, status.as_of())) }
        }
    }
}
