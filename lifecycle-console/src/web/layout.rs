//! The frame around every page, and its headers.

use axum::{
    http::{StatusCode, header},
    response::{Html, IntoResponse, Response},
};
use lifecycle_core::__console::{AnyJobType, printable};
use maud::{DOCTYPE, Markup, display, html};

use super::{
    link::{Field, Link, Route},
    parts::text,
};
use crate::problem::{Fault, Problem};

/// Nothing is loaded from elsewhere, and no other site can frame a button to have it clicked.
const POLICY: &str = "default-src 'self'; img-src 'self' data:; base-uri 'self'; form-action 'self'; frame-ancestors 'self'";

/// Which entry of the menu a page belongs to.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Section {
    Overview,
    Inbox,
    JobType(&'static str),
    Other,
}

pub struct Page {
    title: String,
    section: Section,
    body: Markup,
    status: StatusCode,
    /// Where the script fetches fresh copies of the parts marked `data-live`.
    source: Option<Link>,
    /// How many folders deeper than the other pages its address is. A not-found page needs this for
    /// its relative links to work.
    depth: usize,
}

impl Page {
    pub fn new(title: impl Into<String>, section: Section, body: Markup) -> Self {
        Self { title: title.into(), section, body, status: StatusCode::OK, source: None, depth: 0 }
    }

    pub fn live(self, source: Link) -> Self {
        Self { source: Some(source), ..self }
    }

    /// Gives the page the status of a problem that it shows.
    pub fn failing(self, problem: Option<&Problem>) -> Self {
        Self { status: problem.map_or(self.status, |it| status_and_heading(it.fault).0), ..self }
    }

    /// Gives the page the first problem's status, if every one of its parts has failed.
    pub fn failing_if_all<K, T>(self, parts: &[(K, Result<T, Problem>)]) -> Self {
        let is_blank = parts.iter().all(|(_, part)| part.is_err());
        self.failing(parts.first().and_then(|(_, part)| part.as_ref().err()).filter(|_| is_blank))
    }

    pub fn at_depth(self, depth: usize) -> Self {
        Self { depth, ..self }
    }
}

impl From<Problem> for Page {
    fn from(problem: Problem) -> Self {
        let heading = status_and_heading(problem.fault).1;
        let body = html! {
            .empty role="alert" {
                h1 { (heading) }
                p.cause { (display(&problem)) }
                p { a href=(Link::to(Route::Overview)) { "Back to the overview" } }
            }
        };
        Self::new(heading, Section::Other, body).failing(Some(&problem))
    }
}

pub fn alert(problem: &Problem) -> Markup {
    html! { .notice.bad role="alert" { strong { (status_and_heading(problem.fault).1) ": " } (display(problem)) } }
}

fn status_and_heading(fault: Fault) -> (StatusCode, &'static str) {
    match fault {
        Fault::BadInput => (StatusCode::BAD_REQUEST, "Not understood"),
        Fault::Forbidden => (StatusCode::FORBIDDEN, "Not allowed"),
        Fault::NotFound => (StatusCode::NOT_FOUND, "Not found"),
        Fault::Purged => (StatusCode::GONE, "Purged"),
        Fault::Changed | Fault::Refused => (StatusCode::CONFLICT, "Not done"),
        Fault::TooLarge => (StatusCode::PAYLOAD_TOO_LARGE, "Too large"),
        Fault::Unreadable | Fault::Terminal(_) => {
            (StatusCode::INTERNAL_SERVER_ERROR, "Cannot be read")
        }
        Fault::StoreDown => (StatusCode::SERVICE_UNAVAILABLE, "The store is not answering"),
        Fault::InDoubt => (StatusCode::SERVICE_UNAVAILABLE, "It may or may not have been done"),
    }
}

/// What the top of a page shows of whoever asked for it.
#[derive(Clone, Copy)]
pub struct Visitor<'a> {
    /// `None` if they may only read.
    pub actor: Option<&'a str>,
    /// What they typed into the box that finds operations.
    pub sought: Option<&'a str>,
}

pub fn respond(job_types: &[AnyJobType], visitor: Option<Visitor<'_>>, page: Page) -> Response {
    let document = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                // Under a proxy's `no-referrer`, a browser would hide where a form came from.
                meta name="referrer" content="same-origin";
                @if page.depth > 0 { base href=("../".repeat(page.depth)); }
                title { (display(printable(&page.title))) " · lifecycle" }
                link rel="icon" href="data:,";
                link rel="stylesheet" href=(Route::Style);
                script src=(Route::Script) defer {}
            }
            body data-source=[&page.source] {
                a.skip href="#main" { "Skip to the content" }
                (masthead(job_types, visitor, page.section))
                #stale .notice.warn role="status" hidden {}
                main #main { (page.body) }
            }
        }
    };
    let headers = [
        (header::CONTENT_SECURITY_POLICY, POLICY),
        (header::CACHE_CONTROL, "no-store"),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
    ];
    (page.status, headers, Html(document.into_string())).into_response()
}

fn masthead(job_types: &[AnyJobType], visitor: Option<Visitor<'_>>, current: Section) -> Markup {
    let entry = |section, link: Link, name: &str| {
        html! { a href=(link) aria-current=[(section == current).then_some("page")] { (text(name)) } }
    };
    html! {
        header.masthead {
            a.brand href=(Link::to(Route::Overview)) { "lifecycle" }
            nav aria-label="Pages" {
                (entry(Section::Overview, Link::to(Route::Overview), "Overview"))
                (entry(Section::Inbox, Link::to(Route::Inbox), "Inbox"))
                @for kind in job_types.iter().map(AnyJobType::kind) {
                    (entry(Section::JobType(kind), Link::list(kind), kind))
                }
            }
            @if let Some(Visitor { actor, sought }) = visitor {
                form role="search" action=(Route::Find) autocomplete="off" {
                    input #find type="search" name=(Field::Text) value=[sought] required
                        placeholder="Id or reference" aria-label="Find by id or reference" aria-keyshortcuts="/";
                }
                .who { @if let Some(actor) = actor { (text(actor)) } @else { "Read-only" } }
            }
        }
    }
}
