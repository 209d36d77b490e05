//! A parent's children, on its page.

use lifecycle_core::{
    __console::{AnyJobType, children_of},
    PauseReason, Search,
};
use maud::{Markup, html};

use super::{
    link::{Field, Link},
    parts::{Tone, operations_table, text},
    visit::Visit,
};
use crate::{briefing::Briefing, filter::Need, problem::Problem};

const SHOWN: usize = 20;

/// A section for each job type that it has children of. A child that failed comes first.
pub async fn draw(visit: &Visit, parent: &Briefing<'_>) -> Result<Markup, Problem> {
    let mut job_types: Vec<_> = visit.console.job_types().iter().collect();
    job_types.retain(|_| parent.operation.is_parent());
    job_types
        .sort_by_key(|it| parent.failed_child.as_ref().is_none_or(|(kind, _)| kind != it.kind()));
    let mut sections = Vec::new();
    for job_type in job_types {
        sections.push(section(job_type, parent).await?);
    }
    Ok(html! { @for section in sections { (section) } })
}

async fn section(job_type: &AnyJobType, parent: &Briefing<'_>) -> Result<Markup, Problem> {
    let (kind, id) = (parent.job_type.kind(), parent.operation.id());
    let search = children_of(Search::newest(), kind, id);
    let mut found = job_type.search(&search, None, SHOWN).await?;
    if found.is_empty() {
        return Ok(html! {});
    }
    if let Some((_, failed)) = parent.failed_child.as_ref().filter(|it| it.0 == job_type.kind())
        // It may have been purged since.
        && let Ok(child) = job_type.get(failed).await
    {
        found.operations.retain(|it| it.id() != failed);
        found.operations.insert(0, child);
    }
    let counts = job_type.count_each_state(&search).await?;
    let mut waiting = 0;
    if job_type.is_standard() && parent.status.children().is_some_and(|it| it.waiting() > 0) {
        let asking = job_type.count_each_state(&search.paused_for(PauseReason::HumanInput)).await?;
        waiting = asking.iter().map(|(_, count)| count).sum();
    }
    let all = Link::list(job_type.kind()).with(Field::Parent, id).with(Field::ParentKind, kind);
    Ok(html! {
        section.card data-key={ "children " (job_type.kind()) } {
            .heading { h2 { "Children: " (text(job_type.kind())) } a href=(all) { "List and filter them all" } }
            p.steps {
                @for (state, count) in counts {
                    a href=(all.clone().with(Field::State, state.name())) {
                        span.badge.(Tone::of(state, job_type)) { (count) " " (text(state.name())) }
                    }
                }
                @if waiting > 0 { a href=(all.clone().with(Field::Needs, Need::Person)) { (waiting) " waiting for a person" } }
            }
            (operations_table(job_type, &found))
        }
    })
}
