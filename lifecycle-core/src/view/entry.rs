//! One entry, as a line.

use core::fmt;

use super::text::{Printer, Span};
use crate::{
    EffectState, Entry, Overdue, PauseReason, Resolution, ResumedFrom, States,
    base::error::Printable, operation::untyped::EntryView,
};

impl EntryView<'_> {
    /// The move, or else the state that it left as it was.
    pub(crate) fn movement(&self) -> impl fmt::Display {
        Printer(|f: &mut fmt::Formatter<'_>| {
            if let Some(previous) = self.previous_name().filter(|_| self.is_move) {
                write!(f, "{previous} -> ")?;
            }
            f.write_str(self.state_name())?;
            self.cause().map_or(Ok(()), |cause| write!(f, " ({cause})"))
        })
    }

    /// The action, and whatever came with it.
    pub(crate) fn details(&self) -> impl fmt::Display {
        Printer(|f: &mut fmt::Formatter<'_>| {
            f.write_str(self.action.name())?;
            if let Some(text) = self.text() {
                write!(f, " \"{}\"", Printable(text))?;
            }
            if let Some((state, attempt)) = self.named_conflict() {
                write!(f, ", claimed {state} in attempt {attempt}")?;
            }
            write_part(
                f,
                ", no edges lead there from ",
                self.lacks_path().then(|| self.state_name()),
            )?;
            write_part(f, " ", self.amount())?;
            write_part(f, " ", self.expected_children())?;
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
            write_part(f, ", ", self.step_sort())?;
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

impl ResumedFrom {
    pub(crate) fn kind_and_id(self) -> (&'static str, u64) {
        match self {
            Self::Pause(id) => ("pause", id.into()),
            Self::Checkpoint(id) => ("checkpoint", id.into()),
        }
    }
}
