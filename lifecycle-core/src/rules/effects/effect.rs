//! External actions, and what is known of each.

use alloc::{format, string::String, sync::Arc};
use core::{fmt, time::Duration};

use crate::{
    Action, Digest, Timestamp,
    base::{named::named_enum, wire::wire_struct},
    engine::is_ahead,
    machine::{StateSet, Tag},
};

named_enum! {
    /// What is known of an effect.
    pub enum EffectState {
        /// Its intent is on record, and its worker is still running or its call may still be out.
        Begun = 0 "begun",
        /// It may or may not have happened.
        InDoubt = 1 "in_doubt",
        /// It happened, and its result is on record.
        Succeeded = 2 "succeeded",
        /// It certainly did not happen, and may run again.
        Failed = 3 "failed",
        /// The other system certainly said no. The next run is a new action, with a new key.
        Declined = 4 "declined",
        /// It succeeded, and was then taken back. The next run is a new action, with a new key.
        Revoked = 5 "revoked",
        /// It succeeded, and so has its [undo](crate::Effect::needs_undo). The next run is a new
        /// action, with a new key.
        Undone = 6 "undone",
    }
}

/// How an effect went, as its worker saw it or as the other system tells.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum EffectOutcome<R> {
    /// It happened, with this result.
    Succeeded(R),
    /// It certainly did not happen.
    Failed,
    /// There is no telling.
    InDoubt,
    /// The other system certainly said no, as to a card, and would say so again to this key. The
    /// next run may have other arguments, needs an approval of its own, and gets a new key.
    Declined,
}

/// What to do after recording the intent to run an effect.
#[derive(Clone, Debug, PartialEq, Eq)]
#[must_use]
pub enum Intent<R> {
    /// Persist the operation, then act, passing this key to the other system.
    Run(IdempotencyKey),
    /// It has already succeeded, with this result. Do not act.
    Done(R),
}

/// Lets another system recognise an effect that it has seen before.
///
/// It has the form of a UUID, and follows from the job's kind, the operation's id and the effect's
/// name, so it is the same in every attempt and every process. Only a run that follows a
/// [decline](EffectState::Declined), a [revocation](EffectState::Revoked) or an
/// [undo](EffectState::Undone) gets a new one. With `#[lifecycle(recurring_ids)]`, it also follows
/// from when the operation was created.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct IdempotencyKey(String);

impl IdempotencyKey {
    pub(super) fn of(parts: &[&[u8]]) -> Self {
        let digest = Digest::of_parts(parts);
        let bits =
            digest.as_bytes().iter().take(16).fold(0, |bits, byte| bits << 8 | u128::from(*byte));
        // The version (8, custom) and variant bits of a UUID.
        let hex = format!("{:032x}", bits & !(0xf << 76 | 0x3 << 62) | 0x8 << 76 | 0x2 << 62);
        Self([&hex[..8], &hex[8..12], &hex[12..16], &hex[16..20], &hex[20..]].join("-"))
    }

    /// The key as text.
    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// The key as 32 hexadecimal digits, for a system that takes no longer one.
    pub fn compact(&self) -> String {
        self.0.replace('-', "")
    }
}

impl AsRef<str> for IdempotencyKey {
    fn as_ref(&self) -> &str {
        &self.0
    }
}

impl fmt::Display for IdempotencyKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0)
    }
}

impl serde::Serialize for IdempotencyKey {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&self.0)
    }
}

/// One line of an operation's ledger.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct EffectRecord {
    pub(super) name: Arc<str>,
    pub(super) arguments: Digest,
    pub(super) state: EffectState,
    pub(super) first_begun_at: Timestamp,
    /// The number of the entry with its latest intent.
    pub(super) begun_in: u64,
    pub(super) repeatable_for: Option<Duration>,
    pub(super) approved: bool,
    /// Whether a run before the latest is still in doubt.
    pub(super) repeated_in_doubt: bool,
    /// Whether nobody has yet said how the latest run went.
    pub(super) is_unanswered: bool,
    /// The number of the entry with the last answer of any run, or 0.
    pub(super) answered_in: u64,
}

wire_struct!(EffectRecord {
    name,
    arguments,
    state,
    first_begun_at,
    begun_in,
    repeatable_for,
    approved,
    repeated_in_doubt,
    is_unanswered,
    answered_in,
});

