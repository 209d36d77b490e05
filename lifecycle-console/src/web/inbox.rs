//! What waits for a person, oldest first.

use lifecycle_core::{
    __console::{AnyJobType, AnyOperation, Found},
    PauseReason, Search,
};
use maud::{Markup, html};

use super::{
    forms::Forms,
    layout::{Page, Section, alert},
    link::{Field, Link, Route},
    parts::{empty, lines, operation_link, text, when},
    visit::Visit,
};
use crate::{console::ask_each, offers::requests, problem::Problem};

const PAGE: usize = 25;

pub async fn page(visit: &Visit) -> Result<Page, Problem> {
    let job_types = visit.console.job_types_of(visit.query.text(Field::Kind))?;
    let search = Search::oldest().paused_for(PauseReason::HumanInput);
    let standard: Vec<_> = job_types.iter().filter(|it| it.is_standard()).collect();
    let after = visit.query.text(Field::After);
    let mut waiting = ask_each(standard, |it| it.search(&search, after, PAGE)).await;
    waiting.retain(|(_, found)| !found.as_ref().is_ok_and(Found::is_empty));
    let body = html! {
        h1 { "Inbox" }
        #inbox data-live {
            @if waiting.is_empty() { section.card { (empty("Nothing waits for a person.")) } }
            @for (job_type, found) in &waiting {
                h2 { (text(job_type.kind())) }
                @match found {
                    Ok(found) => (items(visit, job_type, found)),
                    Err(problem) => (alert(problem)),
                }
            }
        }
    };
    Ok(Page::new("Inbox", Section::Inbox, body)
        .live(Link::keeping(Route::Inbox, &visit.query))
        .failing_if_all(&waiting))
}

fn items(visit: &Visit, job_type: &AnyJobType, found: &Found) -> Markup {
    let kind = job_type.kind();
    html! {
        @for operation in &found.operations { (item(visit, job_type, operation)) }
        @for (id, error) in &found.unreadable {
            p.notice.bad { (operation_link(kind, id)) " cannot be read: " (text(&error.to_string())) }
        }
        @if let Some(next) = &found.next {
            nav.pager { a rel="next" href=(Link::to(Route::Inbox).with(Field::Kind, kind).with(Field::After, next)) { "More" } }
        }
    }
}

fn item(visit: &Visit, job_type: &AnyJobType, operation: &AnyOperation) -> Markup {
    let status = operation.status(job_type.now());
    let forms = Forms { visit, job_type, operation, status: &status };
    html! {
        article.card {
            .heading {
                h3 { (operation_link(job_type.kind(), operation.id())) }
                span.faint { "asked by " (text(status.last_event().actor())) " " (when(status.last_event().at(), status.as_of())) }
            }
            @if let Some(revealed) = visit.console.revealed(operation) { p.revealed { (lines(&revealed)) } }
            @if requests(&status).is_empty() { p { (status.sentence()) } }
            (forms.decisions())
        }
    }
}
