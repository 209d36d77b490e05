//! The plain columns that go with an operation's bytes.

use alloc::{string::String, vec::Vec};

use crate::{Action, Cause, PauseReason, Timestamp};

/// An operation's head as plain columns, for indexes and for people. Nothing is read back from it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Projection {
    pub(crate) state: &'static str,
    pub(crate) state_tag: u8,
    pub(crate) previous_state: Option<&'static str>,
    pub(crate) cause: Option<Cause>,
    pub(crate) attempt: u32,
    pub(crate) actor: String,
    pub(crate) ended: bool,
    pub(crate) unsettled_effects: bool,
    pub(crate) flagged: bool,
    pub(crate) created_at: Timestamp,
    pub(crate) changed_at: Timestamp,
    pub(crate) updated_at: Timestamp,
    pub(crate) due_at: Option<Timestamp>,
    pub(crate) pause_reason: Option<PauseReason>,
    pub(crate) ready_at: Option<Timestamp>,
}

impl Projection {
    /// The state's name. An own machine may rename it, so queries go by the tag.
    pub fn state(&self) -> &'static str {
        self.state
    }

    /// The state's stored identity.
    pub fn state_tag(&self) -> u8 {
        self.state_tag
    }

    /// The name of the state before the last move.
    pub fn previous_state(&self) -> Option<&'static str> {
        self.previous_state
    }

    /// Why the operation was canceled, if it is.
    pub fn cause(&self) -> Option<Cause> {
        self.cause
    }

    /// The attempt, from 1.
    pub fn attempt(&self) -> u32 {
        self.attempt
    }

    /// Who made the last move.
    pub fn actor(&self) -> &str {
        &self.actor
    }

    /// Whether the state is terminal.
    pub fn has_ended(&self) -> bool {
        self.ended
    }

    /// Whether an effect was begun and has neither succeeded nor failed, or has still to be undone.
    pub fn has_unsettled_effects(&self) -> bool {
        self.unsettled_effects
    }

    /// Whether it is open, and a sweep has flagged a [deadline](crate::Overdue) that it missed, or
    /// left a timeout waiting for the provider.
    pub fn is_flagged(&self) -> bool {
        self.flagged
    }

    /// When the operation was created.
    pub fn created_at(&self) -> Timestamp {
        self.created_at
    }

    /// When the last move was recorded.
    pub fn changed_at(&self) -> Timestamp {
        self.changed_at
    }

    /// When there was last real news of the work.
    pub fn updated_at(&self) -> Timestamp {
        self.updated_at
    }

    /// When a sweep is next to look at it, if ever. That may be before there is anything to do, but
    /// never after. A parent that is passing on a cancel or a rerun is due from [`Timestamp::MIN`].
    pub fn due_at(&self) -> Option<Timestamp> {
        self.due_at
    }

    /// What a standard operation waits for, if it is awaiting approval.
    pub fn pause_reason(&self) -> Option<PauseReason> {
        self.pause_reason
    }

    /// From when a standard operation can be claimed, if it is accepted or queued.
    pub fn ready_at(&self) -> Option<Timestamp> {
        self.ready_at
    }
}

/// One history entry: the bytes to give back, and plain columns for people.
#[derive(Clone, Debug)]
pub struct LogRow {
    pub(crate) bytes: Vec<u8>,
    pub(crate) number: u64,
    pub(crate) at: Timestamp,
    pub(crate) action: Action,
    pub(crate) state: &'static str,
    pub(crate) previous_state: Option<&'static str>,
    pub(crate) cause: Option<Cause>,
    pub(crate) attempt: u32,
    pub(crate) actor: String,
    pub(crate) notifies: bool,
}

impl LogRow {
    /// The whole entry, self-contained and checksummed.
    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    /// Its place in the history, from 1.
    pub fn number(&self) -> u64 {
        self.number
    }

    /// When it was recorded.
    pub fn at(&self) -> Timestamp {
        self.at
    }

    /// What was done.
    pub fn action(&self) -> Action {
        self.action
    }

    /// The name of the state after it.
    pub fn state(&self) -> &'static str {
        self.state
    }

    /// The name of the state before it; none for the creation.
    pub fn previous_state(&self) -> Option<&'static str> {
        self.previous_state
    }

    /// The cause, if it canceled the operation.
    pub fn cause(&self) -> Option<Cause> {
        self.cause
    }

    /// The attempt after it.
    pub fn attempt(&self) -> u32 {
        self.attempt
    }

    /// Who did it.
    pub fn actor(&self) -> &str {
        &self.actor
    }

    /// Whether it also goes into the [`Outbox`](super::Outbox).
    pub fn notifies(&self) -> bool {
        self.notifies
    }
}
