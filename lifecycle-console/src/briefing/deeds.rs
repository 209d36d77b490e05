//! A history's entries, in an operator's words.

use lifecycle_core::{
    __console::{AnyEntry, AnyOperation},
    Action, EffectState, Resolution,
    types::StepSort,
};

/// What happened, as in "Approved". It quotes nobody's text.
pub fn deed(entry: &AnyEntry, operation: &AnyOperation) -> String {
    let state = entry.state().name();
    let is_asked = || {
        operation.steps().any(|it| it.sort() == StepSort::Ask && Some(it.name()) == entry.text())
    };
    let words = match (entry.action(), entry.resolution()) {
        (Action::DecideQuestion, Some(Resolution::Approved)) if is_asked() => "Answered",
        (_, Some(Resolution::Approved)) => "Approved",
        (_, Some(Resolution::Refused)) => "Refused",
        (_, Some(Resolution::Expired)) => "Left undecided",
        (_, Some(Resolution::Decided)) => "All questions decided",
        (Action::RequestCancel, _) if entry.state().is_terminal() => "Canceled",
        (Action::Endorse, _) => "Approved in part",
        (Action::Amend, _) => return format!("Amended to {state}"),
        (Action::Reconcile, _) if entry.is_move() => return format!("Reconciled, and now {state}"),
        (Action::Report | Action::Refresh, _) => return format!("Reported as {state}"),
        (Action::FinishEffect | Action::ReconcileEffect | Action::RevokeEffect, _) => {
            of_effect(entry.effect_state())
        }
        (action, _) => return plainly(action),
    };
    words.into()
}

/// What else the entry records, unless its deed has said that.
pub fn details(entry: &AnyEntry) -> Option<String> {
    let said = entry.effect_state().map_or("", |state| state.name());
    Some(entry.details()).filter(|it| !it.is_empty() && it != said)
}

fn of_effect(state: Option<EffectState>) -> &'static str {
    match state {
        Some(EffectState::Succeeded) => "Effect recorded as having happened",
        Some(EffectState::Failed) => "Effect recorded as not having happened",
        Some(EffectState::Declined) => "Effect recorded as declined",
        Some(EffectState::Revoked) => "Effect recorded as taken back",
        Some(EffectState::Undone) => "Effect undone",
        _ => "Effect left in doubt",
    }
}

fn plainly(action: Action) -> String {
    String::from(match action {
        Action::Accept => "Created",
        Action::Import => "Imported",
        Action::Conflict => "Contradicted",
        Action::Move => "Moved",
        Action::Annotate => "Noted",
        Action::Link => "Given a reference",
        Action::Enqueue => "Queued",
        Action::Start => "Started",
        Action::Complete => "Completed",
        Action::Fail => "Failed",
        Action::Retry => "Retried",
        Action::Restart => "Restarted",
        Action::Reject => "Turned away",
        Action::RequestCancel => "Asked to stop",
        Action::Cancel => "Canceled",
        Action::Pause => "Paused",
        Action::Expire => "Wait ended",
        Action::Checkpoint => "Checkpoint saved",
        Action::Heartbeat => "Heard from again",
        Action::Spend => "Spent",
        Action::SetBudget => "Budget set",
        Action::BeginEffect => "Effect begun",
        Action::MarkUnknown => "Marked unknown",
        Action::Reconcile => "Asked about, with no answer",
        Action::Flag => "Deadline missed",
        Action::Silence => "Found silent",
        Action::Assign => "Assigned",
        Action::Release => "Handed back",
        Action::Expedite => "Made ready to run now",
        Action::Resume => "Called back",
        Action::Timeout => "Timed out",
        Action::SetTimeout => "Timeout set",
        Action::ReplaceData => "Data replaced",
        Action::Revise => "Revised",
        Action::Dismiss => "Conflict dismissed",
        Action::Join => "Began to wait for its children",
        Action::ExpectChildren => "Number of children set",
        Action::EndJoin => "Stopped waiting for its children",
        Action::Rerun => "Given another go",
        Action::Step => "Step done",
        Action::Sleep => "Put to sleep",
        Action::Schedule => "Scheduled",
        Action::GiveUp => "Effect given up on",
        other => other.name(),
    })
}
