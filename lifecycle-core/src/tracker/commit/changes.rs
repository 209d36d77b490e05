//! An operation in a store: what was read from it, and what has to be written back.

use alloc::boxed::Box;

use crate::operation::untyped::Untyped;
use crate::{
    Action, Cause, Error,
    base::wire::{Part, Reader, open, seal},
    engine::{Engine, history::EntryRef},
    machine::descriptor::Descriptor,
    rules::{family::Standing, standard::StandardView},
    store::{
        Commit, LogRow, Membership, Projection, Write,
        blob::{BlobChanges, Blobs, Joiner, Splitter},
    },
};

/// What a write means for the operation's relatives.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) struct FamilyNews {
    /// A child's standing, if that has changed.
    pub standing: Option<Standing>,
    /// Whether its own children are now to stop, or to be reopened.
    pub tells: bool,
    /// Whether it waits at a join, which its children may already have decided.
    pub joins: bool,
}

/// Which entries go in the outbox.
#[derive(Clone, Copy)]
pub(crate) struct Notifying {
    pub moves: bool,
    pub conflicts: bool,
}

impl Notifying {
    pub fn covers(self, entry: &EntryRef<'_>) -> bool {
        self.moves && (entry.is_announced() || (self.conflicts && entry.action == Action::Conflict))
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

    /// What has changed since it was read or saved, if anything.
    pub fn changes(&self) -> Option<ChangeSet<'_>> {
        (self.engine().revision() > 0).then_some(ChangeSet(self))
    }

    /// The commit that makes `write`, or else purges, if nobody has written since it was read.
    pub fn commit(&self, write: Option<Write>) -> Commit {
        let (kind, id) = (self.engine().kind(), self.engine().id().into());
        Commit::new(kind, id, self.baseline().version, write).on_machine(self.engine().machine())
    }
}

/// The difference between an operation and what its store has.
#[derive(Clone, Copy)]
pub(crate) struct ChangeSet<'a>(&'a Untyped);

impl<'a> ChangeSet<'a> {
    /// What a store is to write, and the blobs that it then has.
    pub fn to_write(self, mut blobs: Splitter<'_>, outbox: Notifying) -> (Write, Blobs) {
        let (engine, baseline) = (self.0.engine(), self.0.baseline());
        let writes_values = engine.values().is_changed() || baseline.version == 0;
        let values = writes_values
            .then(|| seal(Part::Values, 64, |out| blobs.put_values(engine.values(), out)));
        let head = seal(Part::Head, 192, |out| {
            engine.put_head(out);
            let start = out.len();
            self.0.put_machine_sections(out, Engine::put_our_moves_in_head);
            blobs.split_sections(out, start);
        });
        let BlobChanges { added: added_blobs, dropped, next } = blobs.finish();
        let added = engine.entries().filter(|entry| entry.number > baseline.entries);
        let write = Write::new(head, self.projection())
            .with_values(values)
            .with_blobs(added_blobs, dropped)
            .with_log(added.map(|entry| self.row(entry, outbox)).collect())
            .with_membership(self.membership())
            .with_recount(self.recount())
            .with_references(
                engine.references().iter().skip(baseline.references).cloned().collect(),
            );
        (write, next)
    }

    pub fn family_news(self) -> FamilyNews {
        let (operation, before) = (self.0, self.0.baseline());
        let standing = |place: Option<(Standing, bool)>| place.map(|(standing, _)| standing);
        FamilyNews {
            standing: standing(operation.place_in_family())
                .filter(|now| Some(*now) != standing(before.place_in_family)),
            tells: operation.untold_halt() > before.untold_halt
                || (operation.standard().is_some_and(|it| it.reopening().is_some())
                    // After an undo, a rerun reaches the children only with the next join.
                    && [Action::Rerun, Action::Join].iter().any(|it| operation.has_done(*it, before))),
            joins: operation.standard().is_some_and(|it| it.is_joining() && it.admitted() > 0),
        }
    }

    /// The parent whose join this write may decide: the operation itself, or the one above it.
    fn recount(self) -> Option<(&'a str, &'a str)> {
        let (news, engine) = (self.family_news(), self.0.engine());
        if news.joins {
            return Some((engine.kind(), engine.id()));
        }
        let link = self.0.parent().filter(|_| news.standing.is_some_and(Standing::has_ended))?;
        Some((&link.kind, &link.id))
    }

    fn membership(self) -> Option<Membership> {
        let (link, place) = (self.0.parent()?, self.0.place_in_family()?);
        let before = self.0.baseline();
        ((Some(place), Some(link.round)) != (before.place_in_family, before.round))
            .then(|| Membership::new(link.clone(), place))
    }

    fn projection(self) -> Projection {
        let (operation, engine) = (self.0, self.0.engine());
        let (machine, summary) = (engine.machine(), engine.summary());
        Projection {
            state: machine.name_of(engine.state()),
            state_tag: engine.state().0,
            previous_state: summary.previous().map(|state| machine.name_of(state)),
            cause: operation.cause(),
            attempt: engine.attempt(),
            actor: summary.actor().into(),
            ended: engine.has_ended(),
            unsettled_effects: operation.has_unsettled_effects(),
            flagged: operation.is_flagged(),
            created_at: summary.created_at(),
            changed_at: summary.changed_at(),
            updated_at: engine.updated_at(),
            due_at: operation.due_in_store(operation.sighting_in(operation.next_version())),
            pause_reason: operation.standard().and_then(StandardView::pause_reason),
            ready_at: operation.standard().and_then(StandardView::ready_at),
        }
    }

    fn row(self, entry: EntryRef<'_>, outbox: Notifying) -> LogRow {
        let machine = self.0.engine().machine();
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
            notifies: outbox.covers(&entry),
        }
    }
}
