//! What is the matter with an operation, in words.

use std::fmt;

use clap::ValueEnum;
use lifecycle_core::{
    __console::{AnyOperation, Case, Contradiction, Erased, Trouble, span},
    Blocker, Overdue, Status, Timestamp,
    health::Obstacle,
};

/// A reason for attention, the most urgent first.
#[derive(ValueEnum, Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Concern {
    Doubt,
    Conflict,
    Unknown,
    Overdue,
    Stranded,
    SetAside,
    Future,
    Unreadable,
}

/// One thing that is wrong with an operation.
pub struct Matter {
    pub concern: Concern,
    pub since: Option<Timestamp>,
    pub words: String,
}

impl Concern {
    pub fn title(self) -> &'static str {
        match self {
            Self::Doubt => "Effect in doubt",
            Self::Conflict => "Contradicted",
            Self::Unknown => "Unknown too long",
            Self::Overdue => "Overdue",
            Self::Stranded => "Stranded",
            Self::SetAside => "Message set aside",
            Self::Future => "Dated in the future",
            Self::Unreadable => "Unreadable",
        }
    }
}

impl fmt::Display for Concern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.to_possible_value().map_or(Ok(()), |value| f.write_str(value.get_name()))
    }
}

/// Everything that is wrong with it, the most urgent first.
pub fn matters(case: &Case, now: Timestamp) -> Vec<Matter> {
    let mut all: Vec<_> = case.troubles.iter().map(|it| of_trouble(it, now)).collect();
    if let Some(Contradiction { at, state, claimed }) = &case.conflict {
        let words = if claimed == state {
            format!("a report disagrees about its being {state}")
        } else {
            format!("a report says {claimed}, where the record said {state}")
        };
        all.push(Matter { concern: Concern::Conflict, since: Some(*at), words });
    }
    if !case.set_aside.is_empty() {
        let words = match case.set_aside.len() {
            1 => "one of its messages could not be delivered".into(),
            count => format!("{count} of its messages could not be delivered"),
        };
        let since = case.set_aside.iter().flatten().min().copied();
        all.push(Matter { concern: Concern::SetAside, since, words });
    }
    all.sort_by_key(|it| it.concern);
    all
}

fn of_trouble(trouble: &Trouble, now: Timestamp) -> Matter {
    let ago = |time: &Timestamp| span(now.since(*time));
    let (concern, since, words) = match trouble {
        Trouble::EffectInDoubt(effect, begun) => (
            Concern::Doubt,
            Some(begun),
            format!("{effect} began {} ago, and may have happened", ago(begun)),
        ),
        Trouble::Overdue(which, due) => {
            let concern =
                if *which == Overdue::Reconcile { Concern::Unknown } else { Concern::Overdue };
            (concern, Some(due), format!("{} {} ago", missed(*which), ago(due)))
        }
        Trouble::Stranded(obstacle, since) => {
            (Concern::Stranded, Some(since), held_up(*obstacle).into())
        }
        Trouble::FutureDated(dated) => (
            Concern::Future,
            None,
            format!("its last news is dated {} ahead, so a clock is wrong", span(dated.since(now))),
        ),
        Trouble::Unreadable(error) => (Concern::Unreadable, None, error.to_string()),
    };
    Matter { concern, since: since.copied(), words }
}

/// What was due by this deadline.
pub fn missed(which: Overdue) -> &'static str {
    match which {
        Overdue::Queued => "a worker should have taken it",
        Overdue::Parked => "its pause should have ended",
        Overdue::Cancel => "it was asked to stop, and should have stopped",
        Overdue::Reconcile => "its owner should have looked into it",
        Overdue::Running => "its run should have ended",
        Overdue::Stay => "it should have left this state",
        _ => "it should have ended",
    }
}

/// The obstacle's own words are for a programmer.
pub fn held_up(obstacle: Obstacle) -> &'static str {
    match obstacle {
        Obstacle::NoNews => "its provider has sent no news for a day",
        Obstacle::NoWorker => "nothing has taken it for a day",
        Obstacle::Released => "its workers keep handing it back",
        Obstacle::ChildrenMissing => "it waits for children that were never created",
        Obstacle::ChildrenUncounted => "it was never told that it has all its children",
        Obstacle::ChildNotRetried => "it waits for a failed child that nobody has retried",
        Obstacle::UndoNotBegun => "an undo is owed, and has not begun",
        Obstacle::UndoFailing => "an undo is owed, and keeps failing",
        Obstacle::UndoAwaitsEffect => "an undo is owed, and waits for an effect in doubt",
        Obstacle::UndoAwaitsFinalFailure => {
            "it failed with an effect to undo, and nobody has retried it"
        }
        other => other.way_out(),
    }
}

/// The start of why it failed or was canceled, for a row of a list.
pub fn brief_reason(operation: &AnyOperation) -> Option<String> {
    const LONGEST: usize = 120;
    let mut letters = operation.reason().filter(|it| !it.is_empty())?.chars();
    let start: String = letters.by_ref().take(LONGEST).collect();
    Some(if letters.next().is_some() { start + "…" } else { start })
}

/// What a row of a list adds to the status's sentence, which names nobody and nothing.
pub fn particulars(status: &Status<Erased>) -> Vec<String> {
    let mut approvers = Vec::new();
    if let Some(Blocker::Pause(pause)) = status.blocker() {
        let quorums = pause.questions().iter().filter_map(|it| it.quorum()).chain(pause.quorum());
        approvers.extend(quorums.flat_map(|it| it.approvers()).cloned());
        approvers.sort_unstable();
        approvers.dedup();
    }
    let named = [
        ("approved by", &approvers[..]),
        ("in doubt:", status.effects_in_doubt()),
        ("to undo:", status.undos_owed()),
    ];
    let next_try = status.not_before().filter(|_| status.attempt() > 1);
    let named = named.into_iter().filter(|(_, names)| !names.is_empty());
    (next_try.map(|_| format!("next is attempt {}", status.attempt())).into_iter())
        .chain(named.map(|(what, names)| format!("{what} {}", names.join(", "))))
        .collect()
}
