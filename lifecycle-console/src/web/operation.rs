//! One operation: how it stands, what can be done, its family and its history.

use lifecycle_core::{
    __console::{AnyEntry, AnyJobType, AnyOperation, Erased, Found, children_of},
    Blocker, EffectState, Search, Status,
    types::EffectRecord,
};
use maud::{Markup, display, html};

use super::{
    forms::Forms,
    layout::{Page, Section},
    link::{Field, Link},
    parts::{Tone, badge, lines, operation_link, operations_table, text, when},
    timeline,
    visit::Visit,
};
use crate::{
    offers::{has_open_conflict, requests},
    problem::Problem,
};

const ENTRIES_SHOWN: usize = 200;
const CHILDREN_SHOWN: usize = 20;

pub async fn page(visit: &Visit) -> Result<Page, Problem> {
    under(visit, &html! {}).await
}

/// The page, under a notice.
pub async fn under(visit: &Visit, notice: &Markup) -> Result<Page, Problem> {
    let (job_type, id) = (visit.job_type()?, visit.query.required_text(Field::Id)?);
    let (kind, operation) = (job_type.kind(), job_type.get(id).await?);
    let (asked_up_to, newest) = (visit.query.parsed::<u64>(Field::UpTo)?, operation.seen().entries);
    let up_to = asked_up_to.map_or(newest, |it| it.clamp(1, newest.max(1)));
    let skipped = up_to.saturating_sub(ENTRIES_SHOWN as u64);
    let mut entries = job_type.entries(id, skipped, ENTRIES_SHOWN).await?;
    entries.retain(|entry| entry.number() <= up_to);
    let children = children(visit, kind, &operation).await?;

    let has_conflict = up_to == newest && has_open_conflict(job_type, &operation, &entries).await?;
    let recorded = visit.query.parsed::<u64>(Field::Recorded)?;
    let status = operation.status(job_type.now());
    let forms = Forms { visit, job_type, operation: &operation, status: &status };
    let here = Link::operation(kind, id);
    let is_going_on = up_to == newest && !operation.state().is_terminal();
    let body = html! {
        (notice)
        @if let Some(entry) = entries.iter().find(|it| Some(it.number()) == recorded) {
            p.notice.good role="status" { "Recorded: " (display(entry.action())) " by " (text(entry.actor())) "." }
        }
        #status data-live { (headline(job_type, &operation, &status)) }
        #decisions data-live {
            @if !requests(&status).is_empty() { section.card.asking { h2 { "Waiting for a decision" } (forms.decisions()) } }
        }
        .columns {
            #history data-live {
                section.card { h2 { "Timeline" } (timeline::draw(job_type, &entries, is_going_on.then(|| status.as_of()))) }
                @for (child_type, found) in &children { (family(kind, id, child_type, found)) }
                @if !operation.effects().is_empty() { (effects(operation.effects(), &status)) }
                section.card {
                    h2 { "History" }
                    (history(job_type, &entries, &status))
                    nav.pager aria-label="Pages of the history" {
                        @if up_to < newest { a href=(here) { "Newest" } }
                        @if skipped > 0 { a href=(here.clone().with(Field::UpTo, skipped)) { "Earlier" } }
                    }
                }
            }
            aside {
                @if visit.operator.is_some() {
                    section #changes .card data-live { h2 { "Act" } (forms.changes(has_conflict)) }
                }
                #facts data-live {
                    @if let Some(revealed) = visit.console.revealed(&operation) {
                        section.card { h2 { "Job" } p.revealed { (lines(&revealed)) } }
                    }
                    section.card { h2 { "Details" } (facts(job_type, &operation, &status)) }
                }
            }
        }
    };
    Ok(Page::new(id, Section::JobType(kind), body).live(here.with_any(Field::UpTo, asked_up_to)))
}

/// The newest children of each job type that has some.
async fn children<'a>(
    visit: &'a Visit,
    kind: &str,
    parent: &AnyOperation,
) -> Result<Vec<(&'a AnyJobType, Found)>, Problem> {
    let search = children_of(Search::newest(), kind, parent.id());
    let mut children = Vec::new();
    for job_type in visit.console.job_types().iter().filter(|_| parent.is_parent()) {
        children.push((job_type, job_type.search(&search, None, CHILDREN_SHOWN).await?));
    }
    children.retain(|(_, found)| !found.is_empty());
    Ok(children)
}

