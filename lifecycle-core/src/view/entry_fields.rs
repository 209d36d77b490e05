//! A history entry, as it is serialized.

use alloc::string::String;

use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::{
    Action, Cause, CheckpointId, EffectState, Overdue, PauseId, PauseReason, Resolution,
    ResumedFrom, States, StepSort, Timestamp,
    base::named::Coded,
    engine::history::{Detail, EntryData, Substate},
    machine::NamedState,
    machine::views::view_of_states,
    operation::untyped::EntryView,
    rules::standard::{AWAITS_CALLBACK, PERMANENT},
    view::micros,
};

view_of_states! {
    /// A [`crate::Entry`] unpacked: that has one code and one number, whose meaning depends on its action.
    pub(crate) struct Entry<S> {
        number: u64,
        at: Timestamp,
        action: Action,
        is_move: bool,
        state: NamedState<S>,
        attempt: u32,
        actor: String,
        #[serde(skip_serializing_if = "Option::is_none")]
        previous_state: Option<NamedState<S>>,
        #[serde(skip_serializing_if = "Option::is_none")]
        cause: Option<Cause>,
        #[serde(skip_serializing_if = "Option::is_none")]
        conflict: Option<Claimed<S>>,
        #[serde(skip_serializing_if = "Option::is_none")]
        segment: Option<u64>,
        #[serde(skip_serializing_if = "Option::is_none")]
        resumed_from: Option<ResumedFrom>,
        #[serde(skip_serializing_if = "Option::is_none")]
        pause: Option<PauseId>,
        #[serde(skip_serializing_if = "Option::is_none")]
        pause_reason: Option<PauseReason>,
        #[serde(skip_serializing_if = "Option::is_none")]
        resolution: Option<Resolution>,
        #[serde(skip_serializing_if = "Option::is_none")]
        checkpoint: Option<CheckpointId>,
        #[serde(skip_serializing_if = "Option::is_none")]
        amount: Option<u64>,
        #[serde(skip_serializing_if = "Option::is_none")]
        expected_children: Option<u64>,
        #[serde(skip_serializing_if = "Option::is_none")]
        effect_state: Option<EffectState>,
        #[serde(skip_serializing_if = "Option::is_none")]
        overdue: Option<Overdue>,
        #[serde(skip_serializing_if = "Option::is_none")]
        step_sort: Option<StepSort>,
        #[serde(skip_serializing_if = "Option::is_none")]
        awaits_callback: Option<bool>,
        #[serde(skip_serializing_if = "Option::is_none")]
        delay_micros: Option<u64>,
        #[serde(skip_serializing_if = "Option::is_none")]
        is_permanent: Option<bool>,
        #[serde(skip_serializing_if = "Option::is_none")]
        text: Option<String>,
        #[serde(skip_serializing_if = "Option::is_none")]
        note: Option<String>,
        #[serde(skip_serializing_if = "Option::is_none")]
        event: Option<String>,
        #[serde(skip_serializing_if = "Option::is_none")]
        trace: Option<String>,
        #[serde(skip_serializing_if = "Option::is_none")]
        source_time: Option<Timestamp>,
        #[serde(skip_serializing_if = "Option::is_none")]
        timeout_at: Option<Timestamp>,
        #[serde(skip_serializing_if = "Option::is_none")]
        data_of: Option<NamedState<S>>,
    }
}

view_of_states! {
    /// The state and attempt of a conflicting report.
    struct Claimed<S> {
        state: NamedState<S>,
        attempt: u32,
    }
}

/// Each field is named after its accessor, and is left out if it is absent. States are names.
impl<S: States> Serialize for crate::Entry<S> {
    fn serialize<W: Serializer>(&self, serializer: W) -> Result<W::Ok, W::Error> {
        Entry::<S>::of_view(self.view()).serialize(serializer)
    }
}

impl<'de, S: States> Deserialize<'de> for crate::Entry<S> {
    fn deserialize<R: Deserializer<'de>>(input: R) -> Result<Self, R::Error> {
        Entry::<S>::deserialize(input).map(Entry::pack).map(Self::new)
    }
}

#[cfg(feature = "schemars")]
impl<S: States> schemars::JsonSchema for crate::Entry<S> {
    fn schema_name() -> alloc::borrow::Cow<'static, str> {
        Entry::<S>::schema_name()
    }

    fn schema_id() -> alloc::borrow::Cow<'static, str> {
        Entry::<S>::schema_id()
    }

    fn json_schema(generator: &mut schemars::SchemaGenerator) -> schemars::Schema {
        Entry::<S>::json_schema(generator)
    }
}

impl<S> Entry<S> {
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
            step_sort: entry.step_sort(),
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

    /// The inverse of `of_view`. The code and the number come from whichever fields are present.
    fn pack(self) -> EntryData {
        let claimed = self.conflict.map(|it| (it.state.tag().0, u64::from(it.attempt)));
        let (code, number) = claimed.or(self.resumed_from.map(ResumedFrom::to_parts)).unzip();
        let codes = [
            code,
            self.data_of.map(|state| state.tag().0),
            self.resolution.map(Coded::code),
            self.effect_state.map(Coded::code),
            self.overdue.map(Coded::code),
            self.step_sort.map(Coded::code),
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
        EntryData {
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
        }
    }
}
