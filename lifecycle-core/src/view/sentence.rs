//! A status in words. An agent may pass them on or act on them, so they quote nobody's text.

use alloc::{format, string::String};

use super::{Blocker, Staleness, Status, text::Span};
use crate::{Action, Cause, PauseReason, State, Timestamp, standard::StandardView};

pub(super) fn compose(status: &Status, op: StandardView<'_>) -> String {
    let now = status.as_of();
    let mut sentence = match op.future_date(now) {
        Some(dated) if status.staleness() != Some(Staleness::PauseDue) => format!(
            "Recorded as {}, but dated {} in the future: a clock is wrong, so its age is not known.",
            status.state(),
            Span(dated.since(now))
        ),
        _ => describe_state(status, op.engine().moved_at()),
    };
    if status.cancel_request().is_some() && !status.state().is_terminal() {
        sentence += " It was asked to stop, and may still complete.";
    }
    if was_cut_off(status) {
        sentence += " Nothing confirms that the work stopped.";
    }
    match status.effects_in_doubt().len() {
        0 => {}
        1 => sentence += " One external action may or may not have happened.",
        count => sentence += &format!(" {count} external actions may or may not have happened."),
    }
    sentence
}

fn describe_state(status: &Status, moved_at: Timestamp) -> String {
    let stay = Span(status.as_of().since(moved_at));
    let silence = Span(status.timings().since_update());
    match status.state() {
        State::Accepted => format!("Accepted {stay} ago, and not known to have started."),
        State::Queued => format!("Queued for {stay}, waiting for a worker."),
        State::Running if status.staleness() == Some(Staleness::Silent) => {
            format!("Running when last heard from, {silence} ago; it may have stopped since.")
        }
        State::Running => format!("Running when last heard from, {silence} ago."),
        State::AwaitingApproval if status.staleness() == Some(Staleness::PauseDue) => {
            format!("Paused for {stay}; the deadline has passed, and the next sweep resolves it.")
        }
        State::AwaitingApproval => format!("Paused for {stay}, waiting for {}.", awaited(status)),
        State::Completed => "Completed.".into(),
        State::Failed if status.allowed().contains(&Action::Retry) => {
            "Failed, and may be retried.".into()
        }
        State::Failed => "Failed, and cannot be retried.".into(),
        State::Canceled => cancellation(status.cause()).into(),
        State::Unknown => format!(
            "The outcome is unknown: it may have completed, failed or neither. \
             The last news was {silence} ago."
        ),
    }
}

fn awaited(status: &Status) -> &'static str {
    let Some(Blocker::Pause(pause)) = status.blocker() else { return "an approval elsewhere" };
    match pause.reason() {
        PauseReason::HumanInput => "a person's decision",
        PauseReason::ExternalSystem => "another system",
        PauseReason::RateLimit => "a rate limit to lift",
        PauseReason::ScheduledDelay => "a scheduled time",
    }
}

fn cancellation(cause: Option<Cause>) -> &'static str {
    match cause {
        Some(Cause::Requested) => "Canceled on request.",
        Some(Cause::Rejected) => "Canceled: it was turned away at intake.",
        Some(Cause::Refused) => "Canceled: approval was refused.",
        Some(Cause::Expired) => "Canceled: no decision came by the deadline.",
        Some(Cause::Unspecified) | None => "Canceled.",
    }
}

/// Whether `cancel` ended it while a worker may have been at it.
fn was_cut_off(status: &Status) -> bool {
    let last = status.last_event();
    last.action() == Action::Cancel
        && matches!(last.previous_state(), Some(State::Running | State::Unknown))
}
