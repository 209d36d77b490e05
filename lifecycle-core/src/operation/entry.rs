//! One entry of a history.

use alloc::string::String;
use core::{fmt, marker::PhantomData};

use super::{Types, state_of};
use crate::{
    Action, Cause, CheckpointId, EffectState, Overdue, PauseId, PauseReason, Resolution,
    ResumedFrom, State, States, Timestamp, engine::Step, machine::Tag, named::Coded,
    standard::standard_state,
};

/// One entry of a history. `S` is the job's state enum.
///
/// An entry that changes no state, such as an annotation or a conflict, has the same state before
/// and after.
pub struct Entry<S = State> {
    fields: Fields,
    states: Types<S>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
struct Fields {
    number: u64,
    at: Timestamp,
    action: Action,
    previous: Option<Tag>,
    state: Tag,
    qualifier: u8,
    moved: bool,
    stay: u64,
    attempt: u32,
    actor: String,
    event: Option<String>,
    note: Option<String>,
    trace: Option<String>,
    source_time: Option<Timestamp>,
    code: Option<u8>,
    figure: Option<u64>,
    text: Option<String>,
}

impl From<Step<'_>> for Fields {
    fn from(Step { number, previous, moved, stay, fact }: Step<'_>) -> Self {
        Self {
            number,
            at: fact.at,
            action: fact.action,
            previous,
            state: fact.state,
            qualifier: fact.qualifier,
            moved,
            stay,
            attempt: fact.attempt,
            actor: fact.actor.into(),
            event: fact.event.map(Into::into),
            note: fact.note.map(Into::into),
            trace: fact.trace.map(Into::into),
            source_time: fact.detail.source_time,
            code: fact.detail.code,
            figure: fact.detail.number,
            text: fact.detail.text.map(Into::into),
        }
    }
}

impl<S: States> Entry<S> {
    pub(crate) fn new(step: Step<'_>) -> Self {
        Self { fields: step.into(), states: PhantomData }
    }

    /// Its place in the history, from 1.
    pub fn number(&self) -> u64 {
        self.fields.number
    }

    /// When it was recorded. It is never before the entry before it.
    pub fn at(&self) -> Timestamp {
        self.fields.at
    }

    /// What was done.
    pub fn action(&self) -> Action {
        self.fields.action
    }

    /// The state before; `None` for the creation.
    pub fn previous_state(&self) -> Option<S> {
        self.fields.previous.map(state_of)
    }

    /// The state after.
    pub fn state(&self) -> S {
        state_of(self.fields.state)
    }

    /// Whether it created the operation, or changed its state or attempt.
    pub fn is_move(&self) -> bool {
        self.fields.moved
    }

    /// Who did it.
    pub fn actor(&self) -> &str {
        &self.fields.actor
    }

    /// The attempt after.
    pub fn attempt(&self) -> u32 {
        self.fields.attempt
    }

    /// The cause, if it canceled the operation.
    pub fn cause(&self) -> Option<Cause> {
        Cause::of(S::MACHINE, self.fields.state, self.fields.qualifier).filter(|_| self.is_move())
    }

    /// The event id that came with it.
    pub fn event(&self) -> Option<&str> {
        self.fields.event.as_deref()
    }

    /// When its report says that it happened.
    pub fn source_time(&self) -> Option<Timestamp> {
        self.fields.source_time
    }

    /// The note that came with it.
    pub fn note(&self) -> Option<&str> {
        self.fields.note.as_deref()
    }

    /// The trace id that came with it.
    pub fn trace(&self) -> Option<&str> {
        self.fields.trace.as_deref()
    }

    /// The text that its verb was given: a reason, an annotation, a prompt, an effect's name, an
    /// owner, or a reference as `name = value`.
    pub fn text(&self) -> Option<&str> {
        self.fields.text.as_deref()
    }

    /// For a conflict, the state and attempt that were claimed.
    pub fn conflict(&self) -> Option<(S, u32)> {
        let Fields { action: Action::Conflict, code, figure, .. } = self.fields else {
            return None;
        };
        Some((S::from_tag(code?)?, figure?.try_into().ok()?))
    }
}

/// What only the standard lifecycle's entries say.
impl<S: States> Entry<S> {
    /// The segment that it began or belongs to, named by the number of that segment's first entry.
    pub fn segment(&self) -> Option<u64> {
        self.is_in(State::Running).then_some(self.fields.stay)
    }

    /// What the segment that it began resumed from.
    pub fn resumed_from(&self) -> Option<ResumedFrom> {
        self.segment().filter(|first| *first == self.number())?;
        ResumedFrom::from_parts(self.fields.code?, self.fields.figure?)
    }

    /// The pause that it opened, came back to or resolved, or that its checkpoint was taken at.
    pub fn pause(&self) -> Option<PauseId> {
        let is_about_one =
            matches!(self.action(), Action::Decide | Action::Expire | Action::Checkpoint);
        self.fields.figure.filter(|_| is_about_one || self.parks()).map(PauseId)
    }

    /// What the operation waits for, if it parked it at a pause that a command opened.
    pub fn pause_reason(&self) -> Option<PauseReason> {
        PauseReason::from_code(self.fields.qualifier)
            .filter(|_| self.parks() && self.pause().is_some())
    }

    /// How it resolved its pause.
    pub fn resolution(&self) -> Option<Resolution> {
        self.decode(&[Action::Decide, Action::Expire])
    }

    /// The checkpoint that it saved.
    pub fn checkpoint(&self) -> Option<CheckpointId> {
        (self.action() == Action::Checkpoint).then_some(CheckpointId(self.number()))
    }

    /// What it spent, or set the budget to.
    pub fn amount(&self) -> Option<u64> {
        self.fields.figure.filter(|_| matches!(self.action(), Action::Spend | Action::SetBudget))
    }

    /// What it found of the effect that its [text](Self::text) names.
    pub fn effect_state(&self) -> Option<EffectState> {
        self.decode(&[Action::FinishEffect, Action::ReconcileEffect])
    }

    /// The missed deadline that it flagged.
    pub fn overdue(&self) -> Option<Overdue> {
        self.decode(&[Action::Flag])
    }

    fn is_in(&self, state: State) -> bool {
        standard_state(S::MACHINE, self.fields.state) == Some(state)
    }

    fn parks(&self) -> bool {
        self.is_move() && self.is_in(State::AwaitingApproval)
    }

    fn decode<T: Coded>(&self, actions: &[Action]) -> Option<T> {
        T::from_code(self.fields.code.filter(|_| actions.contains(&self.action()))?)
    }
}

impl<S> Clone for Entry<S> {
    fn clone(&self) -> Self {
        Self { fields: self.fields.clone(), states: PhantomData }
    }
}

impl<S> PartialEq for Entry<S> {
    fn eq(&self, other: &Self) -> bool {
        self.fields == other.fields
    }
}

impl<S> Eq for Entry<S> {}

impl<S: States> fmt::Debug for Entry<S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Entry")
            .field("number", &self.number())
            .field("at", &self.at())
            .field("action", &self.action())
            .field("state", &self.state().name())
            .field("attempt", &self.attempt())
            .field("actor", &self.actor())
            .finish_non_exhaustive()
    }
}
