//! The search box: an id or a reference, in every job type.

use axum::response::{IntoResponse, Redirect, Response};
use lifecycle_core::{
    __console::{AnyJobType, Found},
    Search,
};
use maud::html;

use super::{
    layout::{Page, Section, alert},
    link::{Field, Link},
    parts::{empty, operations_table, text},
    visit::Visit,
};
use crate::{
    console::look_up,
    filter::Reference,
    problem::{Fault, Problem},
};

const SHOWN: usize = 20;

type Matches<'a> = Vec<(&'a AnyJobType, Result<Found, Problem>)>;

pub async fn answer(visit: Visit) -> Response {
    let sought = match visit.query.required_text(Field::Text) {
        Ok(sought) => sought,
        Err(problem) => return visit.answer(Err(problem)),
    };
    let job_types = visit.console.job_types();
    let find = async |text: &str| {
        let mut matches = by_id(job_types, text).await;
        matches.extend(by_reference(job_types, text).await);
        matches
    };
    // Typed and pasted text often has stray spaces, but an id or a reference may also have real ones.
    let tidied = sought.splitn(2, '=').map(str::trim).collect::<Vec<_>>().join("=");
    let (mut sought, mut matches) = (sought, find(sought).await);
    if matches.is_empty() && ![sought, ""].contains(&tidied.as_str()) {
        (sought, matches) = (&tidied, find(&tidied).await);
    }
    if let [(job_type, Ok(found))] = &matches[..]
        && let ([only], []) = (&found.operations[..], &found.unreadable[..])
    {
        return Redirect::to(&Link::operation(job_type.kind(), only.id()).to_string())
            .into_response();
    }
    visit.answer(Ok(page(sought, &matches)))
}

async fn by_id<'a>(job_types: &'a [AnyJobType], id: &str) -> Matches<'a> {
    let alone =
        |operation| Found { operations: vec![operation], unreadable: Vec::new(), next: None };
    look_up(job_types, id)
        .await
        .into_iter()
        .map(|(job_type, read)| (job_type, read.map(alone)))
        .collect()
}

async fn by_reference<'a>(job_types: &'a [AnyJobType], sought: &str) -> Matches<'a> {
    let Ok(Reference { name, value }) = sought.parse() else { return Vec::new() };
    let (search, mut matches) = (Search::newest().reference(name, value), Vec::new());
    for job_type in job_types {
        match job_type.search(&search, None, SHOWN).await.map_err(Problem::from) {
            Ok(found) if found.is_empty() => {}
            // Text such as `YQ==` can be an id, though it is no reference.
            Err(problem) if problem.fault == Fault::BadInput => {}
            searched => matches.push((job_type, searched)),
        }
    }
    matches
}

fn page(sought: &str, matches: &Matches<'_>) -> Page {
    let body = html! {
        h1 { "Search for “" (text(sought)) "”" }
        @if matches.is_empty() {
            section.card { (empty("No operation has this id or reference. Give the whole id, or a reference as name=value.")) }
        }
        @for (job_type, found) in matches {
            section.card {
                h2 { (text(job_type.kind())) }
                @match found {
                    Err(problem) => (alert(problem)),
                    Ok(found) => {
                        (operations_table(job_type, found))
                        @if found.next.is_some() {
                            p { a href=(Link::list(job_type.kind()).with(Field::Reference, sought)) { "List them all" } }
                        }
                    }
                }
            }
        }
    };
    Page::new("Search", Section::Other, body).failing_if_all(matches)
}
