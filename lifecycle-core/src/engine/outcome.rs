//! What became of a report or a command.

use core::fmt;

/// What became of a report, or of a command that was not refused. None of these is an error.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Outcome {
    /// The state or the attempt moved, `latest` data was replaced, or a command took effect. A history
    /// entry was written.
    Applied(Reason),
    /// The state stands, and there is fresh evidence for it or data that was missing. Only the head
    /// changed, unless a failure on record became permanent, which has an entry.
    Confirmed(Reason),
    /// Already known. Nothing changed.
    Duplicate(Reason),
    /// Older than what is known, or nothing proves it newer. Nothing changed.
    Stale(Reason),
    /// It contradicts an ending, a pending pause or newer news, or may be the newest and cannot be put
    /// in order. The state stands, and a history entry says so.
    Conflict(Reason),
    /// On an own machine with `strict = false`, neither state can follow the other. Nothing changed.
    Illegal(Reason),
}

/// What a command that took effect answers.
pub(crate) const APPLIED: Outcome = Outcome::Applied(Reason::Command);

impl Outcome {
    /// Its name in lower case, such as `"stale"`.
    pub const fn name(self) -> &'static str {
        match self {
            Self::Applied(_) => "applied",
            Self::Confirmed(_) => "confirmed",
            Self::Duplicate(_) => "duplicate",
            Self::Stale(_) => "stale",
            Self::Conflict(_) => "conflict",
            Self::Illegal(_) => "illegal",
        }
    }

    /// The rule that decided it.
    pub const fn reason(self) -> Reason {
        let (Self::Applied(reason)
        | Self::Confirmed(reason)
        | Self::Duplicate(reason)
        | Self::Stale(reason)
        | Self::Conflict(reason)
        | Self::Illegal(reason)) = self;
        reason
    }

    /// Whether it is [`Applied`](Self::Applied).
    pub const fn is_applied(self) -> bool {
        matches!(self, Self::Applied(_))
    }
}

impl fmt::Display for Outcome {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.name(), self.reason())
    }
}

/// The rule behind an [`Outcome`]. It prints as a short explanation.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Reason {
    /// A command asked for it.
    Command,
    /// The event id is remembered.
    KnownEvent,
    /// It belongs to an earlier attempt.
    EarlierAttempt,
    /// It names a later attempt.
    LaterAttempt,
    /// No edge leads back to the reported state.
    NoWayBack,
    /// It is an ending.
    Ending,
    /// The operation has ended.
    AlreadyEnded,
    /// It repeats the current state.
    SameState,
    /// It repeats a conflict that is on record.
    KnownConflict,
    /// Its stamp or event id is new.
    FreshEvidence,
    /// It supplies data that was missing.
    MissingData,
    /// Its stamp is not newer than its source's mark.
    OldStamp,
    /// The reported state comes after the current one.
    Ahead,
    /// The reported state comes before the current one.
    Behind,
    /// Nothing proves it newer than what it would replace.
    Unproven,
    /// Its source has lost track of the work.
    LostTrack,
    /// Neither state can follow the other.
    Unrelated,
    /// It may predate an amendment.
    Amended,
    /// Only a decision gets past the pending pause.
    PausePending,
    /// A cancel request was waiting, so the operation is canceled instead.
    CancelRequested,
    /// What a probe was to settle is no longer in question.
    Overtaken,
    /// It brings the newest data of a state that keeps its `latest`.
    NewerData,
    /// No path of edges leads to the reported state.
    NoPath,
    /// Only its children can take it past its join.
    JoinPending,
    /// It is a new event with other `latest` data under the same stamp, so either may be the newer.
    TiedData,
    /// It is dated more than a minute before a command, a timeout, an effect or a refresh.
    Superseded,
}

impl fmt::Display for Reason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Command => "a command asked for it",
            Self::KnownEvent => "the event id is remembered",
            Self::EarlierAttempt => "it belongs to an earlier attempt",
            Self::LaterAttempt => "it names a later attempt",
            Self::NoWayBack => "no edge leads back to that state",
            Self::TiedData => "another event brought other data under the same stamp",
            Self::Superseded => "it is dated before a move of ours, or a refresh",
            Self::Ending => "it is an ending",
            Self::AlreadyEnded => "the operation has ended",
            Self::SameState => "it repeats the current state",
            Self::KnownConflict => "the conflict is on record",
            Self::FreshEvidence => "its stamp or event id is new",
            Self::MissingData => "it supplies data that was missing",
            Self::OldStamp => "its stamp is not newer than its source's last",
            Self::Ahead => "that state comes after the current one",
            Self::Behind => "that state comes before the current one",
            Self::Unproven => "nothing proves it newer",
            Self::LostTrack => "its source has lost track of the work",
            Self::Unrelated => "neither state can follow the other",
            Self::Amended => "it may predate an amendment",
            Self::PausePending => "only a decision gets past the pending pause",
            Self::CancelRequested => "a cancel request was waiting",
            Self::Overtaken => "it is no longer in question",
            Self::JoinPending => "it waits for its children",
            Self::NewerData => "it brings newer data",
            Self::NoPath => "no path of edges leads to that state",
        })
    }
}
