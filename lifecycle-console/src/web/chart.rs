//! Draws how the last day's work ended, with a bar for each hour.
//!
//! Stores keep each state's operations in order of creation, and none in order of ending. So an
//! operation stands in the hour in which it began, and drawing it needs only that index.

use std::time::Duration;

use lifecycle_core::{
    __console::{AnyJobType, Census, printable},
    Timestamp,
    types::StateInfo,
};
use maud::{Markup, display, html};

use super::{
    link::{Field, Link},
    parts::{MOST_ENDED, Tone, text},
};

const HOUR: Duration = Duration::from_secs(60 * 60);
const HOURS: usize = 24;

// In the drawing's own units.
const BAR: usize = 10;
const HEIGHT: f64 = 48.0;
/// One failure among thousands can still be seen.
const THINNEST: f64 = 2.0;

/// The operations with one ending.
struct Series {
    state: StateInfo,
    by_hour: [u32; HOURS],
    /// The hour in which the count stopped, if it stopped within the day.
    cut_in: Option<usize>,
}

pub fn draw(job_type: &AnyJobType, states: &[Census], now: Timestamp) -> Markup {
    let into_hour = now.unix_micros().rem_euclid(HOUR.as_micros() as i64).unsigned_abs();
    let start = now - Duration::from_micros(into_hour) - HOUR * (HOURS as u32 - 1);
    let all: Vec<_> = states.iter().filter_map(|it| Series::of(it, start)).collect();
    if all.is_empty() {
        return html! {};
    }
    let cut_in = all.iter().filter_map(|it| it.cut_in).max();
    html! {
        figure.chart {
            figcaption.faint { "How the work begun in the last day ended" }
            svg viewBox={ "0 0 " (HOURS * BAR) " " (HEIGHT) } preserveAspectRatio="none" aria-hidden="true" {
                @if let Some(hour) = cut_in { rect.uncounted width=((hour + 1) * BAR) height=(HEIGHT) {} }
                (bars(job_type, &all))
            }
            .axis.faint { span { "24h ago" } span { "now" } }
            ul.tallies {
                @for series in &all {
                    li.key.(Tone::of(series.state, job_type)) {
                        a href=(Link::list(job_type.kind()).with(Field::State, series.state.name()).with(Field::Since, start)) {
                            (series.by_hour.iter().sum::<u32>()) @if series.cut_in.is_some() { "+" } " " (text(series.state.name()))
                        }
                    }
                }
            }
            @if cut_in.is_some() { p.faint { "The shaded hours had more: only the newest " (MOST_ENDED) " of each ending are counted." } }
        }
    }
}

fn bars(job_type: &AnyJobType, all: &[Series]) -> Markup {
    let total = |hour: usize| all.iter().map(|it| it.by_hour[hour]).sum::<u32>();
    let tallest = f64::from((0..HOURS).map(total).max().unwrap_or(1));
    let room = (HEIGHT - THINNEST * all.len() as f64).max(THINNEST);
    let mut pieces = Vec::new();
    for hour in 0..HOURS {
        let mut top = HEIGHT;
        for series in all.iter().filter(|it| it.by_hour[hour] > 0) {
            let height = THINNEST + room * f64::from(series.by_hour[hour]) / tallest;
            top -= height;
            pieces.push((series, hour, top, height));
        }
    }
    html! {
        @for (series, hour, top, height) in pieces {
            rect.(Tone::of(series.state, job_type)) x=(hour * BAR + 1) y=(format!("{top:.1}")) width=(BAR - 2) height=(format!("{height:.1}")) {
                title { (series.by_hour[hour]) " " (display(printable(series.state.name()))) }
            }
        }
    }
}

impl Series {
    /// `None` if no operation that began since `start` has this ending.
    fn of(census: &Census, start: Timestamp) -> Option<Self> {
        let hour = |time: &Timestamp| {
            (*time >= start)
                .then(|| ((time.since(start).as_secs() / HOUR.as_secs()) as usize).min(HOURS - 1))
        };
        let mut by_hour = [0; HOURS];
        census.created.iter().filter_map(hour).for_each(|hour| by_hour[hour] += 1);
        let cut_in = census.created.last().filter(|_| census.is_cut).and_then(hour);
        (by_hour != [0; HOURS]).then_some(Self { state: census.state, by_hour, cut_in })
    }
}
