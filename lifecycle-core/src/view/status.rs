//! How one operation stands, for a UI or an agent.

use alloc::{borrow::Cow, string::String, vec::Vec};
use core::fmt;

use super::{Timings, sentence};
use crate::{
    Action, CancelRequest, Cause, Children, EffectState, Lifecycle, Operation, Overdue,
    PendingPause, Progress, State, States, Step, Timestamp,
    base::named::named_enum,
    machine::NamedState,
    machine::views::view_of_states,
    operation::untyped::{RuleSet, Untyped},
    rules::standard::StandardView,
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
        /// Its state's timeout has passed, and no sweep has moved it yet.
        TimedOut = 4 "timed_out",
    }
}

/// What keeps an operation from going on by itself. It serializes as an object whose `kind` is
/// the variant's name in snake case.
#[derive(Clone, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema), schemars(transform = crate::base::schema::as_written))]
#[serde(tag = "kind", rename_all = "snake_case")]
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
    /// It waits for [its children](Status::children).
    Children,
}

view_of_states! {
    /// The last change of state or attempt, or else the creation.
    #[derive(Clone, Debug, PartialEq, Eq)]
    pub struct LastEvent<S = State> {
        at: Timestamp,
        action: Action,
        actor: String,
        #[serde(skip_serializing_if = "Option::is_none")]
        previous_state: Option<NamedState<S>>,
    }
}

impl<S> LastEvent<S> {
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
    pub fn previous_state(&self) -> Option<S>
    where
        S: States,
    {
        self.previous_state.map(NamedState::get)
    }
}

view_of_states! {
    /// How an operation stands at one moment: what to send to a UI, or to give an agent. `S` is the
    /// job's state enum.
    ///
    /// It prints as a sentence that claims no more than is confirmed, and quotes nobody's text. It
    /// holds no job, output, checkpoint, failure reason or note. When it is serialized, each field is
    /// named after its accessor, and one that is `None` is left out. A client can read it back from a
    /// self-describing format such as JSON.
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
    pub struct Status<S = State> {
        kind: Cow<'static, str>,
        id: String,
        as_of: Timestamp,
        pub(super) state: NamedState<S>,
        attempt: u32,
        is_final: bool,
        sentence: String,
        last_event: LastEvent<S>,
        effects_in_doubt: Vec<String>,
        overdue: Vec<Overdue>,
        #[serde(deserialize_with = "Timings::read_on::<S, _>")]
        timings: Timings,
        spent: u64,
        allowed: Vec<Action>,
        #[serde(skip_serializing_if = "Option::is_none")]
        cause: Option<Cause>,
        #[serde(skip_serializing_if = "Option::is_none")]
        blocker: Option<Blocker>,
        #[serde(skip_serializing_if = "Option::is_none")]
        cancel_request: Option<CancelRequest>,
        #[serde(skip_serializing_if = "Option::is_none")]
        staleness: Option<Staleness>,
        #[serde(skip_serializing_if = "Option::is_none")]
        budget: Option<u64>,
        #[serde(skip_serializing_if = "Option::is_none")]
        not_before: Option<Timestamp>,
        #[serde(skip_serializing_if = "Option::is_none")]
        progress: Option<Progress>,
        #[serde(skip_serializing_if = "Option::is_none")]
        children: Option<Children>,
        #[serde(skip_serializing_if = "Option::is_none")]
        pub(super) timeout_to: Option<NamedState<S>>,
        #[serde(skip_serializing_if = "Option::is_none")]
        pub(super) timeout_at: Option<Timestamp>,
        #[serde(skip_serializing_if = "Option::is_none")]
        steps_done: Option<u64>,
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        steps_waiting: Vec<String>,
        // Only an own machine has them.
        #[serde(skip_serializing_if = "Option::is_none")]
        allowed_moves: Option<Vec<NamedState<S>>>,
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        effects_declined: Vec<String>,
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        effects_revoked: Vec<String>,
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        effects_succeeded: Vec<String>,
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        undos_owed: Vec<String>,
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        effects_undone: Vec<String>,
    }
}

impl<J: Lifecycle, S, H> Operation<J, S, H> {
    /// How it stands at `now`. With a tracker, pass its `now()`.
    pub fn status(&self, now: Timestamp) -> Status<J::State> {
        Status::of(self.untyped(), now)
    }
}

