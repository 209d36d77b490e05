//! How one operation stands, for a UI or an agent.

use alloc::{string::String, vec::Vec};
use core::fmt;

use serde::{Serialize, Serializer};

use super::{Timings, sentence, serialize_fields};
use crate::{
    Action, CancelRequest, Cause, EffectState, Operation, Overdue, PendingPause, Progress,
    Question, Standard, State, States, Timestamp, named::named_enum, standard::StandardView,
};

named_enum! {
    /// Why the state in a [`Status`] may no longer be true.
    pub enum Staleness {
        /// It is running, and has been silent past the job's `silence` deadline.
        Silent = 0 "silent",
        /// It is unknown.
        LostTrack = 1 "lost_track",
        /// Its pause's deadline has passed, and no sweep has resolved it yet.
        PauseDue = 2 "pause_due",
        /// Its last news is dated in the future, so a clock is wrong and its deadlines will be late.
        FutureDated = 3 "future_dated",
    }
}

/// What keeps an operation from going on by itself.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Blocker {
    /// This pause waits for a decision, or for its deadline.
    Pause(PendingPause),
    /// It was reported, imported or amended as awaiting approval, so there is nothing to decide here.
    ExternalPause,
    /// It is unknown, and waits to be reconciled.
    #[non_exhaustive]
    Unknown {
        /// Who must reconcile it.
        owner: String,
        /// By when.
        reconcile_by: Timestamp,
    },
    /// [An effect is in doubt](Status::effects_in_doubt), and waits to be reconciled.
    EffectInDoubt,
}

/// The last change of state or attempt, or else the creation.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LastEvent {
    at: Timestamp,
    action: Action,
    actor: String,
    previous_state: Option<State>,
}

impl LastEvent {
    /// When it was recorded.
    pub fn at(&self) -> Timestamp {
        self.at
    }

    /// What was done.
    pub fn action(&self) -> Action {
        self.action
    }

    /// Who did it.
    pub fn actor(&self) -> &str {
        &self.actor
    }

    /// The state before; `None` for the creation.
    pub fn previous_state(&self) -> Option<State> {
        self.previous_state
    }
}

/// How an operation stands at one moment: what to send to a UI, or to give an agent.
///
/// It prints as a sentence that claims no more than is confirmed, and quotes nobody's text. It
/// holds no job, output, checkpoint, failure reason or note. When it is serialized, each field is
/// named after its accessor, and one that is `None` is left out.
///
/// ```
/// use lifecycle_core::{Action, Blocker, Lifecycle, Pause};
/// use std::time::Duration;
/// # #[derive(Lifecycle, serde::Serialize, serde::Deserialize)]
/// # #[lifecycle(kind = "refund")]
/// # struct Refund;
///
/// let op = Refund.accept("refund-7", "api")?.pause(Pause::approval(), "agent")?;
///
/// let status = op.status(op.changed_at() + Duration::from_secs(3 * 60 * 60));
/// assert_eq!(status.to_string(), "Paused for 3h, waiting for a person's decision.");
/// assert!(matches!(status.blocker(), Some(Blocker::Pause(_))));
/// assert!(status.allowed().contains(&Action::Decide));
/// # Ok::<(), lifecycle_core::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Status {
    kind: &'static str,
    id: String,
    as_of: Timestamp,
    state: State,
    cause: Option<Cause>,
    attempt: u32,
    is_final: bool,
    sentence: String,
    last_event: LastEvent,
    blocker: Option<Blocker>,
    cancel_request: Option<CancelRequest>,
    effects_in_doubt: Vec<String>,
    staleness: Option<Staleness>,
    overdue: Vec<Overdue>,
    timings: Timings,
    spent: u64,
    budget: Option<u64>,
    allowed: Vec<Action>,
    not_before: Option<Timestamp>,
    progress: Option<Progress>,
    effects_declined: Vec<String>,
    effects_revoked: Vec<String>,
}

impl<J: Standard, S, H> Operation<J, S, H> {
    /// How it stands at `now`. With a tracker, pass its `now()`.
    pub fn status(&self, now: Timestamp) -> Status {
        Status::of(self.standard(), now)
    }
}

