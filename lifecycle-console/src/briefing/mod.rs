//! All that an operator is told of one operation, on its page and by `show`.

mod advice;
mod deeds;

pub use deeds::{deed, details};
use lifecycle_core::{
    __console::{AnyEntry, AnyJobType, AnyOperation, Erased, Message, Trouble},
    Action, Search, Status,
};

use crate::{offers::Offers, problem::Problem};

/// How much of a history is read at a time.
pub const ENTRIES: usize = 200;

pub struct Briefing<'a> {
    pub job_type: &'a AnyJobType,
    pub operation: AnyOperation,
    pub status: Status<Erased>,
    /// The end of its history.
    pub newest: Vec<AnyEntry>,
    pub messages: Vec<Message>,
    /// The kind and id of a child that failed.
    pub failed_child: Option<(String, String)>,
    pub offers: Offers,
    troubles: Vec<Trouble>,
    has_conflict: bool,
}

impl<'a> Briefing<'a> {
    pub async fn of(job_type: &'a AnyJobType, operation: AnyOperation) -> Result<Self, Problem> {
        let newest = entries_up_to(job_type, operation.id(), operation.seen().entries).await?;
        let has_conflict = has_open_conflict(job_type, &operation, &newest).await?;
        let troubles = job_type.troubles(&operation).await?;
        Ok(Self {
            job_type,
            status: operation.status(job_type.now()),
            messages: job_type.set_aside(operation.id(), 0).await?,
            failed_child: job_type.failed_child(&operation).await?,
            offers: Offers::of(job_type, &operation, &troubles, has_conflict).await?,
            operation,
            newest,
            troubles,
            has_conflict,
        })
    }

    pub fn owner(&self) -> &str {
        self.operation.owner().unwrap_or(self.job_type.kind())
    }

    /// The last entry that whoever does the work wrote.
    pub fn last_work(&self) -> Option<&AnyEntry> {
        use Action::{
            BeginEffect, Checkpoint, Complete, FinishEffect, Heartbeat, Report, Start, Step,
        };
        self.newest.iter().rfind(|it| {
            matches!(
                it.action(),
                Start
                    | Heartbeat
                    | Checkpoint
                    | Step
                    | BeginEffect
                    | FinishEffect
                    | Complete
                    | Report
            )
        })
    }

    pub fn is_history_whole(&self) -> bool {
        self.newest.len() as u64 >= self.operation.seen().entries
    }

    /// The amendment that it stands by, if its last move was one.
    pub fn amendment(&self) -> Option<&AnyEntry> {
        let last_move = self.newest.iter().find(|it| it.number() == self.operation.last_move());
        last_move.filter(|it| it.action() == Action::Amend)
    }

    /// How often it has run, how often it was amended, and what retries are left. An attempt's number
    /// would not do, since an amendment opens an attempt too.
    pub fn tries(&self) -> Option<String> {
        let mut runs: Vec<_> = (self.newest.iter())
            .filter(|it| it.is_move() && it.state().name() == "running")
            .filter(|it| matches!(it.action(), Action::Start | Action::Report | Action::Refresh))
            .map(AnyEntry::attempt)
            .collect();
        runs.dedup();
        let amendments = self.newest.iter().filter(|it| it.action() == Action::Amend).count();
        let times = |verb: &str, count: usize| {
            let at_least = if self.is_history_whole() { "" } else { "at least " };
            match count {
                0 => None,
                1 => Some(format!("{verb} {at_least}once")),
                _ => Some(format!("{verb} {at_least}{count} times")),
            }
        };
        let left = self.operation.retries_left().map(|left| match left {
            1 => "1 retry left".into(),
            _ => format!("{left} retries left"),
        });
        let parts = [
            times("ran", runs.len()).filter(|_| self.job_type.is_standard()),
            times("amended", amendments),
            left,
        ];
        let parts: Vec<_> = parts.into_iter().flatten().collect();
        (!parts.is_empty()).then(|| parts.join(", "))
    }

    /// What [`Status::not_before`] is the time of.
    pub fn wait(&self) -> &'static str {
        match self.status.last_event().action() {
            Action::Sleep => "Wakes",
            _ if self.status.attempt() == 1 => "Starts",
            _ => "Next try",
        }
    }
}

/// The last [`ENTRIES`] entries that are numbered `last` at most.
pub async fn entries_up_to(
    job_type: &AnyJobType,
    id: &str,
    last: u64,
) -> Result<Vec<AnyEntry>, Problem> {
    let mut entries = job_type.entries(id, last.saturating_sub(ENTRIES as u64), ENTRIES).await?;
    entries.retain(|entry| entry.number() <= last);
    Ok(entries)
}

/// Whether it has a conflict that nobody has dealt with. `newest` is the end of its history.
pub async fn has_open_conflict(
    job_type: &AnyJobType,
    operation: &AnyOperation,
    newest: &[AnyEntry],
) -> Result<bool, Problem> {
    // The store cannot search by id, so this searches by creation time, which others may share.
    const MOST_TWINS: usize = 256;
    let mut actions = newest.iter().rev().map(AnyEntry::action);
    let last = actions.find(|it| matches!(it, Action::Conflict | Action::Amend | Action::Dismiss));
    if last.is_some() || newest.len() as u64 >= operation.seen().entries {
        return Ok(last == Some(Action::Conflict));
    }
    // It may be further back, which the store can tell without reading the history.
    let created = operation.seen().created_at;
    let search = Search::newest().conflicted().created(created..=created);
    let found = job_type.search(&search, None, MOST_TWINS).await?;
    Ok(found.next.is_some() || found.operations.iter().any(|it| it.id() == operation.id()))
}