impl super::list::Item for EffectRecord {
    fn name(&self) -> &str {
        &self.name
    }

    fn is_notable(&self) -> bool {
        !self.is_settled() || self.state == EffectState::Revoked
    }
}

impl EffectRecord {
    /// Its name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The digest of its arguments.
    pub fn digest(&self) -> Digest {
        self.arguments
    }

    /// What is known of it.
    pub fn state(&self) -> EffectState {
        self.state
    }

    /// When it was first begun under its current key.
    pub fn begun_at(&self) -> Timestamp {
        self.first_begun_at
    }

    /// Names its latest run, by the number of the entry with that run's intent.
    pub(crate) fn latest_run(&self) -> u64 {
        self.begun_in
    }

    /// The number of the entry with the last answer of any run, or 0.
    #[cfg(feature = "tracker")]
    pub(crate) fn last_answer(&self) -> u64 {
        self.answered_in
    }

    pub(crate) fn is_approved(&self) -> bool {
        self.approved
    }

    pub(crate) fn is_settled(&self) -> bool {
        !matches!(self.state, EffectState::Begun | EffectState::InDoubt)
    }

    /// Whether nothing stands, or can yet happen, under its key, so that the next run starts afresh.
    pub(crate) fn is_closed(&self) -> bool {
        matches!(self.state, EffectState::Declined | EffectState::Revoked | EffectState::Undone)
    }

    /// Whether it happened under its key, which no later word of a worker's or a probe's changes.
    pub(super) fn has_happened(&self) -> bool {
        matches!(self.state, EffectState::Succeeded | EffectState::Revoked | EffectState::Undone)
    }

    /// The window runs from the first try, which is when the other system may have stored the key.
    /// It must be open both by this clock and by the `latest` that the history has seen.
    pub(super) fn may_run(&self, now: Timestamp, latest: Timestamp) -> bool {
        let is_open = |span| latest < self.first_begun_at + span;
        self.is_settled()
            || (self.repeatable_for.is_some_and(is_open) && !is_ahead(self.first_begun_at, now))
    }

    /// A first try that is dated in the future has no known age, even once that date has passed.
    pub(super) fn distrust_future_start(&mut self, now: Timestamp) {
        self.repeatable_for.take_if(|_| is_ahead(self.first_begun_at, now));
    }

    /// An unanswered run is under way while its own segment is `running`, and otherwise in doubt.
    pub(super) fn follow_worker(&mut self, running: Option<u64>) {
        if self.is_unanswered {
            let is_under_way = running.is_some_and(|segment| segment < self.begun_in);
            self.state = if is_under_way { EffectState::Begun } else { EffectState::InDoubt };
        }
    }
}

/// A request to run an effect.
#[derive(Clone, Copy, Debug)]
pub(crate) struct EffectCall<'a> {
    pub name: &'a str,
    pub arguments: Digest,
    pub terms: Terms,
}

/// What an effect was declared with.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Terms {
    pub needs_approval: bool,
    /// How many different people an approval must come from.
    pub approvers: u8,
    pub cleans_up: bool,
    pub needs_undo: bool,
    pub is_point_of_no_return: bool,
    pub is_undo: bool,
    pub repeatable_for: Option<Duration>,
    /// On an own machine, the states that it may begin in.
    pub during: StateSet,
    /// On an own machine, the state that its success leads to.
    pub then: Option<Tag>,
    /// How long its call may be in flight.
    pub takes_up_to: Duration,
}

/// Who says how an effect went.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Witness {
    /// The worker that is running it.
    Worker,
    /// Whoever made the call, on a machine that has no workers.
    Caller,
    /// A worker whose segment ended while its call was out.
    #[cfg(feature = "tracker")]
    FormerWorker,
    /// Someone who asked the other system.
    Probe,
    /// Its own worker, who stopped waiting for the call and asked the other system.
    WorkersProbe,
}

impl Witness {
    pub(super) fn is_probe(self) -> bool {
        matches!(self, Self::Probe | Self::WorkersProbe)
    }

    /// A former worker's word is evidence, and no sign of life from whoever has the work now.
    pub fn action(self) -> Action {
        if matches!(self, Self::Worker | Self::Caller) {
            Action::FinishEffect
        } else {
            Action::ReconcileEffect
        }
    }
}
