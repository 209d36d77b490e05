//! Changes an operation, unless it has changed since the operator looked.

use lifecycle_core::{
    __console::{AnyEntry, AnyJobType, AnyOperation, Change, Fate, Seen, Signature},
    Action, Digest,
};

use crate::{
    briefing::deed,
    problem::{Fault, Problem},
};

/// How often to catch up with a worker that keeps writing.
const TRIES: usize = 8;
/// More routine entries than this since the operator looked count as a change.
const MOST_ROUTINE: usize = 1000;
const EVENT_PREFIX: &str = "console-";
pub const EDITED: &str = "In place of the proposal: ";

/// Who acts, and why.
pub struct Act<'a> {
    actor: &'a str,
    reason: &'a str,
    /// The reason, and whatever else the history keeps with it.
    note: String,
    /// All that was asked, which tells a repeat from another request.
    request: String,
}

/// A change that is on record.
pub struct Done {
    pub operation: AnyOperation,
    /// The first entry that it added.
    pub entry: AnyEntry,
    /// Whether the same request had already made it.
    pub is_repeat: bool,
}

/// Whether the console made up this event id, which then means nothing to a reader.
pub fn is_own_event(event: &str) -> bool {
    event.starts_with(EVENT_PREFIX)
}

impl<'a> Act<'a> {
    pub fn new(actor: &'a str, reason: &'a str, request: String) -> Result<Self, Problem> {
        if reason.trim().is_empty() {
            return Err(Problem::bad_input("give a reason: the history keeps it beside your name"));
        }
        Ok(Self { actor, reason: reason.trim(), note: reason.trim().into(), request })
    }

    /// Puts what was typed in place of a proposal on record, since the prompt still gives the old value.
    pub fn editing(mut self, edit: Option<&str>) -> Self {
        if let Some(edit) = edit {
            self.note = format!("{EDITED}{}\n{}", edit.trim(), self.reason);
        }
        self
    }

    fn event(&self, seen: u64) -> Result<String, Problem> {
        let digest = Digest::of(&(self.actor, self.reason, &self.request, seen))?;
        Ok(EVENT_PREFIX.chars().chain(digest.to_string().chars().take(24)).collect())
    }

    pub async fn change(
        &self,
        job_type: &AnyJobType,
        id: &str,
        mut seen: Seen,
        change: &Change,
    ) -> Result<Done, Problem> {
        let event = &self.event(seen.entries)?;
        let signature = Signature { actor: self.actor, reason: &self.note, event };
        for _ in 0..TRIES {
            if let Some((operation, added)) = job_type.change(id, seen, change, signature).await? {
                let Some(entry) = added.into_iter().next() else {
                    let status = operation.status(job_type.now());
                    let message = format!("that would change nothing. {status}");
                    return Err(Problem::new(Fault::Refused, message));
                };
                return Ok(Done { operation, entry, is_repeat: false });
            }
            let operation = job_type.get(id).await?;
            let mut since = job_type.entries(id, seen.entries, MOST_ROUTINE).await?;
            since.retain(|_| operation.seen().created_at == seen.created_at);
            if let Some(place) = since.iter().position(|it| it.event() == Some(event)) {
                return Ok(Done { operation, entry: since.swap_remove(place), is_repeat: true });
            }
            let is_all_routine =
                since.len() < MOST_ROUTINE && since.iter().all(|it| is_routine(it, change));
            let Some(last) = since.last().filter(|_| is_all_routine) else {
                let status = operation.status(job_type.now());
                let news = since.iter().rfind(|it| !is_routine(it, change));
                let news = news.map(|it| format!(" ({} by {})", deed(it, &operation), it.actor()));
                let message = format!(
                    "it has changed since you looked{}. {status}",
                    news.unwrap_or_default()
                );
                return Err(Problem::new(Fault::Changed, message));
            };
            seen.entries = last.number();
        }
        Err(Problem::new(Fault::Changed, "its worker kept writing to it; try again"))
    }

    /// Says whether the message was still set aside.
    pub async fn dispose(
        &self,
        job_type: &AnyJobType,
        id: &str,
        number: u64,
        fate: Fate,
    ) -> Result<bool, Problem> {
        let signature =
            Signature { actor: self.actor, reason: self.reason, event: &self.event(number)? };
        Ok(job_type.dispose(id, number, fate, signature).await?)
    }
}

/// Has the registry's probe or refresh ask the other system, and gives the operation as that left it.
pub async fn ask(job_type: &AnyJobType, id: &str, actor: &str) -> Result<AnyOperation, Problem> {
    let operation = job_type.get(id).await?;
    let refusal = if !job_type.can_ask(&operation) {
        "no probe or refresh has anything to ask about it now; a probe waits until an effect's request can no longer land"
    } else if job_type.ask(&operation, actor).await? {
        return Ok(job_type.get(id).await?);
    } else {
        "the other system was asked, and its answer changes nothing"
    };
    let status = operation.status(job_type.now());
    Err(Problem::new(Fault::Refused, format!("{refusal}. {status}")))
}

/// Whether the other system has answered this actor since they looked.
pub async fn was_answered(
    job_type: &AnyJobType,
    id: &str,
    seen_entries: u64,
    actor: &str,
) -> Result<bool, Problem> {
    let since = job_type.entries(id, seen_entries, MOST_ROUTINE).await?;
    let mut own = since
        .iter()
        .filter(|it| it.actor() == actor && it.event().is_none_or(|it| !is_own_event(it)));
    Ok(own.any(|it| matches!(it.action(), Action::ReconcileEffect | Action::Refresh)))
}

/// Whether an entry that the operator has not seen leaves their change as good as it was.
///
/// Checkpoints, spending, flags and notes do, or a busy job could never be canceled. So does the
/// answer to another question of the same pause, or another approver's yes, since each decision names
/// its own digest.
fn is_routine(entry: &AnyEntry, change: &Change) -> bool {
    use Action::{Annotate, Checkpoint, DecideQuestion, Endorse, Flag, Link, Spend, Step};
    match entry.action() {
        _ if entry.is_move() => false,
        DecideQuestion | Endorse => matches!(change, Change::Decide(_)),
        other => matches!(other, Annotate | Checkpoint | Flag | Link | Spend | Step),
    }
}