impl Status {
    fn of(op: StandardView<'_>, now: Timestamp) -> Self {
        let (engine, staleness) = (op.engine(), staleness(op, now));
        let summary = engine.summary();
        let is_due = staleness == Some(Staleness::PauseDue);
        let not_before = op.waits_until(now);
        let untimely = [
            if is_due { Action::Decide } else { Action::Expire },
            if not_before.is_some() { Action::Start } else { Action::Expedite },
        ];
        let effects = |state| {
            let found = op.ledger().effects().iter().filter(|effect| effect.state() == state);
            found.map(|effect| effect.name().into()).collect()
        };
        let mut status = Self {
            kind: op.engine().kind(),
            id: op.engine().id().into(),
            as_of: now,
            state: op.state(),
            cause: op.cause(),
            attempt: op.engine().attempt(),
            is_final: op.is_final(),
            sentence: String::new(),
            last_event: LastEvent {
                at: summary.changed_at(),
                action: summary.action(),
                actor: summary.actor().into(),
                previous_state: summary.previous().and_then(|state| State::from_tag(state.0)),
            },
            blocker: blocker(op),
            cancel_request: op.cancel_request().cloned(),
            effects_in_doubt: effects(EffectState::InDoubt),
            staleness,
            overdue: op.missed_deadlines(now).map(|(which, _)| which).collect(),
            timings: Timings::of(engine, now),
            spent: op.spent(),
            budget: op.budget(),
            allowed: op.allowed().filter(|action| !untimely.contains(action)).collect(),
            not_before,
            progress: op.progress().cloned(),
            effects_declined: effects(EffectState::Declined),
            effects_revoked: effects(EffectState::Revoked),
        };
        status.sentence = sentence::compose(&status, op);
        status
    }

    /// The job's kind.
    pub fn kind(&self) -> &str {
        self.kind
    }

    /// The operation's id.
    pub fn id(&self) -> &str {
        &self.id
    }

    /// The time that it was worked out for.
    pub fn as_of(&self) -> Timestamp {
        self.as_of
    }

    /// The state on record.
    pub fn state(&self) -> State {
        self.state
    }

    /// The cause, if it is canceled.
    pub fn cause(&self) -> Option<Cause> {
        self.cause
    }

    /// The attempt.
    pub fn attempt(&self) -> u32 {
        self.attempt
    }

    /// Whether it has ended and only an amendment can change that.
    pub fn is_final(&self) -> bool {
        self.is_final
    }

    /// What is known, in English. The wording may change, so a program reads the other fields.
    pub fn sentence(&self) -> &str {
        &self.sentence
    }

    /// The last move.
    pub fn last_event(&self) -> &LastEvent {
        &self.last_event
    }

    /// What it waits for, other than a worker. Of several, this is the one to deal with first.
    pub fn blocker(&self) -> Option<&Blocker> {
        self.blocker.as_ref()
    }

    /// The request to stop that could not end it at once.
    pub fn cancel_request(&self) -> Option<&CancelRequest> {
        self.cancel_request.as_ref()
    }

    /// The names of the effects that may or may not have happened.
    pub fn effects_in_doubt(&self) -> &[String] {
        &self.effects_in_doubt
    }

    /// The names of the effects that the other system said no to, and that have not run since.
    pub fn effects_declined(&self) -> &[String] {
        &self.effects_declined
    }

    /// The names of the effects that were taken back, and have not run since.
    pub fn effects_revoked(&self) -> &[String] {
        &self.effects_revoked
    }

    /// The time of its next try, while it is waiting for that.
    pub fn not_before(&self) -> Option<Timestamp> {
        self.not_before
    }

    /// How far this attempt has got.
    pub fn progress(&self) -> Option<&Progress> {
        self.progress.as_ref()
    }

    /// A warning that the state may no longer be true.
    pub fn staleness(&self) -> Option<Staleness> {
        self.staleness
    }

    /// The deadlines that it has missed.
    pub fn overdue(&self) -> &[Overdue] {
        &self.overdue
    }

    /// Where its time went.
    pub fn timings(&self) -> &Timings {
        &self.timings
    }

    /// What has been spent, across all attempts.
    pub fn spent(&self) -> u64 {
        self.spent
    }

    /// The cap on spend.
    pub fn budget(&self) -> Option<u64> {
        self.budget
    }

    /// The commands that are allowed now. A guard, or an argument, may still refuse one.
    pub fn allowed(&self) -> &[Action] {
        &self.allowed
    }
}

fn staleness(op: StandardView<'_>, now: Timestamp) -> Option<Staleness> {
    passed_deadline(op, now).or(op.future_date(now).map(|_| Staleness::FutureDated))
}

