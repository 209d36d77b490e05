//! A history entry, as data.

use alloc::string::String;
use core::convert::Infallible;

use crate::{
    Action, Cause, CheckpointId, EffectState, Entry, Overdue, PauseId, PauseReason, Resolution,
    ResumedFrom, States, Timestamp,
    base::{
        fields::{fields, shown_as},
        named::{Coded, named_enum},
    },
    engine::history::{Detail, EntryData, Substate},
    machine::NamedState,
    operation::untyped::EntryView,
    rules::standard::{AWAITS_CALLBACK, PERMANENT},
    view::micros,
};

fields! {
    pub(crate) struct ShownEntry<S> as "Entry" {
        number: u64,
        at: Timestamp,
        action: Action,
        is_move: bool,
        state: NamedState<S>,
        attempt: u32,
        actor: String,
    } if present {
        previous_state: NamedState<S>,
        cause: Cause,
        conflict: Claimed<S>,
        segment: u64,
        resumed_from: ResumedFrom,
        pause: PauseId,
        pause_reason: PauseReason,
        resolution: Resolution,
        checkpoint: CheckpointId,
        amount: u64,
        expected_children: u64,
        effect_state: EffectState,
        overdue: Overdue,
        awaits_callback: bool,
        delay_micros: u64,
        is_permanent: bool,
        text: String,
        note: String,
        event: String,
        trace: String,
        source_time: Timestamp,
        timeout_at: Timestamp,
        data_of: NamedState<S>,
    }
}

// The state and attempt of a conflicting report.
fields! {
    struct Claimed<S> as "Claimed" { state: NamedState<S>, attempt: u32, }
}

shown_as! {
    /// Each field is named after its accessor, and is left out if it is absent. States are names.
    Entry<S: States> => ShownEntry<S>
}

impl<S> ShownEntry<S> {
    pub fn of_view(entry: EntryView<'_>) -> Self {
        let named = |state| NamedState::new(entry.machine(), state);
        Self {
            number: entry.number,
            at: entry.at,
            action: entry.action,
            is_move: entry.is_move,
            state: named(entry.state),
            attempt: entry.attempt,
            actor: entry.actor.clone(),
            previous_state: entry.previous.map(named),
            cause: entry.cause(),
            conflict: entry
                .conflict()
                .map(|(state, attempt)| Claimed { state: named(state), attempt }),
            segment: entry.segment(),
            resumed_from: entry.resumed_from(),
            pause: entry.pause(),
            pause_reason: entry.pause_reason(),
            resolution: entry.resolution(),
            checkpoint: entry.checkpoint(),
            amount: entry.amount(),
            expected_children: entry.expected_children(),
            effect_state: entry.effect_state(),
            overdue: entry.overdue(),
            awaits_callback: entry.awaits_callback().then_some(true),
            delay_micros: entry.delay().map(micros),
            is_permanent: entry.is_permanent().then_some(true),
            text: entry.text().map(Into::into),
            note: entry.note.clone(),
            event: entry.event.clone(),
            trace: entry.trace.clone(),
            source_time: entry.source_time(),
            timeout_at: entry.timeout_at(),
            data_of: entry.data_of().map(named),
        }
    }
}

impl<S: States> ShownEntry<S> {
    fn of(entry: &Entry<S>) -> Self {
        Self::of_view(entry.view())
    }

    /// The inverse of `of`. An entry stores one code and one number, whose meaning depends on its
    /// action, so each is taken from whichever field is present.
    fn read_back(self) -> Result<Entry<S>, Infallible> {
        let claimed = self.conflict.map(|it| (it.state.tag().0, u64::from(it.attempt)));
        let (code, number) = claimed.or(self.resumed_from.map(ResumedFrom::to_parts)).unzip();
        let codes = [
            code,
            self.data_of.map(|state| state.tag().0),
            self.resolution.map(Coded::code),
            self.effect_state.map(Coded::code),
            self.overdue.map(Coded::code),
            (self.awaits_callback == Some(true)).then_some(AWAITS_CALLBACK),
            (self.is_permanent == Some(true)).then_some(PERMANENT),
        ];
        let numbers = [
            number,
            self.pause.map(u64::from),
            self.amount,
            self.expected_children,
            self.delay_micros,
        ];
        let substate = self.cause.map(Substate::of).or(self.pause_reason.map(Substate::of));
        Ok(Entry::new(EntryData {
            action: self.action,
            at: self.at,
            state: self.state.tag(),
            substate: substate.unwrap_or_default(),
            attempt: self.attempt,
            actor: self.actor,
            event: self.event,
            note: self.note,
            trace: self.trace,
            detail: Detail {
                source_time: self.timeout_at.or(self.source_time),
                code: codes.into_iter().flatten().next(),
                number: numbers.into_iter().flatten().next(),
                text: self.text,
            },
            number: self.number,
            previous: self.previous_state.map(NamedState::tag),
            is_move: self.is_move,
            stay: self.segment.unwrap_or(0),
        }))
    }
}

named_enum! {
    /// What a segment can resume from.
    pub enum ResumedKind {
        Pause = 0 "pause",
        Checkpoint = 1 "checkpoint",
    }
}

fields! {
    struct ShownResumption as "ResumedFrom" { kind: ResumedKind, id: u64, }
}

shown_as! {
    /// As `{"kind": "pause", "id": 3}`, or with the kind `checkpoint`.
    ResumedFrom => ShownResumption
}

impl ShownResumption {
    fn of(from: &ResumedFrom) -> Self {
        match *from {
            ResumedFrom::Pause(id) => Self { kind: ResumedKind::Pause, id: id.into() },
            ResumedFrom::Checkpoint(id) => Self { kind: ResumedKind::Checkpoint, id: id.into() },
        }
    }

    fn read_back(self) -> Result<ResumedFrom, Infallible> {
        Ok(match self.kind {
            ResumedKind::Pause => ResumedFrom::Pause(self.id.into()),
            ResumedKind::Checkpoint => ResumedFrom::Checkpoint(self.id.into()),
        })
    }
}
