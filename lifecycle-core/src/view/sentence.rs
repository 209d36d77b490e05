//! A status in words. An agent may pass them on or act on them, so they quote nobody's text.

use alloc::{format, string::String};

use super::{Blocker, Staleness, Status, text::Span};
use crate::{Action, Cause, PauseReason, PendingPause, Resolution, State, standard::StandardView};

pub(super) fn compose(status: &Status, op: StandardView<'_>) -> String {
    let now = status.as_of();
    let mut sentence = match op.future_date(now) {
        Some(dated) if status.staleness() != Some(Staleness::PauseDue) => format!(
            "Recorded as {}, but dated {} in the future: a clock is wrong, so its age is not known.",
            status.state(),
            Span(dated.since(now))
        ),
        _ => describe_state(status, op),
    };
    if let Some(progress) = status.progress().filter(|_| !status.state().is_terminal()) {
        let total = progress.out_of().map(|total| format!(" of {total}")).unwrap_or_default();
        sentence += &format!(" {}{total} done.", progress.count());
    }
    if status.cancel_request().is_some() && !status.state().is_terminal() {
        sentence += " It was asked to stop, and may still complete.";
    }
    if was_cut_off(status) {
        sentence += " Nothing confirms that the work stopped.";
    }
    for (effects, of_one, of_several) in [
        (status.effects_in_doubt(), "may or may not have happened", "may or may not have happened"),
        (status.effects_declined(), "was declined", "were declined"),
        (status.effects_revoked(), "was taken back", "were taken back"),
    ] {
        match effects.len() {
            0 => {}
            1 => sentence += &format!(" One external action {of_one}."),
            count => sentence += &format!(" {count} external actions {of_several}."),
        }
    }
    sentence
}

fn describe_state(status: &Status, op: StandardView<'_>) -> String {
    if let Some(time) = status.not_before() {
        return format!("Queued, to be tried again in {}.", Span(time.since(status.as_of())));
    }
    let stay = Span(status.as_of().since(op.engine().moved_at()));
    let silence = Span(status.timings().since_update());
    match status.state() {
        State::Accepted => format!("Accepted {stay} ago, and not known to have started."),
        State::Queued => format!("Queued for {stay}, waiting for a worker."),
        State::Running if status.staleness() == Some(Staleness::Silent) => {
            format!("Running when last heard from, {silence} ago; it may have stopped since.")
        }
        State::Running => format!("Running when last heard from, {silence} ago."),
        State::AwaitingApproval if status.staleness() == Some(Staleness::PauseDue) => {
            format!("Paused for {stay}; {}.", op.pending_pause().map_or("", what_is_due))
        }
        State::AwaitingApproval => format!("Paused for {stay}, waiting for {}.", awaited(status)),
        State::Completed => "Completed.".into(),
        State::Failed if status.allowed().contains(&Action::Retry) => {
            "Failed, and may be retried.".into()
        }
        State::Failed if op.has_failed_for_good() => "Failed permanently.".into(),
        State::Failed => "Failed, and cannot be retried.".into(),
        State::Canceled => cancellation(status.cause()).into(),
        State::Unknown => format!(
            "The outcome is unknown: it may have completed, failed or neither. \
             The last news was {silence} ago."
        ),
    }
}

fn what_is_due(pause: &PendingPause) -> &'static str {
    match pause.resolution_at_deadline() {
        Resolution::Resumed => "the callback has come, and the next sweep queues it",
        _ if pause.is_callback() => "no callback came in time, so the outcome is unknown",
        _ => "the deadline has passed, and the next sweep resolves it",
    }
}

fn awaited(status: &Status) -> String {
    let Some(Blocker::Pause(pause)) = status.blocker() else {
        return "an approval elsewhere".into();
    };
    if let (open @ 1.., all) = (pause.open_questions().count(), pause.questions().len()) {
        return format!("a person's decision on {open} of its {all} questions");
    }
    String::from(match pause.reason() {
        PauseReason::HumanInput => "a person's decision",
        PauseReason::ExternalSystem if pause.is_callback() => "another system to call back",
        PauseReason::ExternalSystem => "another system",
        PauseReason::RateLimit => "a rate limit to lift",
        PauseReason::ScheduledDelay => "a scheduled time",
    })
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
