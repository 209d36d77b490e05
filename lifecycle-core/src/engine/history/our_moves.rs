//! When the application last moved an operation itself, so that dated news can be placed against it.

use super::{EntryRef, Summary};
use crate::{
    Action, Timestamp,
    base::wire::wire_struct,
    machine::{EdgeKind, Machine, Tag},
};

/// A move that a command, a timeout or an effect made.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct OurMove {
    pub state: Tag,
    /// The stay that it left the operation in.
    pub stay: u64,
    pub at: Timestamp,
    pub opened_attempt: bool,
}

wire_struct!(OurMove { state, stay, at, opened_attempt });

/// Like the summary, it follows from the entries. It is stored only where those are not at hand and
/// the summary's last move does not say the same.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct OurMoves {
    /// The last one, until news takes the operation where no path leads back from.
    pub last: Option<OurMove>,
    /// When we last opened an attempt.
    pub attempt_opened_at: Option<Timestamp>,
}

wire_struct!(OurMoves { last, attempt_opened_at });

impl OurMoves {
    /// All that a summary's last move tells.
    pub fn implied_by(summary: &Summary, machine: &Machine) -> Self {
        let (action, state, at) = (summary.action(), summary.state(), summary.changed_at());
        let Some(previous) = summary.previous().filter(|_| is_ours(action, state, machine)) else {
            return Self::default();
        };
        let opened_attempt = action == Action::Amend
            || (action.counts_as_retry() && machine.edge(previous, state) == Some(EdgeKind::Retry));
        Self {
            last: Some(OurMove { state, stay: summary.stay(), at, opened_attempt }),
            attempt_opened_at: opened_attempt.then_some(at),
        }
    }

    /// Takes in an entry that has been given its place. `attempt` is the one before it.
    #[inline]
    pub fn follow(&mut self, entry: &EntryRef<'_>, attempt: u32, machine: &Machine) {
        let EntryRef { action, state, stay, .. } = *entry;
        if !entry.is_move || entry.previous.is_none() {
            return;
        }
        if !is_ours(action, state, machine) {
            let is_left_behind = |ours: &mut OurMove| {
                entry.attempt != attempt
                    || (machine.unknown() != Some(state) && !machine.reaches(state, ours.state))
            };
            self.last.take_if(is_left_behind);
            return;
        }
        // A timeout happened when it fell due, however late the sweep. Only a cycle can tell.
        let is_timeout = action == Action::Timeout && machine.reaches(state, state);
        let at = entry.detail.source_time.filter(|_| is_timeout).unwrap_or(entry.at);
        // A release hands the same work to another worker, so news from before it still counts.
        let opened_attempt = entry.attempt != attempt && action != Action::Release;
        self.last = Some(OurMove { state, stay, at, opened_attempt });
        if opened_attempt {
            self.attempt_opened_at = Some(at);
        }
    }
}

/// Losing track of the work says nothing of where it stands.
#[inline]
fn is_ours(action: Action, state: Tag, machine: &Machine) -> bool {
    !action.is_news() && machine.unknown() != Some(state)
}
