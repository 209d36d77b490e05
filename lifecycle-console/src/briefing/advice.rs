//! What is wrong with an operation, and the next step, in an operator's words.

use lifecycle_core::{
    __console::{Trouble, span},
    Action, Blocker, Overdue, State, Timestamp,
    health::Obstacle,
};

use super::Briefing;
use crate::{
    concerns::{held_up, missed},
    offers::Plain,
    requests::requests,
};

/// One thing that is wrong, and its way out.
pub struct Point {
    pub wrong: String,
    way_out: &'static str,
}

const CANCEL_NOW: &str = "Its worker has not stopped. See that it has, and then cancel it at once.";
const RECONCILE: &str = "Find out what became of the work, and reconcile it.";
const DECIDE: &str = "A person must decide.";

fn point(wrong: impl Into<String>, way_out: &'static str) -> Point {
    Point { wrong: wrong.into(), way_out }
}

fn sentence(clause: &str) -> String {
    let mut letters = clause.chars();
    letters.next().into_iter().flat_map(char::to_uppercase).chain(letters).chain(['.']).collect()
}

impl Briefing<'_> {
    /// What is wrong, beginning with what must be put right first.
    pub fn points(&self) -> Vec<Point> {
        let mut points: Vec<_> = self.troubles.iter().map(|it| self.trouble(it)).collect();
        let is_unknown_too_long = self.status.overdue().contains(&Overdue::Reconcile);
        if self.state() == Some(State::Unknown) && !is_unknown_too_long {
            let wrong = match self.status.last_event().action() {
                Action::Silence => "Whoever had the work has fallen silent.",
                _ => "Nobody knows how the work stands.",
            };
            points.push(point(wrong, RECONCILE));
        }
        points.extend(self.has_conflict.then(|| self.conflict()));
        points.extend(self.messages.first().map(|_| {
            point(
                "A message about it could not be delivered, and was set aside.",
                "Mend the receiver and put the message back, or discard it.",
            )
        }));
        points
    }

    pub fn next_step(&self) -> &'static str {
        let is_stopping = self.offers.plain.contains(&Plain::CancelNow);
        match self.points().first() {
            Some(_) if is_stopping && self.state() == Some(State::Running) => CANCEL_NOW,
            Some(first) => first.way_out,
            None => self.ordinary_step(),
        }
    }

    fn state(&self) -> Option<State> {
        self.operation.state().name().parse().ok().filter(|_| self.job_type.is_standard())
    }

    fn ago(&self, time: Timestamp) -> String {
        format!("{} ago", span(self.status.as_of().since(time)))
    }

    fn ordinary_step(&self) -> &'static str {
        let offers = |choice| self.offers.plain.contains(&choice);
        match (self.state(), self.status.blocker()) {
            _ if !requests(&self.status).is_empty() => DECIDE,
            _ if !self.status.undos_owed().is_empty() => "None: the registry undoes its effects.",
            (Some(State::Failed), _) if offers(Plain::Retry) => "Mend the cause, and retry it.",
            (Some(State::Failed), _) if offers(Plain::Rerun) && self.failed_child.is_some() => {
                "Mend what failed its child, and rerun this parent."
            }
            (Some(State::Failed), _) if offers(Plain::Rerun) => "Mend the cause, and rerun it.",
            (Some(State::Failed | State::Canceled), _)
                if !offers(Plain::Rerun) && self.operation.parent().is_some() =>
            {
                "None here: it runs again only if its parent does."
            }
            _ if self.operation.state().is_terminal() => "None: it has ended.",
            _ if self.status.children().is_some_and(|it| it.waiting() > 0) => {
                "A person must decide for its children."
            }
            (_, Some(Blocker::Children)) => "None: it waits for its children.",
            (Some(State::Accepted | State::Queued), _) => "None: a worker will take it.",
            (Some(State::Running), _) => "None: it is being worked on.",
            (Some(State::AwaitingApproval), _) => {
                "None here: it waits for a time, or for another system."
            }
            _ => "None: it waits for news.",
        }
    }

    fn trouble(&self, trouble: &Trouble) -> Point {
        match trouble {
            Trouble::EffectInDoubt(name, begun) => point(
                format!(
                    "Effect {name} began {}, and may or may not have happened.",
                    self.ago(*begun)
                ),
                match self.offers.can_ask {
                    true => "Ask the other system, or look the effect up by its key and settle it.",
                    false => "Look the effect up in the other system by its key, and settle it.",
                },
            ),
            Trouble::Overdue(which, due) => self.missed(*which, &self.ago(*due)),
            Trouble::Stranded(obstacle, _) => self.stranded(*obstacle),
            Trouble::FutureDated(dated) => point(
                format!(
                    "Its last news is dated {dated}, so a clock is wrong and its deadlines are late."
                ),
                "Put that clock right. If this one is right, have its deadlines count from now.",
            ),
            Trouble::Unreadable(error) => point(
                format!("This program {error}."),
                "Run a release that can read it, or cancel it.",
            ),
        }
    }

    fn missed(&self, which: Overdue, ago: &str) -> Point {
        let way_out = match which {
            Overdue::Queued => "See that a worker runs, or cancel it.",
            Overdue::Parked if !requests(&self.status).is_empty() => DECIDE,
            Overdue::Parked => "Chase what it waits for, or cancel it.",
            Overdue::Cancel => CANCEL_NOW,
            Overdue::Reconcile => RECONCILE,
            Overdue::Running => "Look at its worker, and cancel it if that is stuck.",
            Overdue::Stay => "Find out how it stands, and amend the record.",
            _ => "See what it waits for, or cancel it.",
        };
        point(sentence(&format!("{} {ago}", missed(which))), way_out)
    }

    fn stranded(&self, obstacle: Obstacle) -> Point {
        let way_out = match obstacle {
            Obstacle::NoNews => "Ask the provider, and amend the record or cancel it.",
            Obstacle::NoWorker => {
                "If a provider runs it, ask that how it stands. Otherwise run a worker that can read it, or cancel it."
            }
            Obstacle::Released => {
                "Mend the cause that its history gives and run it now, or cancel it."
            }
            Obstacle::ChildrenMissing => "Have the application create them, or cancel it.",
            Obstacle::ChildrenUncounted => {
                "If it has all its children, say so. Otherwise cancel it."
            }
            Obstacle::ChildNotRetried => "Retry that child, or cancel it.",
            Obstacle::UndoNotBegun if self.status.children().is_some_and(|it| it.open() > 0) => {
                "End its children that are still open: the undo waits for them."
            }
            Obstacle::UndoNotBegun | Obstacle::UndoFailing => {
                "Mend the registry's undo, or undo the effect by hand and record that."
            }
            Obstacle::UndoAwaitsEffect => "Settle that effect.",
            Obstacle::UndoAwaitsFinalFailure => "Retry it, or cancel it to have that undone.",
            other => other.way_out(),
        };
        point(sentence(held_up(obstacle)), way_out)
    }

    fn conflict(&self) -> Point {
        let claim = self.newest.iter().rev().find_map(|it| Some((it, it.claimed()?)));
        let here = self.operation.state().name();
        let wrong = match claim {
            Some((entry, claimed)) if claimed.name() == here => {
                format!("{} disagrees about its being {here}.", entry.actor())
            }
            Some((entry, claimed)) => {
                format!(
                    "{} says that it is {}, and the record says {here}.",
                    entry.actor(),
                    claimed.name()
                )
            }
            None => "A report in its earlier history contradicts the record.".into(),
        };
        point(wrong, "Find out which is right. Then amend the record, or dismiss the conflict.")
    }
}
