//! Every job type: what needs attention, and the counts and ages.

use clap::ValueEnum;
use lifecycle_core::__console::Census;
use maud::{Markup, html};

use super::{
    chart,
    layout::{Page, Section, alert},
    link::{Field, Link, Route},
    parts::{MOST_ENDED, Tone, badge, count, empty, operation_link, roughly, text},
    visit::Visit,
};
use crate::{
    concerns::Concern,
    console::ask_each,
    problem::Problem,
    stock::{Stock, Stuck, Tally, all_clear, stuck},
};

/// The most open operations of one job type that are read to draw the page.
const MOST_READ: usize = 20_000;
/// How many rows it opens with, and how many it shows once it is asked for some of them.
const FIRST_ROWS: usize = 20;
const MORE_ROWS: usize = 200;

/// Which of the operations that need attention are asked for.
#[derive(Clone, Copy)]
struct Choice {
    concern: Option<Concern>,
    skipped: usize,
}

impl Choice {
    fn of(visit: &Visit) -> Result<Self, Problem> {
        let concern = visit.query.text(Field::Why).map(|name| {
            Concern::from_str(name, true)
                .map_err(|_| Problem::bad_input(format!("{name:?} is no reason for attention")))
        });
        Ok(Self {
            concern: concern.transpose()?,
            skipped: visit.query.parsed(Field::After)?.unwrap_or(0),
        })
    }

    fn link(self) -> Link {
        let skipped = Some(self.skipped).filter(|it| *it > 0);
        Link::to(Route::Overview).with_any(Field::Why, self.concern).with_any(Field::After, skipped)
    }

    fn is_narrowed(self) -> bool {
        self.concern.is_some() || self.skipped > 0
    }
}

pub async fn page(visit: &Visit) -> Result<Page, Problem> {
    let choice = Choice::of(visit)?;
    // One job type's store may be down while the others answer.
    let taken =
        ask_each(visit.console.job_types(), |it| Stock::take(it, MOST_READ, Some(MOST_ENDED)))
            .await;
    let stocks: Vec<_> = taken.iter().filter_map(|(_, stock)| stock.as_ref().ok()).collect();
    let (stuck, is_complete) = (stuck(&stocks), stocks.len() == taken.len());
    let body = html! {
        h1 { "Overview" }
        #overview data-live {
            @for (job_type, stock) in &taken {
                @match stock {
                    Ok(stock) => (warnings(stock)),
                    Err(problem) => { h2 { (text(job_type.kind())) } (alert(problem)) }
                }
            }
            @if taken.is_empty() {
                (empty("The registry has no job types. Add them before you make the console."))
            } @else if let Some(news) = all_clear(&stocks).filter(|_| is_complete) {
                p.notice.good { (news) }
            }
            @if !stuck.is_empty() { (attention(&stuck, choice)) }
            (unresolved(&stocks))
            .cards { @for stock in &stocks { (card(stock)) } }
        }
    };
    Ok(Page::new("Overview", Section::Overview, body).live(choice.link()).failing_if_all(&taken))
}

/// What is wrong with a job type's upkeep, rather than with one operation.
fn warnings(stock: &Stock<'_>) -> Markup {
    let kind = html! { strong { (text(stock.job_type.kind())) ": " } };
    html! {
        @if let Some(unswept) = stock.unswept() { p.notice.warn { (kind) (tally(stock, &unswept)) } }
        @if let Some(outbox) = stock.outbox().filter(|_| stock.survey.failing_in_outbox > 0) {
            p.notice.warn { (kind) (outbox) }
        }
        @if !stock.survey.is_whole {
            p.notice.warn {
                (kind) "only " (MOST_READ) " operations were checked, so more may need attention. The "
                code { "health" } " command checks them all."
            }
        }
    }
}

