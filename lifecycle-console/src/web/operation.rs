//! One operation: what is wrong, what can be done, and what is known of it.

use lifecycle_core::{
    __console::{AnyEntry, AnyJobType},
    Blocker, EffectState,
    types::EffectRecord,
};
use maud::{Markup, display, html};

use super::{
    family,
    forms::Forms,
    layout::{Page, Section, alert},
    link::{Field, Link},
    outcome::{Refusal, receipt},
    parts::{Tone, badge, lines, operation_link, text, when},
    timeline,
    visit::Visit,
};
use crate::{
    act::is_own_event,
    briefing::{Briefing, ENTRIES, deed, details, entries_up_to},
    problem::{Fault, Problem},
    requests::requests,
};

const STEPS_SHOWN: usize = 20;

pub async fn page(visit: &Visit) -> Result<Page, Problem> {
    draw(visit, None).await
}

pub async fn draw(visit: &Visit, refusal: Option<&Refusal>) -> Result<Page, Problem> {
    let (job_type, id) = (visit.job_type()?, visit.query.required_text(Field::Id)?);
    let forms = Forms { visit, job_type, id, seen: None, inbox: None, refusal };
    let briefing = match job_type.get(id).await {
        Ok(operation) => Briefing::of(job_type, operation).await?,
        Err(error) => return remains(&forms, error.into()).await,
    };
    let Briefing { operation, status, .. } = &briefing;
    let forms = Forms { seen: Some(operation.seen()), ..forms };
    let (asked_up_to, newest) = (visit.query.parsed::<u64>(Field::UpTo)?, operation.seen().entries);
    let earlier = match asked_up_to.filter(|it| *it < newest) {
        Some(up_to) => Some(entries_up_to(job_type, id, up_to.max(1)).await?),
        None => None,
    };
    let entries = earlier.as_ref().unwrap_or(&briefing.newest);
    let skipped = entries.first().map_or(0, |it| it.number().saturating_sub(1));
    let children = family::draw(visit, &briefing).await?;

    let (here, remedies) = (Link::operation(job_type.kind(), id), forms.remedies(&briefing));
    let main = html! {
        #status data-live { (headline(&briefing)) (summary(&briefing)) }
        #decisions data-live {
            @if !requests(status).is_empty() { section.card.asking { h2 { "Waiting for a decision" } (forms.decisions(status)) } }
        }
        #remedies data-live {
            @if !remedies.0.is_empty() { section.card.asking { h2 { "To put right" } (remedies) } }
        }
        .columns {
            #history data-live {
                (children)
                @if !operation.effects().is_empty() { (effects(&briefing)) }
                @if operation.steps().next().is_some() { (steps(&briefing)) }
                section #timeline .card { h2 { "Timeline" } (timeline::draw(&briefing, entries)) }
                section #entries .card {
                    h2 { "History" }
                    (history(&briefing, entries))
                    nav.pager aria-label="Pages of the history" {
                        @if earlier.is_some() { a href=(here) { "Newest" } }
                        @if skipped > 0 { a href=(here.clone().with(Field::UpTo, skipped)) { "Earlier" } }
                    }
                }
            }
            aside {
                @if visit.operator.is_some() {
                    section #changes .card data-live { h2 { "Act" } (forms.changes(&briefing)) }
                }
                #facts data-live {
                    @if let Some(revealed) = visit.console.revealed(operation) {
                        section.card { h2 { "Job" } p.revealed { (lines(&revealed)) } }
                    }
                    section.card { h2 { "Details" } (facts(&briefing)) }
                }
            }
        }
    };
    let body = html! { (receipt(visit, false).await?) @if let Some(it) = refusal { (it.left_over()) } (main) };
    let page = Page::new(id, Section::JobType(job_type.kind()), body);
    Ok(page.live(here.with_any(Field::UpTo, asked_up_to)))
}

/// The page of an operation that cannot be read or was purged. Its messages may outlast it.
async fn remains(forms: &Forms<'_>, problem: Problem) -> Result<Page, Problem> {
    if !matches!(problem.fault, Fault::Purged | Fault::Unreadable | Fault::NotFound) {
        return Err(problem);
    }
    // The guard of an operation that cannot be read cannot be asked about its messages.
    let messages = match problem.fault {
        Fault::Unreadable => Vec::new(),
        _ => forms.job_type.set_aside(forms.id, 0).await?,
    };
    let receipt = receipt(forms.visit, false).await?;
    if messages.is_empty() && receipt.0.is_empty() && problem.fault != Fault::Unreadable {
        return Err(problem);
    }
    let messages = forms.messages(&messages);
    let body = html! {
        (receipt)
        @if let Some(it) = forms.refusal { (it.left_over()) }
        h1.id { (text(forms.id)) }
        (alert(&problem))
        @if problem.fault == Fault::Unreadable {
            p { "Nothing can change it from here. Open it with the release that wrote it or, if it is damaged, restore it from a backup." }
        }
        @if !messages.0.is_empty() { section.card.asking { h2 { "To put right" } (messages) } }
    };
    Ok(Page::new(forms.id, Section::JobType(forms.job_type.kind()), body).failing(Some(&problem)))
}

