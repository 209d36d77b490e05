//! Changes an operation, unless it has changed since the operator looked.

use lifecycle_core::{
    __console::{AnyEntry, AnyJobType, AnyOperation, Change, Seen},
    Action,
};

use crate::problem::{Fault, Problem};

/// How often to catch up with a worker that keeps writing.
const TRIES: usize = 8;
/// More routine entries than this since the operator looked count as a change.
const MOST_ROUTINE: usize = 1000;

/// A change, with who makes it and why.
pub struct Act<'a> {
    pub change: &'a Change,
    pub actor: &'a str,
    pub reason: &'a str,
}

impl Act<'_> {
    pub fn check(&self) -> Result<(), Problem> {
        if self.reason.trim().is_empty() {
            return Err(Problem::bad_input("give a reason: the history keeps it beside your name"));
        }
        Ok(())
    }

    /// Gives the operation, and the first entry that the change added.
    pub async fn on(
        &self,
        job_type: &AnyJobType,
        id: &str,
        mut seen: Seen,
    ) -> Result<(AnyOperation, AnyEntry), Problem> {
        self.check()?;
        for _ in 0..TRIES {
            let changed =
                job_type.change(id, seen, self.change, self.actor, self.reason.trim()).await?;
            if let Some((operation, added)) = changed {
                let Some(entry) = added.into_iter().next() else {
                    let status = operation.status(job_type.now());
                    return Err(Problem::new(
                        Fault::Refused,
                        format!("that would change nothing. {status}"),
                    ));
                };
                return Ok((operation, entry));
            }
            seen = past_routine(job_type, id, seen, self.change).await?;
        }
        Err(Problem::new(Fault::Changed, "its worker kept writing to it; try again"))
    }
}

/// Moves `seen` past the entries added since, if they are all routine, and otherwise fails.
///
/// Checkpoints, spending and flags are routine, or a busy job could never be canceled. So is the
/// answer to another question of the same pause, or another approver's yes, since each decision names
/// its own digest.
async fn past_routine(
    job_type: &AnyJobType,
    id: &str,
    seen: Seen,
    change: &Change,
) -> Result<Seen, Problem> {
    let is_routine = |entry: &AnyEntry| match entry.action() {
        _ if entry.is_move() => false,
        Action::DecideQuestion | Action::Endorse => matches!(change, Change::Decide(_)),
        other => matches!(other, Action::Checkpoint | Action::Step | Action::Spend | Action::Flag),
    };
    let operation = job_type.get(id).await?;
    let since = job_type.entries(id, seen.entries, MOST_ROUTINE).await?;
    let is_same = operation.seen().created_at == seen.created_at;
    match since.last() {
        Some(last) if is_same && since.len() < MOST_ROUTINE && since.iter().all(is_routine) => {
            Ok(Seen { entries: last.number(), ..seen })
        }
        _ => {
            let status = operation.status(job_type.now());
            Err(Problem::new(Fault::Changed, format!("it has changed since you looked. {status}")))
        }
    }
}