fn attention(stuck: &[Stuck<'_>], choice: Choice) -> Markup {
    let with = |concern: Option<Concern>| {
        stuck.iter().filter(move |it| {
            concern.is_none_or(|concern| it.matters.iter().any(|it| it.concern == concern))
        })
    };
    let room = if choice.is_narrowed() { MORE_ROWS } else { FIRST_ROWS };
    let rest = Choice { skipped: choice.skipped.saturating_add(room), ..choice };
    let concerns = Concern::value_variants().iter().copied().map(Some);
    html! {
        section.card.attention {
            .heading {
                h2 { "Needs attention" }
                nav.tabs aria-label="Reasons" {
                    @for concern in [None].into_iter().chain(concerns) {
                        @if let total @ 1.. = with(concern).count() {
                            a href=(Choice { concern, skipped: 0 }.link()) aria-current=[(concern == choice.concern).then_some("page")] {
                                (concern.map_or("All", Concern::title)) " " b { (total) }
                            }
                        }
                    }
                }
            }
            @if with(choice.concern).nth(choice.skipped).is_none() {
                (empty("None of these is left."))
            } @else {
                table.rows {
                    thead { tr { th { "Stuck for" } th { "Id" } th { "Job type" } th { "State" } th { "Owner" } th { "What is the matter" } } }
                    tbody { @for it in with(choice.concern).skip(choice.skipped).take(room) { (row(it)) } }
                }
            }
            @if let more @ 1.. = with(choice.concern).skip(rest.skipped).count() {
                nav.pager { a rel="next" href=(rest.link()) { "and " (more) " more" } }
            }
        }
    }
}

fn row(Stuck { job_type, id, case, matters, age }: &Stuck<'_>) -> Markup {
    html! {
        tr {
            td.number.age data-label=[age.map(|_| "Stuck for")] { @if let Some(age) = age { (roughly(*age)) } }
            td { (operation_link(job_type.kind(), id)) }
            td { (text(job_type.kind())) }
            td { @if let Some(state) = case.state { (badge(state, job_type)) } }
            td data-label="Owner" { (text(&case.owner)) }
            td.wide {
                @for matter in matters { div { strong.matter.(Tone::Bad) { (matter.concern.title()) ":" } " " (text(&matter.words)) } }
            }
        }
    }
}

fn unresolved(stocks: &[&Stock<'_>]) -> Markup {
    let all = stocks.iter().flat_map(|stock| stock.unresolved().map(move |it| (stock, it)));
    let items = html! { @for (stock, it) in all { li { (text(stock.job_type.kind())) ": " (tally(stock, &it)) } } };
    html! { @if !items.0.is_empty() { ul.notice.doubt.tallies { (items) } } }
}

fn tally(stock: &Stock<'_>, Tally { count, words, filter }: &Tally) -> Markup {
    let list = Link::list(stock.job_type.kind())
        .with_any(Field::State, filter.state.as_ref())
        .with_any(Field::Needs, filter.needs);
    // A state is counted by the store, and the rest by reading.
    let is_cut = !stock.survey.is_whole && filter.needs.is_some();
    html! { a href=(list) { (count) @if is_cut { "+" } " " (words) } }
}

fn card(stock: &Stock<'_>) -> Markup {
    let kind = stock.job_type.kind();
    html! {
        section.card {
            .heading {
                h2 { a href=(Link::list(kind)) { (text(kind)) } }
                a.faint href=(Link::machine(kind)) { "Machine" }
            }
            @if stock.states.iter().all(|it| it.count == 0) {
                (empty("No operations yet."))
            } @else {
                (chart::draw(stock.job_type, &stock.states, stock.survey.as_of))
                .scroll {
                    table.counts {
                        thead { tr { th { "State" } th.end { "Oldest" } th.end { "Count" } } }
                        tbody { @for census in stock.states.iter().filter(|it| it.count > 0) { (state(stock, census)) } }
                    }
                }
            }
            ul.tallies.faint {
                @for it in stock.waits() { li { (tally(stock, &it)) } }
                @if let Some(outbox) = stock.outbox() { li { (outbox) } }
            }
        }
    }
}

fn state(stock: &Stock<'_>, census: &Census) -> Markup {
    let list = Link::list(stock.job_type.kind()).with(Field::State, census.state.name());
    html! {
        tr {
            td { a href=(list) { (badge(census.state, stock.job_type)) } }
            td.end.faint { @if let Some(age) = stock.survey.oldest(census.state) { (roughly(age)) } }
            td.end.number { a href=(list) { (count(census)) } }
        }
    }
}
