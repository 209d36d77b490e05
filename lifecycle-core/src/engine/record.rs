//! One operation on any machine, and the commands that every machine has.

use alloc::{boxed::Box, format, string::String, vec::Vec};

use super::{
    Action, Detail, Origin, Outcome, Reason, Step,
    evidence::{Evidence, Fingerprint},
    fact::Fact,
    log::Log,
    position::{Cursor, Position},
    skew::WriterTimes,
    values::Values,
};
use crate::{
    Error, Timestamp,
    error::error,
    limits::{MAX_ID, MAX_NAME, MAX_NOTE, MAX_REFERENCES, check_name},
    machine::{EdgeKind, Machine, Tag},
};

/// What an entry is to say, apart from who and when.
#[derive(Clone, Copy)]
pub(crate) struct Change<'a> {
    pub action: Action,
    pub state: Tag,
    pub qualifier: u8,
    pub attempt: u32,
    pub detail: Detail<'a>,
}

impl<'a> Change<'a> {
    #[inline]
    pub fn with_text(mut self, text: impl Into<Option<&'a str>>) -> Self {
        self.detail.text = text.into();
        self
    }

    pub fn with_number(mut self, number: impl Into<Option<u64>>) -> Self {
        self.detail.number = number.into();
        self
    }

    pub fn with_code(mut self, code: u8) -> Self {
        self.detail.code = Some(code);
        self
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Record {
    pub machine: &'static Machine,
    pub position: Position,
    pub evidence: Evidence,
    /// (name, value), oldest first. They are never removed.
    pub references: Vec<(String, String)>,
    pub values: Values,
    /// Where the history stood before `log`, if `log` is not all of it.
    pub base: Option<Box<Position>>,
    pub log: Log,
    /// Present only while they differ from the recorded times.
    pub(super) writer_times: Option<WriterTimes>,
    /// Whether there is anything to write.
    pub is_changed: bool,
}

impl Record {
    /// A record with no entry yet. The first that is appended is its creation.
    pub fn blank(machine: &'static Machine) -> Self {
        Self {
            machine,
            position: Position::START,
            evidence: Evidence::default(),
            references: Vec::new(),
            values: Values::default(),
            base: None,
            log: Log::default(),
            writer_times: None,
            is_changed: false,
        }
    }

    #[inline]
    pub fn state(&self) -> Tag {
        self.position.cursor.state
    }

    #[inline]
    pub fn attempt(&self) -> u32 {
        self.position.cursor.attempt
    }

    /// The attempt that the state is of: the current one, unless an earlier one won a race.
    #[inline]
    pub fn deciding_attempt(&self) -> u32 {
        self.evidence.winner.unwrap_or(self.attempt())
    }

    #[inline]
    pub fn has_ended(&self) -> bool {
        self.machine.is_terminal(self.state())
    }

    #[inline]
    pub fn is_final(&self, sealed: bool) -> bool {
        self.has_ended() && (sealed || !self.machine.has_retry(self.state()))
    }

    /// The time now, which is never before the last entry, whatever the caller's clock says.
    #[inline]
    pub fn time(&self, origin: &Origin<'_>) -> Timestamp {
        origin.now.max(self.position.cursor.at)
    }

    /// The number that the next entry will have.
    pub fn next_number(&self) -> u64 {
        self.position.cursor.number.saturating_add(1)
    }

    pub fn next_attempt(&self) -> Result<u32, Error> {
        self.attempt().checked_add(1).ok_or_else(|| error!(Limit, "attempts end at {}", u32::MAX))
    }

    /// The entries that `log` holds.
    pub fn steps(&self) -> impl Iterator<Item = Step<'_>> + Clone {
        let start = self.base.as_ref().map_or(Cursor::START, |base| base.cursor);
        self.log.steps(start, self.machine)
    }

    /// A change that leaves the state as it is.
    pub fn stay(&self, action: Action) -> Change<'static> {
        self.enter(action, self.state())
    }

