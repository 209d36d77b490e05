//! A status in words. An agent may act on the sentence, so it never quotes text that a user or
//! another system supplied.

use alloc::{format, string::String};

use super::{Blocker, Staleness, Status, text::Span};
use crate::{
    Action, Cause, PauseReason, PendingPause, Resolution, State,
    operation::untyped::{RuleSet, Untyped},
    rules::standard::StandardView,
};

pub(super) fn compose<S>(status: &Status<S>, op: &Untyped) -> String {
    let (now, has_ended) = (status.as_of(), op.engine().has_ended());
    let mut sentence = match (op.future_date(now), op.rules()) {
        (Some(dated), _)
            if !matches!(status.staleness(), Some(Staleness::PauseDue | Staleness::TimedOut)) =>
        {
            format!(
                "Recorded as {}, but dated {} in the future: a clock is wrong, so its age is not known.",
                status.state,
                Span(dated.since(now))
            )
        }
        (_, RuleSet::Standard(standard)) => describe_state(status, standard),
        (_, RuleSet::Own(_)) => describe_own_state(status, op),
    };
    if let Some(progress) = status.progress().filter(|_| !has_ended) {
        let total = progress.total().map(|total| format!(" of {total}")).unwrap_or_default();
        sentence += &format!(" {}{total} done.", progress.count());
    }
    match status.steps_done() {
        1 if !has_ended => sentence += " One step is done.",
        done @ 2.. if !has_ended => sentence += &format!(" {done} steps are done."),
        _ => {}
    }
    if status.cancel_request().is_some() && !has_ended {
        sentence += " It was asked to stop, and may still complete.";
    }
    if op.standard().is_some_and(StandardView::was_stopped_by_worker) {
        sentence += " The work stopped.";
    } else if op.standard().is_some_and(was_cut_off) {
        sentence += " Nothing confirms that the work stopped.";
    }
    for (effects, of_one, of_several) in [
        (status.effects_succeeded(), "had already succeeded", "had already succeeded"),
        (status.effects_in_doubt(), "may or may not have happened", "may or may not have happened"),
        (status.effects_declined(), "was declined", "were declined"),
        (status.effects_revoked(), "was taken back", "were taken back"),
        (status.effects_undone(), "was undone", "were undone"),
        (status.undos_owed(), "has still to be undone", "have still to be undone"),
    ] {
        match effects.len() {
            0 => {}
            1 => sentence += &format!(" One external action {of_one}."),
            count => sentence += &format!(" {count} external actions {of_several}."),
        }
    }
    sentence
}

fn describe_own_state<S>(status: &Status<S>, op: &Untyped) -> String {
    let (state, now) = (status.state, status.as_of());
    if op.engine().has_ended() {
        return format!("Ended as {state}.");
    }
    let stay = Span(now.since(op.engine().moved_at()));
    let timeout = match status.timeout_to.zip(status.timeout_at) {
        None => String::new(),
        Some(_) if op.ledger().unsettled().is_some() => {
            " Its timeout waits for an external action.".into()
        }
        Some((to, due)) if due <= now => format!(
            " Its time ran out {} ago, and the next sweep moves it to {to}.",
            Span(now.since(due))
        ),
        Some((to, due)) => {
            format!(" It moves to {to} in {}, unless it moves first.", Span(due.since(now)))
        }
    };
    format!("In {state} for {stay}.{timeout}")
}

fn describe_join<S>(status: &Status<S>, op: StandardView<'_>) -> String {
    match (status.children(), op.expected_children()) {
        (Some(children), _) => format!("Waiting for its children: {children}."),
        (None, Some(total)) => format!("Waiting for its children, {total} in all."),
        (None, None) => "Waiting for its children, whose number is not known yet.".into(),
    }
}

fn describe_state<S>(status: &Status<S>, op: StandardView<'_>) -> String {
    if let Some(time) = status.not_before().filter(|_| op.is_asleep()) {
        return format!("Asleep, to go on in {}.", Span(time.since(status.as_of())));
    }
    if let Some(time) = status.not_before() {
        let step = if op.engine().attempt() == 1 { "start" } else { "be tried again" };
        return format!("Queued, to {step} in {}.", Span(time.since(status.as_of())));
    }
    let stay = Span(status.as_of().since(op.engine().moved_at()));
    let silence = Span(status.timings().since_update());
    match op.state() {
        State::Running if op.is_joining() => describe_join(status, op),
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
        State::Failed if !op.is_final() => "Failed, and may be retried.".into(),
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

fn awaited<S>(status: &Status<S>) -> String {
    let Some(Blocker::Pause(pause)) = status.blocker() else {
        return "an approval elsewhere".into();
    };
    String::from(match pause.reason() {
        PauseReason::HumanInput => return people_awaited(pause),
        PauseReason::ExternalSystem if pause.is_callback() => "another system to call back",
        PauseReason::ExternalSystem => "another system",
        PauseReason::RateLimit => "a rate limit to lift",
        PauseReason::ScheduledDelay => "a scheduled time",
    })
}

fn people_awaited(pause: &PendingPause) -> String {
    let (open, all) = (pause.open_questions().count(), pause.questions().len());
    let quorums = pause.open_quorums().filter(|it| it.needed() > 1);
    let (missing, needed) =
        quorums.fold((0, 0), |sum, it| (sum.0 + it.missing(), sum.1 + usize::from(it.needed())));
    let approvals = format!("{missing} of the {needed} approvals");
    match (all, needed) {
        (2.., 0) => format!("a person's decision on {open} of its {all} questions"),
        (2.., _) => {
            format!("decisions on {open} of its {all} questions, with {approvals} still to come")
        }
        (_, 1..) if missing < needed => {
            format!("{missing} more of the {needed} approvals that it needs")
        }
        (_, 1..) => format!("{approvals} that it needs"),
        _ if pause.open_questions().any(|it| it.needs_value()) => "a person's answer".into(),
        _ => "a person's decision".into(),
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
fn was_cut_off(op: StandardView<'_>) -> bool {
    let last = op.engine().summary();
    let may_have_worked = [State::Running, State::Unknown].map(|state| Some(state.id()));
    last.action() == Action::Cancel && may_have_worked.contains(&last.previous())
}
