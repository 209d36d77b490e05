//! A status, as data.

use alloc::{string::String, vec::Vec};

use super::timings::ShownTimings;
use crate::{
    Action, Blocker, CancelRequest, Cause, Children, Error, LastEvent, Overdue, Progress,
    Staleness, States, Status, Timestamp,
    base::fields::{fields, shown_as},
    machine::NamedState,
};

fields! {
    LastEvent<S> as "LastEvent" {
        at: Timestamp,
        action: Action,
        actor: String,
    } if present {
        previous_state: NamedState<S>,
    }
}

fields! {
    struct ShownStatus<S> as "Status" {
        kind: String,
        id: String,
        as_of: Timestamp,
        state: NamedState<S>,
        attempt: u32,
        is_final: bool,
        sentence: String,
        last_event: LastEvent<S>,
        effects_in_doubt: Vec<String>,
        overdue: Vec<Overdue>,
        timings: ShownTimings,
        spent: u64,
        allowed: Vec<Action>,
    } if present {
        cause: Cause,
        blocker: Blocker,
        cancel_request: CancelRequest,
        staleness: Staleness,
        budget: u64,
        not_before: Timestamp,
        progress: Progress,
        children: Children,
        timeout_to: NamedState<S>,
        timeout_at: Timestamp,
        allowed_moves: Vec<NamedState<S>>,
        effects_declined: Vec<String>,
        effects_revoked: Vec<String>,
        effects_succeeded: Vec<String>,
    }
}

shown_as!(Status<S> => ShownStatus<S>);

impl<S> ShownStatus<S> {
    fn of(status: &Status<S>) -> Self {
        let filled = |names: &[String]| (!names.is_empty()).then(|| names.into());
        let (last, (timeout_to, timeout_at)) = (&status.last_event, status.timeout.unzip());
        Self {
            kind: status.kind().into(),
            id: status.id.clone(),
            as_of: status.as_of,
            state: status.state,
            attempt: status.attempt,
            is_final: status.is_final,
            sentence: status.sentence.clone(),
            last_event: LastEvent { actor: last.actor.clone(), ..*last },
            effects_in_doubt: status.effects_in_doubt.clone(),
            overdue: status.overdue.clone(),
            timings: ShownTimings::of(&status.timings),
            spent: status.spent,
            allowed: status.allowed.clone(),
            cause: status.cause,
            blocker: status.blocker.clone(),
            cancel_request: status.cancel_request.clone(),
            staleness: status.staleness,
            budget: status.budget,
            not_before: status.not_before,
            progress: status.progress.clone(),
            children: status.children,
            timeout_to,
            timeout_at,
            allowed_moves: status.moves.clone(),
            effects_declined: filled(&status.effects_declined),
            effects_revoked: filled(&status.effects_revoked),
            effects_succeeded: filled(&status.effects_succeeded),
        }
    }

    fn read_back(self) -> Result<Status<S>, Error>
    where
        S: States,
    {
        Ok(Status {
            kind: self.kind.into(),
            id: self.id,
            as_of: self.as_of,
            state: self.state,
            attempt: self.attempt,
            is_final: self.is_final,
            sentence: self.sentence,
            last_event: self.last_event,
            effects_in_doubt: self.effects_in_doubt,
            overdue: self.overdue,
            timings: self.timings.read_back_on(S::MACHINE)?,
            spent: self.spent,
            allowed: self.allowed,
            cause: self.cause,
            blocker: self.blocker,
            cancel_request: self.cancel_request,
            staleness: self.staleness,
            budget: self.budget,
            not_before: self.not_before,
            progress: self.progress,
            children: self.children,
            timeout: self.timeout_to.zip(self.timeout_at),
            moves: self.allowed_moves,
            effects_declined: self.effects_declined.unwrap_or_default(),
            effects_revoked: self.effects_revoked.unwrap_or_default(),
            effects_succeeded: self.effects_succeeded.unwrap_or_default(),
        })
    }
}