    /// A change to `state` within the attempt.
    #[inline]
    pub fn enter(&self, action: Action, state: Tag) -> Change<'static> {
        Change { action, state, qualifier: 0, attempt: self.attempt(), detail: Detail::default() }
    }

    #[inline]
    pub fn append(&mut self, change: Change<'_>, origin: &Origin<'_>) {
        let Change { action, state, qualifier, attempt, detail } = change;
        let Origin { actor, event, note, trace, .. } = *origin;
        let at = self.time(origin);
        let fact =
            Fact { action, at, state, qualifier, attempt, actor, event, note, trace, detail };
        if self.is_skewed(origin.now) {
            self.append_skewed(&fact, origin.now);
        } else {
            self.append_fact(&fact);
        }
    }

    #[inline]
    pub fn append_fact(&mut self, fact: &Fact<'_>) {
        self.log.push(fact, &self.position.cursor);
        self.position.advance(fact, self.machine);
        self.is_changed = true;
    }

    /// Appends a move, with the new state's data if there is any.
    #[inline]
    pub fn make_move(
        &mut self,
        change: Change<'_>,
        data: Option<Vec<u8>>,
        origin: &Origin<'_>,
    ) -> Result<(), Error> {
        self.begin_stay_with(&change, data)?;
        self.append(change, origin);
        Ok(())
    }

    /// Notes a sign of life that is not worth an entry.
    #[inline]
    pub fn hear(&mut self, now: Timestamp) {
        self.evidence.heard_at = self.evidence.heard_at.max(Some(now));
        self.is_changed = true;
    }

    #[inline]
    pub fn remember(&mut self, event: Option<Fingerprint>) {
        if let Some(event) = event {
            self.evidence.events.push(event);
        }
    }

    /// The fingerprint of a command's event id, and whether it is remembered.
    #[inline]
    pub fn recall(&self, origin: &Origin<'_>) -> (Option<Fingerprint>, bool) {
        let event = origin.event.map(Fingerprint::of_command);
        (event, event.is_some_and(|event| self.evidence.remembers(event)))
    }

    #[inline]
    pub fn may_retry(&self, cap: Option<u32>) -> bool {
        cap.is_none_or(|cap| self.position.retries < cap)
    }

    pub fn out_of_retries(&self) -> Error {
        let used = self.position.retries;
        error!(RetriesExhausted, "cannot retry: the job's `max_retries` is used up, at {used}")
    }

    /// Moves an own machine along one declared edge.
    pub fn follow_edge(
        &mut self,
        to: Tag,
        data: Option<Vec<u8>>,
        max_retries: Option<u32>,
        origin: &Origin<'_>,
    ) -> Result<Outcome, Error> {
        let mut change = self.enter(Action::Move, to);
        match self.machine.edge(self.state(), to) {
            Some(EdgeKind::Retry) if self.may_retry(max_retries) => {
                change.attempt = self.next_attempt()?
            }
            Some(EdgeKind::Retry) => return Err(self.out_of_retries()),
            Some(_) => {}
            None => {
                return match data {
                    Some(data) if to == self.state() && self.lacks_data() => self.fill_in(data),
                    _ => Err(self.machine.illegal_move(self.state(), to)),
                };
            }
        }
        self.make_move(change, data, origin)?;
        Ok(Outcome::Applied(Reason::Command))
    }

    /// Opens a new attempt that earlier reports cannot reach, and returns the move to make in it.
    pub fn open_amendment<'a>(&mut self, to: Tag, reason: &'a str) -> Result<Change<'a>, Error> {
        check_name("amendment's reason", reason, MAX_NOTE)?;
        let attempt = self.next_attempt()?;
        (self.evidence.amended, self.evidence.winner) = (Some(attempt), None);
        // They were claims about attempts that did not exist, and are not about the one now opened.
        self.evidence.conflicts.remove_all(|(_, claimed)| *claimed >= attempt);
        Ok(Change { attempt, ..self.enter(Action::Amend, to) }.with_text(reason))
    }

    pub fn annotate(&mut self, text: &str, origin: &Origin<'_>) -> Result<Outcome, Error> {
        check_name("annotation", text, MAX_NOTE)?;
        self.append(self.stay(Action::Annotate).with_text(text), origin);
        Ok(Outcome::Applied(Reason::Command))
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
        Ok(Outcome::Applied(Reason::Command))
    }

    pub fn has_reference(&self, name: &str, value: &str) -> bool {
        self.references.iter().any(|known| known.0 == name && known.1 == value)
    }

    /// Gives a head the history that led to it. Returns false if `steps` is not that history.
    #[cfg(feature = "std")]
    pub fn attach_history<'a>(&mut self, steps: impl Iterator<Item = Step<'a>>) -> bool {
        let (mut log, mut position) = (Log::default(), Position::START);
        for Step { number, fact, .. } in steps {
            let before = position.cursor;
            log.push(&fact, &before);
            position.advance(&fact, self.machine);
            let is_in_order = fact.at >= before.at && fact.attempt >= before.attempt;
            if position.cursor.number != number || !is_in_order {
                return false;
            }
        }
        (self.log, self.base) = (log, None);
        position == self.position
    }

    /// Drops all but the last `keep` entries of `log`.
    pub fn cap_log(&mut self, keep: u64) {
        let last_dropped = self.position.cursor.number.saturating_sub(keep);
        let mut base = self.base.as_deref().cloned().unwrap_or(Position::START);
        let (mut log, mut cursor) = (Log::default(), base.cursor);
        for Step { number, fact, .. } in self.steps() {
            if number <= last_dropped {
                base.advance(&fact, self.machine);
            } else {
                log.push(&fact, &cursor);
            }
            cursor.pass(fact, self.machine);
        }
        self.log = log;
        self.base = (base.cursor.number > 0).then(|| Box::new(base));
    }
}
