//! An operation in a store: what was read from it, and what has to be written back.

use alloc::boxed::Box;

use super::Untyped;
use crate::{
    Cause, Error,
    blob::{BlobChanges, Blobs, Joiner, Splitter},
    descriptor::Descriptor,
    engine::Engine,
    history::EntryRef,
    store::{Commit, LogRow, Projection, Write},
    wire::{Part, Reader, open, seal},
};

/// How much of an operation its store has; all zero if it is in none.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Baseline {
    version: u64,
    entries: u64,
    references: usize,
    /// The checksums of the stored frames. A version alone can come round again after a rollback.
    head: Option<[u8; 4]>,
    values: Option<[u8; 4]>,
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
    /// Reads the head and the values that a store holds at `version`, with any blobs that they name.
    pub fn load(
        descriptor: Descriptor,
        id: &str,
        version: u64,
        (head, values): (&[u8], &[u8]),
        blobs: &mut Joiner,
    ) -> Result<Box<Self>, Error> {
        let joined = blobs.take_values(open(Part::Values, values)?)?;
        let mut input = open(Part::Head, head)?;
        let engine = Engine::take_head(&mut input, descriptor, id, joined)?;
        let mut operation =
            Self::with_machine_sections(engine, Reader(&blobs.join_sections(input)?))?;
        operation.mark_saved(version, head, Some(values));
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

    /// Notes that the store has all of it, in these frames. The values are `None` if they stay.
    pub fn mark_saved(&mut self, version: u64, head: &[u8], values: Option<&[u8]>) {
        let values = values.map_or(self.baseline.values, |values| values.last_chunk().copied());
        let (entries, references) =
            (self.engine.summary().last_entry(), self.engine.references().len());
        self.baseline =
            Baseline { version, entries, references, head: head.last_chunk().copied(), values };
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
    /// What a store is to write, and the blobs that it then has. With `uses_outbox`, each move goes
    /// in the outbox too.
    pub fn to_write(self, mut blobs: Splitter<'_>, uses_outbox: bool) -> (Write, Blobs) {
        let (engine, baseline) = (&self.0.engine, self.0.baseline);
        let writes_values =
            engine.values().is_changed() || baseline.version == 0 || blobs.must_rejoin();
        let values = writes_values
            .then(|| seal(Part::Values, 64, |out| blobs.put_values(engine.values(), out)));
        let head = seal(Part::Head, 192, |out| {
            engine.put_head(out);
            let start = out.len();
            self.0.put_machine_sections(out);
            blobs.split_sections(out, start);
        });
        let BlobChanges { added: added_blobs, dropped, next } = blobs.finish();
        let added = engine.entries().filter(|entry| entry.number > baseline.entries);
        let write = Write::new(head, self.projection())
            .with_values(values)
            .with_blobs(added_blobs, dropped)
            .with_log(added.map(|entry| self.row(entry, uses_outbox)).collect())
            .with_references(
                engine.references().iter().skip(baseline.references).cloned().collect(),
            );
        (write, next)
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
