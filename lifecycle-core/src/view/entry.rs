//! One entry, as a line and as data.

use core::fmt;

use serde::{Serialize, Serializer};

use super::{
    micros, serialize_fields,
    text::{Printer, Span},
};
use crate::{
    EffectState, Entry, Overdue, PauseReason, Resolution, ResumedFrom, States, error::Printable,
    untyped::EntryView,
};

impl EntryView<'_> {
    /// The move, or else the state that it left as it was.
    pub(super) fn movement(&self) -> impl fmt::Display {
        Printer(|f: &mut fmt::Formatter<'_>| {
            if let Some(previous) = self.previous_name().filter(|_| self.is_move) {
                write!(f, "{previous} -> ")?;
            }
            f.write_str(self.state_name())?;
            self.cause().map_or(Ok(()), |cause| write!(f, " ({cause})"))
        })
    }

    /// The action, and whatever came with it.
    pub(super) fn details(&self) -> impl fmt::Display {
        Printer(|f: &mut fmt::Formatter<'_>| {
            f.write_str(self.action.name())?;
            if let Some(text) = self.text() {
                write!(f, " \"{}\"", Printable(text))?;
            }
            if let Some((state, attempt)) = self.named_conflict() {
                write!(f, ", claimed {state} in attempt {attempt}")?;
            }
            write_part(f, " ", self.amount())?;
            write_part(f, " ", self.children())?;
            write_part(f, " #", self.checkpoint())?;
            write_part(f, ", pause #", self.pause())?;
            let awaited = self.awaits_callback().then_some("a callback");
            write_part(
                f,
                ", waiting for ",
                awaited.or(self.pause_reason().map(PauseReason::name)),
            )?;
            write_part(f, ", after ", self.delay().map(Span))?;
            write_part(f, ", ", self.is_permanent().then_some("permanent"))?;
            write_part(f, " ", self.resolution().map(Resolution::name))?;
            write_part(f, " ", self.effect_state().map(EffectState::name))?;
            write_part(f, ", overdue: ", self.overdue().map(Overdue::name))?;
            if let Some((kind, number)) = self.resumed_from().map(ResumedFrom::kind_and_id) {
                write!(f, ", resumed from {kind} #{number}")?;
            }
            write_part(f, " of ", self.data_of_name())?;
            write_part(f, ", due ", self.timeout_at())?;
            write_part(f, ", dated ", self.source_time())?;
            write_part(f, ", event ", self.event.as_deref().map(Printable))?;
            write_part(f, ", trace ", self.trace.as_deref().map(Printable))?;
            self.note.as_deref().map_or(Ok(()), |note| write!(f, ", note \"{}\"", Printable(note)))
        })
    }
}

fn write_part(
    f: &mut fmt::Formatter<'_>,
    label: &str,
    part: Option<impl fmt::Display>,
) -> fmt::Result {
    part.map_or(Ok(()), |part| write!(f, "{label}{part}"))
}

impl fmt::Display for EntryView<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (number, at, attempt) = (self.number, self.at, self.attempt);
        let (movement, actor, details) = (self.movement(), Printable(&self.actor), self.details());
        write!(f, "#{number} {at} {movement}, attempt {attempt}, by {actor}: {details}")
    }
}

/// One line, with control characters escaped. The wording is for people, and may change.
impl<S: States> fmt::Display for Entry<S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.view().fmt(f)
    }
}

/// Each field is named after its accessor, and is left out if it is absent. States are names.
impl<S: States> Serialize for Entry<S> {
    fn serialize<W: Serializer>(&self, serializer: W) -> Result<W::Ok, W::Error> {
        let entry = self.view();
        serialize_fields!(serializer, "Entry" {
            number: entry.number,
            at: entry.at,
            action: entry.action,
            is_move: entry.is_move,
            state: entry.state_name(),
            attempt: entry.attempt,
            actor: entry.actor,
        } if present {
            previous_state: entry.previous_name(),
            cause: entry.cause(),
            conflict: entry.named_conflict().map(Claimed),
            segment: entry.segment(),
            resumed_from: entry.resumed_from(),
            pause: entry.pause(),
            pause_reason: entry.pause_reason(),
            resolution: entry.resolution(),
            checkpoint: entry.checkpoint(),
            amount: entry.amount(),
            children: entry.children(),
            effect_state: entry.effect_state(),
            overdue: entry.overdue(),
            awaits_callback: entry.awaits_callback().then_some(true),
            delay_micros: entry.delay().map(micros),
            is_permanent: entry.is_permanent().then_some(true),
            text: entry.text(),
            note: entry.note.as_deref(),
            event: entry.event.as_deref(),
            trace: entry.trace.as_deref(),
            source_time: entry.source_time(),
            timeout_at: entry.timeout_at(),
            data_of: entry.data_of_name(),
        })
    }
}

/// The state and attempt of a conflicting report.
struct Claimed((&'static str, u32));

impl Serialize for Claimed {
    fn serialize<W: Serializer>(&self, serializer: W) -> Result<W::Ok, W::Error> {
        let (state, attempt) = self.0;
        serialize_fields!(serializer, "Conflict" { state: state, attempt: attempt })
    }
}

impl ResumedFrom {
    pub(crate) fn kind_and_id(self) -> (&'static str, u64) {
        match self {
            Self::Pause(id) => ("pause", id.into()),
            Self::Checkpoint(id) => ("checkpoint", id.into()),
        }
    }
}

/// As `{"kind": "pause", "id": 3}`, or with the kind `checkpoint`.
impl Serialize for ResumedFrom {
    fn serialize<W: Serializer>(&self, serializer: W) -> Result<W::Ok, W::Error> {
        let (kind, id) = self.kind_and_id();
        serialize_fields!(serializer, "ResumedFrom" { kind: kind, id: id })
    }
}
