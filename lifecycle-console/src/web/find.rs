//! The search box: an id or a reference, in every job type.

use std::collections::BTreeSet;

use axum::response::{IntoResponse, Redirect, Response};
use lifecycle_core::{
    __console::{AnyJobType, Found},
    Error, ErrorKind, Search,
};
use maud::html;

use super::{
    layout::{Page, Section, alert},
    link::{Field, Link},
    parts::{operations_table, text},
    visit::Visit,
};
use crate::{console::ask_each, filter::Reference, problem::Problem};

const SHOWN: usize = 20;
/// How many of the newest operations in each state show which names references have.
const SAMPLE: usize = 16;
const MOST_NAMES: usize = 32;

/// What was found in one job type.
#[derive(Default)]
struct Matches {
    /// Each group of operations, with the reference that they have, unless it is their id that matches.
    groups: Vec<(Option<Reference>, Found)>,
    /// The names under which the text was tried as a reference's value.
    names: BTreeSet<String>,
}

type Answers<'a> = [(&'a AnyJobType, Result<Matches, Problem>)];

pub async fn answer(visit: Visit) -> Response {
    let sought = match visit.query.required_text(Field::Text) {
        Ok(sought) => sought,
        Err(problem) => return visit.answer(Err(problem)),
    };
    // Typed and pasted text often has stray spaces, but an id or a reference may also have real ones.
    let tidied = sought.splitn(2, '=').map(str::trim).collect::<Vec<_>>().join("=");
    let job_types = visit.console.job_types();
    let mut answers = ask_each(job_types, |it| look_in(it, sought)).await;
    if is_fruitless(&answers) && ![sought, ""].contains(&tidied.as_str()) {
        answers = ask_each(job_types, |it| look_in(it, &tidied)).await;
    }
    match the_only(&answers) {
        Some(link) => Redirect::to(&link.to_string()).into_response(),
        None => visit.answer(Ok(page(sought, &answers))),
    }
}

fn is_fruitless(answers: &Answers<'_>) -> bool {
    answers.iter().all(|(_, answer)| answer.as_ref().is_ok_and(|it| it.groups.is_empty()))
}

/// The page of the one operation that was found, if every job type has answered.
fn the_only(answers: &Answers<'_>) -> Option<Link> {
    let mut all = BTreeSet::new();
    for (job_type, answer) in answers {
        for (_, found) in &answer.as_ref().ok()?.groups {
            let unreadable = found.unreadable.iter().map(|(id, _)| id.as_str());
            let ids = found.operations.iter().map(|it| it.id()).chain(unreadable);
            all.extend(ids.map(|id| (job_type.kind(), id)));
        }
    }
    all.first().filter(|_| all.len() == 1).map(|(kind, id)| Link::operation(kind, id))
}

async fn look_in(job_type: &AnyJobType, sought: &str) -> Result<Matches, Error> {
    let mut matches = Matches { names: reference_names(job_type).await?, ..Matches::default() };
    let mut by_id = Found { operations: Vec::new(), unreadable: Vec::new(), next: None };
    match job_type.get(sought).await {
        Ok(operation) => by_id.operations.push(operation),
        Err(error) if error.kind() == ErrorKind::NotFound || is_no_such_text(&error) => {}
        Err(error) if matches!(error.kind(), ErrorKind::Store(_)) => return Err(error),
        Err(error) => by_id.unreadable.push((sought.into(), error)),
    }
    matches.groups.push((None, by_id));
    let as_value = |name: &String| Reference { name: name.clone(), value: sought.into() };
    let references: Vec<_> =
        sought.parse().into_iter().chain(matches.names.iter().map(as_value)).collect();
    for reference in references {
        let search = Search::newest().reference(&reference.name, &reference.value);
        match job_type.search(&search, None, SHOWN).await {
            Err(error) if is_no_such_text(&error) => {}
            searched => matches.groups.push((Some(reference), searched?)),
        }
    }
    matches.groups.retain(|(_, found)| !found.is_empty());
    Ok(matches)
}

/// Text such as `YQ==` can be an id though it is no reference, and the other way round.
fn is_no_such_text(error: &Error) -> bool {
    matches!(error.kind(), ErrorKind::InvalidInput | ErrorKind::Limit)
}

/// A store finds a reference only under its name, and cannot list the names. A program uses the same
/// few all the time, so recent operations show them.
async fn reference_names(job_type: &AnyJobType) -> Result<BTreeSet<String>, Error> {
    let mut names = BTreeSet::new();
    for state in job_type.machine().states().collect::<Vec<_>>() {
        let search = job_type.in_state(Search::newest(), state.name())?;
        for operation in job_type.search(&search, None, SAMPLE).await?.operations {
            names.extend(operation.references().iter().map(|(name, _)| name.clone()));
        }
    }
    Ok(names.into_iter().take(MOST_NAMES).collect())
}

fn page(sought: &str, answers: &Answers<'_>) -> Page {
    let answered = answers.iter().filter_map(|(_, answer)| answer.as_ref().ok());
    let names = Vec::from_iter(
        answered.flat_map(|it| &it.names).map(String::as_str).collect::<BTreeSet<_>>(),
    );
    let body = html! {
        h1 { "Search for “" (text(sought)) "”" }
        @if is_fruitless(answers) {
            section.card {
                p.empty {
                    "No operation has this id"
                    @if !names.is_empty() { ", or this value for " (text(&names.join(", "))) }
                    ". Give the whole id, or a reference as name=value."
                }
            }
        }
        @for (job_type, answer) in answers {
            @match answer {
                Err(problem) => section.card { h2 { (text(job_type.kind())) } (alert(problem)) },
                Ok(matches) => @for (reference, found) in &matches.groups {
                    @let reference = reference.as_ref().map(|it| format!("{}={}", it.name, it.value));
                    section.card {
                        h2 { (text(job_type.kind())) @if let Some(it) = &reference { span.faint { " with " (text(it)) } } }
                        (operations_table(job_type, found))
                        @if found.next.is_some() {
                            p { a href=(Link::list(job_type.kind()).with_any(Field::Reference, reference)) { "List them all" } }
                        }
                    }
                },
            }
        }
    };
    Page::new("Search", Section::Other, body).failing_if_all(answers)
}
