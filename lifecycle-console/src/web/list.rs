//! A job type's operations, filtered, newest first.

use clap::ValueEnum;
use lifecycle_core::__console::{AnyJobType, Found, printable};
use maud::{Markup, display, html};

use super::{
    layout::{Page, Section, alert},
    link::{Field, Fields, Link, Route},
    parts::{empty, job_type_heading, operation_link, operations_table},
    visit::Visit,
};
use crate::{
    filter::{Filter, Need, OPEN},
    problem::Problem,
};

const PAGE: usize = 50;

pub async fn page(visit: &Visit) -> Result<Page, Problem> {
    let (job_type, query) = (visit.job_type()?, &visit.query);
    let (kind, here) = (job_type.kind(), Link::keeping(Route::List, query));
    // A bad filter is shown beside the form, where it can be corrected.
    let searched = search(visit, job_type).await;
    let body = html! {
        (job_type_heading(kind, true))
        (form(job_type, query))
        @if let Ok((Filter { parent: Some(id), parent_kind: Some(kind), .. }, _)) = &searched {
            p { "Children of " (operation_link(kind, id)) }
        }
        #operations data-live {
            @match &searched {
                Err(problem) => (alert(problem)),
                Ok((filter, found)) => section.card {
                    @if !found.is_empty() {
                        (operations_table(job_type, found))
                    } @else if *filter == Filter::default() && query.text(Field::After).is_none() {
                        (empty("No operations yet."))
                    } @else {
                        (empty("No operation matches."))
                    }
                },
            }
            nav.pager aria-label="Pages of the list" {
                @if query.text(Field::After).is_some() { a href=(here.clone().without(Field::After)) { "Newest" } }
                @if let Ok((_, Found { next: Some(next), .. })) = &searched {
                    a rel="next" href=(here.clone().with(Field::After, next)) { "Older" }
                }
            }
        }
    };
    let page = Page::new(kind, Section::JobType(kind), body);
    Ok(match searched {
        Ok(_) => page.live(here),
        Err(problem) => page.failing(Some(&problem)),
    })
}

async fn search(visit: &Visit, job_type: &AnyJobType) -> Result<(Filter, Found), Problem> {
    let query = &visit.query.without_blanks();
    let filter = Filter {
        state: query.parsed(Field::State)?,
        needs: query.parsed(Field::Needs)?,
        reference: query.parsed(Field::Reference)?,
        parent: query.parsed(Field::Parent)?,
        parent_kind: query.parsed(Field::ParentKind)?,
        since: query.parsed(Field::Since)?,
        until: query.parsed(Field::Until)?,
    };
    let filter = filter.tidied(&visit.console).await?;
    let found = job_type.search(&filter.search(job_type)?, query.text(Field::After), PAGE).await?;
    Ok((filter, found))
}

fn form(job_type: &AnyJobType, query: &Fields) -> Markup {
    let state = query.text(Field::State).map(str::trim);
    let chosen = state.and_then(|name| job_type.state(name).ok());
    let need = query.parsed::<Need>(Field::Needs).ok().flatten();
    let typed = |label: &str, field: Field, example: &str| {
        html! { label { (label) input name=(field) value=[query.text(field)] placeholder=(example); } }
    };
    html! {
        // Or else Back would bring what was last chosen over a list that it has not filtered.
        form.filters action=(Route::List) autocomplete="off" {
            @for field in [Field::Kind, Field::Parent, Field::ParentKind] {
                @if let Some(value) = query.text(field) { input type="hidden" name=(field) value=(value); }
            }
            label { "State"
                select name=(Field::State) {
                    option value="" { "Any" }
                    @if job_type.state(OPEN).is_err() { option value=(OPEN) selected[state == Some(OPEN)] { "Not ended" } }
                    @for it in job_type.machine().states() {
                        option value=(it.name()) selected[chosen == Some(it)] { (display(printable(it.name()))) }
                    }
                }
            }
            label { "Needs"
                select name=(Field::Needs) {
                    option value="" { "Any" }
                    @for it in Need::value_variants() { option value=(display(it)) selected[need == Some(*it)] { (it.label()) } }
                }
            }
            (typed("Reference", Field::Reference, "name=value"))
            (typed("Created since", Field::Since, "YYYY-MM-DD"))
            (typed("Created until", Field::Until, "YYYY-MM-DD"))
            .buttons { button { "Filter" } a href=(Link::list(job_type.kind())) { "Clear" } }
        }
    }
}