impl<S> Status<S> {
    pub(crate) fn of(op: &Untyped, now: Timestamp) -> Self {
        let (engine, standard, own) = (op.engine(), op.standard(), op.own());
        let (summary, named) = (engine.summary(), |tag| NamedState::new(engine.machine(), tag));
        let effects = |state| {
            let found = op.ledger().effects().iter().filter(|effect| effect.state() == state);
            found.map(|effect| effect.name().into()).collect()
        };
        let effects_in_doubt: Vec<_> =
            op.effects_in_doubt(now).iter().map(|it| it.name().into()).collect();
        let doubt = effects_in_doubt
            .iter()
            .any(|it: &String| !op.ledger().is_given_up(it))
            .then_some(Blocker::EffectInDoubt);
        let (timeout_to, timeout_at) = own.and_then(|it| it.timeout()).unzip();
        let steps = || standard.into_iter().flat_map(StandardView::steps);
        let waiting = steps().filter(|step| !step.is_done() && !engine.has_ended());
        let mut status = Self {
            kind: engine.kind().into(),
            id: engine.id().into(),
            as_of: now,
            state: named(engine.state()),
            cause: op.cause(),
            attempt: engine.attempt(),
            is_final: op.is_final(),
            sentence: String::new(),
            last_event: LastEvent {
                at: summary.changed_at(),
                action: summary.action(),
                actor: summary.actor().into(),
                previous_state: summary.previous().map(named),
            },
            blocker: standard.and_then(blocker).or(doubt),
            cancel_request: standard.and_then(StandardView::cancel_request).cloned(),
            effects_in_doubt,
            staleness: staleness(op, now),
            overdue: op.missed_deadlines(now).map(|(which, _)| which).collect(),
            timings: Timings::of(engine, now),
            spent: standard.map_or(0, StandardView::spent),
            budget: standard.and_then(StandardView::budget),
            allowed: allowed(op, now),
            not_before: standard.and_then(|it| it.waits_until(now)),
            progress: standard.and_then(StandardView::progress).cloned(),
            effects_declined: effects(EffectState::Declined),
            effects_revoked: effects(EffectState::Revoked),
            effects_succeeded: op.effects_left_standing().map(|it| it.name().into()).collect(),
            undos_owed: standard
                .iter()
                .flat_map(|it| it.undos_owed())
                .map(|it| it.name().into())
                .collect(),
            effects_undone: effects(EffectState::Undone),
            children: op.children().copied(),
            steps_done: Some(steps().filter(Step::is_done).count() as u64).filter(|done| *done > 0),
            steps_waiting: waiting.map(|step| step.name().into()).collect(),
            timeout_to: timeout_to.map(named),
            timeout_at,
            allowed_moves: own
                .map(|it| it.moves().filter(|_| !it.has_timed_out(now)).map(named).collect()),
        };
        status.sentence = sentence::compose(&status, op);
        status
    }

    /// The job's kind.
    pub fn kind(&self) -> &str {
        &self.kind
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
    pub fn state(&self) -> S
    where
        S: States,
    {
        self.state.get()
    }

    /// The cause, if it is canceled.
    pub fn cause(&self) -> Option<Cause> {
        self.cause
    }

    /// The attempt.
    pub fn attempt(&self) -> u32 {
        self.attempt
    }

    /// Whether it has ended, and no retry can follow.
    pub fn is_final(&self) -> bool {
        self.is_final
    }

    /// What is known, in English. The wording may change, so a program reads the other fields.
    pub fn sentence(&self) -> &str {
        &self.sentence
    }

    /// The last move.
    pub fn last_event(&self) -> &LastEvent<S> {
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

    /// If it has failed or was canceled, the names of the effects that had succeeded by then.
    pub fn effects_succeeded(&self) -> &[String] {
        &self.effects_succeeded
    }

    /// The names of the effects that have still to be [undone](crate::Effect::needs_undo), the next
    /// first.
    pub fn undos_owed(&self) -> &[String] {
        &self.undos_owed
    }

    /// The names of the effects that were undone, and have not run since.
    pub fn effects_undone(&self) -> &[String] {
        &self.effects_undone
    }

    /// When it can be claimed, while it is waiting for a retry.
    pub fn not_before(&self) -> Option<Timestamp> {
        self.not_before
    }

    /// How far this attempt has got.
    pub fn progress(&self) -> Option<&Progress> {
        self.progress.as_ref()
    }

    /// How many of its named steps have their result.
    pub fn steps_done(&self) -> u64 {
        self.steps_done.unwrap_or(0)
    }

    /// The names of the steps that it waits at, unless it has ended.
    pub fn steps_waiting(&self) -> &[String] {
        &self.steps_waiting
    }

    /// How its children stand, if they were [counted](Operation::children).
    pub fn children(&self) -> Option<&Children> {
        self.children.as_ref()
    }

    /// On an own machine, the state that this stay's timeout leads to, and when. It serializes as
    /// `timeout_to` and `timeout_at`.
    pub fn timeout(&self) -> Option<(S, Timestamp)>
    where
        S: States,
    {
        self.timeout_to.map(NamedState::get).zip(self.timeout_at)
    }

    /// On an own machine, the states that a command can move it to now. A guard may still refuse one.
    pub fn allowed_moves(&self) -> impl Iterator<Item = S>
    where
        S: States,
    {
        self.allowed_moves.iter().flatten().map(|state| state.get())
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

fn allowed(op: &Untyped, now: Timestamp) -> Vec<Action> {
    let standard = match op.rules() {
        RuleSet::Standard(standard) => standard,
        RuleSet::Own(own) => return own.allowed_at(now).collect(),
    };
    let is_due = passed_deadline(standard, now) == Some(Staleness::PauseDue);
    let untimely = [
        if is_due { Action::Decide } else { Action::Expire },
        if standard.waits_until(now).is_some() { Action::Start } else { Action::Expedite },
    ];
    op.allowed().filter(|action| !untimely.contains(action)).collect()
}

fn staleness(op: &Untyped, now: Timestamp) -> Option<Staleness> {
    let passed = match op.rules() {
        RuleSet::Standard(standard) => passed_deadline(standard, now),
        RuleSet::Own(own) => (own.has_timed_out(now) && own.ledger().unsettled().is_none())
            .then_some(Staleness::TimedOut),
    };
    passed.or(op.future_date(now).map(|_| Staleness::FutureDated))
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
        op.is_joining().then_some(Blocker::Children)
    }
}

/// The [sentence](Status::sentence).
impl<S> fmt::Display for Status<S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.sentence)
    }
}
