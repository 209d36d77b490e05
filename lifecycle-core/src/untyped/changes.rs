//! An operation in a store: what was read from it, and what has to be written back.

use alloc::boxed::Box;

use super::Untyped;
use crate::{
    Cause, Error,
    descriptor::Descriptor,
    engine::Engine,
    history::EntryRef,
    store::{Commit, LogRow, Projection, Write},
    wire::{Part, Wire, open, seal},
};

/// How much of an operation its store has; all zero if it is in none.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Baseline {
    version: u64,
    entries: u64,
    references: usize,
    /// The checksum of the stored head. A version alone can come round again after a rollback.
    head: Option<[u8; 4]>,
}

impl Baseline {
    pub fn version(self) -> u64 {
        self.version
    }

    pub fn entries(self) -> u64 {
        self.entries
    }
}

impl Untyped {
    /// Reads the head and the values that a store holds at `version`.
    pub fn load(
        descriptor: Descriptor,
        id: &str,
        version: u64,
        head: &[u8],
        values: &[u8],
    ) -> Result<Box<Self>, Error> {
        let mut input = open(Part::Values, values)?;
        let values = input.read()?;
        input.finish()?;
        let mut input = open(Part::Head, head)?;
        let engine = Engine::take_head(&mut input, descriptor, id, values)?;
        let mut operation = Self::with_machine_sections(engine, input)?;
        operation.mark_saved(version, head);
        Ok(operation)
    }

    pub fn baseline(&self) -> Baseline {
        self.baseline
    }

    /// Makes all of it a change, as for an operation that no store has yet.
    pub fn forget_store(&mut self) {
        self.baseline = Baseline::default();
        self.engine.touch();
    }

    /// What has changed since it was read or saved, if anything.
    pub fn changes(&self) -> Option<ChangeSet<'_>> {
        (self.engine.revision() > 0).then_some(ChangeSet(self))
    }

    /// Notes that the store has all of it, with this head.
    pub fn mark_saved(&mut self, version: u64, head: &[u8]) {
        let (entries, references) =
            (self.engine.summary().last_entry(), self.engine.references().len());
        self.baseline = Baseline { version, entries, references, head: head.last_chunk().copied() };
        self.engine.mark_saved();
    }

    /// The commit that makes `write`, or else purges, if nobody has written since it was read.
    pub fn commit(&self, write: Option<Write>) -> Commit {
        let (kind, id) = (self.engine.kind(), self.engine.id().into());
        Commit::new(kind, id, self.baseline.version, write).on_machine(self.engine.machine())
    }
}

/// The difference between an operation and what its store has.
#[derive(Clone, Copy)]
pub(crate) struct ChangeSet<'a>(&'a Untyped);

impl ChangeSet<'_> {
    /// What a store is to write. With `uses_outbox`, each move goes in the outbox too.
    pub fn to_write(self, uses_outbox: bool) -> Write {
        let (engine, baseline) = (&self.0.engine, self.0.baseline);
        let values = Some(engine.values()).filter(|it| it.is_changed() || baseline.version == 0);
        let added = engine.entries().filter(|entry| entry.number > baseline.entries);
        let head = seal(Part::Head, 192, |out| {
            engine.put_head(out);
            self.0.put_machine_sections(out);
        });
        Write::new(head, self.projection())
            .with_values(
                values.map(|values| seal(Part::Values, values.size() + 16, |out| values.put(out))),
            )
            .with_log(added.map(|entry| self.row(entry, uses_outbox)).collect())
            .with_references(
                engine.references().iter().skip(baseline.references).cloned().collect(),
            )
    }

    fn projection(self) -> Projection {
        let (operation, engine) = (self.0, &self.0.engine);
        let (machine, summary) = (engine.machine(), engine.summary());
        Projection {
            state: machine.name_of(engine.state()),
            state_tag: engine.state().0,
            previous_state: summary.previous().map(|state| machine.name_of(state)),
            cause: operation.cause(),
            attempt: engine.attempt(),
            actor: summary.actor().into(),
            ended: engine.has_ended(),
            unsettled_effects: operation.ledger().unsettled().is_some(),
            created_at: summary.created_at(),
            changed_at: summary.changed_at(),
            updated_at: engine.updated_at(),
            due_at: operation.due_at(),
        }
    }

    fn row(self, entry: EntryRef<'_>, uses_outbox: bool) -> LogRow {
        let machine = self.0.engine.machine();
        LogRow {
            bytes: entry.to_row(),
            number: entry.number,
            at: entry.at,
            action: entry.action,
            state: machine.name_of(entry.state),
            previous_state: entry.previous.map(|state| machine.name_of(state)),
            cause: Cause::of(machine, entry.state, entry.substate).filter(|_| entry.is_move),
            attempt: entry.attempt,
            actor: entry.actor.into(),
            notifies: uses_outbox && entry.is_move,
        }
    }
}