fn headline(briefing: &Briefing<'_>) -> Markup {
    let Briefing { job_type, operation, status, .. } = briefing;
    html! {
        .heading.title { h1.id { (text(operation.id())) } (badge(operation.state(), job_type)) }
        p.sentence { (status.sentence()) }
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

fn summary(briefing: &Briefing<'_>) -> Markup {
    let (points, now) = (briefing.points(), briefing.status.as_of());
    html! {
        section #summary .card.troubled[!points.is_empty()] {
            dl {
                @if !points.is_empty() {
                    dt { "What is wrong" }
                    dd { @for point in &points { strong.wrong { (text(&point.wrong)) } } }
                }
                @if let Some(entry) = briefing.amendment() {
                    dt { "Amended" } dd { "by " (text(entry.actor())) ": " (lines(entry.text().unwrap_or_default())) }
                } @else if let Some(reason) = briefing.operation.reason().filter(|it| !it.is_empty()) {
                    dt { "Reason" } dd { (lines(reason)) }
                }
                @if let Some((kind, id)) = &briefing.failed_child { dt { "Failed child" } dd { (operation_link(kind, id)) } }
                dt { "Owner" } dd { (text(briefing.owner())) }
                dt { "Last worker" }
                dd {
                    @match briefing.last_work() {
                        Some(entry) => { (text(entry.actor())) ", " (when(entry.at(), now)) }
                        None if briefing.is_history_whole() => "None so far",
                        None => { "None in its last " (ENTRIES) " entries" }
                    }
                }
                dt { "Next step" } dd { (briefing.next_step()) }
            }
        }
    }
}

fn facts(briefing: &Briefing<'_>) -> Markup {
    let Briefing { job_type, operation, status, .. } = briefing;
    let (kind, now) = (job_type.kind(), status.as_of());
    html! {
        dl {
            dt { "Job type" } dd { a href=(Link::list(kind)) { (text(kind)) } }
            dt { "Created" } dd { (when(operation.seen().created_at, now)) }
            @if let Some(tries) = briefing.tries() { dt { "Tries" } dd { (tries) } }
            @if let Some(time) = status.not_before() { dt { (briefing.wait()) } dd { (when(time, now)) } }
            dt { "Time" } dd { (display(status.timings())) }
            @if let Some((kind, id)) = operation.parent() { dt { "Parent" } dd { (operation_link(kind, id)) } }
            @if let Some((to, time)) = operation.timeout() { dt { "Timeout" } dd { (badge(to, job_type)) " " (when(time, now)) } }
            @if let Some(Blocker::Unknown { reconcile_by, .. }) = status.blocker() {
                dt { "To reconcile" } dd { "due " (when(*reconcile_by, now)) }
            }
            @if let Some(request) = status.cancel_request() {
                dt { "Cancel asked" } dd { "by " (text(request.actor())) " " (when(request.at(), now)) }
            }
            @if !status.undos_owed().is_empty() { dt { "Undos owed" } dd { (text(&status.undos_owed().join(", then "))) } }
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

fn effects(Briefing { operation, status, .. }: &Briefing<'_>) -> Markup {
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
        section #effects .card {
            h2 { "Effects" }
            table.rows {
                thead { tr { th { "Effect" } th { "State" } th { "Idempotency key" } th.end { "Begun" } } }
                tbody {
                    @for effect in operation.effects() {
                        tr {
                            td.id { (text(effect.name())) }
                            td {
                                span.badge.(tone(state(effect))) { (state(effect).name().replace('_', " ")) }
                                @if status.undos_owed().iter().any(|it| it == effect.name()) { " " span.badge.(Tone::Paused) { "undo owed" } }
                            }
                            td.wide data-label="Key" { code.whole { (operation.idempotency_key(effect.name()).as_str()) } }
                            td.end.faint data-label="Begun" { (when(effect.begun_at(), status.as_of())) }
                        }
                    }
                }
            }
        }
    }
}

fn steps(Briefing { operation, status, .. }: &Briefing<'_>) -> Markup {
    let done: Vec<_> = operation.steps().filter(|it| it.is_done()).collect();
    let unlisted = done.len().saturating_sub(STEPS_SHOWN);
    html! {
        section #steps .card {
            h2 { "Steps" }
            p.steps {
                @if unlisted > 0 { span.faint { (unlisted) " earlier, then" } }
                @for step in done.iter().skip(unlisted) { span { code { (text(step.name())) } " " span.badge.(Tone::Good) { "done" } } }
                @for name in status.steps_waiting() { span { code { (text(name)) } " " span.badge.(Tone::Paused) { "waiting" } } }
            }
        }
    }
}

fn history(
    Briefing { job_type, operation, status, .. }: &Briefing<'_>,
    entries: &[AnyEntry],
) -> Markup {
    html! {
        table.rows {
            thead { tr { th { "#" } th { "What happened" } th { "Moved to" } th { "By" } th.end { "When" } } }
            tbody {
                @for entry in entries.iter().rev() {
                    tr data-key=(entry.number()) {
                        td.faint.number { (entry.number()) }
                        td.wide { (deed(entry, operation)) (particulars(entry)) }
                        td { (moved_to(entry, job_type)) }
                        td data-label="By" { (text(entry.actor())) }
                        td.end.faint { (when(entry.at(), status.as_of())) }
                    }
                }
            }
        }
    }
}

fn moved_to(entry: &AnyEntry, job_type: &AnyJobType) -> Markup {
    html! { @if entry.is_move() { (badge(entry.state(), job_type)) } }
}

fn particulars(entry: &AnyEntry) -> Markup {
    html! {
        @if let Some(words) = entry.text() { ": " (lines(words)) }
        @if let Some(details) = details(entry) { " " span.faint { "(" (text(&details)) ")" } }
        @if let Some(event) = entry.event().filter(|it| !is_own_event(it)) { " " span.faint { "event " (text(event)) } }
        @if let Some(note) = entry.note() { br; q { (lines(note)) } }
    }
}
