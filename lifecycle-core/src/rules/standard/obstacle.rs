//! Why open work, or an undo, will not go on by itself.

use super::{PauseReason, StandardView, state::State};
use crate::{Timestamp, base::named::named_enum, machine::descriptor::Policy};

/// Fewer releases in a row than this are taken for a passing outage or a deploy.
const RELEASES_TO_LIST: u32 = 3;

named_enum! {
    /// Why an operation is [stranded](crate::Health::stranded).
    pub enum Obstacle {
        /// Another system has the work, and has sent no news for a day.
        NoNews = 0 "no_news",
        /// It has been ready for a day, and no worker has taken it.
        NoWorker = 1 "no_worker",
        /// Its workers keep handing it back, because they cannot go on with it.
        Released = 2 "released",
        /// Its join expects more children than were created, and those have ended.
        ChildrenMissing = 3 "children_missing",
        /// Its join was never told how many children there are, and none is open.
        ChildrenUncounted = 4 "children_uncounted",
        /// Its join counts only final failures, and waits for a failed child to be retried.
        ChildNotRetried = 5 "child_not_retried",
        /// An undo is owed, and no host has begun it, as when none has its function.
        UndoNotBegun = 6 "undo_not_begun",
        /// An undo is owed, and its tries have failed.
        UndoFailing = 7 "undo_failing",
        /// An undo is owed, and waits for an effect in doubt, which may be the undo itself.
        UndoAwaitsEffect = 8 "undo_awaits_effect",
        /// It failed a day ago with something to undo, and the failure is not final.
        UndoAwaitsFinalFailure = 9 "undo_awaits_final_failure",
    }
}

impl Obstacle {
    /// What to do about it, in English.
    pub const fn way_out(self) -> &'static str {
        match self {
            Self::NoNews => {
                "no news for a day; ask the system that has it with `refresh`, or cancel it"
            }
            Self::NoWorker => {
                "nothing has taken it for a day; if a provider runs it, ask that with `refresh`; otherwise run a worker that can read it, or cancel it"
            }
            Self::Released => {
                "its workers keep handing it back; mend the cause that its last entry notes, or cancel it"
            }
            Self::ChildrenMissing => {
                "its join expects children that were never created; create them, or cancel it"
            }
            Self::ChildrenUncounted => {
                "its join was never told how many children there are; call `expect_children`, or cancel it"
            }
            Self::ChildNotRetried => {
                "it waits for a child that failed; retry that child, or make its failure permanent"
            }
            Self::UndoNotBegun => {
                "an undo is owed, and has not begun; give a registry its function with `undo`, and end any child that is still open"
            }
            Self::UndoFailing => {
                "an undo is owed, and keeps failing; mend the cause, or undo the effect by hand and `revoke_effect` it"
            }
            Self::UndoAwaitsEffect => {
                "an undo is owed, and waits for an effect in doubt; give a registry its `probe`, or reconcile it"
            }
            Self::UndoAwaitsFinalFailure => {
                "it failed with an effect to undo, and nobody has retried it; retry it, or cancel it to have that undone"
            }
        }
    }
}

impl StandardView<'_> {
    /// What holds it up that no deadline of its own would show, and since when.
    pub fn obstacle(self, now: Timestamp) -> Option<(Obstacle, Timestamp)> {
        let (obstacle, since) = match self.state() {
            State::Queued if self.data.setbacks.releases >= RELEASES_TO_LIST => {
                return Some((Obstacle::Released, self.engine.moved_at()));
            }
            State::Accepted | State::Queued if self.engine.policy().queued.is_none() => {
                let ready_at = self.ready_at()?;
                match self.is_queued_at_provider() {
                    true => (Obstacle::NoNews, ready_at.max(self.engine.updated_at())),
                    false => (Obstacle::NoWorker, ready_at),
                }
            }
            State::Running if !self.is_joining() && self.silence_deadline().is_none() => {
                (Obstacle::NoNews, self.engine.updated_at())
            }
            State::AwaitingApproval if self.waits_for_ever() => {
                (Obstacle::NoNews, self.engine.updated_at())
            }
            State::Failed | State::Canceled => {
                return self.obstacle_to_undo(now).zip(Some(self.engine.moved_at()));
            }
            _ => return None,
        };
        (since + Policy::PATIENCE <= now).then_some((obstacle, since))
    }

    /// Whether a report began or confirmed its wait in the queue.
    fn is_queued_at_provider(self) -> bool {
        self.engine.summary().action().is_news()
            || self.engine.has_heard_since(self.engine.moved_at())
    }

    /// Whether its pause waits for no person, and no deadline would draw attention to it.
    fn waits_for_ever(self) -> bool {
        self.pause_reason() != Some(PauseReason::HumanInput)
            && self.pause_deadline().is_none()
            && self.engine.policy().parked.is_none()
    }
}
