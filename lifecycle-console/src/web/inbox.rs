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
    outcome::{Refusal, receipt},
    parts::{empty, lines, operation_link, text, when},
    visit::Visit,
};
use crate::{console::ask_each, problem::Problem, requests::requests};

const PAGE: usize = 25;

pub async fn page(visit: &Visit) -> Result<Page, Problem> {
    draw(visit, None).await
}

pub async fn draw(visit: &Visit, refusal: Option<&Refusal>) -> Result<Page, Problem> {
    let job_types = visit.console.job_types_of(visit.query.text(Field::Kind))?;
    let search = Search::oldest().paused_for(PauseReason::HumanInput);
    let standard: Vec<_> = job_types.iter().filter(|it| it.is_standard()).collect();
    let after = visit.query.text(Field::After);
    let mut waiting = ask_each(standard, |it| it.search(&search, after, PAGE)).await;
    waiting.retain(|(_, found)| !found.as_ref().is_ok_and(Found::is_empty));
    let here = Link::to(Route::Inbox)
        .with_any(Field::Kind, visit.query.text(Field::Kind))
        .with_any(Field::After, after);
    let inbox = Inbox { visit, here: &here, refusal };
    let list = html! {
        #inbox data-live {
            @if waiting.is_empty() { section.card { (empty("Nothing waits for a person.")) } }
            @for (job_type, found) in &waiting {
                h2 data-key=(job_type.kind()) { (text(job_type.kind())) }
                @match found {
                    Ok(found) => (inbox.items(job_type, found)),
                    Err(problem) => (alert(problem)),
                }
            }
        }
    };
    let body = html! {
        h1 { "Inbox" }
        (receipt(visit, true).await?)
        @if let Some(it) = refusal { (it.left_over()) }
        (list)
    };
    Ok(Page::new("Inbox", Section::Inbox, body).live(here).failing_if_all(&waiting))
}

struct Inbox<'a> {
    visit: &'a Visit,
    here: &'a Link,
    refusal: Option<&'a Refusal>,
}

impl Inbox<'_> {
    fn items(&self, job_type: &AnyJobType, found: &Found) -> Markup {
        let kind = job_type.kind();
        html! {
            @for operation in &found.operations { (self.item(job_type, operation)) }
            @for (id, error) in &found.unreadable {
                p.notice.bad { (operation_link(kind, id)) " cannot be read: " (text(&error.to_string())) }
            }
            @if let Some(next) = &found.next {
                nav.pager { a rel="next" href=(Link::to(Route::Inbox).with(Field::Kind, kind).with(Field::After, next)) { "More" } }
            }
        }
    }

    fn item(&self, job_type: &AnyJobType, operation: &AnyOperation) -> Markup {
        let (&Self { visit, here, refusal }, id) = (self, operation.id());
        let status = operation.status(job_type.now());
        let forms =
            Forms { visit, job_type, id, seen: Some(operation.seen()), inbox: Some(here), refusal };
        html! {
            article.card data-key=(Link::operation(job_type.kind(), id)) {
                .heading {
                    h3 { (operation_link(job_type.kind(), id)) }
                    span.faint { "asked by " (text(status.last_event().actor())) " " (when(status.last_event().at(), status.as_of())) }
                }
                @if let Some(revealed) = visit.console.revealed(operation) { p.revealed { (lines(&revealed)) } }
                @if requests(&status).is_empty() { p { (status.sentence()) } }
                (forms.decisions(&status))
            }
        }
    }
}