fn passed_deadline(op: StandardView<'_>, now: Timestamp) -> Option<Staleness> {
    let (deadline, warning) = match op.state() {
        State::Unknown => return Some(Staleness::LostTrack),
        State::Running => (op.silence_deadline()?, Staleness::Silent),
        State::AwaitingApproval => (op.pending_pause()?.deadline()?, Staleness::PauseDue),
        _ => return None,
    };
    (deadline <= now).then_some(warning)
}

fn blocker(op: StandardView<'_>) -> Option<Blocker> {
    if let Some((owner, reconcile_by)) = op.assignment() {
        Some(Blocker::Unknown { owner: owner.into(), reconcile_by })
    } else if op.state() == State::AwaitingApproval {
        Some(op.pending_pause().cloned().map_or(Blocker::ExternalPause, Blocker::Pause))
    } else {
        op.ledger().in_doubt().next().map(|_| Blocker::EffectInDoubt)
    }
}

/// The [sentence](Status::sentence).
impl fmt::Display for Status {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.sentence)
    }
}

impl Serialize for Status {
    fn serialize<W: Serializer>(&self, serializer: W) -> Result<W::Ok, W::Error> {
        serialize_fields!(serializer, "Status" {
            kind: self.kind,
            id: self.id,
            as_of: self.as_of,
            state: self.state.name(),
            attempt: self.attempt,
            is_final: self.is_final,
            sentence: self.sentence,
            last_event: self.last_event,
            effects_in_doubt: self.effects_in_doubt,
            overdue: self.overdue,
            timings: self.timings,
            spent: self.spent,
            allowed: self.allowed,
        } if present {
            cause: self.cause,
            blocker: self.blocker(),
            cancel_request: self.cancel_request(),
            staleness: self.staleness,
            budget: self.budget,
            not_before: self.not_before,
            progress: self.progress(),
            effects_declined: Some(self.effects_declined()).filter(|all| !all.is_empty()),
            effects_revoked: Some(self.effects_revoked()).filter(|all| !all.is_empty()),
        })
    }
}

impl Serialize for LastEvent {
    fn serialize<W: Serializer>(&self, serializer: W) -> Result<W::Ok, W::Error> {
        serialize_fields!(serializer, "LastEvent" {
            at: self.at,
            action: self.action,
            actor: self.actor,
        } if present {
            previous_state: self.previous_state.map(|state| state.name()),
        })
    }
}

/// An object whose `kind` is `pause`, `external_pause`, `unknown` or `effect_in_doubt`.
impl Serialize for Blocker {
    fn serialize<W: Serializer>(&self, serializer: W) -> Result<W::Ok, W::Error> {
        match self {
            Self::Pause(pause) => serialize_fields!(serializer, "Blocker" {
                kind: "pause",
                pause: pause.id(),
                reason: pause.reason(),
            } if present {
                prompt: pause.prompt(),
                digest: pause.digest(),
                deadline: pause.deadline(),
                is_callback: pause.is_callback().then_some(true),
                questions: Some(pause.questions()).filter(|all| !all.is_empty()),
            }),
            Self::ExternalPause => {
                serialize_fields!(serializer, "Blocker" { kind: "external_pause" })
            }
            Self::Unknown { owner, reconcile_by } => serialize_fields!(serializer, "Blocker" {
                kind: "unknown",
                owner: owner,
                reconcile_by: reconcile_by,
            }),
            Self::EffectInDoubt => {
                serialize_fields!(serializer, "Blocker" { kind: "effect_in_doubt" })
            }
        }
    }
}

impl Serialize for CancelRequest {
    fn serialize<W: Serializer>(&self, serializer: W) -> Result<W::Ok, W::Error> {
        serialize_fields!(serializer, "CancelRequest" {
            actor: self.actor(),
            at: self.at(),
            deadline: self.deadline(),
        })
    }
}

/// An object with the `count`, and any `total` and `message`.
impl Serialize for Progress {
    fn serialize<W: Serializer>(&self, serializer: W) -> Result<W::Ok, W::Error> {
        serialize_fields!(serializer, "Progress" {
            count: self.count(),
        } if present {
            total: self.out_of(),
            message: self.text(),
        })
    }
}

/// Once it is decided, it has the answer's `resolution` and `actor` too.
impl Serialize for Question {
    fn serialize<W: Serializer>(&self, serializer: W) -> Result<W::Ok, W::Error> {
        serialize_fields!(serializer, "Question" {
            name: self.name(),
            prompt: self.prompt(),
            digest: self.digest(),
        } if present {
            resolution: self.answer().map(|answer| answer.resolution()),
            actor: self.answer().map(|answer| answer.actor()),
        })
    }
}
