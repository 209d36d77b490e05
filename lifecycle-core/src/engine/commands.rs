//! The commands that every machine has.

use alloc::{format, vec::Vec};

use super::{
    APPLIED, Change, Engine, Fingerprint, Origin, Outcome, Reason, Slot, Values, history::History,
};
use crate::{
    Action, Error,
    base::{
        error::error,
        limits::{MAX_ID, MAX_NAME, MAX_NOTE, MAX_REFERENCES, check_name},
    },
    machine::{EdgeKind, Tag, descriptor::Descriptor},
};

impl Engine {
    /// Accepts an operation, or imports it in the state given.
    #[inline]
    pub fn create(
        descriptor: Descriptor,
        id: &str,
        job: Vec<u8>,
        imported: Option<Tag>,
        origin: &Origin<'_>,
    ) -> Result<Self, Error> {
        check_name("operation id", id, MAX_ID)?;
        let mut engine = Self::assemble(descriptor, id, History::new(), Values::default());
        engine.values.set(Slot::JOB, job)?;
        let change = match imported {
            Some(state) => engine.enter(Action::Import, state),
            None => engine.enter(Action::Accept, descriptor.machine.initial()),
        };
        engine.append(change, origin);
        engine.remember(origin.event.map(Fingerprint::of_command));
        Ok(engine)
    }

    /// Whether this event was applied recently enough to be remembered.
    #[inline]
    pub fn remembers(&self, event: Option<Fingerprint>) -> bool {
        event.is_some_and(|event| self.memory.remembers(event))
    }

    #[inline]
    pub fn remember(&mut self, event: Option<Fingerprint>) {
        if let Some(event) = event {
            self.memory.events.push(event);
        }
    }

    #[inline]
    pub fn may_retry(&self) -> bool {
        self.policy().max_retries.is_none_or(|cap| self.summary().retries() < cap)
    }

    pub fn out_of_retries(&self) -> Error {
        let used = self.summary().retries();
        let way_out = if self.machine().is_standard() { "rerun" } else { "amend" };
        error!(
            RetriesExhausted,
            "cannot retry: the job's `max_retries` is used up, at {used}; `{way_out}` gives it another go"
        )
    }

    /// The move along one declared edge.
    pub fn along_edge(&self, action: Action, to: Tag) -> Result<Change<'static>, Error> {
        let change = self.enter(action, to);
        match self.machine().edge(self.state(), to) {
            Some(EdgeKind::Retry) if self.may_retry() => {
                Ok(Change { attempt: self.next_attempt()?, ..change })
            }
            Some(EdgeKind::Retry) => Err(self.out_of_retries()),
            Some(_) => Ok(change),
            None => Err(self.machine().illegal_move(self.state(), to)),
        }
    }

    /// Whether [`along_edge`](Self::along_edge) would give a move.
    pub fn may_follow_edge(&self, to: Tag) -> bool {
        self.machine()
            .edge(self.state(), to)
            .is_some_and(|kind| kind != EdgeKind::Retry || self.may_retry())
    }

    /// Replaces the job, unless it is the same.
    pub fn revise(&mut self, job: Vec<u8>, origin: &Origin<'_>) -> Result<Outcome, Error> {
        if self.values.get(Slot::JOB) == Some(&job) {
            return Ok(Outcome::Duplicate(Reason::SameState));
        }
        self.values.set(Slot::JOB, job)?;
        self.append(self.stay(Action::Revise), origin);
        Ok(APPLIED)
    }

    /// Opens a new attempt that earlier reports cannot reach, and returns the move to make in it.
    pub fn open_amendment<'a>(&mut self, to: Tag, reason: &'a str) -> Result<Change<'a>, Error> {
        check_name("amendment's reason", reason, MAX_NOTE)?;
        let attempt = self.next_attempt()?;
        (self.memory.amended, self.memory.winner) = (Some(attempt), None);
        self.close_doubts();
        // Those conflicts named attempts that did not exist, so they are not about the one now opened.
        self.memory.conflicts.remove_all(|(_, claimed)| *claimed >= attempt);
        Ok(Change { attempt, ..self.enter(Action::Amend, to) }.with_text(reason))
    }

    pub fn annotate(&mut self, text: &str, origin: &Origin<'_>) -> Result<Outcome, Error> {
        check_name("annotation", text, MAX_NOTE)?;
        self.append(self.stay(Action::Annotate).with_text(text), origin);
        Ok(APPLIED)
    }

    #[cfg(feature = "tracker")]
    pub fn dismiss_conflicts(
        &mut self,
        reason: &str,
        origin: &Origin<'_>,
    ) -> Result<Outcome, Error> {
        check_name("dismissal's reason", reason, MAX_NOTE)?;
        self.mark_conflicts_dismissed();
        self.close_doubts();
        self.append(self.stay(Action::Dismiss).with_text(reason), origin);
        Ok(APPLIED)
    }

    pub fn link(&mut self, name: &str, value: &str, origin: &Origin<'_>) -> Result<Outcome, Error> {
        check_name("reference's name", name, MAX_NAME)?;
        check_name("reference's value", value, MAX_ID)?;
        if self.has_reference(name, value) {
            return Ok(Outcome::Duplicate(Reason::SameState));
        }
        if self.references.len() >= MAX_REFERENCES {
            return Err(error!(Limit, "an operation has at most {MAX_REFERENCES} references"));
        }
        self.references.push((name.into(), value.into()));
        let text = format!("{name} = {value}");
        self.append(self.stay(Action::Link).with_text(text.as_str()), origin);
        Ok(APPLIED)
    }

    pub fn has_reference(&self, name: &str, value: &str) -> bool {
        self.references.iter().any(|known| known.0 == name && known.1 == value)
    }
}
