//! What an entry's codes and numbers mean.

use core::{ops::Deref, time::Duration};

use crate::{
    Action, Cause, CheckpointId, EffectState, Overdue, PauseId, PauseReason, Resolution,
    ResumedFrom, State, StepSort, Timestamp,
    base::named::Coded,
    engine::history::EntryData,
    machine::{Machine, Tag},
    rules::standard::{AWAITS_CALLBACK, PERMANENT, standard_state},
};

/// The actions that resolve a pause, or one of its questions.
const RESOLVING: &[Action] =
    &[Action::Decide, Action::Expire, Action::Resume, Action::DecideQuestion];

/// An entry beside the machine that gives it meaning. [`Entry`](crate::Entry) documents each answer.
#[derive(Clone, Copy)]
pub(crate) struct EntryView<'a> {
    entry: &'a EntryData,
    machine: &'static Machine,
}

impl Deref for EntryView<'_> {
    type Target = EntryData;

    fn deref(&self) -> &EntryData {
        self.entry
    }
}

impl<'a> EntryView<'a> {
    pub fn new(entry: &'a EntryData, machine: &'static Machine) -> Self {
        Self { entry, machine }
    }

    pub fn machine(self) -> &'static Machine {
        self.machine
    }

    pub fn state_name(self) -> &'static str {
        self.machine.name_of(self.state)
    }

    pub fn previous_name(self) -> Option<&'static str> {
        self.previous.map(|state| self.machine.name_of(state))
    }

    pub fn text(self) -> Option<&'a str> {
        self.entry.detail.text.as_deref()
    }

    pub fn cause(self) -> Option<Cause> {
        Cause::of(self.machine, self.state, self.substate).filter(|_| self.is_move)
    }

    pub fn conflict(self) -> Option<(Tag, u32)> {
        let state = Tag(self.detail.code.filter(|_| self.action == Action::Conflict)?);
        Some((state, self.detail.number?.try_into().ok()?)).filter(|_| self.machine.contains(state))
    }

    pub fn named_conflict(self) -> Option<(&'static str, u32)> {
        self.conflict().map(|(state, attempt)| (self.machine.name_of(state), attempt))
    }

    /// Whether it is a conflict about a state that an own machine's edges do not lead to from here.
    pub fn lacks_path(self) -> bool {
        let (machine, here) = (self.machine, self.state);
        let is_cut_off = |(claimed, _)| claimed != here && !machine.reaches(here, claimed);
        !machine.is_standard()
            && !machine.is_terminal(here)
            && self.conflict().is_some_and(is_cut_off)
    }

    /// The state whose data it replaced.
    pub fn data_of(self) -> Option<Tag> {
        let state = Tag(self.detail.code.filter(|_| self.action == Action::ReplaceData)?);
        self.machine.contains(state).then_some(state)
    }

    pub fn data_of_name(self) -> Option<&'static str> {
        self.data_of().map(|state| self.machine.name_of(state))
    }

    pub fn timeout_at(self) -> Option<Timestamp> {
        self.detail
            .source_time
            .filter(|_| matches!(self.action, Action::Timeout | Action::SetTimeout))
    }

    pub fn source_time(self) -> Option<Timestamp> {
        self.detail.source_time.filter(|_| self.timeout_at().is_none())
    }

    pub fn segment(self) -> Option<u64> {
        let is_joining = matches!(self.action, Action::Join | Action::ExpectChildren);
        (self.is_in(State::Running) && !is_joining).then_some(self.stay)
    }

    pub fn resumed_from(self) -> Option<ResumedFrom> {
        self.segment().filter(|first| *first == self.number)?;
        ResumedFrom::from_parts(self.detail.code?, self.detail.number?)
    }

    pub fn pause(self) -> Option<PauseId> {
        let is_about_one = RESOLVING.contains(&self.action)
            || matches!(self.action, Action::Checkpoint | Action::Endorse);
        self.detail.number.filter(|_| is_about_one || self.parks()).map(PauseId::from)
    }

    pub fn pause_reason(self) -> Option<PauseReason> {
        self.substate.read().filter(|_| self.parks() && self.pause().is_some())
    }

    pub fn resolution(self) -> Option<Resolution> {
        self.code_of(RESOLVING)
    }

    pub fn checkpoint(self) -> Option<CheckpointId> {
        (self.action == Action::Checkpoint).then(|| self.number.into())
    }

    pub fn amount(self) -> Option<u64> {
        self.detail.number.filter(|_| matches!(self.action, Action::Spend | Action::SetBudget))
    }

    pub fn expected_children(self) -> Option<u64> {
        self.detail.number.filter(|_| matches!(self.action, Action::Join | Action::ExpectChildren))
    }

    pub fn effect_state(self) -> Option<EffectState> {
        self.code_of(&[Action::FinishEffect, Action::ReconcileEffect, Action::RevokeEffect])
    }

    /// Whether it is an undo's intent or answer.
    #[cfg(feature = "tracing")]
    pub fn is_of_undo(self) -> bool {
        matches!(self.action, Action::BeginEffect | Action::FinishEffect | Action::ReconcileEffect)
            && self.text().and_then(crate::rules::effects::undone_by).is_some()
    }

    pub fn step_sort(self) -> Option<StepSort> {
        self.code_of(&[Action::Step])
    }

    pub fn overdue(self) -> Option<Overdue> {
        self.code_of(&[Action::Flag])
    }

    pub fn awaits_callback(self) -> bool {
        self.pause_reason().is_some() && self.detail.code == Some(AWAITS_CALLBACK)
    }

    pub fn delay(self) -> Option<Duration> {
        let may_wait = self.action.counts_as_retry()
            || matches!(self.action, Action::Release | Action::Sleep | Action::Schedule);
        self.detail
            .number
            .filter(|_| may_wait && self.is_in(State::Queued))
            .map(Duration::from_micros)
    }

    pub fn is_permanent(self) -> bool {
        (matches!(self.action, Action::Fail | Action::Reconcile | Action::EndJoin)
            || self.action.is_news())
            && self.is_in(State::Failed)
            && self.detail.code == Some(PERMANENT)
    }

    fn is_in(self, state: State) -> bool {
        standard_state(self.machine, self.state) == Some(state)
    }

    fn parks(self) -> bool {
        self.is_move && self.is_in(State::AwaitingApproval)
    }

    fn code_of<T: Coded>(self, actions: &[Action]) -> Option<T> {
        T::from_code(self.detail.code.filter(|_| actions.contains(&self.action))?)
    }
}