fn headline(job_type: &AnyJobType, operation: &AnyOperation, status: &Status<Erased>) -> Markup {
    html! {
        .heading.title { h1.id { (text(operation.id())) } (badge(operation.state(), job_type)) }
        p.sentence { (status.sentence()) }
        @if let Some(reason) = operation.reason().filter(|it| !it.is_empty()) { p.revealed { (lines(reason)) } }
        @for deadline in status.overdue() { p.notice.bad { "It has missed its " (display(deadline)) " deadline." } }
        @if let Some(progress) = status.progress() {
            p.progress {
                @if let Some(total) = progress.total() {
                    progress value=(progress.count()) max=(total) aria-label="Progress" {}
                    span.number { (progress.count()) " of " (total) }
                } @else {
                    span.number { (progress.count()) " done" }
                }
                @if let Some(message) = progress.message() { span.faint { (text(message)) } }
            }
        }
        @if let Some(children) = status.children() {
            p.progress {
                progress value=(children.succeeded() + children.failed() + children.canceled())
                    max=(children.total().unwrap_or(children.created())) aria-label="Children that have ended" {}
                span { "Children: " (display(children)) }
            }
        }
    }
}

fn facts(job_type: &AnyJobType, operation: &AnyOperation, status: &Status<Erased>) -> Markup {
    let (kind, now) = (job_type.kind(), status.as_of());
    html! {
        dl {
            dt { "Job type" } dd { a href=(Link::list(kind)) { (text(kind)) } }
            dt { "Created" } dd { (when(operation.seen().created_at, now)) }
            dt { "Attempt" } dd { (status.attempt()) }
            dt { "Time" } dd { (display(status.timings())) }
            @if let Some((kind, id)) = operation.parent() { dt { "Parent" } dd { (operation_link(kind, id)) } }
            @if let Some(time) = status.not_before() { dt { "Next try" } dd { (when(time, now)) } }
            @if let Some((to, time)) = operation.timeout() { dt { "Timeout" } dd { (badge(to, job_type)) " " (when(time, now)) } }
            @if let Some(Blocker::Unknown { owner, reconcile_by, .. }) = status.blocker() {
                dt { "To reconcile" } dd { (text(owner)) ", due " (when(*reconcile_by, now)) }
            }
            @if let Some(request) = status.cancel_request() {
                dt { "Cancel asked" } dd { "by " (text(request.actor())) " " (when(request.at(), now)) }
            }
            @if status.spent() > 0 || status.budget().is_some() {
                dt { "Spent" } dd { (status.spent()) @if let Some(budget) = status.budget() { " of " (budget) } }
            }
            @for (name, value) in operation.references() {
                dt { (text(name)) }
                dd { a.id href=(Link::list(kind).with(Field::Reference, format_args!("{name}={value}"))) { (text(value)) } }
            }
        }
    }
}

fn family(kind: &str, id: &str, child_type: &AnyJobType, found: &Found) -> Markup {
    let all = Link::list(child_type.kind()).with(Field::Parent, id).with(Field::ParentKind, kind);
    html! {
        section.card {
            .heading { h2 { "Children: " (text(child_type.kind())) } a href=(all) { "List and filter them all" } }
            (operations_table(child_type, found))
        }
    }
}

fn effects(effects: &[EffectRecord], status: &Status<Erased>) -> Markup {
    // An effect that has been under way for too long is in doubt before any sweep records it.
    let state = |it: &EffectRecord| {
        if status.effects_in_doubt().iter().any(|name| name == it.name()) {
            EffectState::InDoubt
        } else {
            it.state()
        }
    };
    let tone = |state| match state {
        EffectState::Begun => Tone::Active,
        EffectState::InDoubt => Tone::Doubt,
        EffectState::Succeeded => Tone::Good,
        EffectState::Failed | EffectState::Declined => Tone::Bad,
        _ => Tone::Waiting,
    };
    html! {
        section.card {
            h2 { "Effects" }
            table.rows {
                thead { tr { th { "Effect" } th { "State" } th.end { "Begun" } } }
                tbody {
                    @for effect in effects {
                        tr {
                            td.id { (text(effect.name())) }
                            td { span.badge.(tone(state(effect))) { (display(state(effect))) } }
                            td.end.faint { (when(effect.begun_at(), status.as_of())) }
                        }
                    }
                }
            }
        }
    }
}

fn history(job_type: &AnyJobType, entries: &[AnyEntry], status: &Status<Erased>) -> Markup {
    html! {
        table.rows {
            thead { tr { th { "#" } th { "Action" } th { "Moved to" } th { "By" } th { "Details" } th.end { "When" } } }
            tbody {
                @for entry in entries.iter().rev() {
                    tr {
                        td.faint.number { (entry.number()) }
                        td { (display(entry.action())) }
                        td { @if entry.is_move() { (badge(entry.state(), job_type)) } }
                        td { (text(entry.actor())) }
                        td.wide { (text(&entry.details())) }
                        td.end.faint { (when(entry.at(), status.as_of())) }
                    }
                }
            }
        }
    }
}
