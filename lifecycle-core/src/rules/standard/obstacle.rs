//! Why open work will not go on by itself.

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
                "no worker has taken it for a day; run a worker that can read it, or cancel it"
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
                (Obstacle::NoWorker, self.ready_at()?)
            }
            State::Running if !self.is_joining() && self.silence_deadline().is_none() => {
                (Obstacle::NoNews, self.engine.updated_at())
            }
            State::AwaitingApproval if self.waits_for_ever() => {
                (Obstacle::NoNews, self.engine.updated_at())
            }
            _ => return None,
        };
        (since + Policy::PATIENCE <= now).then_some((obstacle, since))
    }

    /// Whether its pause waits for no person, and no deadline would draw attention to it.
    fn waits_for_ever(self) -> bool {
        self.pause_reason() != Some(PauseReason::HumanInput)
            && self.pause_deadline().is_none()
            && self.engine.policy().parked.is_none()
    }
}
