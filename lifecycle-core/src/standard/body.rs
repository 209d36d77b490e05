//! An operation with its types erased: what every handle points to.

use alloc::{boxed::Box, string::String, vec::Vec};

use super::{Cause, Overdue, Policy, check_qualifier, claim::Fence, extras::Extras};
use crate::{
    Action, Error, Outcome, Reason, State, States, Timestamp,
    engine::{Change, Origin, Record, Slot},
    error::error,
    limits::{MAX_ID, check_name},
    machine::{Machine, Tag},
    named::{Coded, excerpt},
    wire::{Part, Wire, ensure, open, seal},
};

/// The constants of a job type.
#[derive(Clone, Copy, Debug)]
pub(crate) struct JobType {
    pub kind: &'static str,
    pub machine: &'static Machine,
    pub policy: &'static Policy,
}

#[derive(Clone, Debug)]
pub(crate) struct Body {
    pub kind: &'static str,
    pub policy: &'static Policy,
    pub id: String,
    pub record: Record,
    pub(super) extras: Option<Box<Extras>>,
    pub stored: Stored,
    /// The time for verbs that name none, while a tracker is updating it.
    pub clock: Option<Timestamp>,
    pub(super) fence: Fence,
}

/// How much of an operation its store has; all zero if it is in none.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Stored {
    pub version: u64,
    #[cfg(feature = "std")]
    pub entries: u64,
    #[cfg(feature = "std")]
    pub references: usize,
    /// The checksum of the stored head. A version alone can come round again after a rollback.
    #[cfg(feature = "std")]
    pub head: Option<[u8; 4]>,
}

pub(super) const APPLIED: Outcome = Outcome::Applied(Reason::Command);

impl Body {
    fn new(job: JobType, id: &str, record: Record, extras: Option<Box<Extras>>) -> Box<Self> {
        let JobType { kind, policy, .. } = job;
        let (id, fence) = (id.into(), Fence::None);
        Box::new(Self {
            kind,
            policy,
            id,
            record,
            extras,
            stored: Stored::default(),
            clock: None,
            fence,
        })
    }

    /// Accepts an operation, or imports it in the state given.
    pub fn create(
        job_type: JobType,
        id: &str,
        job: Vec<u8>,
        imported: Option<Tag>,
        origin: &Origin<'_>,
    ) -> Result<Box<Self>, Error> {
        check_name("operation id", id, MAX_ID)?;
        let mut body = Self::new(job_type, id, Record::blank(job_type.machine), None);
        let record = &mut body.record;
        record.values.set(Slot::JOB, job)?;
        let change = match imported {
            Some(state) => record.enter(Action::Import, state),
            None => record.enter(Action::Accept, job_type.machine.initial()),
        };
        record.append(change, origin);
        record.remember(record.recall(origin).0);
        Ok(body)
    }

    /// The state, if the machine is the standard one.
    #[inline]
    pub fn standard_state(&self) -> Option<State> {
        standard_state(self.record.machine, self.record.state())
    }

    /// The state of an operation that is known to be standard.
    #[inline]
    pub fn state(&self) -> State {
        State::from_tag(self.record.state().0).unwrap_or(State::Unknown)
    }

    pub fn cause(&self) -> Option<Cause> {
        Cause::of(self.record.machine, self.record.state(), self.record.position.qualifier)
    }

    /// Whether retry edges are closed.
    #[inline]
    pub(super) fn is_sealed(&self) -> bool {
        self.policy.max_retries == Some(0) || self.extras().cancel.is_some()
    }

    #[inline]
    pub fn is_final(&self) -> bool {
        self.record.is_final(self.is_sealed())
    }

    #[inline]
    pub fn extras(&self) -> &Extras {
        static NONE: Extras = Extras::NONE;
        self.extras.as_deref().unwrap_or(&NONE)
    }

    pub(super) fn extras_mut(&mut self) -> &mut Extras {
        self.extras.get_or_insert_with(|| Box::new(Extras::NONE))
    }

    /// Makes a move. Every move of the standard lifecycle comes through here.
    #[inline(always)]
    pub(super) fn transit(
        &mut self,
        change: Change<'_>,
        data: Option<Vec<u8>>,
        origin: &Origin<'_>,
    ) -> Result<Outcome, Error> {
        match self.extras {
            None => self.record.make_move(change, data, origin)?,
            Some(_) => self.transit_with_extras(change, data, origin)?,
        }
        Ok(APPLIED)
    }

