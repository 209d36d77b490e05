//! A job type's states and edges, with the count in each state.

use lifecycle_core::{__console::span, EdgeKind};
use maud::{display, html};

use super::{
    diagram,
    layout::{Page, Section},
    link::{Field, Link},
    parts::{MOST_ENDED, badge, count, job_type_heading, text},
    visit::Visit,
};
use crate::problem::Problem;

pub async fn page(visit: &Visit) -> Result<Page, Problem> {
    let job_type = visit.job_type()?;
    let (kind, states) = (job_type.kind(), job_type.census(Some(MOST_ENDED)).await?);
    let body = html! {
        (job_type_heading(kind, false))
        #machine .columns.even data-live {
            section.card {
                .scroll { (diagram::draw(job_type, &states)) }
                p.faint { "Moves forward go straight down or on the right. Moves back and retries are on the left. A dashed line is a timeout." }
            }
            section.card {
                table.rows {
                    thead { tr { th { "State" } th.end { "Count" } th { "Leads to" } } }
                    tbody {
                        @for census in &states {
                            tr {
                                @let list = Link::list(kind).with(Field::State, census.state.name());
                                td { a href=(list) { (badge(census.state, job_type)) } }
                                td.end.number { a href=(list) { (count(census)) } }
                                td.wide data-label="Leads to" {
                                    @for (index, edge) in job_type.machine().edges().filter(|it| it.from() == census.state).enumerate() {
                                        @if index > 0 { ", " }
                                        (text(edge.to().name()))
                                        @if edge.kind() == EdgeKind::Retry { span.faint { " on a retry" } }
                                        @if let Some(wait) = edge.timeout() { span.faint { " after " (display(span(wait))) } }
                                    }
                                }
                            }
                        }
                    }
                }
            }
        }
    };
    Ok(Page::new(format!("{kind} machine"), Section::JobType(kind), body).live(Link::machine(kind)))
}
