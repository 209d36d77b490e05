//! Draws a history against time, with one lane for each state that it visited.

use std::time::Duration;

use lifecycle_core::{
    __console::{AnyEntry, span},
    Timestamp,
    types::StateInfo,
};
use maud::{Markup, display, html};

use super::parts::{Tone, text};
use crate::briefing::Briefing;

/// The least width of a stay, as a percentage of the lane, so that an instant can still be seen.
const THINNEST: f64 = 0.8;

struct Stay {
    state: StateInfo,
    from: Timestamp,
    until: Timestamp,
}

impl Stay {
    fn length(&self) -> Duration {
        self.until.since(self.from)
    }
}

/// The bars are of `entries`, which may be only part of the history. The totals are of all of it.
pub fn draw(
    Briefing { job_type, operation, status, .. }: &Briefing<'_>,
    entries: &[AnyEntry],
) -> Markup {
    let [first, last] = [entries.first(), entries.last()].map(|it| it.map_or(0, AnyEntry::number));
    let is_newest = last == operation.seen().entries;
    let now = (is_newest && !operation.state().is_terminal()).then(|| status.as_of());
    let total = |state| operation.time_in(state, status.as_of());
    let stays = stays(entries, now);
    let (Some(start), Some(end)) =
        (stays.iter().map(|it| it.from).min(), stays.iter().map(|it| it.until).max())
    else {
        return html! {};
    };
    let whole = end.since(start).max(Duration::from_micros(1));
    let share = |length: Duration| length.div_duration_f64(whole) * (100.0 - THINNEST);
    let mut lanes = Vec::new();
    let visited = job_type.machine().states().filter(|state| !total(*state).is_zero());
    for state in stays.iter().map(|it| it.state).chain(visited) {
        if !lanes.contains(&state) {
            lanes.push(state);
        }
    }
    html! {
        .timeline {
            @for lane in lanes {
                @let stays = stays.iter().filter(|it| it.state == lane);
                @let total = total(lane);
                span { (text(lane.name())) }
                svg.(Tone::of(lane, job_type)) height="14" aria-hidden="true" {
                    @for stay in stays {
                        rect x=(format!("{:.2}%", share(stay.from.since(start))))
                            width=(format!("{:.2}%", share(stay.length()) + THINNEST)) height="14" rx="3" {
                            title { "From " (display(stay.from)) " for " (display(span(stay.length()))) }
                        }
                    }
                }
                span.end.faint.number { @if !total.is_zero() { (display(span(total))) } }
            }
            .axis.faint { span { (to_the_second(start)) } span { @if now.is_some() { "now" } @else { (to_the_second(end)) } } }
        }
        @if first > 1 || !is_newest {
            p.faint { "The bars are of entries " (first) " to " (last) ". The totals are of the whole history." }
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
            stays.push(Stay { state: entry.state(), from: entry.at(), until: entry.at() });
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
