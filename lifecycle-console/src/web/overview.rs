//! Every job type: what needs attention, and the counts and ages.

use lifecycle_core::__console::{AnyJobType, Census, Survey, span};
use maud::{Markup, display, html};

use super::{
    layout::{Page, Section, alert},
    link::{Field, Link, Route},
    parts::{Tone, badge, empty, operation_link, text},
    visit::Visit,
};
use crate::{
    concerns::{concerns, upkeep_faults},
    problem::Problem,
};

/// The most open operations of one job type that are read to draw the page.
const MOST_READ: usize = 20_000;
const CASES_SHOWN: usize = 5;

pub async fn page(visit: &Visit) -> Result<Page, Problem> {
    // One job type's store may be down while the others answer.
    let mut surveys = Vec::new();
    for job_type in visit.console.job_types() {
        surveys.push((job_type, job_type.survey(MOST_READ).await.map_err(Problem::from)));
    }
    let rows = html! {
        @for (job_type, survey) in &surveys { @if let Ok(survey) = survey { (attention(job_type.kind(), survey)) } }
    };
    let is_complete = surveys.iter().all(|(_, survey)| survey.as_ref().is_ok_and(|it| it.is_whole));
    let body = html! {
        h1 { "Overview" }
        #overview data-live {
            @if surveys.is_empty() {
                (empty("The registry has no job types. Add them before you make the console."))
            } @else if !rows.0.is_empty() {
                section.card.attention {
                    h2 { "Needs attention" }
                    table.rows {
                        thead { tr { th { "Why" } th { "Job type" } th { "Id" } th { "What is the matter" } } }
                        tbody { (rows) }
                    }
                }
            } @else if is_complete {
                p.notice.good { "Nothing needs attention." }
            }
            .cards {
                @for (job_type, survey) in &surveys {
                    section.card {
                        .heading {
                            h2 { a href=(Link::list(job_type.kind())) { (text(job_type.kind())) } }
                            a.faint href=(Link::machine(job_type.kind())) { "Machine" }
                        }
                        @match survey {
                            Ok(survey) => (counts(job_type, survey)),
                            Err(problem) => (alert(problem)),
                        }
                    }
                }
            }
        }
    };
    let page = Page::new("Overview", Section::Overview, body).live(Link::to(Route::Overview));
    Ok(page.failing_if_all(&surveys))
}

fn attention(kind: &str, survey: &Survey) -> Markup {
    html! {
        @for concern in concerns(&survey.health) {
            @for (id, matter) in concern.cases.iter().take(CASES_SHOWN) {
                tr {
                    td { span.badge.(Tone::Bad) { (concern.title) } }
                    td { (text(kind)) }
                    td { (operation_link(kind, id)) }
                    td.wide { (text(matter)) }
                }
            }
            @if concern.total > CASES_SHOWN as u64 {
                tr {
                    td { span.badge.(Tone::Bad) { (concern.title) } }
                    td { (text(kind)) }
                    td.wide colspan="2" {
                        a href=[concern.need.map(|need| Link::list(kind).with(Field::Needs, need))] {
                            "and " (concern.total - CASES_SHOWN as u64) " more"
                        }
                    }
                }
            }
        }
        @for fault in upkeep_faults(survey) {
            tr { td { span.badge.(Tone::Paused) { "Upkeep" } } td { (text(kind)) } td.wide colspan="2" { (fault) } }
        }
    }
}

fn counts(job_type: &AnyJobType, survey: &Survey) -> Markup {
    let health = &survey.health;
    let waits = [
        (health.backing_off(), "backing off"),
        (health.awaiting_callbacks(), "awaiting a callback"),
        (health.joining(), "waiting for children"),
        (health.outbox().map_or(0, |it| it.waiting()), "in the outbox"),
    ];
    let waits: Vec<_> =
        waits.iter().filter(|it| it.0 > 0).map(|(count, what)| format!("{count} {what}")).collect();
    html! {
        @if survey.states.iter().all(|it| it.count == 0) {
            (empty("No operations yet."))
        } @else {
            .scroll {
                table.counts {
                    thead { tr { th { "State" } th.end { "Oldest" } th.end { "Count" } } }
                    tbody { @for census in survey.states.iter().filter(|it| it.count > 0) { (count(job_type, census)) } }
                }
            }
        }
        @if !waits.is_empty() { p.faint { (waits.join(" · ")) } }
        @if !survey.is_whole {
            p.notice.warn {
                "Only " (MOST_READ) " open or failed operations were checked, so more may need attention. The "
                code { "health" } " command checks them all."
            }
        }
    }
}

fn count(job_type: &AnyJobType, census: &Census) -> Markup {
    html! {
        tr {
            td { a href=(Link::list(job_type.kind()).with(Field::State, census.state.name())) { (badge(census.state, job_type)) } }
            td.end.faint { @if let Some(age) = census.oldest { (display(span(age))) } }
            td.end.number { (census.count) }
        }
    }
}