    fn transit_with_extras(
        &mut self,
        mut change: Change<'_>,
        data: Option<Vec<u8>>,
        origin: &Origin<'_>,
    ) -> Result<(), Error> {
        let cursor = self.record.position.cursor;
        let continues = change.attempt == cursor.attempt && cursor.confirmed == Some(change.state);
        let begins_segment = change.state == State::Running.id() && !continues;
        let resumed_from = self.resumption().filter(|_| begins_segment);
        if let Some(from) = resumed_from {
            let (code, number) = from.to_parts();
            change = change.with_code(code).with_number(number);
        }
        let parks = change.state == State::AwaitingApproval.id();
        if let Some(pause) = self.extras().pause.as_ref().filter(|_| parks) {
            change.qualifier = pause.reason().code();
            change.detail.number = Some(pause.id().0);
        }
        self.record.make_move(change, data, origin)?;

        let running =
            (change.state == State::Running.id()).then_some(self.record.position.cursor.stay);
        let extras = self.extras_mut();
        if begins_segment {
            (extras.resumed_from, extras.resumable) = (resumed_from, None);
        }
        (extras.assignment, extras.probed_in) = (None, None);
        extras.flags.retain(|flag| *flag == Overdue::Cancel);
        for effect in &mut extras.effects {
            effect.follow_worker(running);
            effect.distrust_future_start(origin.now);
        }
        self.record.values.clear(Slot::REMINDER);
        Ok(())
    }

    /// Makes a move that has no data, within the attempt.
    #[inline]
    pub(super) fn go(
        &mut self,
        action: Action,
        to: State,
        origin: &Origin<'_>,
    ) -> Result<Outcome, Error> {
        self.transit(self.record.enter(action, to.id()), None, origin)
    }

    fn put_extras(&self, out: &mut Vec<u8>) {
        if let Some(extras) = &self.extras {
            extras.put_sections(out);
        }
    }

    pub fn to_bytes(&self) -> Vec<u8> {
        let Record { log, values, .. } = &self.record;
        let size = self.kind.len() + self.id.len() + log.as_bytes().len() + values.size() + 32;
        seal(Part::Operation, size, |out| {
            self.kind.put(out);
            self.id.put(out);
            self.record.put_whole(out);
            self.put_extras(out);
        })
    }

    pub fn from_bytes(job: JobType, bytes: &[u8]) -> Result<Box<Self>, Error> {
        let mut input = open(Part::Operation, bytes)?;
        let (kind, id): (&str, &str) = input.read()?;
        if kind != job.kind {
            let (found, wanted) = (excerpt(kind), job.kind);
            return Err(error!(
                WrongKind,
                "the bytes hold a job of kind {found:?}, not {wanted:?}"
            ));
        }
        ensure((1..=MAX_ID).contains(&id.len()), "the id is empty or too long")?;
        let record = Record::take_whole(&mut input, job.machine)?;
        Self::with_extras(job, id, record, input)
    }

    #[inline]
    fn with_extras(
        job: JobType,
        id: &str,
        record: Record,
        input: crate::wire::Reader<'_>,
    ) -> Result<Box<Self>, Error> {
        let mut extras = Extras::take_sections(input)?;
        if let Some(extras) = &mut extras {
            extras.displaced_answer = record.values.note(Slot::HUMAN_ANSWER);
        }
        let is_standard = job.machine.unknown().is_some();
        ensure(
            is_standard || extras.is_none(),
            "they are of the standard lifecycle, not this machine",
        )?;
        let position = &record.position;
        check_qualifier(job.machine, position.cursor.state, position.qualifier)?;
        for dwell in &position.dwell {
            check_qualifier(job.machine, dwell.state, dwell.qualifier)?;
        }
        Ok(Self::new(job, id, record, extras))
    }
}

/// The parts that a store keeps.
#[cfg(feature = "std")]
impl Body {
    /// Notes that the store has all of it, at `version`.
    pub fn mark_stored(&mut self, version: u64, head: &[u8]) {
        let record = &mut self.record;
        let (entries, references) = (record.position.cursor.number, record.references.len());
        self.stored = Stored { version, entries, references, head: head.last_chunk().copied() };
        (record.is_changed, record.values.is_changed) = (false, false);
    }

    pub fn head_bytes(&self) -> Vec<u8> {
        seal(Part::Head, 192, |out| {
            self.record.put_head(out);
            self.put_extras(out);
        })
    }

    pub fn value_bytes(&self) -> Vec<u8> {
        let values = &self.record.values;
        seal(Part::Values, values.size() + 16, |out| values.put(out))
    }

    pub fn from_parts(
        job: JobType,
        id: &str,
        head: &[u8],
        values: &[u8],
    ) -> Result<Box<Self>, Error> {
        let mut input = open(Part::Values, values)?;
        let values = input.read()?;
        input.finish()?;
        let mut input = open(Part::Head, head)?;
        let record = Record::take_head(&mut input, values, job.machine)?;
        Self::with_extras(job, id, record, input)
    }
}

/// The state that `tag` stands for, if the machine is the standard one.
#[inline]
pub(crate) fn standard_state(machine: &Machine, tag: Tag) -> Option<State> {
    machine.unknown().and_then(|_| State::from_tag(tag.0))
}
