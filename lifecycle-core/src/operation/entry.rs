//! One entry of a history.

use core::{fmt, marker::PhantomData, time::Duration};

use super::{Types, state_of, untyped::EntryView};
use crate::{
    Action, Cause, CheckpointId, EffectState, Overdue, PauseId, PauseReason, Resolution,
    ResumedFrom, State, States, Timestamp, engine::history::EntryData,
};

/// One entry of a history. `S` is the job's state enum.
///
/// An entry that changes no state, such as an annotation or a conflict, has the same state before
/// and after.
pub struct Entry<S = State> {
    data: EntryData,
    states: Types<S>,
}

impl<S: States> Entry<S> {
    pub(crate) fn new(data: EntryData) -> Self {
        Self { data, states: PhantomData }
    }

    pub(crate) fn view(&self) -> EntryView<'_> {
        EntryView::new(&self.data, S::MACHINE)
    }

    /// Its place in the history, from 1.
    pub fn number(&self) -> u64 {
        self.data.number
    }

    /// When it was recorded. It is never before the entry before it.
    pub fn at(&self) -> Timestamp {
        self.data.at
    }

    /// What was done.
    pub fn action(&self) -> Action {
        self.data.action
    }

    /// The state before; `None` for the creation.
    pub fn previous_state(&self) -> Option<S> {
        self.data.previous.map(state_of)
    }

    /// The state after.
    pub fn state(&self) -> S {
        state_of(self.data.state)
    }

    /// Whether it created the operation, or changed its state or attempt.
    pub fn is_move(&self) -> bool {
        self.data.is_move
    }

    /// Who did it.
    pub fn actor(&self) -> &str {
        &self.data.actor
    }

    /// The attempt after.
    pub fn attempt(&self) -> u32 {
        self.data.attempt
    }

    /// The cause, if it canceled the operation.
    pub fn cause(&self) -> Option<Cause> {
        self.view().cause()
    }

    /// The event id that came with it.
    pub fn event(&self) -> Option<&str> {
        self.data.event.as_deref()
    }

    /// When its report says that it happened.
    pub fn source_time(&self) -> Option<Timestamp> {
        self.view().source_time()
    }

    /// For a [`Timeout`](Action::Timeout), when that was due. For a
    /// [`SetTimeout`](Action::SetTimeout), the new time.
    pub fn timeout_at(&self) -> Option<Timestamp> {
        self.view().timeout_at()
    }

    /// The state whose `latest` data it replaced.
    pub fn data_of(&self) -> Option<S> {
        self.view().data_of().map(state_of)
    }

    /// The note that came with it.
    pub fn note(&self) -> Option<&str> {
        self.data.note.as_deref()
    }

    /// The trace id that came with it.
    pub fn trace(&self) -> Option<&str> {
        self.data.trace.as_deref()
    }

    /// The text that its verb was given: a reason, an annotation, a prompt, an effect's name, an
    /// owner, or a reference as `name = value`.
    pub fn text(&self) -> Option<&str> {
        self.view().text()
    }

    /// For a conflict, the state and attempt that were claimed.
    pub fn conflict(&self) -> Option<(S, u32)> {
        self.view().conflict().map(|(state, attempt)| (state_of(state), attempt))
    }
}

/// What only the standard lifecycle's entries say.
impl<S: States> Entry<S> {
    /// The segment that it began or belongs to, named by the number of that segment's first entry.
    pub fn segment(&self) -> Option<u64> {
        self.view().segment()
    }

    /// If it began a segment, what that segment resumed from.
    pub fn resumed_from(&self) -> Option<ResumedFrom> {
        self.view().resumed_from()
    }

    /// The pause that it opened, came back to or resolved, or that its checkpoint was taken at.
    pub fn pause(&self) -> Option<PauseId> {
        self.view().pause()
    }

    /// What the operation waits for, if it parked it at a pause that a command opened.
    pub fn pause_reason(&self) -> Option<PauseReason> {
        self.view().pause_reason()
    }

    /// Whether it parked the operation to wait for a callback.
    pub fn awaits_callback(&self) -> bool {
        self.view().awaits_callback()
    }

    /// How it resolved its pause, or the question that its [text](Self::text) names.
    pub fn resolution(&self) -> Option<Resolution> {
        self.view().resolution()
    }

    /// The checkpoint that it saved.
    pub fn checkpoint(&self) -> Option<CheckpointId> {
        self.view().checkpoint()
    }

    /// What it spent, or set the budget to.
    pub fn amount(&self) -> Option<u64> {
        self.view().amount()
    }

    /// For a join or `expect_children`, the number of children, if it gave one.
    pub fn expected_children(&self) -> Option<u64> {
        self.view().expected_children()
    }

    /// What it found of the effect that its [text](Self::text) names.
    pub fn effect_state(&self) -> Option<EffectState> {
        self.view().effect_state()
    }

    /// The sort of the step that got its result, which its [text](Self::text) names.
    pub fn step_sort(&self) -> Option<crate::StepSort> {
        self.view().step_sort()
    }

    /// For a sleep, a retry that had a delay, or a start time, how long the work then had to wait.
    pub fn delay(&self) -> Option<Duration> {
        self.view().delay()
    }

    /// Whether it recorded that a failure is permanent.
    pub fn is_permanent(&self) -> bool {
        self.view().is_permanent()
    }

    /// The missed deadline that it flagged.
    pub fn overdue(&self) -> Option<Overdue> {
        self.view().overdue()
    }
}

impl<S> Clone for Entry<S> {
    fn clone(&self) -> Self {
        Self { data: self.data.clone(), states: PhantomData }
    }
}

impl<S> PartialEq for Entry<S> {
    fn eq(&self, other: &Self) -> bool {
        // JSON has `stay` only for a segment. Otherwise it reads back as 0, and is not compared.
        let stay = if self.data.stay == 0 || other.data.stay == 0 {
            other.data.stay
        } else {
            self.data.stay
        };
        EntryData { stay, ..self.data.clone() } == other.data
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
