//! Draws a history against time, with one lane for each state that it visited.

use std::time::Duration;

use lifecycle_core::{
    __console::{AnyEntry, AnyJobType, span},
    Timestamp,
    types::StateInfo,
};
use maud::{Markup, display, html};

use super::parts::{Tone, text};

/// The least width of a stay, as a percentage of the lane, so that an instant can still be seen.
const THINNEST: f64 = 0.8;

struct Stay {
    state: StateInfo,
    attempt: u32,
    from: Timestamp,
    until: Timestamp,
}

impl Stay {
    fn length(&self) -> Duration {
        self.until.since(self.from)
    }
}

/// `now` is given if the last stay is still going on.
pub fn draw(job_type: &AnyJobType, entries: &[AnyEntry], now: Option<Timestamp>) -> Markup {
    let stays = stays(entries, now);
    let (Some(start), Some(end)) =
        (stays.iter().map(|it| it.from).min(), stays.iter().map(|it| it.until).max())
    else {
        return html! {};
    };
    let whole = end.since(start).max(Duration::from_micros(1));
    let share = |length: Duration| length.div_duration_f64(whole) * (100.0 - THINNEST);
    let mut lanes = Vec::new();
    for stay in &stays {
        if !lanes.contains(&stay.state) {
            lanes.push(stay.state);
        }
    }
    html! {
        .timeline {
            @for lane in lanes {
                @let stays = stays.iter().filter(|it| it.state == lane);
                @let total = stays.clone().map(Stay::length).fold(Duration::ZERO, Duration::saturating_add);
                span { (text(lane.name())) }
                svg.(Tone::of(lane, job_type)) height="14" aria-hidden="true" {
                    @for stay in stays {
                        rect x=(format!("{:.2}%", share(stay.from.since(start))))
                            width=(format!("{:.2}%", share(stay.length()) + THINNEST)) height="14" rx="3" {
                            title { "Attempt " (stay.attempt) ", from " (display(stay.from)) " for " (display(span(stay.length()))) }
                        }
                    }
                }
                span.end.faint.number { @if !total.is_zero() { (display(span(total))) } }
            }
            .axis.faint { span { (to_the_second(start)) } span { @if now.is_some() { "now" } @else { (to_the_second(end)) } } }
        }
    }
}

fn stays(entries: &[AnyEntry], now: Option<Timestamp>) -> Vec<Stay> {
    let mut stays: Vec<Stay> = Vec::new();
    for entry in entries {
        // A note on an operation that ended long ago would squeeze all its work into a corner.
        if let Some(last) = stays.last_mut().filter(|it| entry.is_move() || !it.state.is_terminal())
        {
            last.until = entry.at().max(last.from);
        }
        if entry.is_move() || stays.is_empty() {
            stays.push(Stay {
                state: entry.state(),
                attempt: entry.attempt(),
                from: entry.at(),
                until: entry.at(),
            });
        }
    }
    if let (Some(last), Some(now)) = (stays.last_mut(), now) {
        last.until = last.until.max(now);
    }
    stays
}

fn to_the_second(time: Timestamp) -> String {
    let written = time.to_string().replace('T', " ");
    format!("{} UTC", written.split(['.', 'Z']).next().unwrap_or_default())
}
